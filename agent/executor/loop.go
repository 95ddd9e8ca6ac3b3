package executor

import (
	"context"
	"slices"

	"krikri/agent/actions"
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// renderLoopList evaluates a task's loop or with_* keyword. If it gives no list, the
// result that ends the task is returned instead.
func renderLoopList(eval *evaluation) (value.Value, *result) {
	list, err := renderLoopTerms(eval)
	if diag.Is(err, diag.Undefined) {
		// An undefined list is forgiven if the task is skipped anyway.
		if skip, _ := eval.checkWhen(); skip != nil {
			return nil, skip
		}
		return nil, raised(eval.task, err)
	}
	if diag.Is(err, diag.Withheld) {
		// A host is not given the secrets of a task that it is sure to skip.
		if skip, _ := eval.checkWhen(); skip != nil {
			return nil, skip.set("results", value.Unavailable{Err: diag.From(err)})
		}
	}
	if err != nil {
		// Ansible evaluates the condition here too, so its warnings appear.
		_, _ = eval.checkWhen()
		return nil, failed(diag.From(err))
	}
	if _, isList := list.(*value.List); !isList {
		problem := diag.Errorf(value.OriginOf(eval.task.Loop.Terms.Value), "The `loop` value must resolve to a 'list', not '%s'.", list.Type()).
			WithHelp("Provide a list of items/templates, or a template resolving to a list.")
		return nil, failed(problem)
	}
	return list, nil
}

// renderLoopTerms also notes in eval whether the terms have touched a secret.
func renderLoopTerms(eval *evaluation) (terms value.Value, err error) {
	loop := eval.task.Loop
	c := eval.freshContext()
	c.KeepsWithheld = true
	*c.Chance() = eval.draws.Loop.For("loop")
	if loop.Lookup == "" {
		terms, err = c.Resolve(loop.Terms.Value)
	} else {
		var found []value.Value
		c.Action = eval.module
		found, err = c.With(loop.Lookup, loop.Terms.Value)
		terms = value.NewList(found...)
	}
	if err == nil && value.HasTemplate(terms) {
		// A dict's key that is a template renders once it is part of an item.
		terms, err = c.Resolve(terms)
	}
	eval.secretItems = c.Secret()
	if err != nil {
		eval.takeSecrets(c)
	}
	return terms, err
}

// runLoop runs a task for each of its items that has not ended yet. a is the attempt
// without loop variables.
func runLoop(ctx context.Context, a *attempt) (*result, error) {
	s := a.step
	if s.LoopList.IsZero() {
		list, ending := renderLoopList(a.eval)
		s.SecretItems = a.eval.secretItems
		if ending != nil {
			return a.finish(ending), nil
		}
		s.LoopList.Value = list
	}
	items := play.AsList(s.LoopList.Value)
	if len(items) == 0 {
		return a.finish(skipped("skipped_reason", "No items in the list").set("results", value.NewList())), nil
	}
	control, err := renderLoopControl(a.eval)
	if err != nil {
		return a.finish(raised(s.task, err)), nil
	}
	control.warnIfInUse(a.eval)

	l := &loop{outer: a, control: control, items: items, earlier: a.run.hosts.asVariables(leftBy(a.eval, s.items...))}
	for len(s.items) < len(items) {
		r, isLast, err := l.runItem(ctx, len(s.items))
		if err != nil {
			return nil, err
		}
		s.items = append(s.items, r)
		if isLast {
			break
		}
	}
	return summarise(s.items), nil
}

// A loop runs the items of one task.
type loop struct {
	// outer is the attempt without loop variables.
	outer   *attempt
	control *loopControl
	items   []value.Value
	// earlier holds the variables that the ended items have registered or set.
	earlier *value.Dict
}

// runItem runs and shows one item, and reports whether break_when ends the loop with it.
func (l *loop) runItem(ctx context.Context, i int) (r *result, isLast bool, err error) {
	if i > 0 && l.control.pause > 0 {
		if err := actions.Sleep(ctx, l.control.pause); err != nil {
			return nil, false, err
		}
	}
	variables := l.control.Variables(l.items, i)
	item := variables
	if l.outer.step.SecretItems {
		item = vars.MarkSecret(variables)
	}
	inner := l.outer.atItem(item, l.earlier)
	r, err = inner.result(ctx)
	if err != nil {
		return nil, false, err
	}
	r.Fields.Update(variables)
	// The item's own label and break_when see this too.
	l.earlier.Update(inner.run.hosts.asVariables(leftBy(inner.eval, r)))
	return r, l.endItem(inner, r, l.items[i]), nil
}

// endItem applies label and break_when, and shows the item's result.
func (l *loop) endItem(a *attempt, r *result, item value.Value) (isLast bool) {
	c := a.eval.freshContext()
	label := item
	if l.control.label != nil {
		var err error
		label, err = c.Resolve(l.control.label)
		if err != nil {
			label = value.None
			r.fail().setText("msg", "Failed to template loop_control.label: "+err.Error())
			r.Ignored, _ = a.eval.flag(play.IgnoreErrors, false)
		}
	}
	if len(l.control.breakWhen) > 0 {
		holds, err := allHold(c, l.control.breakWhen)
		isLast = holds || err != nil
		if err != nil {
			r.fail().setText("break_when_result", err.Error())
			a.reconcile(r)
		}
	}

	a.eval.takeSecrets(c)
	shown := a.display().show(r)
	shown.Secret = shown.Secret || c.Secret()
	shown.Label = value.Text(label)
	if shown.NoLog {
		shown.Label = censoredLabel
	} else if shown.Whole != nil {
		shown.Whole.Set("_ansible_item_label", label)
	}
	for i := range r.Inclusions {
		included := &r.Inclusions[i].Shown
		included.Label = shown.Label
		included.Looped = true
		included.Secret = included.Secret || shown.Secret
	}
	a.run.out.emit(event.Event{Item: shown})
	return isLast
}

// leftBy returns what ended items have registered or set on their own host, which later items see.
func leftBy(eval *evaluation, items ...*result) *gate.Values {
	left := &gate.Values{}
	register := eval.nearest(play.Register)
	for _, r := range items {
		for _, u := range r.Updates {
			if u.Host == "" {
				left.Apply(u.Values)
			}
		}
		if register != nil {
			left.Apply(&gate.Values{Set: value.NewDict().Set(value.Text(register), r.mark(r.Fields))})
		}
	}
	return left
}

// summarise joins the results of a loop's items into that of the task.
func summarise(items []*result) *result {
	all := &result{Fields: value.NewDict(), looped: true, Ignored: true, Excused: true, used: &masking.Used{}}
	results := value.NewList()
	allSkipped := true
	anyChanged := false
	for _, r := range items {
		results.Append(r.Fields)
		allSkipped = allSkipped && r.is("skipped")
		anyChanged = anyChanged || r.is("changed")
		for _, flag := range []string{"failed", "unreachable"} {
			if r.is(flag) {
				all.setFlag(flag, true)
			}
		}
		if r.hasFailed() || r.is("unreachable") {
			all.Ignored = all.Ignored && r.Ignored
			all.Excused = false
		}
		for _, notification := range r.Notify {
			if !slices.Contains(all.Notify, notification) {
				all.Notify = append(all.Notify, notification)
			}
		}
		all.Secret = all.Secret || r.Secret
		all.NoLog = all.NoLog || r.NoLog
		all.Updates = append(all.Updates, r.Updates...)
		all.Inclusions = append(all.Inclusions, r.Inclusions...)
	}
	all.Excused = all.Excused && all.is("failed")
	msg := "All items completed"
	if all.is("failed") {
		msg = "One or more items failed"
	} else if allSkipped {
		msg = "All items skipped"
	}
	return all.set("results", results).setFlag("skipped", allSkipped).setFlag("changed", anyChanged).setText("msg", msg)
}
