package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/ansible/searchpath"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// loadVars compiles the files that vars_files and include_vars can name.
func (a *analyser) loadVars() {
	for _, entry := range a.Play.VarsFiles {
		a.eachHost(a.Play.Root, nil, a.stored(entry.Value), func(hosts []string, values []value.Value) {
			for _, name := range names(values) {
				a.wantVars(hosts, a.files.Find(name, a.Play, play.Candidates(a.Play.VarsFileDirs(), name)), false)
			}
		})
	}
	for _, task := range a.Play.Tasks() {
		if catalog.Of(task.Module).Store != catalog.AsIncluded {
			continue
		}
		a.eachHost(task, nil, a.argument(task, "file", kv.Raw), func(hosts []string, values []value.Value) {
			for _, name := range names(values) {
				a.wantVars(hosts, a.search(task, "vars", strings.TrimSpace(name)), true)
			}
		})
		a.eachHost(task, nil, a.argument(task, "dir"), func(hosts []string, values []value.Value) {
			for _, name := range names(values) {
				found := a.files.Find(name, a.Play, []string{play.VarsDir(a.Play.RoleOf(task), task, name)})
				a.wantVars(hosts, a.files.Expand(found), true)
			}
		})
	}
}

// search finds what a name may mean in a task's search path.
func (a *analyser) search(task *play.Task, sub, name string) []Found {
	return a.files.Find(name, a.Play, searchpath.Candidates(a.Play.SearchPath(task), a.Play.Dir, sub, name))
}

func (a *analyser) wantVars(hosts []string, found []Found, settable bool) {
	for _, file := range found {
		if file.Dir || (file.Want&Named == 0 && !a.holds(file.Path, false)) {
			continue
		}
		unit := a.Play.LoadVars(file.Path)
		for name := range unit.Vars.Named() {
			a.settable[name] = a.settable[name] || settable
		}
		for _, host := range hosts {
			a.needsOf(host).add(true, file.Path, file.Want)
		}
	}
}

// holds reports whether a file that only a wildcard matches is worth compiling as
// tasks, or as variables. A vaulted one is withheld.
func (a *analyser) holds(path string, tasks bool) bool {
	ext := filepath.Ext(path)
	if (ext != ".yml" && ext != ".yaml" && ext != ".json" && ext != "") || a.project.Loader.Vaulted(path) {
		return false
	}
	loaded, err := a.project.Loader.Load(path)
	if err != nil || value.IsNone(loaded) {
		// What does not parse in these folders is a template, or data.
		return ext != "" && (err == nil || (!strings.Contains(path, "/files/") && !strings.Contains(path, "/templates/")))
	}
	list, isList := loaded.(*value.List)
	if !tasks {
		return loaded.Type() == "dict"
	}
	return isList && !slices.ContainsFunc(list.Items(), func(item value.Value) bool {
		keys, isDict := item.(*value.Dict)
		return !isDict || keys.Has("hosts") || keys.Has("import_playbook") || keys.Has("ansible.builtin.import_playbook") || keys.Has("src")
	})
}

// loadIncludes compiles the task files and roles that includes can name. An
// include with literal arguments is followed once, as soon as it is compiled.
func (a *analyser) loadIncludes() {
	known := len(a.Play.Tasks())
	for id := 1; a.Play.Task(id) != nil; id++ {
		task := a.Play.Task(id)
		literal := task.Include != nil && !value.HasTemplate(task.Args)
		if a.followed[task] || (id > known && !literal) {
			continue
		}
		a.followed[task] = literal
		switch task.Kind {
		case play.IncludeTasks:
			for _, name := range a.anyHost(task, a.argument(task, kv.Raw)) {
				a.loadTasks(task, strings.TrimSpace(name))
			}
		case play.IncludeRole:
			for _, pattern := range a.anyHost(task, a.argument(task, "name")) {
				for _, name := range a.roleNames(task, pattern) {
					a.loadRole(task, name)
				}
			}
		}
	}
}

// anyHost returns the names that an evaluation gives on any of the play's hosts.
func (a *analyser) anyHost(task *play.Task, evaluate func(view) []value.Value) []string {
	var all []value.Value
	a.eachHost(task, nil, evaluate, func(_ []string, values []value.Value) { all = append(all, values...) })
	return names(all)
}

func (a *analyser) loadTasks(task *play.Task, name string) {
	found := a.files.Find(name, a.Play, play.Candidates(task.Include.Search, name))
	if !strings.Contains(name, wildcard) {
		found = found[:min(1, len(found))]
	}
	// A name that a lookup has found is in the lookup's search path.
	if task.Loop != nil || value.HasTemplate(get(task.Args, kv.Raw)) {
		found = append(found, a.search(task, "tasks", name)...)
		found = append(found, a.search(task, "files", name)...)
	}
	for _, file := range found {
		if !file.Dir && task.Include.Choices[file.Path] == "" && (file.Want&Named != 0 || a.holds(file.Path, true)) {
			a.Play.LoadTasks(task, file.Path)
		}
	}
}

// roleNames returns the roles that a pattern may name.
func (a *analyser) roleNames(task *play.Task, pattern string) (list []string) {
	if !strings.Contains(pattern, wildcard) {
		return []string{strings.TrimPrefix(pattern, inRelease)}
	}
	dirs := task.Include.Search
	for _, name := range slices.Concat(a.files.Roles(dirs), a.Play.CollectionRoles(task)) {
		if matches(pattern, name, true) {
			list = append(list, name)
		}
	}
	return list
}

// loadRole compiles each file that the include's tasks_from, and their like, can name.
func (a *analyser) loadRole(task *play.Task, name string) {
	literal := play.From{}
	for _, part := range play.Parts() {
		if written := get(task.Args, string(part)+"_from"); !value.IsNone(written) && !value.HasTemplate(written) {
			literal[part] = value.Text(written)
		}
	}
	key := a.Play.LoadRole(task, name, literal)
	if key == "" {
		return
	}
	for _, part := range play.Parts() {
		written := get(task.Args, string(part)+"_from")
		if !value.HasTemplate(written) {
			continue
		}
		dir := filepath.Join(a.Play.Units.Roles[key].Path, string(part))
		for _, pattern := range a.anyHost(task, a.stored(written)) {
			for _, from := range a.partNames(dir, pattern) {
				choice := play.From{part: from}
				a.Play.LoadRole(task, name, choice)
			}
		}
	}
}

// partNames lists the names, with and without extension, that a pattern may give
// to a file in a role's folder.
func (a *analyser) partNames(dir, pattern string) (list []string) {
	if !strings.Contains(pattern, wildcard) {
		return []string{pattern}
	}
	for _, file := range a.files.Expand([]Found{{Path: dir, Dir: true}}) {
		name := strings.TrimPrefix(file.Path, dir+"/")
		for _, name := range []string{name, strings.TrimSuffix(name, filepath.Ext(name))} {
			if !file.Dir && matches(pattern, name, true) && !a.project.Loader.Vaulted(file.Path) {
				list = append(list, name)
			}
		}
	}
	return list
}
