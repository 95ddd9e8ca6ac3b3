package executor

import (
	"context"
	"slices"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// settle acts on a task's result: it counts, stores and shows it, and then
// notifies, includes or fails.
func (e *Executor) settle(ctx context.Context, a *attempt, r *result, took time.Duration) error {
	p, stats := e.play, e.stats()
	failed, unreachable := r.is("failed"), r.is("unreachable")
	shown := a.show(r)
	shown.Duration = took
	forAll := &gate.Values{}
	e.register(a, r, forAll)
	switch {
	case unreachable && r.Ignored, failed && r.Ignored:
		shown.Ignored = true
		stats.OK++
		stats.Ignored++
		stats.Changed += count(r.is("changed"))
	case unreachable:
		stats.Unreachable++
		e.Unreachable, e.report().Fatal = true, a.fatal()
		e.Debts = e.debts()
		e.endPlay()
	case failed:
		shown.Rescued = e.fail(a, r)
		stats.Rescued += count(shown.Rescued)
		stats.Failed += count(!shown.Rescued)
	case r.is("skipped"):
		stats.Skipped++
	default:
		if r.is("changed") {
			if err := e.notify(r.Notify, a.AsHandler); err != nil {
				return err
			}
		}
		e.keep(r, forAll)
		if a.task.Include == nil {
			stats.OK++
			stats.Changed += count(r.is("changed"))
		}
	}
	if role := a.scope.role; role != nil && !r.is("skipped") && !unreachable {
		p.Ran[role.identity] = true
	}
	if a.once {
		e.report().ForAll = &gate.Effect{Values: forAll}
	}
	e.emit(event.Event{Result: shown})
	if a.task.Include != nil && !failed && !r.is("skipped") {
		return e.include(ctx, a, r)
	}
	return nil
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// fail takes the host into rescue, always or out of the play.
func (e *Executor) fail(a *attempt, r *result) (rescued bool) {
	e.report().Fatal = a.fatal()
	if a.Handler > 0 {
		delete(e.play.Notified, a.Handler-1)
	}
	// An interrupted task may have made its change.
	for _, notification := range a.WouldNotify {
		if a.restored && len(e.listeners(notification)) > 0 && !slices.Contains(e.play.Pending, notification) {
			e.play.Pending = append(e.play.Pending, notification)
		}
	}
	owed := e.debts()
	if a.Handler > 0 {
		e.owe(&owed, a.Notification)
	}
	if rescued = e.failHere(); !rescued {
		e.Debts = owed
	} else {
		e.store(e.play.As, &gate.Values{Set: value.NewDict().
			Set("ansible_failed_task", r.mark(a.describe())).Set("ansible_failed_result", r.stored())})
	}
	return rescued
}

func (e *Executor) register(a *attempt, r *result, forAll *gate.Values) {
	if written := e.written(a.task, a.scope, play.Register); len(written) > 0 {
		e.warnReserved(written[0])
		change := &gate.Values{Set: value.NewDict().Set(value.Text(written[0]), r.stored())}
		e.store(e.play.As, change)
		forAll.Apply(change)
	}
}

// keep stores the facts and variables that a task gave.
func (e *Executor) keep(r *result, forAll *gate.Values) {
	for _, gift := range r.Gifts {
		e.warnReserved(slices.Concat(gift.Values.Set.Keys(), gift.Values.Included.Keys())...)
		switch {
		case gift.To == "":
			e.store(e.play.As, gift.Values)
			forAll.Apply(gift.Values)
		case gift.To == e.Host:
			e.store(e.Host, gift.Values)
		case e.isOwn(gift.To):
			e.store(play.Localhost, gift.Values)
		default:
			give(&e.report().For, gift.To, gift.Values)
			if !e.Live {
				give(&e.Given, gift.To, gift.Values)
			}
			delete(e.fleet.peers, gift.To)
		}
	}
}

// giftOf turns a result's ansible_facts into what is to be stored.
func (a *attempt) giftOf(r *result) *gate.Values {
	facts, _ := get(r.Fields, "ansible_facts").(*value.Dict)
	if facts.Len() == 0 {
		return nil
	}
	kept := value.NewDict()
	for key, v := range facts.All() {
		name := value.Text(key)
		if a.traits.Store == catalog.AsFacts && play.Restricted(name) {
			a.e.warn(diag.Errorf(diag.Pos{}, "Removed restricted key from module data: %s", name))
			continue
		}
		// Of gathered facts, only the environment can hold the task's secret.
		if !a.gathers() || name == "ansible_env" {
			v = r.mark(v)
		}
		kept.SetKey(key, v)
	}
	switch {
	case a.traits.Store == catalog.AsIncluded:
		return &gate.Values{Included: kept}
	case a.traits.Store == catalog.AsFacts:
		return &gate.Values{Facts: kept}
	case a.cacheable:
		return &gate.Values{Set: kept, Facts: kept}
	}
	return &gate.Values{Set: kept}
}

// give adds a change to a host's entry in a map, which it makes if need be.
func give(to *map[string]*gate.Values, host string, change *gate.Values) {
	if *to == nil {
		*to = map[string]*gate.Values{}
	}
	if (*to)[host] == nil {
		(*to)[host] = &gate.Values{}
	}
	(*to)[host].Apply(change)
}
