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

// tagsOf returns a task's tags with those that it inherits, sorted.
func (p *Play) tagsOf(task *play.Task, inherited []string) []string {
	written := task.Keywords.Get(play.Tags)
	if written == nil {
		return inherited
	}
	at := p.places[task.ID-1].under(task)
	rendered, _ := p.renderer.Context(p.outermost(at.static, p.Dir, at.role)).ResolveLenient(written)
	tags := slices.Concat(inherited, texts(rendered))
	slices.Sort(tags)
	return slices.Compact(tags)
}

// Selected returns the tasks that selection picks, in running order. It opens imports
// and roles, but neither includes, handlers, rescue nor always.
func (p *Play) Selected(selection play.Selection) (listed []Listed) {
	var visit func(task *play.Task, inherited []string)
	visit = func(task *play.Task, inherited []string) {
		tags := p.tagsOf(task, inherited)
		if !task.Static() {
			implicit := task.Kind == play.Gather || task.Kind == play.Flush
			if !implicit && selection.Selects(tags) {
				listed = append(listed, Listed{Task: task, Role: p.RoleOf(task), Tags: tags})
			}
			return
		}
		for section, children := range p.Children(task.AsParent()) {
			if section == play.InRescue || section == play.InAlways || section == play.InHandlers {
				continue
			}
			for _, child := range children {
				visit(child, tags)
			}
		}
	}
	visit(p.Root, nil)
	return listed
}

// StartAt makes the playbook skip all before the first task whose name matches
// pattern, and reports whether there is one.
func (b *Playbook) StartAt(pattern string, selection play.Selection) bool {
	for _, p := range b.Plays {
		for _, task := range p.Selected(selection) {
			matchesBareName := !task.Name.IsZero() && matchesName(pattern, value.Text(task.Name.Value))
			if matchesBareName || matchesName(pattern, task.Title()) {
				p.StartAt = task.ID
				return true
			}
		}
		// The whole play lies before that task.
		p.Root.Body = nil
	}
	return false
}

// matchesName reports whether a task's name is a shell pattern's text, or fits it.
func matchesName(pattern, name string) bool {
	// A name is no path, so a wildcard can stand for a slash in it.
	hideSlashes := strings.NewReplacer("/", "\x00").Replace
	matched, _ := path.Match(hideSlashes(pattern), hideSlashes(name))
	return matched || name == pattern
}
