package needs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// newLibrary returns the publisher's Python files. The play learns where Ansible
// is installed only if it uses something from there.
func (a *analyser) newLibrary() *python.Library {
	return &python.Library{Paths: a.Play.PluginPaths, Cache: &a.files.python, Site: func() string {
		a.Play.Plugins.Site = a.Play.Router.Site()
		return a.Play.Plugins.Site
	}}
}

// foreign wants all that the task's module is made of, if that is a file.
func (in *inspection) foreign() {
	task := in.site.Task
	if task.Kind != play.Module || task.Module != "" {
		in.program(task.Module, task.Library)
		return
	}
	for _, pattern := range in.anyHost(task, in.stored(task.Action.Value)) {
		for _, name := range in.moduleNames(pattern) {
			if catalog.Native(name) == "" {
				in.program(in.library.ModuleFile(name))
			}
		}
	}
}

// moduleNames returns the modules that a pattern may name. A wildcard stands only for the project's own.
func (in *inspection) moduleNames(pattern string) (list []string) {
	if !IsPattern(pattern) {
		return []string{pattern}
	}
	for _, dir := range in.library.Dirs("library") {
		for _, file := range in.files.list(dir, 1) {
			if name := strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path)); Matches(pattern, name) {
				list = append(list, name)
			}
		}
	}
	return list
}

func (in *inspection) program(name, file string) {
	if file == "" {
		return
	}
	if obstacle := python.ActionObstacle(name, file); obstacle != nil {
		in.obstacle(obstacle)
		return
	}
	if stem, ok := module.ProgramStem(file); ok {
		in.goPlugin(stem)
		return
	}
	if in.sought[name+" "+file] {
		return
	}
	in.Common.add(false, file, Named|Code)
	if program, _ := os.ReadFile(file); python.IsModule(program) {
		gathered, obstacle := in.library.Module(name, file)
		in.needsPython("module "+name, gathered.Files(), obstacle)
		in.sought[name+" "+file] = obstacle == nil // an obstacle is told at each task
	}
}

// goPlugin wants a plugin's binary for each architecture, and notes their digests.
func (in *inspection) goPlugin(stem string) {
	task := in.site.Task
	if task.Digests == nil {
		task.Digests = map[string]string{}
	}
	entries, _ := os.ReadDir(filepath.Dir(stem))
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(stem), entry.Name())
		if own, ok := module.ProgramStem(path); !ok || own != stem {
			continue
		}
		digest, err := module.DigestOf(path)
		if err != nil {
			in.obstacle(diag.Wrap(err, diag.Pos{}, "cannot publish a plugin's binary"))
			continue
		}
		task.Digests[path] = digest
		in.Common.add(false, path, Named|Code)
	}
}

// plugins wants the filters and tests of a template that are written in Python.
func (in *inspection) plugins(analysis *jinja.Analysis) {
	for _, name := range analysis.Filters {
		in.plugin(python.Filter, name)
	}
	for _, name := range analysis.Tests {
		in.plugin(python.Test, name)
	}
	for _, use := range analysis.Computed {
		for _, name := range in.anyHost(in.site.Task, in.expression(use.Name)) {
			in.plugin(python.Kind(use.Kind), name)
		}
	}
}

func (in *inspection) foreignLookup(name string, terms func(view) []value.Value, only []string) {
	if name != python.VersionLookup {
		if in.plugin(python.Lookup, name); in.seekers[name] {
			in.wantTerms(terms, only)
		}
		return
	}
	in.eachHost(in.site.Task, only, terms, func(_ []string, values []value.Value) {
		for _, collection := range names(values) {
			if dir := in.library.Collection(collection); dir != "" {
				in.Common.add(false, cmp.Or(in.library.Manifest(collection), dir), Named|Code)
			}
		}
	})
}

// wantTerms wants the files that a Python lookup's terms may name.
func (in *inspection) wantTerms(terms func(view) []value.Value, only []string) {
	in.eachHost(in.site.Task, only, terms, func(hosts []string, values []value.Value) {
		for _, term := range names(values) {
			for _, sub := range []string{"files", "templates", "vars", "tasks"} {
				in.wantFiles(hosts, in.files.Expand(in.search(in.site.Task, sub, term)), 0)
			}
		}
	})
}

// plugin wants the files of a filter, test or lookup. A name with a wildcard stands for all of the project's own.
func (in *inspection) plugin(kind python.Kind, name string) {
	what := string(kind) + " " + Readable(name)
	if in.sought[what] || name == "" {
		return
	}
	in.sought[what] = true
	native := jinja.IsBuiltin(name, kind == python.Test)
	if kind == python.Lookup {
		native = lookups.Table(lookups.Env{})(name) != nil
	}
	sources := in.library.OwnSources(kind, Readable(name))
	if !IsPattern(name) {
		sources = in.library.Sources(kind, name, native)
	}
	for _, source := range sources {
		gathered, obstacle := in.library.Plugin(source)
		in.needsPython(what, gathered.Files(), obstacle)
		if kind == python.Lookup {
			in.seekers[name] = gathered.SeeksFiles()
		}
	}
	if native || len(sources) > 0 || IsPattern(name) {
		return
	}
	if collection := in.library.Home(kind, name); collection != "" {
		in.obstacle(diag.Errorf(diag.Pos{}, "cannot find the %s '%s'", kind, name).
			WithHelp("Check its name, or install it where you publish: ansible-galaxy collection install %s", collection))
	}
}

// needsPython wants the files of a module or plugin, and tells of what stops it.
func (in *inspection) needsPython(what string, files []string, obstacle *diag.Error) {
	for _, file := range files {
		in.Common.add(false, file, Named|Code)
	}
	if obstacle != nil {
		in.obstacle(obstacle)
	} else if !slices.Contains(in.Python, what) {
		in.Python = append(in.Python, what)
	}
}

func (in *inspection) obstacle(err *diag.Error) {
	placed := *err
	placed.Origin = in.site.Origin
	in.fault(&placed)
}
