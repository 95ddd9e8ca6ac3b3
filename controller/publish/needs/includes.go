package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/kv"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// An includeLoader compiles the files and roles that a play names only as it runs.
type includeLoader struct {
	*evaluator
	result *Analysis
	// done holds the includes with literal arguments that have been followed.
	done map[*play.Task]bool
}

// loadAll loads until nothing more is named. Variables go first, because each
// definition that is known narrows the names of task files.
func loadAll(result *Analysis, e *evaluator) {
	l := &includeLoader{evaluator: e, result: result, done: map[*play.Task]bool{}}
	l.carryOver()
	l.carryOverGroups()
	for {
		before := l.within.Size()
		l.variables.readNew(l.within)
		l.joinGroups()
		l.loadVars()
		if l.within.Size() == before {
			l.loadIncludes()
		}
		if l.within.Size() == before {
			return
		}
	}
}

// loadVars compiles the files that vars_files and include_vars can name.
func (l *includeLoader) loadVars() {
	p := l.within
	for _, entry := range p.VarsFiles {
		l.eachName(p.Root, nil, l.stored(entry.Value), func(hosts []string, name string) {
			found := l.find(name, play.Candidates(p.VarsFileDirs(), name)...)
			l.wantVars(hosts, l.withoutNamesakes(found, isVarsFile))
		})
	}
	for _, task := range p.Tasks() {
		traits := catalog.Of(task.Module)
		if traits.Store != catalog.AsIncluded {
			continue
		}
		l.eachName(task, nil, l.argument(task, "file", kv.Raw), func(hosts []string, name string) {
			found := l.search(task, traits.SourceDir, strings.TrimSpace(name))
			l.includeVars(task, hosts, l.withoutNamesakes(found, isVarsFile))
		})
		l.eachName(task, nil, l.argument(task, "dir"), func(hosts []string, name string) {
			dirs := l.find(name, play.VarsDir(p.RoleOf(task), task, name))
			l.includeVars(task, hosts, l.files.Expand(dirs))
		})
	}
}

// includeVars is wantVars for files whose variables a task sets.
func (l *includeLoader) includeVars(task *play.Task, hosts []string, found []Found) {
	name := ""
	if written, ok := task.Args.Get("name"); ok && !value.HasTemplate(written) {
		name = value.Text(written)
	}
	for _, loaded := range l.wantVars(hosts, found) {
		loaded.name = name
		loaded.by = task
		if register := task.Keywords.Get(play.Register); register != nil {
			loaded.register = value.Text(register)
		}
		l.include(loaded)
	}
}

// include takes in the variables that an inclusion sets.
func (l *includeLoader) include(loaded inclusion) {
	if l.variables.inclusions[loaded] {
		return
	}
	l.variables.inclusions[loaded] = true
	l.result.of(loaded.host).Vars[loaded.path] |= loaded.want
	file := l.within.LoadVars(loaded.path)
	if loaded.name != "" && file.Vars != nil {
		l.variables.setInRun(loaded.name)
		l.variables.define(loaded.name, file.Vars, false)
	}
	for name := range file.Vars.Named() {
		l.variables.settable[name] = true
	}
}

// carryOver takes in what earlier plays can have included on the play's hosts, since that outlasts a play.
func (l *includeLoader) carryOver() {
	for _, earlier := range l.files.analysed {
		shared := slices.DeleteFunc(slices.Clone(l.hosts), func(host string) bool { return !earlier.has(host) })
		if len(shared) > 0 && len(shared) == len(l.hosts) {
			shared = []string{AnyHost}
		}
		for loaded := range earlier.variables.inclusions {
			if loaded.host != AnyHost {
				if l.has(loaded.host) {
					l.include(loaded)
				}
				continue
			}
			for _, loaded.host = range shared {
				l.include(loaded)
			}
		}
	}
}

// has reports whether a host is one of the play's.
func (e *evaluator) has(host string) bool {
	_, inPlay := e.variables.inventory[host]
	return inPlay
}

// wantVars compiles those of some files that hold variables, and returns who gets which.
func (l *includeLoader) wantVars(hosts []string, found []Found) (loaded []inclusion) {
	for _, file := range found {
		recipients := l.recipients(hosts, file)
		if len(recipients) == 0 {
			continue
		}
		// A vaulted file that is named after a host can be told only by its extension.
		if l.project.Loader.Vaulted(file.Path) && slices.Contains(l.project.Loader.Extensions, filepath.Ext(file.Path)) {
			file.Want = recipients[0].want
		}
		if !l.worthLoading(file, isVarsFile) {
			continue
		}
		l.within.LoadVars(file.Path)
		for _, to := range recipients {
			loaded = append(loaded, inclusion{path: file.Path, host: to.host, want: to.want})
			l.result.of(to.host).Vars[file.Path] |= to.want
		}
	}
	return loaded
}

// withoutNamesakes drops the files that only share the name of an earlier one, and hold
// something else, as tasks/x.yml does beside vars/x.yml. A later file of the right kind
// stays, since another way to the task may search fewer folders.
func (l *includeLoader) withoutNamesakes(found []Found, looksRight func(value.Value) bool) []Found {
	var kept []Found
	for _, file := range found {
		if len(kept) > 0 && file.Want.Has(Named) && file.Path != kept[0].Path {
			loaded, err := l.project.Loader.Load(file.Path)
			if err != nil || (!value.IsNone(loaded) && !looksRight(loaded)) {
				continue
			}
		}
		kept = append(kept, file)
	}
	return kept
}

// worthLoading reports whether to compile a file. One that only a wildcard matches
// must not be vaulted, and must look like what is wanted.
func (l *includeLoader) worthLoading(file Found, looksRight func(value.Value) bool) bool {
	if file.Dir {
		return false
	}
	if file.Want.Has(Named) {
		return true
	}
	extension := filepath.Ext(file.Path)
	if !slices.Contains([]string{".yml", ".yaml", ".json", ""}, extension) || l.project.Loader.Vaulted(file.Path) {
		return false
	}
	loaded, err := l.project.Loader.Load(file.Path)
	switch {
	case err != nil:
		// What does not parse in these folders is a template, or data. Elsewhere it
		// is compiled, so that the publisher hears of its fault.
		isData := strings.Contains(file.Path, "/files/") || strings.Contains(file.Path, "/templates/")
		return extension != "" && !isData
	case value.IsNone(loaded):
		return extension != ""
	}
	return looksRight(loaded)
}

func isVarsFile(loaded value.Value) bool { return loaded.Type() == "dict" }

func isTaskFile(loaded value.Value) bool {
	list, isList := loaded.(*value.List)
	return isList && !slices.ContainsFunc(list.Items(), isNoTask)
}

// isNoTask recognises the entries of a playbook, of requirements.yml and of plain data.
func isNoTask(entry value.Value) bool {
	keys, isDict := entry.(*value.Dict)
	if !isDict {
		return true
	}
	isRequirement := true
	for key := range keys.Named() {
		isRequirement = isRequirement && (key == "name" || key == "version" || key == "scm")
		if key == "hosts" || key == "src" || catalog.Of(catalog.Builtin+fqcn.Short(key)).ImportsPlaybook {
			return true
		}
	}
	return isRequirement
}

// loadIncludes compiles the task files and roles that includes can name. An include
// with literal arguments is followed once, as soon as it is compiled. Any other waits
// for the next round, when the variables beside it are known, and is followed in each.
func (l *includeLoader) loadIncludes() {
	known := len(l.within.Tasks())
	for id := 1; id <= len(l.within.Tasks()); id++ {
		task := l.within.Task(id)
		if task.Include == nil || l.done[task] {
			continue
		}
		literal := !value.HasTemplate(task.Args)
		if id > known && !literal {
			continue
		}
		l.done[task] = literal
		if task.Kind == play.IncludeTasks {
			l.loadTaskFiles(task)
		} else {
			l.loadRoles(task)
		}
	}
}

func (l *includeLoader) loadTaskFiles(task *play.Task) {
	for _, name := range l.allNames(task, l.argument(task, kv.Raw)) {
		found := l.taskFiles(task, strings.TrimSpace(name))
		if strings.TrimSpace(name) == wildcard {
			found = append(found, l.mentionedFiles(task)...)
		}
		if name == inRelease+l.within.Dir+"/"+wildcard {
			found = append(found, l.taskFiles(task, wildcard)...)
		}
		for _, file := range found {
			if task.Include.Choices[file.Path] == "" && l.worthLoading(file, isTaskFile) {
				l.within.LoadTasks(task, file.Path)
			}
		}
	}
}

// mentionedFiles returns the YAML files that a variable or a loop names by way of playbook_dir
// or its like. The name of an include may have come from there, through a result.
func (l *includeLoader) mentionedFiles(task *play.Task) (found []Found) {
	visit := func(text value.String) {
		if !text.IsTemplate() || !slices.Contains([]string{".yml", ".yaml"}, filepath.Ext(text.Text)) {
			return
		}
		for _, name := range l.allNames(task, l.stored(text)) {
			if strings.HasPrefix(name, inRelease) {
				found = append(found, l.find(name)...)
			}
		}
	}
	for _, name := range sortedKeys(l.variables.definitions) {
		for _, defined := range l.variables.definitions[name] {
			eachText(defined.value, visit)
		}
	}
	for _, other := range l.within.Tasks() {
		if other.Loop != nil {
			eachText(other.Loop.Terms.Value, visit)
		}
	}
	for i := range found {
		found[i].Want = Matched
	}
	return slices.DeleteFunc(found, func(file Found) bool { return l.files.guarded[file.Path] || l.files.privacy.isSecret(file.Path) })
}

// taskFiles returns what a name that an include_tasks gives may mean.
func (l *includeLoader) taskFiles(task *play.Task, name string) []Found {
	found := l.find(name, play.Candidates(task.Include.Search, name)...)
	if !IsPattern(name) {
		found = firstOf(found)
	}
	// A name that a lookup has found lies in the lookup's search path.
	if task.Loop != nil || value.HasTemplate(get(task.Args, kv.Raw)) {
		found = append(found, l.search(task, string(play.Tasks), name)...)
		found = append(found, l.search(task, lookups.LoopSubfolder(task.Module), name)...)
	}
	return l.withoutNamesakes(found, isTaskFile)
}

func (l *includeLoader) loadRoles(task *play.Task) {
	for _, pattern := range l.allNames(task, l.argument(task, "name")) {
		for _, name := range l.roleNames(task, pattern) {
			l.loadRole(task, name)
		}
	}
}

// roleNames returns the roles that a pattern may name.
func (l *includeLoader) roleNames(task *play.Task, pattern string) []string {
	if !IsPattern(pattern) {
		return []string{strings.TrimPrefix(pattern, inRelease)}
	}
	all := slices.Concat(rolesIn(task.Include.Search), l.within.CollectionRoles(task))
	return slices.DeleteFunc(all, func(name string) bool { return !Matches(pattern, name) })
}

// loadRole compiles each file that the include's tasks_from, and their like, can name.
func (l *includeLoader) loadRole(task *play.Task, name string) {
	literal := play.From{}
	var templated []play.Part
	for _, part := range play.Parts() {
		written := get(task.Args, part.Option())
		if value.HasTemplate(written) {
			templated = append(templated, part)
		} else if !value.IsNone(written) {
			literal[part] = value.Text(written)
		}
	}
	key := l.within.LoadRole(task, name, literal)
	if key == "" {
		return
	}
	for _, part := range templated {
		dir := filepath.Join(l.within.Units.Roles[key].Path, string(part))
		for _, pattern := range l.allNames(task, l.stored(get(task.Args, part.Option()))) {
			for _, from := range l.partNames(dir, pattern) {
				l.within.LoadRole(task, name, play.From{part: from})
			}
		}
	}
}

// partNames lists the names, with and without extension, that a pattern may give to a
// file in a role's folder.
func (l *includeLoader) partNames(dir, pattern string) []string {
	if !IsPattern(pattern) {
		return []string{pattern}
	}
	var list []string
	for _, file := range l.files.Expand([]Found{{Path: dir, Dir: true}}) {
		if file.Dir || l.project.Loader.Vaulted(file.Path) {
			continue
		}
		full := strings.TrimPrefix(file.Path, dir+"/")
		bare := strings.TrimSuffix(full, filepath.Ext(full))
		for _, name := range []string{full, bare} {
			if Matches(pattern, name) {
				list = append(list, name)
			}
		}
	}
	return list
}
