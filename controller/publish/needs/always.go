package needs

import (
	"slices"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// AlwaysRuns reports whether some host of the play runs a task in every run that gets so far,
// with arguments for which does answers Yes. A condition counts only if the inventory and the
// project's variables do not settle it.
func (a *Analysis) AlwaysRuns(task *ReachedTask, trial Trial, does func(catalog.Args) catalog.Answer) bool {
	if does(task.KnownArgs) == catalog.No {
		return false
	}
	if task.Handler {
		return slices.ContainsFunc(a.Tasks, func(notifier *ReachedTask) bool {
			isSure := alwaysChanges(notifier) && surelyNotifies(notifier, task) && !hasCondition(task.Task)
			return isSure && does(task.KnownArgs) == catalog.Yes && a.AlwaysRuns(notifier, trial, func(catalog.Args) catalog.Answer { return catalog.Yes })
		})
	}
	var hostSpecific []string
	tried := map[string]bool{}
	for _, host := range a.analyser.hosts {
		v := a.exactView(task.Task, host, &hostSpecific, trial)
		if tried[v.signature()] {
			continue
		}
		doesFor := func(item value.Value) bool { return does(settledArgs{v, task.KnownArgs, item}) == catalog.Yes }
		if a.isSureToReach(v, task) && (doesFor(nil) || (task.Loop != nil && slices.ContainsFunc(v.items(task.Task), doesFor))) {
			return true
		}
		tried[v.signature()] = true
	}
	return false
}

// alwaysChanges reports whether a task that is no handler counts as changed whenever it runs, as a command does.
func alwaysChanges(task *ReachedTask) bool {
	if task.Kind != play.Module || task.Handler || task.Args.Has("creates") || task.Args.Has("removes") {
		return false
	}
	if written := task.Keyword(play.ChangedWhen); written != nil {
		return !slices.ContainsFunc(play.AsList(written), func(condition value.Value) bool { return condition != value.Bool(true) })
	}
	return task.Traits().FreeForm && !task.Traits().Inside
}

// surelyNotifies reports whether a task names a handler, or one of its topics, in plain text.
func surelyNotifies(task, handler *ReachedTask) bool {
	topics := slices.Concat(play.AsList(handler.Name.Value), play.AsList(handler.Keywords.Get(play.Listen)))
	return slices.ContainsFunc(play.AsList(task.Keyword(play.Notify)), func(notification value.Value) bool {
		return slices.ContainsFunc(topics, func(topic value.Value) bool { return value.Text(topic) == value.Text(notification) })
	})
}

// isSureToReach reports whether nothing but a failure can keep a host from a task.
func (a *Analysis) isSureToReach(v exactView, task *ReachedTask) bool {
	ends := func(b barrier) bool { return b.task.Kind == play.Meta }
	if !v.trial.Selects(task.Task) || slices.ContainsFunc(a.barriersBefore(v, task.Task), ends) {
		return false
	}
	for at := task; at != nil; at = at.Outer {
		// An include's conditions are evaluated at the include, and all others at the task within.
		if at.Include != nil {
			v.task = at.Task
		}
		if at.Handler || at.Rescuing || !v.surelyHolds(at.Task) || !v.surelyHasItems(at.Task) {
			return false
		}
	}
	return true
}

// surelyHolds reports whether a task's own conditions hold in every run.
func (v exactView) surelyHolds(task *play.Task) bool {
	conditions := v.when(task)
	mayFail := func(condition jinja.Expr) bool { return v.mayHold([]jinja.Expr{jinja.Not(condition)}) }
	hasFault := len(conditions) < len(play.AsList(task.Keywords.Get(play.When)))
	return !hasFault && v.mayHold(conditions) && !slices.ContainsFunc(conditions, mayFail)
}

// surelyHasItems reports whether a task has no loop, or one that is never empty.
func (v exactView) surelyHasItems(task *play.Task) bool {
	if task.Loop == nil {
		return true
	}
	items := v.items(task)
	isUnknown := func(item value.Value) bool { return value.Text(item) == wildcard }
	return len(items) > 0 && !slices.ContainsFunc(items, isUnknown)
}

// settledArgs is a task's arguments on one host, with the templates that are settled before a run.
type settledArgs struct {
	view    exactView
	written catalog.Args
	// item is the one item of the task's loop that counts, or nil for all.
	item value.Value
}

// Test implements catalog.Args.
func (s settledArgs) Test(name string, holds func(value.Value) bool) catalog.Answer {
	answer := s.written.Test(name, holds)
	template, isWritten := s.view.task.Args.Get(name)
	if answer != catalog.Maybe || !isWritten {
		return answer
	}
	known := s.view.knowledge()
	known.IsUndefined = s.view.isUndefined
	if s.item != nil {
		known.Values = func(name string) []value.Value {
			if s.view.isLoopVariable(name) {
				return []value.Value{s.item}
			}
			return s.view.values(name)
		}
	}
	outcomes, complete := s.view.trial.Engine.Outcomes(jinja.UseOf(template), nil, known)
	fails := func(outcome value.Value) bool { return !holds(outcome) }
	if complete && len(outcomes) > 0 && !slices.ContainsFunc(outcomes, fails) {
		return catalog.Yes
	}
	return catalog.Maybe
}
