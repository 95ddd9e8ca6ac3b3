package needs

import (
	"slices"

	"krikri/controller/compile"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// A level is a rank in Ansible's order of precedence. A higher one wins.
type level uint8

const (
	otherRolesDefaults level = iota
	ownRoleDefaults
	inInventory
	inPlayVars
	inVarsFiles
	otherRolesVars
	ownRoleVars
	inBlockVars
	inTaskVars
	setByTask
	inParameters
)

// A candidate is a definition of a variable that may count for a task.
type candidate struct {
	value value.Value
	level level
	// sure is set if the definition is there whenever the task runs.
	sure bool
	// hosts holds those that can have the definition, or is nil if all can.
	hosts map[string]bool
	// setter is the set_fact that gives the value, which is rendered there.
	setter *play.Task
	// from is the task around the reader that defines it, if one does.
	from *play.Task
	// isWholeFile is set if it is all the variables of a file, which include_vars gives a name.
	isWholeFile bool
}

// precedence tells which definitions of a variable can win. A file that is wanted in vain
// costs only room, so most of the analysis does without it. But a query is acted on.
type precedence struct {
	play *compile.Play
	// parents holds, for each task, those that it can stand directly within.
	parents map[*play.Task][]*play.Task
	// ofPlay holds the definitions that do not belong to the tasks around one, by name.
	ofPlay map[string][]playDefinition
	around map[*play.Task][]ancestor
	// exported holds, by name, the vars of the uses of roles, which the whole play may see.
	exported map[string][]value.Value
}

// A playDefinition is a candidate whose level may depend on the role of the task that reads it.
type playDefinition struct {
	candidate
	// role is set for a role's defaults or vars.
	role *play.Role
}

// An ancestor is a task that another can stand within. sure is set if it must.
type ancestor struct {
	task *play.Task
	sure bool
}

func newPrecedence(a *Analysis) *precedence {
	p := a.Play
	parents := a.analyser.parentsByTask()
	order := &precedence{play: p, parents: parents, ofPlay: map[string][]playDefinition{}, around: map[*play.Task][]ancestor{}}
	order.add(p.Vars, playDefinition{candidate: candidate{level: inPlayVars, sure: true}})
	partOfRole := map[string]bool{}
	for _, key := range sortedKeys(p.Units.Roles) {
		role := p.Units.Roles[key]
		for part, rank := range map[play.Part]level{play.Defaults: otherRolesDefaults, play.Vars: otherRolesVars} {
			order.addRolePart(role, part, rank, partOfRole)
		}
	}
	listed := order.listedVarsFiles()
	loaders := a.loadersByPath()
	for _, path := range sortedKeys(p.Units.VarsFiles) {
		switch vars := p.Units.VarsFiles[path].Vars; {
		case listed[path]:
			order.add(vars, playDefinition{candidate: candidate{level: inVarsFiles, sure: true}})
		case !partOfRole[path]:
			order.add(vars, playDefinition{candidate: candidate{level: setByTask, hosts: loaders[path]}})
		}
	}
	for name, paths := range a.analyser.variables.namedInclusions() {
		for _, path := range paths {
			if vars := p.Units.VarsFiles[path].Vars; vars != nil {
				order.add(value.NewDict().Set(name, vars), playDefinition{candidate: candidate{level: setByTask, hosts: loaders[path], isWholeFile: true}})
			}
		}
	}
	order.exported = map[string][]value.Value{}
	for _, task := range p.Tasks() {
		if task.Kind == play.ImportRole {
			for name, v := range task.Vars.Named() {
				order.exported[name] = append(order.exported[name], v)
			}
		}
		if catalog.Of(task.Module).Store == catalog.AsSet {
			order.add(task.Args, playDefinition{candidate: candidate{level: setByTask, setter: task}})
		}
	}
	return order
}

// loadersByPath returns the hosts that can load each file of variables, unless all can.
func (a *Analysis) loadersByPath() map[string]map[string]bool {
	loaders := map[string]map[string]bool{}
	for host, own := range a.Own {
		for path := range own.Vars {
			if _, isCommon := a.Common.Vars[path]; isCommon {
				continue
			}
			if loaders[path] == nil {
				loaders[path] = map[string]bool{}
			}
			loaders[path][host] = true
		}
	}
	return loaders
}

func (o *precedence) add(vars *value.Dict, like playDefinition) {
	for name, v := range vars.Named() {
		like.value = v
		o.ofPlay[name] = append(o.ofPlay[name], like)
	}
}

// addRolePart adds the files of a role's defaults or vars, and notes their keys in added.
func (o *precedence) addRolePart(role *play.Role, part play.Part, rank level, added map[string]bool) {
	var keys []string
	for name, key := range role.Parts {
		if file := o.play.Units.VarsFiles[key]; file != nil && (play.Paths{string(part) + "/"}).Has(name) {
			keys = append(keys, key)
		}
	}
	for _, key := range sortedSet(keys) {
		added[key] = true
		o.add(o.play.Units.VarsFiles[key].Vars, playDefinition{candidate{level: rank, sure: len(keys) == 1}, role})
	}
}

// listedVarsFiles returns the paths that vars_files names by a single literal name.
func (o *precedence) listedVarsFiles() map[string]bool {
	listed := map[string]bool{}
	for _, entry := range o.play.VarsFiles {
		name, isText := entry.Value.(value.String)
		if !isText || name.IsTemplate() {
			continue
		}
		paths := play.Candidates(o.play.VarsFileDirs(), name.Text)
		if at := slices.IndexFunc(paths, func(path string) bool { return o.play.Units.VarsFiles[path] != nil }); at >= 0 {
			listed[paths[at]] = true
		}
	}
	return listed
}

// ancestors lists the tasks that a task can stand within, the nearest first.
func (o *precedence) ancestors(task *play.Task) []ancestor {
	if known, ok := o.around[task]; ok {
		return known
	}
	all := []ancestor{{task, true}}
	seen := map[*play.Task]bool{task: true}
	for i := 0; i < len(all); i++ { //nolint:intrange // the list grows as it is walked
		parents := o.parents[all[i].task]
		for _, parent := range parents {
			if !seen[parent] {
				seen[parent] = true
				all = append(all, ancestor{parent, all[i].sure && len(parents) == 1})
			}
		}
	}
	o.around[task] = all[1:]
	return all[1:]
}

// winners returns the definitions of a variable that can count for a task, given its host's
// inventory variables and the values that it can gain by group_by. isDefined is set if one of them always does.
func (o *precedence) winners(name string, task *play.Task, inventory *value.Dict, gained []value.Value) (winners []candidate, isDefined bool) {
	return aboveFloor(o.candidates(name, task, inventory, gained))
}

// candidates is winners with those that lose.
func (o *precedence) candidates(name string, task *play.Task, inventory *value.Dict, gained []value.Value) []candidate {
	candidates := o.aroundTask(name, task)
	if own, ok := inventory.Get(name); ok {
		candidates = append(candidates, candidate{value: own, level: inInventory, sure: true})
	}
	for _, v := range gained {
		candidates = append(candidates, candidate{value: v, level: inInventory})
	}
	role := o.play.RoleOf(task)
	for _, defined := range o.ofPlay[name] {
		isOwn := defined.role != nil && role != nil && defined.role.Path == role.Path
		if isOwn {
			// Each of a role's own levels is next above that of the other roles.
			defined.level++
		} else if defined.role != nil {
			defined.sure = false
		}
		candidates = append(candidates, defined.candidate)
	}
	return candidates
}

// aboveFloor drops the candidates that are sure to lose, and reports whether one is always there.
func aboveFloor(candidates []candidate) (winners []candidate, isDefined bool) {
	floor := otherRolesDefaults
	for _, c := range candidates {
		if c.sure {
			floor = max(floor, c.level)
			isDefined = true
		}
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.level < floor }), isDefined
}

// aroundTask returns the definitions in a task and in those that it can stand within.
func (o *precedence) aroundTask(name string, task *play.Task) (candidates []candidate) {
	// Of two definitions at one level, the nearer hides the other.
	hidden := map[level]bool{}
	from := task
	add := func(vars *value.Dict, rank level, sure bool) {
		if v, ok := vars.Get(name); ok && !hidden[rank] {
			candidates = append(candidates, candidate{value: v, level: rank, sure: sure, from: from})
			hidden[rank] = sure
		}
	}
	if task.Include != nil {
		add(task.Vars, inParameters, true)
	}
	add(task.Vars, inTaskVars, true)
	for _, outer := range o.ancestors(task) {
		from = outer.task
		if outer.task.Role != nil {
			add(outer.task.Role.Params, inParameters, outer.sure)
		}
		if include := outer.task.Include; include == nil {
			add(outer.task.Vars, inBlockVars, outer.sure)
		} else {
			add(outer.task.Vars, inParameters, outer.sure)
			if include.Apply != nil {
				add(include.Apply.Vars, inBlockVars, outer.sure)
			}
		}
	}
	return candidates
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
