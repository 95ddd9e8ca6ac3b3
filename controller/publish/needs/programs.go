package needs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// programs finds the modules and plugins of a play that are files, with all that they
// import. Every host of the play gets them.
type programs struct {
	*analyser
	library *python.Library
	// modules and plugins hold those that have been looked for.
	modules map[moduleFile]bool
	plugins map[pluginKey]bool
	// actions holds the action plugins that have been read, by file.
	actions map[string]*actionPlugin
	// seeksFiles holds the Python lookups that look for files of the project.
	seeksFiles map[string]bool
}

type moduleFile struct{ name, path string }

func newPrograms(a *analyser) *programs {
	// The play learns where Ansible is installed only if it uses something from there.
	installed := func() string {
		a.Play.Plugins.Site = a.Play.Router.Site()
		return a.Play.Plugins.Site
	}
	return &programs{
		analyser:   a,
		library:    &python.Library{Paths: a.Play.PluginPaths, Cache: &a.files.python, Site: installed},
		modules:    map[moduleFile]bool{},
		plugins:    map[pluginKey]bool{},
		actions:    map[string]*actionPlugin{},
		seeksFiles: map[string]bool{},
	}
}

func (p *programs) wantCode(paths ...string) {
	for _, path := range paths {
		p.Common.Files[path] |= Named | Code
	}
}

// wantRedirections wants the files that sent any name on to another collection.
func (p *programs) wantRedirections() { p.wantCode(p.library.Redirections()...) }

// wantManifest wants the file that gives a collection's version.
func (p *programs) wantManifest(collection string) {
	if dir := p.library.Collection(collection); dir != "" {
		p.wantCode(cmp.Or(p.library.Manifest(collection), dir))
	}
}

// wantModule wants all that a task's module is made of, if that is a file.
func (p *programs) wantModule(task *ReachedTask) {
	switch {
	case task.Module == catalog.Builtin+"gather_facts":
		p.wantNamedModules(task, p.factsModules(task))
	case task.Kind == play.Module && task.Module == "":
		p.wantNamedModules(task, p.allNames(task.Task, p.stored(task.Action.Value)))
	default:
		p.wantModuleFile(task, moduleFile{task.Module, task.Library})
	}
}

// factsModules returns patterns for the modules that a task of gather_facts may run.
func (p *programs) factsModules(task *ReachedTask) []string {
	valuesOf := func(variable string) []string {
		if len(p.variables.definitions[variable]) == 0 {
			return nil
		}
		return p.allNames(task.Task, p.stored(value.Trusted("{{ "+variable+" }}", task.Origin)))
	}
	asked := append(valuesOf(magic.FactsModules), names([]value.Value{get(p.project.Settings.Config, catalog.FactsModulesSetting)})...)
	systems := append(valuesOf(magic.NetworkOS), p.allNames(task.Task, p.argument(task.Task, "network_os"))...)
	var all []string
	for _, system := range append(systems, "") {
		// A system that has no module fails the task on its host.
		modules, _ := catalog.FactsModules(asked, system)
		all = append(all, modules...)
	}
	return all
}

// wantNamedModules wants the files of all modules that some patterns may name.
func (p *programs) wantNamedModules(task *ReachedTask, patterns []string) {
	for _, pattern := range patterns {
		for _, name := range p.moduleNames(pattern) {
			if catalog.Native(name) == "" {
				full, path := p.library.ModuleFile(name)
				p.wantModuleFile(task, moduleFile{full, path})
			}
		}
	}
}

// moduleNames returns the modules that a pattern may name. A wildcard stands only for
// the project's own.
func (p *programs) moduleNames(pattern string) []string {
	if !IsPattern(pattern) {
		return []string{pattern}
	}
	var list []string
	for _, dir := range slices.Concat(p.library.Dirs("library"), p.library.Dirs(python.ActionFolder)) {
		for _, file := range p.files.list(dir, 1) {
			name := strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path))
			if Matches(pattern, name) {
				list = append(list, name)
			}
		}
	}
	return list
}

func (p *programs) wantModuleFile(task *ReachedTask, file moduleFile) {
	if file.path == "" {
		return
	}
	if source, isAction := p.library.ActionSource(file.name, file.path); isAction {
		p.wantAction(task, source, file.name)
		return
	}
	if stem, ok := module.ProgramStem(file.path); ok {
		p.wantGoPlugin(task, stem)
		return
	}
	if p.modules[file] {
		return
	}
	p.wantCode(file.path)
	text, _ := os.ReadFile(file.path) // a file that cannot be read fails when it is packed
	if !python.IsModule(text) {
		return
	}
	gathered, obstacle := p.library.Module(file.name, file.path)
	p.wantPython(task, "module "+file.name, gathered.Files(), obstacle)
	// A module with an obstacle is looked for again, so that each task that uses it is named.
	p.modules[file] = obstacle == nil
}

// wantGoPlugin wants a plugin's binary for each architecture, and notes their digests.
func (p *programs) wantGoPlugin(task *ReachedTask, stem string) {
	if task.Digests == nil {
		task.Digests = map[string]string{}
	}
	dir := filepath.Dir(stem)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if own, ok := module.ProgramStem(path); !ok || own != stem {
			continue
		}
		digest, err := module.DigestOf(path)
		if err != nil {
			p.obstacle(task, diag.Wrap(err, diag.Pos{}, "cannot publish a plugin's binary"))
			continue
		}
		task.Digests[path] = digest
		p.wantCode(path)
	}
}

// wantPlugins wants the plugins of a template that are written in Python.
func (p *programs) wantPlugins(task *ReachedTask, analysis *jinja.Analysis) {
	for _, name := range analysis.Filters {
		p.wantPlugin(task, python.Filter, name)
	}
	for _, name := range analysis.Tests {
		p.wantPlugin(task, python.Test, name)
	}
	for _, use := range analysis.Computed {
		for _, name := range p.allNames(task.Task, p.expression(use.Name)) {
			p.wantPlugin(task, python.Kind(use.Kind), name)
		}
	}
}

type pluginKey struct {
	kind python.Kind
	name string
}

// wantPlugin wants the files of a filter, test or lookup. A name with a wildcard
// stands for all of the project's own that fit it.
func (p *programs) wantPlugin(task *ReachedTask, kind python.Kind, name string) {
	key := pluginKey{kind, name}
	if name == "" || p.plugins[key] {
		return
	}
	p.plugins[key] = true
	if kind == python.Test && Matches(fqcn.Short(name), "vaulted_file") {
		p.files.testsVaults = true
	}
	what := string(kind) + " " + Readable(name)
	native := isNativePlugin(kind, name)
	sources := p.library.OwnSources(kind, Readable(name))
	if !IsPattern(name) {
		sources = p.library.Sources(kind, name, native)
	}
	for _, source := range sources {
		gathered, obstacle := p.library.Plugin(source)
		p.wantPython(task, what, gathered.Files(), obstacle)
		// A plugin with an obstacle is looked for again, so that each task that uses it is named.
		p.plugins[key] = p.plugins[key] && obstacle == nil
		if kind == python.Lookup {
			p.seeksFiles[name] = gathered.SeeksFiles()
		}
	}
	if native || len(sources) > 0 || IsPattern(name) {
		return
	}
	if collection := p.library.Home(kind, name); collection != "" {
		p.plugins[key] = false
		p.obstacle(task, diag.Errorf(diag.Pos{}, "cannot find the %s '%s'", kind, name).
			WithHelp("Check its name, or install it where you publish: ansible-galaxy collection install %s", collection))
	}
}

func isNativePlugin(kind python.Kind, name string) bool {
	if kind == python.Lookup {
		return lookups.Find(name) != nil
	}
	return jinja.IsBuiltin(name, kind == python.Test)
}

// wantPython wants the files of a module or plugin, and notes that it needs Python, or
// else the obstacle that stops it.
func (p *programs) wantPython(task *ReachedTask, what string, files []string, obstacle *diag.Error) {
	p.wantCode(files...)
	if obstacle != nil {
		p.obstacle(task, obstacle)
		return
	}
	p.Python = appendNew(p.Python, what)
}

// obstacle notes a fault at the place of the task that meets it.
func (p *programs) obstacle(task *ReachedTask, err *diag.Error) {
	placed := *err
	placed.Origin = task.Origin
	p.fault(&placed)
}
