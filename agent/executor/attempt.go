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
