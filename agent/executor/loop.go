package executor

import (
	"context"
	"slices"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// loopControl is loop_control, rendered but for label and break_when.
type loopControl struct {
	name, index        value.Value // of the variables; index may be nil
	label, breakWhen   value.Value
	pause              time.Duration
	extended, allItems bool
}

func (a *attempt) loopControl() (*loopControl, error) {
	written := a.task.Loop.Control
	lc := &loopControl{name: value.Str("item"), allItems: true, breakWhen: get(written, "break_when")}
	for key, stored := range written.Named() {
		if key == "label" && !value.IsNone(stored) {
			lc.label = stored
		}
		if key == "label" || key == "break_when" {
			continue
		}
		v, err := a.c.Resolve(stored)
		if err != nil {
			return nil, keywordError(play.Keyword(key), value.OriginOf(stored), err)
		}
		truth, _ := value.ParseBool(v)
		switch {
		case value.IsNone(v) || value.IsOmit(v):
		case key == "loop_var":
			lc.name, err = v, play.CheckName(v)
		case key == "index_var":
			lc.index, err = v, play.CheckName(v)
		case key == "extended":
			lc.extended = truth
		case key == "extended_allitems":
			lc.allItems = truth
		case key == "pause":
			seconds, ok := asFloat(v)
			if lc.pause = time.Duration(seconds * float64(time.Second)); !ok {
				err = conversionError("pause", v, value.OriginOf(stored), "float")
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return lc, nil
}

// terms evaluates the loop's list. A non-nil result ends the task at once.
func (a *attempt) terms() *result {
	loop, c := a.task.Loop, a.e.engine.Context(a.vars)
	var items value.Value
	var err error
	if loop.Lookup == "" {
		items, err = c.Resolve(loop.Terms.Value)
	} else {
		var found []value.Value
		c.Action = a.module
		found, err = c.With(loop.Lookup, loop.Terms.Value)
		items = value.NewList(found...)
	}
	if err == nil && value.HasTemplate(items) {
		// A dict's key that is a template renders once it is part of an item.
		items, err = c.Resolve(items)
	}
	a.SecretTerms = c.Secret()
	if err != nil {
		// An undefined list is forgiven if the task is skipped anyway.
		if r, _ := a.unmet(); r != nil && diag.Is(err, diag.Undefined) {
			return r
		}
		if !diag.Is(err, diag.Undefined) {
			return failed(err.Error(), diag.From(err))
		}
		return a.raised(err)
	}
	if _, isList := items.(*value.List); !isList {
		problem := diag.Errorf(value.OriginOf(loop.Terms.Value), "The `loop` value must resolve to a 'list', not '%s'.", items.Type()).
			WithHelp("Provide a list of items/templates, or a template resolving to a list.")
		return failed(problem.Msg, problem)
	}
	a.Terms.Value = items
	return nil
}

// loop runs a task for each of its items that has not ended yet.
func (e *Executor) loop(ctx context.Context, a *attempt) (*result, error) {
	if a.Terms.IsZero() {
		if r := a.terms(); r != nil {
			return a.finish(r), nil
		}
	}
	items := play.AsList(a.Terms.Value)
	if len(items) == 0 {
		return a.finish(skipped("skipped_reason", "No items in the list").set("results", value.NewList())), nil
	}
	lc, err := a.loopControl()
	if err != nil {
		return a.finish(a.raised(err)), nil
	}
	if _, taken := a.vars.Lookup(value.Text(lc.name)); taken {
		e.warn(&diag.Error{Msg: "The loop variable '" + value.Text(lc.name) + "' is already in use.", Origin: value.OriginOf(lc.name), Subject: value.Text(lc.name),
			Help: "You should set the `loop_var` value in the `loop_control` option for the task to something else to avoid variable collisions and unexpected behavior."})
	}
	carried := a.layer(a.carried())
	for i := len(a.items); i < len(items); i++ {
		if i > 0 && lc.pause > 0 {
			if err := sleep(ctx, lc.pause); err != nil {
				return nil, err
			}
		}
		variables := lc.variables(items, i)
		item := variables
		if a.SecretTerms {
			item = allSecret(variables)
		}
		inner := a.with(item, carried)
		r, err := inner.run(ctx)
		if err != nil {
			return nil, err
		}
		r.Fields.Update(variables)
		carried.Update(a.layer(a.leftBy(r)))
		stop := inner.endItem(lc, r, items[i])
		if a.items = append(a.items, r); stop {
			break
		}
	}
	return a.summarise(), nil
}

// allSecret returns variables with each marked as secret.
func allSecret(variables *value.Dict) *value.Dict {
	out := value.NewDict()
	for key, v := range variables.All() {
		out.SetKey(key, value.MarkSecret(v))
	}
	return out
}

func (lc *loopControl) variables(items []value.Value, i int) *value.Dict {
	d := value.NewDict().SetKey(lc.name, items[i]).Set("ansible_loop_var", value.Str(value.Text(lc.name)))
	if lc.index != nil {
		d.SetKey(lc.index, value.Int(i)).Set("ansible_index_var", value.Str(value.Text(lc.index)))
	}
	if !lc.extended {
		return d
	}
	n := len(items)
	about := value.NewDict().Set("index", value.Int(i+1)).Set("index0", value.Int(i)).Set("first", value.Bool(i == 0)).
		Set("last", value.Bool(i == n-1)).Set("length", value.Int(n)).Set("revindex", value.Int(n-i)).Set("revindex0", value.Int(n-i-1))
	if lc.allItems {
		about.Set("allitems", value.NewList(items...))
	}
	if i+1 < n {
		about.Set("nextitem", items[i+1])
	}
	if i > 0 {
		about.Set("previtem", items[i-1])
	}
	return d.Set("ansible_loop", about)
}

// leftBy returns what an item has registered or set, which the later ones see.
func (a *attempt) leftBy(r *result) *gate.Values {
	left := &gate.Values{}
	for _, gift := range r.Gifts {
		if gift.To == "" {
			left.Apply(gift.Values)
		}
	}
	if written := a.e.written(a.task, a.scope, play.Register); len(written) > 0 {
		left.Apply(&gate.Values{Set: value.NewDict().Set(value.Text(written[0]), r.mark(r.Fields))})
	}
	return left
}

// carried returns what all the ended items have left.
func (a *attempt) carried() *gate.Values {
	all := &gate.Values{}
	for _, r := range a.items {
		all.Apply(a.leftBy(r))
	}
	return all
}

// layer returns values as variables.
func (a *attempt) layer(values *gate.Values) *value.Dict {
	return value.NewDict().Update(a.e.injected(values.Facts)).Update(values.Included).Update(values.Set)
}

// endItem shows an item's result, and reports whether the loop ends with it.
func (a *attempt) endItem(lc *loopControl, r *result, item value.Value) (stop bool) {
	c := a.e.engine.Context(a.vars)
	label := item
	if lc.label != nil {
		var err error
		if label, err = c.Resolve(lc.label); err != nil {
			label = value.None
			r.set("failed", value.Bool(true)).set("msg", value.Str("Failed to template loop_control.label: "+err.Error()))
			r.Ignored, _ = a.flag(play.IgnoreErrors, false)
		}
	}
	if conditions := play.AsList(lc.breakWhen); len(conditions) > 0 {
		var err error
		if stop, err = allHold(c, conditions); err != nil {
			stop = true
			r.set("failed", value.Bool(true)).set("break_when_result", value.Str(err.Error()))
			a.reconcile(r)
		}
	}
	shown := a.show(r)
	shown.Label, shown.Secret = value.Text(label), shown.Secret || c.Secret()
	if r.NoLog {
		shown.Label = "(censored due to no_log)"
	}
	for i := range r.Inclusions {
		r.Inclusions[i].Told.Label, r.Inclusions[i].Told.Looped = shown.Label, true
		r.Inclusions[i].Told.Secret = r.Inclusions[i].Told.Secret || shown.Secret
	}
	a.e.emit(event.Event{Item: shown})
	return stop
}

// summarise joins the results of a loop's items into that of the task.
func (a *attempt) summarise() *result {
	all := &result{Fields: value.NewDict(), looped: true, Ignored: true}
	results := value.NewList()
	skipped, changed := true, false
	for _, r := range a.items {
		results.Append(r.Fields)
		skipped, changed = skipped && r.is("skipped"), changed || r.is("changed")
		for _, flag := range []string{"failed", "unreachable"} {
			if r.is(flag) {
				all.set(flag, value.Bool(true)).Ignored = all.Ignored && r.Ignored
			}
		}
		for _, notification := range r.Notify {
			if !slices.Contains(all.Notify, notification) {
				all.Notify = append(all.Notify, notification)
			}
		}
		all.Secret, all.NoLog = all.Secret || r.Secret, all.NoLog || r.NoLog
		all.Gifts, all.Inclusions = append(all.Gifts, r.Gifts...), append(all.Inclusions, r.Inclusions...)
	}
	msg := "All items completed"
	if all.is("failed") {
		msg = "One or more items failed"
	} else if skipped {
		msg = "All items skipped"
	}
	return all.set("results", results).set("skipped", value.Bool(skipped)).set("changed", value.Bool(changed)).set("msg", value.Str(msg))
}
