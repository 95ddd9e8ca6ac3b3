package play

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"krikri/internal/value"
)

// Section is one of the lists of tasks that can stand directly within a task.
type Section uint8

// The sections, in the order in which Children gives them.
const (
	InBody Section = iota
	InRescue
	InAlways
	// InFile is the tasks of an imported or included file.
	InFile
	// InDependencies is the roles that a role's meta/main.yml lists.
	InDependencies
	// InRole is a role's tasks, after the task that validates its arguments.
	InRole
	// InHandlers is the handlers of a role or, within the play's Root, of the play.
	InHandlers
)

// Parent is a task together with the file or role that it brings in, if any.
//
// Every walk over a play goes by Parent and [Play.Children], on the publisher and on
// the agent. For a block or an import, take Task.AsParent. For an include that has
// run, fill in what it found. For one that has not, [Play.Parents] lists all that
// it can find.
type Parent struct {
	Task *Task
	Unit string   // a key of Units.TaskFiles
	Role *RoleUse // its Role is a key of Units.Roles
}

// AsParent returns the task with what it imports. An include brings in nothing yet.
func (t *Task) AsParent() Parent {
	parent := Parent{Task: t, Unit: t.Unit}
	if t.Kind == ImportRole {
		parent.Role = t.Role
	}
	return parent
}

// Static reports whether the task only holds other tasks, which are known before it
// is reached: whether it is a block or an import.
func (t *Task) Static() bool {
	return t.Kind == Block || t.Kind == ImportTasks || t.Kind == ImportRole
}

// BlockLists returns the lists that the task itself stores, indexed by InBody,
// InRescue and InAlways.
func (t *Task) BlockLists() [3]*[]*Task {
	return [3]*[]*Task{InBody: &t.Body, InRescue: &t.Rescue, InAlways: &t.Always}
}

// Children gives each list of tasks that stands directly within a parent, but for
// the empty ones.
func (p *Play) Children(parent Parent) iter.Seq2[Section, []*Task] {
	return func(yield func(Section, []*Task) bool) {
		for section := InBody; section <= InHandlers; section++ {
			tasks := p.List(parent, section)
			if len(tasks) > 0 && !yield(section, tasks) {
				return
			}
		}
	}
}

// List returns one section of a parent's children. The caller must not change it.
func (p *Play) List(parent Parent, section Section) []*Task {
	switch {
	case section <= InAlways && parent.Task != nil:
		return *parent.Task.BlockLists()[section]
	case section == InFile:
		return p.Units.fileTasks(parent.Unit)
	case parent.Role != nil:
		return p.Units.roleList(parent.Role, section)
	case section == InHandlers && parent.Task == p.Root:
		return p.Handlers
	}
	return nil
}

func (u *Units) fileTasks(key string) []*Task {
	if file := u.TaskFiles[key]; file != nil {
		return file.Tasks
	}
	return nil
}

func (u *Units) roleList(use *RoleUse, section Section) []*Task {
	role := u.Roles[use.Role]
	if role == nil {
		return nil
	}
	switch section {
	case InDependencies:
		return role.Dependencies
	case InRole:
		return u.RoleTasks(use)
	case InHandlers:
		return u.fileTasks(role.Parts[use.From.Key(Handlers)])
	}
	return nil
}

// RoleTasks returns what a use of a role runs after the role's dependencies.
func (u *Units) RoleTasks(use *RoleUse) []*Task {
	role := u.Roles[use.Role]
	tasks := u.fileTasks(role.Parts[use.From.Key(Tasks)])
	check := role.Checks[use.From.Name(Tasks)]
	if check == nil || use.Unchecked {
		return tasks
	}
	return append([]*Task{check}, tasks...)
}

// Parents returns a task once with each file or role that it can bring in. For an
// include these are the ones that were compiled for it, in a fixed order.
func (p *Play) Parents(task *Task) []Parent {
	if task.Include == nil {
		return []Parent{task.AsParent()}
	}
	var parents []Parent
	for _, name := range slices.Sorted(maps.Keys(task.Include.Choices)) {
		key := task.Include.Choices[name]
		if task.Kind == IncludeTasks {
			parents = append(parents, Parent{Task: task, Unit: key})
			continue
		}
		for _, use := range p.Units.includedUses(task, key) {
			parents = append(parents, Parent{Task: task, Role: use})
		}
	}
	return parents
}

// includedUses returns enough uses of a role to reach each list of tasks that an
// include_role can load from it.
func (u *Units) includedUses(task *Task, key string) []*RoleUse {
	written := task.Role.With(task.Args, true)
	written.Role = key
	uses := []*RoleUse{&written}
	role := u.Roles[key]
	if role == nil {
		return uses
	}
	// A tasks_from or handlers_from that is a template can name any compiled file of its folder.
	for _, partKey := range slices.Sorted(maps.Keys(role.Parts)) {
		folder, name, _ := strings.Cut(partKey, "/")
		part := Part(folder)
		from, _ := task.Args.Get(part.Option())
		if (part != Tasks && part != Handlers) || !value.HasTemplate(from) {
			continue
		}
		use := written
		use.From = maps.Clone(written.From)
		use.From[part] = name
		uses = append(uses, &use)
	}
	return uses
}

// Walk calls visit for each task of a list and of the blocks within it, and for the
// block that an include applies. It does not follow imports or includes.
func Walk(tasks []*Task, visit func(*Task)) {
	for _, task := range tasks {
		visit(task)
		if task.Include != nil && task.Include.Apply != nil {
			visit(task.Include.Apply)
		}
		for _, list := range task.BlockLists() {
			Walk(*list, visit)
		}
	}
}

// Walk calls visit once for each task that the units hold, in no set order.
func (u *Units) Walk(visit func(*Task)) {
	for _, file := range u.TaskFiles {
		Walk(file.Tasks, visit)
	}
	for _, role := range u.Roles {
		Walk(role.Dependencies, visit)
		for _, check := range role.Checks {
			visit(check)
		}
	}
}

// Walk calls visit once for each task that the play holds, in no set order.
func (p *Play) Walk(visit func(*Task)) {
	Walk([]*Task{p.Root}, visit)
	Walk(p.Handlers, visit)
	p.Units.Walk(visit)
}
