package executor

import (
	"slices"

	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A scope is a play, block, import, include or role, as it stands around the
// tasks within it. Scopes form a tree.
type scope struct {
	parent *scope
	task   *play.Task
	// use is set for a role. item holds the loop variables of an include.
	use  *play.RoleUse
	item *value.Dict

	// The rest is derived from this scope and those around it.

	// role is the innermost role, or nil.
	role *roleScope
	// Each of these has a link for every scope that adds something.
	keywords      *linked[play.Keywords]
	blockVars     *linked[*value.Dict]
	includeParams *linked[*value.Dict]
	// includeDepth counts the dynamic includes that the scope lies within.
	includeDepth int
	// hasRescue is set within a block that has a rescue part.
	hasRescue bool
	// warned is set once the run has warned of the scope's reserved names.
	warned bool
}

// linked is a list that shares its tail, the innermost link first.
type linked[T any] struct {
	link  T
	outer *linked[T]
}

// roleScope is what the tasks of one use of a role have in common.
type roleScope struct {
	*play.Role
	roleVariables
	magic magic.Role
	// Of the uses that have the same key only the first runs, unless allowDuplicates is set.
	key             string
	allowDuplicates bool
}

// roleVariables holds a role's three levels of variables, each with those that it
// inherits from its dependencies and from the roles that brought it in.
type roleVariables struct {
	defaults, vars, params *value.Dict
}

// written returns each value that a task within s has or inherits for a keyword, the nearest first.
func (s *scope) written(task *play.Task, name play.Keyword) []value.Value {
	var values []value.Value
	if v := task.Keywords.Get(name); v != nil {
		values = append(values, v)
	}
	for c := s.keywords; c != nil; c = c.outer {
		if v := c.link.Get(name); v != nil {
			values = append(values, v)
		}
	}
	return values
}

// nearest returns the first of written, or nil.
func (s *scope) nearest(task *play.Task, name play.Keyword) value.Value {
	v := task.Keywords.Get(name)
	for c := s.keywords; c != nil && v == nil; c = c.outer {
		v = c.link.Get(name)
	}
	return v
}

// gathered returns the items of a keyword that adds up, the outermost first.
func (s *scope) gathered(task *play.Task, name play.Keyword) []value.Value {
	var items []value.Value
	for _, v := range slices.Backward(s.written(task, name)) {
		items = append(items, play.AsList(v)...)
	}
	return items
}

// searchDirs returns the publisher's folders in which the files of a task within s are looked for.
func (s *scope) searchDirs(task *play.Task) []string {
	if s.role == nil {
		return magic.SearchDirs(task, nil)
	}
	return magic.SearchDirs(task, &s.role.magic)
}

// scopeMaker makes the scopes of one play.
type scopeMaker struct {
	play     *play.Play
	settings *play.Settings
}

// root returns the scope of the play itself.
func (m scopeMaker) root() *scope { return m.enter(nil, m.play.Root, nil, nil) }

// enterStatic returns the scope of a block or an import.
func (m scopeMaker) enterStatic(parent *scope, task *play.Task) *scope {
	return m.enter(parent, task, task.AsParent().Role, nil)
}

// enter returns the scope of a task that stands within parent. use is set if the task
// brings in a role, and item holds the loop variables of an include.
func (m scopeMaker) enter(parent *scope, task *play.Task, use *play.RoleUse, item *value.Dict) *scope {
	s := &scope{}
	if parent != nil {
		*s = *parent
	} else if len(m.settings.Keywords) > 0 {
		// The defaults from flags and configuration stand around the play.
		s.keywords = &linked[play.Keywords]{link: m.settings.Keywords}
	}
	s.parent = parent
	s.task = task
	s.use = use
	s.item = item
	s.warned = false
	s.hasRescue = s.hasRescue || len(task.Rescue) > 0
	if task.Kind == play.IncludeTasks || task.Kind == play.IncludeRole {
		s.addInclude()
	} else {
		s.addStatic()
	}
	if use != nil {
		s.role = m.enterRole(s)
	}
	return s
}

// addInclude adds what a dynamic include passes on, which is its variables but not its keywords.
func (s *scope) addInclude() {
	s.includeDepth++
	if params := vars.Combine(false, s.task.Vars, s.item); params != nil {
		s.includeParams = &linked[*value.Dict]{params, s.includeParams}
	}
}

// addStatic adds what a play, block or import passes on.
func (s *scope) addStatic() {
	task := s.task
	if len(task.Keywords) > 0 {
		s.keywords = &linked[play.Keywords]{task.Keywords, s.keywords}
	}
	// The vars of an entry in a list of roles count as the role's own.
	isListedRole := s.use != nil && task.Action.IsZero()
	if task.Vars.Len() > 0 && !isListedRole {
		s.blockVars = &linked[*value.Dict]{task.Vars, s.blockVars}
	}
}

// enterRole returns the role that s brings in. Until then, s.role is the role around it.
func (m scopeMaker) enterRole(s *scope) *roleScope {
	use := s.use
	compiled := m.play.Units.Roles[use.Role]
	r := &roleScope{
		Role:            compiled,
		magic:           magic.Role{Role: compiled, Included: !s.task.Action.IsZero()},
		key:             use.Role + " " + use.Identity,
		allowDuplicates: compiled.AllowDuplicates,
	}
	for _, part := range play.Parts() {
		r.key += " " + use.From.Name(part)
	}
	if use.Again != nil {
		r.allowDuplicates = *use.Again
		if !r.allowDuplicates && s.item != nil {
			r.key += value.Repr(s.item)
		}
	}
	var outer roleVariables
	if s.role != nil {
		outer = s.role.roleVariables
		r.magic.Outer = &s.role.magic
	}
	merge := m.settings.MergeHashes
	r.defaults = vars.Combine(merge, m.dependencyVariables(use, play.Defaults), outer.defaults, m.ownVariables(use, play.Defaults))
	r.vars = vars.Combine(merge, outer.vars, m.roleVariables(use, play.Vars), s.task.Vars)
	r.params = vars.Combine(merge, outer.params, use.Params)
	return r
}

// roleVariables returns the defaults or the vars of a role, over those of its dependencies.
func (m scopeMaker) roleVariables(use *play.RoleUse, part play.Part) *value.Dict {
	return vars.Combine(m.settings.MergeHashes, m.dependencyVariables(use, part), m.ownVariables(use, part))
}

func (m scopeMaker) dependencyVariables(use *play.RoleUse, part play.Part) *value.Dict {
	dependencies := m.play.List(play.Parent{Role: use}, play.InDependencies)
	layers := make([]*value.Dict, len(dependencies))
	for i, dependency := range dependencies {
		layers[i] = m.roleVariables(dependency.Role, part)
	}
	return vars.Combine(m.settings.MergeHashes, layers...)
}

// ownVariables returns the variables in a role's own defaults or vars folder.
func (m scopeMaker) ownVariables(use *play.RoleUse, part play.Part) *value.Dict {
	units := &m.play.Units
	key := units.Roles[use.Role].Parts[use.From.Key(part)]
	if file := units.VarsFiles[key]; file != nil {
		return file.Vars
	}
	return nil
}
