package executor

import (
	"slices"

	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A scope is a play, block, import, include or role, as it stands around the
// tasks within it. Scopes form a tree.
type scope struct {
	parent *scope
	task   *play.Task
	use    *play.RoleUse // set for a role
	item   *value.Dict   // the loop variables of an include

	// The rest is derived. Each chain holds only the scopes that add something.
	role     *roleScope
	keywords *chain[play.Keywords]
	vars     *chain[*value.Dict]
	params   *chain[*value.Dict] // of includes
	includes int                 // how many dynamic includes it lies within
	rescued  bool                // it lies within a block that has a rescue part
	warned   bool                // of its reserved names
}

// chain is a list that shares its tail, the innermost link first.
type chain[T any] struct {
	link  T
	outer *chain[T]
}

// roleScope is what the tasks of one use of a role have in common.
type roleScope struct {
	*play.Role
	outer *roleScope
	// included is set if a task brought it in, not a list of roles or dependencies.
	included bool
	// identity is the same for uses of which only the first runs, unless again is set.
	identity               string
	again                  bool
	defaults, vars, params *value.Dict
}

func (e *Executor) newScope(parent *scope, task *play.Task, use *play.RoleUse, item *value.Dict) *scope {
	s := &scope{}
	if parent != nil {
		*s = *parent
	}
	s.parent, s.task, s.use, s.item, s.warned = parent, task, use, item, false
	s.rescued = s.rescued || len(task.Rescue) > 0
	if task.Kind == play.IncludeTasks || task.Kind == play.IncludeRole {
		s.includes++
		if params := vars.Combine(false, task.Vars, item); params != nil {
			s.params = &chain[*value.Dict]{params, s.params}
		}
	} else {
		if len(task.Keywords) > 0 {
			s.keywords = &chain[play.Keywords]{task.Keywords, s.keywords}
		}
		// The vars of an entry in a list of roles count as the role's own.
		if task.Vars.Len() > 0 && (use == nil || !task.Action.IsZero()) {
			s.vars = &chain[*value.Dict]{task.Vars, s.vars}
		}
	}
	if use != nil {
		s.role = e.newRoleScope(s.role, task, use, item)
	}
	return s
}

func (e *Executor) newRoleScope(outer *roleScope, task *play.Task, use *play.RoleUse, item *value.Dict) *roleScope {
	role := e.play.Units.Roles[use.Role]
	r := &roleScope{Role: role, outer: outer, included: !task.Action.IsZero(), again: role.AllowDuplicates,
		identity: use.Role + " " + use.Identity}
	for _, part := range play.Parts() {
		r.identity += " " + use.From.Name(part)
	}
	if use.Again != nil {
		if r.again = *use.Again; !r.again && item != nil {
			r.identity += value.Repr(item)
		}
	}
	if outer == nil {
		outer = &roleScope{}
	}
	merge := e.Fleet.Settings.MergeHashes
	r.defaults = vars.Combine(merge, e.dependencyVariables(role, play.Defaults), outer.defaults, e.partVariables(use, play.Defaults))
	r.vars = vars.Combine(merge, outer.vars, e.roleVariables(use, play.Vars), task.Vars)
	r.params = vars.Combine(merge, outer.params, use.Params)
	return r
}

// roleVariables returns the defaults or the vars of a role over those of its dependencies.
func (e *Executor) roleVariables(use *play.RoleUse, part play.Part) *value.Dict {
	return vars.Combine(e.Fleet.Settings.MergeHashes, e.dependencyVariables(e.play.Units.Roles[use.Role], part), e.partVariables(use, part))
}

func (e *Executor) dependencyVariables(role *play.Role, part play.Part) *value.Dict {
	layers := make([]*value.Dict, len(role.Dependencies))
	for i, dependency := range role.Dependencies {
		layers[i] = e.roleVariables(dependency.Role, part)
	}
	return vars.Combine(e.Fleet.Settings.MergeHashes, layers...)
}

func (e *Executor) partVariables(use *play.RoleUse, part play.Part) *value.Dict {
	units := &e.play.Units
	if file := units.VarsFiles[units.Roles[use.Role].Parts[use.From.Key(part)]]; file != nil {
		return file.Vars
	}
	return nil
}

// written returns each value that a task has or inherits for a keyword, the
// nearest first.
func (e *Executor) written(task *play.Task, s *scope, name play.Keyword) []value.Value {
	var values []value.Value
	if v := task.Keywords.Get(name); v != nil {
		values = append(values, v)
	}
	for c := s.keywords; c != nil; c = c.outer {
		if v := c.link.Get(name); v != nil {
			values = append(values, v)
		}
	}
	if v := e.Fleet.Settings.Keywords.Get(name); v != nil {
		values = append(values, v)
	}
	return values
}

// gathered returns the items of a keyword that adds up, the outermost first.
func (e *Executor) gathered(task *play.Task, s *scope, name play.Keyword) []value.Value {
	var items []value.Value
	for _, v := range slices.Backward(e.written(task, s, name)) {
		items = append(items, play.AsList(v)...)
	}
	return items
}
