package reach

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/python"
	"krikri/internal/value"
	"krikri/protocol/module"
)

// newLibrary returns the publisher's Python files. The play learns where Ansible
// is installed only if it uses something from there.
func (a *analyser) newLibrary() *python.Library {
	return &python.Library{Paths: a.Play.PluginPaths, Site: func() string {
		a.Play.Plugins.Site = a.Play.Router.Site()
		return a.Play.Plugins.Site
	}}
}

// foreign wants all that the task's module is made of, if that is a file.
func (in *inspection) foreign() {
	task := in.site.Task
	if task.Library == "" {
		return
	}
	if obstacle := python.ActionObstacle(task.Module, task.Library); obstacle != nil {
		in.obstacle(obstacle)
		return
	}
	if stem, ok := module.ProgramStem(task.Library); ok {
		in.goPlugin(stem)
		return
	}
	in.Common.add(false, task.Library, Named)
	if program, _ := os.ReadFile(task.Library); python.IsModule(program) {
		gathered, obstacle := in.library.Module(task.Module, task.Library)
		in.needsPython("module "+task.Module, gathered.Files(), obstacle)
	}
}

// goPlugin wants a plugin's binary for each architecture, and notes their digests.
func (in *inspection) goPlugin(stem string) {
	task := in.site.Task
	task.Digests = map[string]string{}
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
		in.Common.add(false, path, Named)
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
}

func (in *inspection) foreignLookup(name string, terms func(view) []value.Value, only []string) {
	if name != python.VersionLookup {
		in.plugin(python.Lookup, name)
		return
	}
	in.eachHost(in.site.Task, only, terms, func(_ []string, values []value.Value) {
		for _, collection := range names(values) {
			if dir := in.library.Collection(collection); dir != "" {
				in.Common.add(false, cmp.Or(in.library.Manifest(collection), dir), Named)
			}
		}
	})
}

func (in *inspection) plugin(kind python.Kind, name string) {
	what := string(kind) + " " + name
	if in.sought[what] || name == "" {
		return
	}
	in.sought[what] = true
	native := jinja.IsBuiltin(name, kind == python.Test)
	if kind == python.Lookup {
		native = lookups.Table(lookups.Env{})(name) != nil
	}
	sources := in.library.Sources(kind, name, native)
	for _, source := range sources {
		gathered, obstacle := in.library.Plugin(source)
		in.needsPython(what, gathered.Files(), obstacle)
	}
	if collection, _ := python.SplitName(kind, name); !native && len(sources) == 0 && collection != "" && collection != "ansible.builtin" {
		in.obstacle(diag.Errorf(diag.Pos{}, "cannot find the %s '%s'", kind, name).
			WithHelp("Check its name, or install it where you publish: ansible-galaxy collection install %s", collection))
	}
}

// needsPython wants the files of a module or plugin, and tells of what stops it.
func (in *inspection) needsPython(what string, files []string, obstacle *diag.Error) {
	for _, file := range files {
		in.Common.add(false, file, Named)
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
