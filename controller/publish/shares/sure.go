package shares

import (
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// sureToFail returns a test of whether every host of a play comes to a task, unless
// something fails first, and whether an error there then fails the host.
func (b *Builder) sureToFail(planned *plannedPlay) func(*needs.ReachedTask) bool {
	hasHosts := len(planned.hosts) > 0 || planned.local
	maySkipAny := b.project.StartAt != "" || planned.Play.Gates.Dynamic || mayEndEarly(planned)
	return func(task *needs.ReachedTask) bool {
		if !hasHosts || maySkipAny || task.Conditional() || task.May(play.IgnoreErrors) {
			return false
		}
		for at := task; at != nil; at = at.Outer {
			// The analysis follows every file that a templated name can mean.
			isGuess := at.Include != nil && value.HasTemplate(at.Args)
			if isGuess || len(at.Rescue) > 0 {
				return false
			}
			if (at == task || at.Include != nil) && !b.isSurelySelected(at) {
				return false
			}
		}
		return true
	}
}

// mayEndEarly reports whether a play has a meta task that ends a host, a role or the play.
func mayEndEarly(planned *plannedPlay) bool {
	return slices.ContainsFunc(planned.Tasks, func(task *needs.ReachedTask) bool {
		return task.Kind == play.Meta && strings.HasPrefix(value.Text(get(task.Args, kv.Raw)), "end_")
	})
}

// tagsOf returns a task's tags with those that it inherits. known is false if one is a template.
func tagsOf(task *needs.ReachedTask) (tags []string, known bool) {
	for at := task; at != nil; at = at.Outer {
		// An include keeps its tags to itself.
		if at != task && at.Include != nil {
			continue
		}
		for _, tag := range play.AsList(at.Keywords.Get(play.Tags)) {
			if _, isText := tag.(value.String); !isText || value.HasTemplate(tag) {
				return nil, false
			}
			tags = append(tags, value.Text(tag))
		}
	}
	return tags, true
}

// isSurelySelected reports whether --tags and --skip-tags are sure to let a task run.
func (b *Builder) isSurelySelected(task *needs.ReachedTask) bool {
	tags, known := tagsOf(task)
	return known && b.project.Settings.Selection.Selects(tags)
}
