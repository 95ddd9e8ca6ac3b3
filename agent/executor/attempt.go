package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"krikri/agent/actions"
	"krikri/agent/peers"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// An attempt runs a task for one item, or once if it has no loop, with all its tries.
type attempt struct {
	run    *run
	step   *step
	eval   *evaluation
	action actionRun
}

func newAttempt(r *run, s *step, eval *evaluation) *attempt {
	r.now.asker = taskAsker{eval, s}
	return &attempt{run: r, step: s, eval: eval, action: actionRun{run: r, step: s, eval: eval}}
}

// atItem returns a fresh attempt with loop variables, on top of what earlier items have set.
func (a *attempt) atItem(item, earlier *value.Dict) *attempt {
	return newAttempt(a.run, a.step, a.eval.atItem(item, earlier))
}

func (a *attempt) display() display { return display{eval: a.eval, notes: &a.action.task.Notes} }

// result runs the attempt to its end. An error ends the whole run.
func (a *attempt) result(ctx context.Context) (*result, error) {
	r, err := a.decide(ctx)
	switch {
	case a.run.now.stopped != nil:
		return nil, a.run.now.stopped
	case err == nil:
		return a.finish(r), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case endsRun(err):
		return nil, err
	}
	return a.finish(raised(a.eval.task, err)), nil
}

// endsRun reports whether an error ends the run, and not only fails the task.
func endsRun(err error) bool {
	_, held := errors.AsType[*peers.Held](err)
	_, aborted := errors.AsType[*Aborted](err)
	return held || aborted || errors.Is(err, peers.ErrRunOver)
}

// decide skips the task, renders it as an include, or runs it.
func (a *attempt) decide(ctx context.Context) (*result, error) {
	if err := a.action.link.findTarget(a.eval); err != nil {
		return nil, err
	}
	// A task that has started a reboot goes on, though its condition may no longer hold.
	if a.step.Reboot == nil {
		skip, err := a.eval.checkWhen()
		if skip != nil || err != nil {
			return skip, err
		}
	}
	if invalid := checkKeywords(a.eval); invalid != nil {
		return invalid, nil
	}
	if err := a.eval.resolveModule(a.run.templates.library); err != nil {
		return nil, err
	}
	if a.eval.task.Include != nil {
		return a.nameIncluded()
	}
	policy, err := renderRetryPolicy(a.eval)
	if err != nil {
		return nil, err
	}
	if err := a.action.prepare(); err != nil {
		return nil, err
	}
	if a.step.edited && a.action.link.remote {
		return nil, errEditedAndDelegated
	}
	if a.action.link.remote {
		if err := a.askForDelegate(ctx); err != nil {
			return nil, err
		}
	}
	return a.retry(ctx, policy)
}

// try runs the action once, here or on the delegate. final is set for a result
// that is neither judged nor retried.
func (a *attempt) try(ctx context.Context) (r *result, final bool, err error) {
	seconds, err := a.eval.number(play.Timeout, 0)
	if err != nil {
		return nil, false, err
	}
	limited, cancel := withTimeout(ctx, seconds)
	defer cancel()
	answer, err := a.action.runOnce(ctx, limited)

	if closed, isClosed := errors.AsType[closedWindowError](a.run.now.stopped); isClosed {
		return nil, false, closed
	}
	if _, isLost := errors.AsType[module.LostError](err); isLost {
		a.step.mayHaveChanged = true
	}
	wentWrong := err != nil || answer.Failed
	switch {
	case wentWrong && ctx.Err() != nil:
		return nil, false, context.Cause(ctx)
	case wentWrong && limited.Err() != nil:
		return timedOut(a.eval.task, seconds), true, nil
	case err == nil:
		return a.action.resultOf(answer), false, nil
	}
	if lost, ok := errors.AsType[*actions.UnreachableError](err); ok {
		return unreachable(lost.Error()), true, nil
	}
	if _, ok := errors.AsType[*Aborted](err); ok {
		return nil, false, err
	}
	return raisedByAction(a.eval.task, err), true, nil
}

// withTimeout applies the timeout keyword, of which zero is no limit.
func withTimeout(ctx context.Context, seconds int) (context.Context, context.CancelFunc) {
	if seconds <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
}

func timedOut(task *play.Task, seconds int) *result {
	details := value.NewDict().
		Set("frame", value.Str("Configure `DISPLAY_TRACEBACK` to see a traceback on timeout errors.")).
		Set("period", value.Int(seconds))
	return raised(task, fmt.Errorf("Timed out after %d second(s).", seconds)).set("timedout", details)
}

// finish adds what the task's keywords say of a result.
func (a *attempt) finish(r *result) *result {
	eval := a.eval
	r.NoLog = eval.noLog()
	r.delegate = a.action.link.label(eval)
	switch {
	case r.is("unreachable"):
		r.Ignored, _ = eval.flag(play.IgnoreUnreachable, false)
	case r.hasFailed():
		r.Ignored, _ = eval.flag(play.IgnoreErrors, r.Ignored)
	case !r.is("skipped"):
		notifications, err := eval.notifications()
		if err != nil {
			return a.finish(raised(eval.task, err))
		}
		r.Notify = notifications
	}
	r.Secret = r.Secret || eval.secret()
	r.used = eval.templates.Used()
	secretKeeper{&a.action}.learn(r)
	values := a.valuesOf(r)
	if values != nil && !r.hasFailed() {
		r.Updates = []update{{Values: values}}
		if forDelegate, _ := eval.flag(play.DelegateFacts, false); forDelegate {
			r.Updates[0].Host = a.action.run.fleet.View.Canonical(a.action.link.target)
		}
	}
	return r
}

// valuesOf returns what is to be stored of a result's ansible_facts, or nil.
func (a *attempt) valuesOf(r *result) *gate.Values {
	facts, _ := get(r.Fields, "ansible_facts").(*value.Dict)
	if facts.Len() == 0 {
		return nil
	}
	traits := &a.eval.traits
	kept := value.NewDict()
	for key, v := range facts.All() {
		name := value.Text(key)
		if traits.Store == catalog.AsFacts && isBarredFact(name) {
			a.run.out.warnf("Removed restricted key from module data: %s", name)
			continue
		}
		// Of gathered facts, only the environment can hold the task's secret.
		if !traits.GathersFacts || name == "ansible_env" {
			v = r.mark(v)
		}
		kept.SetKey(key, v)
	}
	switch {
	case traits.Store == catalog.AsIncluded:
		return &gate.Values{Included: kept}
	case traits.Store == catalog.AsFacts:
		return &gate.Values{Facts: kept}
	case a.action.task.Notes.Cacheable:
		return &gate.Values{Set: kept, Facts: kept}
	}
	return &gate.Values{Set: kept}
}

// isBarredFact reports whether a module's fact would change how tasks run, or stand in
// for the host's facts or for an action's result.
func isBarredFact(name string) bool {
	return play.Restricted(name) || name == "ansible_facts" || name == "add_host" || name == "add_group"
}

// The keywords that ansible_failed_task shows: first those that add up, then those of which the nearest counts.
var (
	describedLists    = []play.Keyword{play.Tags, play.When, play.Environment}
	describedKeywords = []play.Keyword{
		play.Register, play.Notify, play.DelegateTo, play.Become, play.BecomeUser, play.IgnoreErrors,
		play.NoLog, play.RunOnce, play.Retries, play.Until, play.ChangedWhen, play.FailedWhen,
	}
)

// describe returns the task as ansible_failed_task shows it.
func (a *attempt) describe() value.Value {
	eval := a.eval
	task := eval.task
	var name value.Value = value.Str("")
	if !task.Name.IsZero() {
		name, _ = eval.templates.ResolveLenient(task.Name.Value)
	}
	args := a.action.call.Args
	if args == nil {
		args = task.Args.Clone()
	}
	described := value.NewDict().
		Set("name", name).
		Set("action", value.Str(value.Text(task.Action.Value))).
		Set("resolved_action", value.Str(eval.module)).
		Set("args", args).
		Set("vars", task.Vars.Clone())
	for _, keyword := range describedLists {
		described.Set(string(keyword), value.NewList(eval.gathered(keyword)...))
	}
	for _, keyword := range describedKeywords {
		written := eval.nearest(keyword)
		if written == nil {
			written = value.None
		}
		described.Set(string(keyword), written)
	}
	return value.AsData(described)
}
