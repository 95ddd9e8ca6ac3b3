package executor

import (
	"context"
	"time"

	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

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
