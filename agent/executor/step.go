package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A step is one task, from its banner to its result.
type step struct {
	task  *play.Task
	scope *scope
	stepProgress
	// items holds the ended items of a loop.
	items []*result
	// restored is set if the step began in an earlier process.
	restored  bool
	journaled bool
	once      bool
}

// stepProgress is the part of a step that is saved as it is.
type stepProgress struct {
	AsHandler    bool   `cbor:"1,keyasint,omitempty"`
	Handler      int    `cbor:"2,keyasint,omitempty"` // its index among the handlers, from one
	Notification string `cbor:"3,keyasint,omitempty"` // which brought that handler on
	// WouldNotify is what the task notifies if it turns out to have changed something.
	WouldNotify []string `cbor:"4,keyasint,omitempty"`
	// Terms is the loop's list, once it is known.
	Terms       value.Box `cbor:"5,keyasint,omitzero"`
	SecretTerms bool      `cbor:"6,keyasint,omitempty"`
	Reboot      *reboot   `cbor:"7,keyasint,omitempty"`
	// Awaited is set if other hosts may wait for word of its end.
	Awaited bool `cbor:"8,keyasint,omitempty"`
}

// pass waits at the gate before a task, if there is one. A nil step is the play's end.
func (e *Executor) pass(ctx context.Context, s *step) (*gate.Reply, error) {
	p := e.play
	var ask gate.Step
	if s != nil {
		a := e.newAttempt(s, e.own(p.As))
		s.once, _ = a.flag(play.RunOnce, false)
		ask = gate.Step{Task: s.task.ID, Once: s.once || a.traits.Once}
		ask.MayFollow = value.HasTemplate(value.NewList(e.written(s.task, s.scope, play.RunOnce)...))
		ask.Throttle, _ = a.number(play.Throttle, 0)
		if s.task.Kind == play.Meta {
			ask.Each = metaForEach(metaName(s.task))
			ask.Once = ask.Once || !ask.Each
		}
		if s.Awaited = !p.Lockstep && e.gatedAlone(a, ask); !p.Lockstep && !s.Awaited {
			return &gate.Reply{}, nil
		}
		if !ask.Once && !ask.Each && e.news.Report == nil && time.Since(p.aloneSince) < gate.Leeway {
			return &gate.Reply{}, nil
		}
	} else if !p.Lockstep {
		return &gate.Reply{}, nil
	}
	ask.Ended = p.Ended
	reply, err := e.ask(ctx, &gate.Request{Step: &ask})
	if p.aloneSince = (time.Time{}); err == nil && reply.Alone && reply.Verdict == gate.Go {
		p.aloneSince = time.Now()
	}
	return reply, err
}

// gatedAlone reports whether a task is a gate although the hosts are not in step.
func (e *Executor) gatedAlone(a *attempt, ask gate.Step) bool {
	settings := &e.Fleet.Settings
	if !settings.Gated || e.play.As != e.Host || (!a.once && ask.Throttle == 0 && a.module != catalog.Builtin+"add_host") {
		return false
	}
	// Where every host is its own localhost, each needs what is done there.
	target, _ := a.text(play.DelegateTo)
	return settings.Localhost != "" || !e.isLocalhost(target)
}

// perform runs a step to its end.
func (e *Executor) perform(ctx context.Context, s *step) error {
	started := time.Now()
	e.forgetPeers()
	a := e.newAttempt(s, e.own(e.play.As))
	if !s.restored || e.Live {
		e.announce(a)
	}
	var r *result
	var err error
	switch {
	case s.restored && s.Reboot == nil && !a.traits.Repeatable:
		r = a.interrupted()
	case s.task.Kind == play.Meta:
		err = e.meta(ctx, a)
	case s.task.Loop != nil:
		r, err = e.loop(ctx, a)
	default:
		r, err = a.run(ctx)
	}
	if err == nil {
		err = e.stopped
	}
	if e.stopped = nil; err != nil {
		return e.cutShort(ctx, a, err)
	}
	e.play.current = nil
	if r == nil || !r.is("failed") {
		e.handled(s)
	}
	if r != nil {
		if err := e.settle(ctx, a, r, time.Since(started)); err != nil {
			return err
		}
	}
	if s.journaled {
		err = e.Journal.Note(e.State)
	}
	if s.Awaited && err == nil {
		_, err = e.ask(ctx, &gate.Request{})
	}
	return err
}

// cutShort leaves a step that cannot be finished now. One that may run again is
// saved if the agent is being stopped, as it is when the host goes down.
func (e *Executor) cutShort(ctx context.Context, a *attempt, err error) error {
	if ctx.Err() == nil || e.Journal == nil || (a.Reboot == nil && !a.traits.Repeatable) {
		return err
	}
	if err := e.Journal.Save(e.State); err != nil {
		return err
	}
	return ErrSuspended
}

// announce emits a task's banner.
func (e *Executor) announce(a *attempt) {
	task := a.task
	for s := a.scope; s != nil && !s.warned; s = s.parent {
		s.warned = true
		e.warnReserved(slices.Concat(s.item.Keys(), s.task.Vars.Keys())...)
		if s.use != nil {
			e.warnReserved(slices.Concat(e.partVariables(s.use, play.Defaults).Keys(), e.partVariables(s.use, play.Vars).Keys(), s.use.Params.Keys())...)
		}
	}
	e.warnReserved(task.Vars.Keys()...)

	banner := &event.Task{Action: value.Text(task.Action.Value), Origin: task.Origin, Handler: a.AsHandler, Meta: task.Kind == play.Meta}
	banner.Check, _ = a.flag(play.CheckMode, e.Fleet.Settings.Check)
	banner.Name = banner.Action
	if value.Truth(task.Name.Value) {
		c := e.engine.Context(a.vars)
		name, problems := c.ResolveLenient(task.Name.Value)
		e.warnTemplateErrors(problems, c.Secret())
		if banner.Name = value.Text(name); c.Secret() {
			banner.Unrendered = value.Text(task.Name.Value)
		}
	} else if task.Kind == play.IncludeRole {
		banner.Name += " : " + value.Text(get(task.Args, "name"))
	}
	if a.scope.role != nil && task.Kind != play.IncludeRole {
		banner.Name = a.scope.role.FullName() + " : " + banner.Name
	}
	if e.Fleet.Settings.Display.Args && !a.noLog() && task.Args.Len() > 0 && !value.HasSecret(task.Args) {
		var pairs []string
		for name, v := range task.Args.Named() {
			pairs = append(pairs, name+"="+value.Text(v))
		}
		banner.Name += " " + strings.Join(pairs, ", ")
	}
	e.emit(event.Event{Task: banner})
}

// warnTemplateErrors explains the notes that a lenient rendering left in its text.
func (e *Executor) warnTemplateErrors(problems []*diag.Error, secret bool) {
	for i := 0; i < len(problems); {
		first, lines := problems[i], ""
		start := i
		for ; i < len(problems) && problems[i].Origin == first.Origin; i++ {
			lines += fmt.Sprintf("\nerror %d - %s", i+1, problems[i].Error())
		}
		plural := map[bool]string{true: "s"}[i-start > 1]
		e.notice(event.Warning, &diag.Error{Msg: fmt.Sprintf("Encountered %d template error%s.%s", i-start, plural, lines),
			Origin: first.Origin, Subject: first.Subject}, secret)
	}
}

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
		e.report().ForAll = &gate.Order{Values: forAll}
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
