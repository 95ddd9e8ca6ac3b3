package needs

import (
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// A barrier is a task that can keep a host from the tasks after it: a fail, an assert, or
// a meta task that ends something.
type barrier struct {
	task *play.Task
	// around holds the blocks and imports around it that the later task is not within.
	around []*play.Task
}

// mayReach reports whether a host can come to a call at all. A command at publish acts, so
// none is run behind what playbooks use as a guard.
func (a *Analysis) mayReach(v exactView, c *ControlCall) bool {
	if c.Task.Handler {
		return a.mayBeNotified(v, c.Task) && v.mayHold(v.conditions(c.phase))
	}
	return a.mayRun(v, c.Task, c.phase)
}

// mayRun reports whether a host can come to a phase of a task that is no handler.
func (a *Analysis) mayRun(v exactView, task *ReachedTask, in phase) bool {
	v.task = task.Task
	stops := func(b barrier) bool {
		isIgnored := catalog.Of(b.task.Module).Stops && task.Outer.May(play.IgnoreErrors)
		return !isIgnored && v.isStoppedBy(b)
	}
	return !slices.ContainsFunc(a.barriersBefore(v, task.Task), stops) && v.mayHold(v.conditions(in))
}

// mayHold reports whether some conditions can all hold.
func (v exactView) mayHold(conditions []jinja.Expr) bool {
	if len(conditions) == 0 {
		return true
	}
	known := v.knowledge()
	known.IsUndefined = v.isUndefined
	outcomes, complete := v.trial.Engine.Outcomes(jinja.UseOf(value.Bool(true)), conditions, known)
	return len(outcomes) > 0 || !complete
}

// isUndefined reports whether nothing that the publisher knows of can define a variable.
func (v exactView) isUndefined(name string) bool {
	isFact := slices.ContainsFunc([]string{"ansible_", "facter_", "ohai_", "discovered_"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
	isSetByLoop := slices.ContainsFunc(append([]ancestor{{task: v.task}}, v.precedence.ancestors(v.task)...), func(outer ancestor) bool {
		loop := outer.task.Loop
		return loop != nil && (loop.Var() == name || value.Text(get(loop.Control, "index_var")) == name)
	})
	return !isFact && !isSetByLoop && !v.files.InventoryChanges && !v.grants.Has(name) && v.isUnheardOf(name)
}

// isStoppedBy reports whether a host that comes to a barrier is sure to get no further.
func (v exactView) isStoppedBy(b barrier) bool {
	v.task = b.task
	for _, task := range append(slices.Clip(b.around), b.task) {
		conditions := v.when(task)
		if len(conditions) < len(play.AsList(task.Keywords.Get(play.When))) {
			return false
		}
		if slices.ContainsFunc(conditions, func(condition jinja.Expr) bool { return v.mayHold([]jinja.Expr{jinja.Not(condition)}) }) {
			return false
		}
	}
	asserted := catalog.Of(b.task.Module).Unevaluated
	return asserted == "" || !v.mayHold(v.expressions(get(b.task.Args, asserted)))
}

// barriersBefore lists the barriers that every way to a task leads past, the earliest first.
func (a *Analysis) barriersBefore(v exactView, task *play.Task) []barrier {
	if known, ok := a.barriers[task]; ok {
		return known
	}
	if a.barriers == nil {
		a.barriers = map[*play.Task][]barrier{}
	}
	a.barriers[task] = nil
	parents := v.precedence.parents[task]
	if len(parents) != 1 {
		return nil
	}
	all := slices.Clone(a.barriersBefore(v, parents[0]))
	for _, parent := range a.Play.Parents(parents[0]) {
		for _, list := range a.Play.Children(parent) {
			for _, earlier := range list[:max(0, slices.Index(list, task))] {
				all = append(all, a.barriersIn(v, earlier, nil)...)
			}
		}
	}
	a.barriers[task] = all
	return all
}

// barriersIn lists the barriers that a task is or holds, and whose effect reaches beyond it.
func (a *Analysis) barriersIn(v exactView, task *play.Task, around []*play.Task) (all []barrier) {
	mayBeSoftened := slices.ContainsFunc([]play.Keyword{play.IgnoreErrors, play.FailedWhen, play.RunOnce}, func(name play.Keyword) bool {
		return task.Keywords.Get(name) != nil
	})
	if mayBeSoftened || task.Loop != nil || len(task.Rescue) > 0 || !v.trial.Selects(task) {
		return nil
	}
	if !task.Static() {
		meta := catalog.MetaTraits{}
		if task.Kind == play.Meta {
			meta = catalog.OfMeta(value.Text(get(task.Args, kv.Raw)))
		}
		isInOtherRole := slices.ContainsFunc(around, func(outer *play.Task) bool { return outer.Kind == play.ImportRole })
		if catalog.Of(task.Module).Stops || meta.EndsHost || meta.EndsPlay || (meta.EndsRole && !isInOtherRole) {
			return []barrier{{task, around}}
		}
		return nil
	}
	around = append(slices.Clip(around), task)
	for section, list := range a.Play.Children(task.AsParent()) {
		if section == play.InHandlers {
			continue
		}
		for _, child := range list {
			all = append(all, a.barriersIn(v, child, around)...)
		}
	}
	return all
}

// mayBeNotified reports whether a host can run a task that notifies a handler, or the one that a task is within.
func (a *Analysis) mayBeNotified(v exactView, handler *ReachedTask) bool {
	notifiers, known := a.notifiers[handler]
	if !known {
		notifiers = slices.DeleteFunc(slices.Clone(a.Tasks), func(task *ReachedTask) bool {
			return task.Static() || !v.trial.Selects(task.Task) || !mayNotify(task, handler)
		})
		if a.notifiers == nil {
			a.notifiers = map[*ReachedTask][]*ReachedTask{}
		}
		a.notifiers[handler] = notifiers
	}
	return slices.ContainsFunc(notifiers, func(task *ReachedTask) bool { return task.Handler || a.mayRun(v, task, inAction) })
}

// mayNotify reports whether a task's notify can name a handler, or the one that a task is within.
func mayNotify(task, handler *ReachedTask) bool {
	var topics, notifications []value.Value
	for at := handler; at != nil && at.Handler; at = at.Outer {
		topics = slices.Concat(topics, play.AsList(at.Name.Value), play.AsList(at.Keywords.Get(play.Listen)))
	}
	for at := task; at != nil; at = at.Outer {
		notifications = append(notifications, play.AsList(at.Keywords.Get(play.Notify))...)
	}
	return slices.ContainsFunc(notifications, func(notification value.Value) bool {
		return value.HasTemplate(notification) || slices.ContainsFunc(topics, func(topic value.Value) bool {
			// A notification can start with the name of the handler's role.
			return value.HasTemplate(topic) || strings.HasSuffix(value.Text(notification), value.Text(topic))
		})
	})
}
