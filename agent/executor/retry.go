package executor

import (
	"context"
	"time"

	"krikri/agent/actions"
	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// retryPolicy is the keywords until, retries and delay.
type retryPolicy struct {
	// tries counts the first try too.
	tries int
	delay time.Duration
	until []value.Value
}

func renderRetryPolicy(eval *evaluation) (retryPolicy, error) {
	policy := retryPolicy{until: eval.conditions(play.Until)}
	defaultRetries := 0
	if len(policy.until) > 0 {
		defaultRetries = 3
	}
	retries, err := eval.number(play.Retries, defaultRetries)
	if err != nil {
		return policy, err
	}
	policy.tries = 1 + max(0, retries)
	policy.delay, err = eval.seconds(play.Delay, 5*time.Second)
	if policy.delay < 0 {
		policy.delay = time.Second
	}
	return policy, err
}

// isMet reports whether a result needs no further try. c sees that result.
func (p retryPolicy) isMet(c *jinja.Context, r *result) (bool, error) {
	if p.tries == 1 {
		return true, nil
	}
	if len(p.until) == 0 {
		return !r.hasFailed(), nil
	}
	holds, err := allHold(c, p.until)
	if err != nil {
		return false, labelled("An 'until' expression failed: ", err)
	}
	return holds, nil
}

// retry runs the action until its result is good or the tries are used up.
func (a *attempt) retry(ctx context.Context, policy retryPolicy) (*result, error) {
	for try := 1; ; try++ {
		r, final, err := a.try(ctx)
		if err != nil || final || r.is("unreachable") {
			return r, err
		}
		if policy.tries > 1 {
			r.set("attempts", value.Int(try))
		}
		c := a.contextSeeing(r)
		a.judge(c, r)
		isMet, err := policy.isMet(c, r)
		if err != nil {
			return nil, err
		}
		isLast := try == policy.tries
		if !isMet && isLast {
			a.giveUp(r, try-1)
		}
		if isMet || isLast {
			a.reconcile(r)
			return r, nil
		}
		a.emitRetry(r, policy.tries, try)
		if err := actions.Sleep(ctx, policy.delay); err != nil {
			return nil, err
		}
	}
}

// giveUp marks the last result of a task that has never succeeded. Ansible counts only
// the retries of such a task.
func (a *attempt) giveUp(r *result, retries int) {
	r.Excused = r.Fields.Has("failed_when_result") && !r.is("failed")
	if r.Excused {
		a.reconcile(r)
	}
	r.set("attempts", value.Int(retries)).setFlag("failed", true)
}

// contextSeeing returns a context that sees a result under its register name, and its facts.
func (a *attempt) contextSeeing(r *result) *jinja.Context {
	eval := a.eval
	register := eval.nearest(play.Register)
	facts, _ := get(r.Fields, "ansible_facts").(*value.Dict)
	eval.latest = &gate.Values{}
	if register == nil && facts == nil {
		return eval.templates
	}
	top := value.NewDict()
	if register != nil {
		top.Set(value.Text(register), r.Fields)
	}
	eval.latest.Set = facts.Clone().Update(top)
	if facts != nil && eval.traits.Store == catalog.AsFacts {
		eval.latest = &gate.Values{Set: top.Clone(), Facts: facts}
		top.Set("ansible_facts", vars.Combine(false, a.run.values.namespacedFacts(eval.host), vars.Namespaced(facts)))
	}
	return eval.contextWith(eval.vars.With(facts).With(top))
}

// judge applies changed_when and failed_when. A condition that cannot be evaluated fails the task.
func (a *attempt) judge(c *jinja.Context, r *result) {
	if r.is("skipped") {
		return
	}
	for _, keyword := range []play.Keyword{play.ChangedWhen, play.FailedWhen} {
		conditions := a.eval.conditions(keyword)
		if len(conditions) == 0 {
			continue
		}
		holds, err := allHold(c, conditions)
		if err != nil {
			a.eval.takeSecrets(c)
			r.setFlag("failed", true).setText(string(keyword)+"_result", err.Error())
			return
		}
		if keyword == play.ChangedWhen {
			r.setFlag("changed", holds)
		} else {
			r.setFlag("failed", holds).setFlag("failed_when_result", holds)
		}
	}
}

// reconcile makes a result's error agree with whether it has failed in the end.
func (a *attempt) reconcile(r *result) {
	switch {
	case r.is("failed") && r.Error == nil:
		r.explain(a.eval.task, "Action failed.", "")
	case !r.is("failed") && r.Error != nil:
		r.Error = nil
		r.Fields.Delete("exception")
		if !a.action.failsAsAction() && !a.eval.traits.Inside {
			r.setText("failed_when_suppressed_exception", noTraceback)
		}
	}
}

func (a *attempt) emitRetry(r *result, tries, try int) {
	eval := a.eval
	retry := &event.Retry{Left: tries - try, Secret: eval.secret()}
	if (r.verbose && !eval.noLog()) || eval.settings().Display.Verbosity >= 2 {
		r.set("retries", value.Int(tries))
		r.NoLog = eval.noLog()
		retry.Fields = a.display().fields(r, false)
	}
	if eval.settings().ForCallbacks {
		r.NoLog = eval.noLog()
		retry.Whole = a.display().whole(r).Set("retries", value.Int(tries))
	}
	a.run.out.emit(event.Event{Retry: retry})
}
