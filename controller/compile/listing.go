package compile

import (
	"path"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/play"
)

// Listed is a task that is known without running anything.
type Listed struct {
	*play.Task
	Role *play.Role
	Tags []string // sorted, inherited ones included
}

// Title is the task's name as written, with its role's; or else its action.
func (l Listed) Title() string {
	switch {
	case l.Name.IsZero():
		return value.Text(l.Action.Value)
	case l.Role == nil || l.Kind == play.IncludeRole:
		return value.Text(l.Name.Value)
	}
	return l.Role.FullName() + " : " + value.Text(l.Name.Value)
}

// Tags returns the play's own tags, sorted.
func (p *Play) Tags() []string { return p.tagsOf(p.Root, nil) }

func (p *Play) tagsOf(task *play.Task, inherited []string) []string {
	written := task.Keywords.Get(play.Tags)
	if written == nil {
		return inherited
	}
	rendered, _ := p.Engine.Context(p.outermost(p.places[task.ID-1].under(task).static, p.Dir)).ResolveLenient(written)
	tags := slices.Concat(inherited, texts(rendered))
	slices.Sort(tags)
	return slices.Compact(tags)
}

// List returns the tasks that selection picks, in running order. It opens
// imports and roles, but neither includes, rescue nor always.
func (p *Play) List(selection play.Selection) (listed []Listed) {
	var walk func(tasks []*play.Task, inherited []string)
	walk = func(tasks []*play.Task, inherited []string) {
		for _, task := range tasks {
			tags := p.tagsOf(task, inherited)
			switch task.Kind {
			case play.Gather, play.Flush:
			case play.Block:
				walk(task.Body, tags)
			case play.ImportTasks:
				walk(p.Units.TaskFiles[task.Unit].Tasks, tags)
			case play.ImportRole:
				role := p.Units.Roles[task.Role.Role]
				walk(role.Dependencies, tags)
				walk(p.Units.RoleTasks(task.Role), tags)
			default:
				if selection.Selects(tags) {
					listed = append(listed, Listed{Task: task, Role: p.RoleOf(task), Tags: tags})
				}
			}
		}
	}
	walk([]*play.Task{p.Root}, nil)
	return listed
}

// StartAt makes the playbook skip all before the first task whose name matches
// pattern, and reports whether there is one.
func (b *Playbook) StartAt(pattern string, selection play.Selection) bool {
	matches := func(name string) bool {
		matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
		return matched || name == pattern
	}
	for _, p := range b.Plays {
		for _, task := range p.List(selection) {
			if matches(task.Title()) || (!task.Name.IsZero() && matches(value.Text(task.Name.Value))) {
				p.StartAt = task.ID
				return true
			}
		}
		p.Root.Body = nil
	}
	return false
}
