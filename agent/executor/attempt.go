package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// An attempt runs a task for one item, or once if it has no loop, with its retries.
type attempt struct {
	e *Executor
	*step
	host   host
	vars   *vars.Scope
	c      *jinja.Context
	module string
	// library is the module's file, if it is not native.
	library string
	traits  catalog.Traits

	// item holds the loop variables.
	item *value.Dict
	// target is the host that the task is delegated to, if any.
	target string
	link   connection
	call   module.Call

	// What the action has told while it ran.
	called, cacheable, verbose bool
	hidden                     bool // the result holds secrets that carry their own marks
	failedModule               *module.Result
	moduleSaid                 value.Value // its message, which its action may reword
	warnings                   []string
	asked                      string // the expression that debug shows
}

func (e *Executor) newAttempt(s *step, h host) *attempt {
	a := &attempt{e: e, step: s, host: h, vars: e.variablesOn(h, s.task, s.scope), module: s.task.Module, library: s.task.Library}
	a.c, a.traits = e.engine.Context(a.vars), catalog.Of(a.module)
	return a
}

// with returns a fresh attempt at the same task, with loop variables on top of
// what the earlier items have set.
func (a *attempt) with(item, carried *value.Dict) *attempt {
	inner := &attempt{e: a.e, step: a.step, host: a.host, vars: a.vars.With(carried).With(item), module: a.module, library: a.library,
		traits: a.traits, item: item}
	inner.c = a.e.engine.Context(inner.vars)
	return inner
}

func (a *attempt) secret() bool { return a.c.Secret() || a.SecretTerms }

// run returns the attempt's result. An error stops the whole run.
func (a *attempt) run(ctx context.Context) (*result, error) {
	r, err := a.decide(ctx)
	if a.e.stopped != nil {
		return nil, a.e.stopped
	}
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	}
	var held *Held
	var aborted *Aborted
	if errors.As(err, &held) || errors.As(err, &aborted) || errors.Is(err, errDone) {
		return nil, err
	}
	if err != nil {
		r = a.raised(err)
	}
	return a.finish(r), nil
}

func (a *attempt) decide(ctx context.Context) (*result, error) {
	if err := a.findTarget(); err != nil {
		return nil, err
	}
	if a.Reboot == nil {
		if r, err := a.unmet(); r != nil || err != nil {
			return r, err
		}
	}
	if err := a.resolveModule(); err != nil {
		return nil, err
	}
	if a.task.Include != nil {
		return a.inclusion()
	}
	policy, err := a.retryPolicy()
	if err != nil {
		return nil, err
	}
	if err := a.prepare(); err != nil {
		return nil, err
	}
	return a.retry(ctx, policy)
}

// unmet returns the result of a task whose when does not hold, or nil.
func (a *attempt) unmet() (*result, error) {
	// Whether a secret meets a condition is no secret, but its error may be.
	c := a.e.engine.Context(a.vars)
	for _, condition := range a.e.gathered(a.task, a.scope, play.When) {
		met, err := c.Condition(condition)
		if err != nil {
			if c.Secret() {
				a.c.MarkSecret()
			}
			return nil, labelled("A 'when' expression failed: ", err)
		}
		if !met {
			return skipped("skip_reason", "Conditional result was False").set("false_condition", value.AsData(condition)), nil
		}
	}
	return nil, nil
}

func labelled(label string, err error) error {
	e := *diag.From(err)
	e.Msg = label + e.Msg
	return &e
}

// finish adds what the task's keywords say of a result.
func (a *attempt) finish(r *result) *result {
	r.NoLog, r.delegate = a.noLog(), a.delegateLabel()
	switch {
	case r.is("unreachable"):
		r.Ignored, _ = a.flag(play.IgnoreUnreachable, false)
	case r.is("failed"):
		r.Ignored, _ = a.flag(play.IgnoreErrors, false)
	case !r.is("skipped"):
		var err error
		if r.Notify, err = a.notifications(); err != nil {
			return a.finish(a.raised(err))
		}
	}
	r.Secret = r.Secret || a.secret()
	if values := a.giftOf(r); values != nil && !r.is("failed") {
		to := ""
		if delegated, _ := a.flag(play.DelegateFacts, false); delegated {
			to = a.target
		}
		r.Gifts = []gift{{To: to, Values: values}}
	}
	a.noteDebugger(r)
	return r
}

type retryPolicy struct {
	tries int
	delay time.Duration
	until []value.Value
}

func (a *attempt) retryPolicy() (retryPolicy, error) {
	policy := retryPolicy{until: a.conditions(play.Until)}
	retries, err := a.number(play.Retries, 3*count(len(policy.until) > 0))
	if err != nil {
		return policy, err
	}
	policy.tries = 1 + max(0, retries)
	seconds, err := a.seconds(play.Delay, 5)
	if policy.delay = seconds; seconds < 0 {
		policy.delay = time.Second
	}
	return policy, err
}

// retry runs the action until its result is good or the tries are used up.
func (a *attempt) retry(ctx context.Context, policy retryPolicy) (*result, error) {
	for try := 1; ; try++ {
		r, final, err := a.execute(ctx)
		if err != nil || final || r.is("unreachable") {
			return r, err
		}
		if policy.tries > 1 {
			r.set("attempts", value.Int(try))
		}
		c := a.judging(r)
		a.judge(c, r)
		done := policy.tries == 1 || (len(policy.until) == 0 && !r.is("failed"))
		if !done && len(policy.until) > 0 {
			if done, err = allHold(c, policy.until); err != nil {
				return nil, labelled("An 'until' expression failed: ", err)
			}
		}
		if !done && try == policy.tries {
			done = true
			r.set("attempts", value.Int(try-1)).set("failed", value.Bool(true))
		}
		if done {
			a.reconcile(r)
			return r, nil
		}
		a.tellRetry(r, policy.tries, try)
		if err := sleep(ctx, policy.delay); err != nil {
			return nil, err
		}
	}
}

// judging returns a context that sees a result under its register name, and its facts.
func (a *attempt) judging(r *result) *jinja.Context {
	written := a.e.written(a.task, a.scope, play.Register)
	facts, _ := get(r.Fields, "ansible_facts").(*value.Dict)
	if len(written) == 0 && facts == nil {
		return a.c
	}
	top := value.NewDict()
	if len(written) > 0 {
		top.Set(value.Text(written[0]), r.Fields)
	}
	if facts != nil && a.traits.Store == catalog.AsFacts {
		top.Set("ansible_facts", vars.Combine(false, a.e.namespacedFacts(a.host), vars.Namespaced(facts)))
	}
	return a.e.engine.Context(a.vars.With(facts).With(top))
}

// judge applies changed_when and failed_when.
func (a *attempt) judge(c *jinja.Context, r *result) {
	if r.is("skipped") {
		return
	}
	for _, rule := range []struct {
		keyword play.Keyword
		flag    string
	}{{play.ChangedWhen, "changed"}, {play.FailedWhen, "failed"}} {
		conditions := a.conditions(rule.keyword)
		if len(conditions) == 0 {
			continue
		}
		holds, err := allHold(c, conditions)
		if err != nil {
			r.Secret = c.Secret()
			r.set("failed", value.Bool(true)).set(string(rule.keyword)+"_result", value.Str(err.Error()))
			return
		}
		if r.set(rule.flag, value.Bool(holds)); rule.keyword == play.FailedWhen {
			r.set("failed_when_result", value.Bool(holds))
		}
	}
}

// reconcile makes a result's error agree with whether it has failed in the end.
func (a *attempt) reconcile(r *result) {
	switch {
	case r.is("failed") && r.Error == nil:
		a.explain(r, "Action failed.", "")
	case !r.is("failed") && r.Error != nil:
		r.Error = nil
		r.Fields.Delete("exception")
		if !a.traits.Direct && !a.traits.Inside {
			r.set("failed_when_suppressed_exception", value.Str("(traceback unavailable)"))
		}
	}
}

func allHold(c *jinja.Context, conditions []value.Value) (bool, error) {
	for _, condition := range conditions {
		if holds, err := c.Condition(condition); !holds || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (a *attempt) tellRetry(r *result, tries, try int) {
	retry := &event.Retry{Left: tries - try, Secret: a.secret()}
	if verbosity := a.e.Fleet.Settings.Display.Verbosity; (r.verbose && !a.noLog()) || verbosity >= 2 {
		r.set("retries", value.Int(tries)).NoLog = a.noLog()
		whole := *a
		whole.traits.Terse = false
		retry.Fields = whole.shownFields(r, verbosity)
	}
	a.e.emit(event.Event{Retry: retry})
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// execute runs the action once, here or at the delegate. final is set for a
// result that is neither judged nor retried.
func (a *attempt) execute(ctx context.Context) (r *result, final bool, err error) {
	within, cancel, limit, err := a.bounded(ctx)
	if err != nil {
		return nil, false, err
	}
	defer cancel()
	var answer *module.Result
	if a.link.remote {
		answer, err = a.delegate(ctx)
	} else if answer, err = a.act(within); err == nil {
		a.discoverPython(answer)
	}
	var lost *unreachableError
	var aborted *Aborted
	switch {
	case ctx.Err() != nil && (err != nil || answer.Failed):
		return nil, false, context.Cause(ctx)
	case within.Err() != nil && (err != nil || answer.Failed):
		timedOut := value.NewDict().Set("frame", value.Str("Configure `DISPLAY_TRACEBACK` to see a traceback on timeout errors.")).Set("period", value.Int(limit))
		return a.raised(fmt.Errorf("Timed out after %d second(s).", limit)).set("timedout", timedOut), true, nil
	case errors.As(err, &lost):
		return unreachable(lost.reason), true, nil
	case errors.As(err, &aborted):
		return nil, false, err
	case err != nil:
		return a.refused(err), true, nil
	}
	r = a.fromModule(answer)
	r.verbose, r.showDiff = a.verbose, a.call.Diff
	return r, false, nil
}

// unreachableError is a failure to reach the host that a task is for.
type unreachableError struct{ reason string }

func (u *unreachableError) Error() string { return u.reason }

// describe returns the task as ansible_failed_task shows it.
func (a *attempt) describe() value.Value {
	var title value.Value = value.Str("")
	if !a.task.Name.IsZero() {
		title, _ = a.c.ResolveLenient(a.task.Name.Value)
	}
	args := a.call.Args
	if args == nil {
		args = a.task.Args.Clone()
	}
	d := value.NewDict().Set("name", title).Set("action", value.Str(value.Text(a.task.Action.Value))).
		Set("resolved_action", value.Str(a.module)).Set("args", args).Set("vars", a.task.Vars.Clone())
	for _, name := range []play.Keyword{play.Tags, play.When, play.Environment} {
		d.Set(string(name), value.NewList(a.e.gathered(a.task, a.scope, name)...))
	}
	for _, name := range []play.Keyword{play.Register, play.Notify, play.DelegateTo, play.Become, play.BecomeUser, play.IgnoreErrors,
		play.NoLog, play.RunOnce, play.Retries, play.Until, play.ChangedWhen, play.FailedWhen} {
		d.Set(string(name), value.None)
		if written := a.e.written(a.task, a.scope, name); len(written) > 0 {
			d.Set(string(name), written[0])
		}
	}
	return value.AsData(d)
}

// bounded returns a context that ends with the task's timeout, of limit seconds.
func (a *attempt) bounded(ctx context.Context) (within context.Context, cancel context.CancelFunc, limit int, err error) {
	if limit, err = a.number(play.Timeout, 0); limit <= 0 {
		return ctx, func() {}, 0, err
	}
	within, cancel = context.WithTimeout(ctx, time.Duration(limit)*time.Second)
	return within, cancel, limit, nil
}
