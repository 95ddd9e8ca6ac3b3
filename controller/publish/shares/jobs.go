package shares

import (
	"context"
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/protocol/play"
)

// answer returns the answer to a query, which it performs unless that has been done.
func (w *worker) answer(q control.Query, here control.Perform) *control.Answer {
	j := w.job(q)
	series := w.seriesOf(q)
	isExact := w.isAtCall && !w.trial.call.MayRepeatFreely()
	if steady := series.steady; steady != nil && !isExact && j.answers == nil && j.runner == nil {
		j.answers = []*control.Answer{steady}
	}
	if j.runner == w {
		return control.Withheld("the lookup reads a variable that makes the same lookup")
	}
	for j.runner != nil {
		w.changed.Wait()
	}
	if fitting := q.Fitting(j.answers); len(fitting) > 0 {
		return fitting[0]
	}
	j.runner = w
	answer := control.ForAnother(q, w.perform(q, here))
	j.runner = nil
	j.answers = append(j.answers, answer)
	series.add(answer)
	w.changed.Broadcast()
	return answer
}

// seriesKey names all the performances of a query for the current trial's host.
func (w *worker) seriesKey(q control.Query) jobKey {
	key := jobKey{query: q.Key()}
	if q.Kind.Acts() && !w.trial.call.Task.May(play.RunOnce) {
		key.host = w.trial.host
	}
	return key
}

func (w *worker) seriesOf(q control.Query) *series {
	key := w.seriesKey(q)
	if w.series[key] == nil {
		w.series[key] = &series{}
	}
	return w.series[key]
}

// job returns the job that a query of the current trial belongs to.
func (w *worker) job(q control.Query) *job {
	key := w.seriesKey(q)
	if !q.Kind.Acts() || q.Text == control.PasswordLookup {
		return w.jobFor(key)
	}
	key.task = w.task.Origin
	first := w.jobFor(key)
	if !w.isAtCall {
		return first
	}
	key.repeat = repeat{site: w.trial.call.Site(), count: w.repeats[key.query]}
	w.repeats[key.query]++
	// What rests on a query takes its first answer, so one call must have that too.
	if first.first == nil {
		first.first = &key.repeat
	}
	if *first.first == key.repeat {
		return first
	}
	return w.jobFor(key)
}

func (w *worker) jobFor(key jobKey) *job {
	if w.jobs[key] == nil {
		w.jobs[key] = &job{}
	}
	return w.jobs[key]
}

func (w *worker) perform(q control.Query, here control.Perform) *control.Answer {
	outer := w.machine.Deadline
	ctx, cancel := context.WithTimeoutCause(outer(), queryTimeout, diag.Errorf(diag.Pos{}, "it did not end within %v", queryTimeout))
	defer cancel()
	w.machine.Deadline = func() context.Context { return ctx }
	defer func() { w.machine.Deadline = outer }()
	// A lookup in Python calls back for variables, so its helper lets go of the lock itself.
	if q.Kind == control.Command || q.Kind == control.URL {
		defer w.unlocked()()
	}
	return here(ctx)
}

// repeatCall tries the call again for each further round in which a run can make it.
func (w *worker) repeatCall(ctx context.Context) {
	// probes is how many answers must differ to show that each does.
	const probes = 3
	t := w.trial
	isUnsteady := func(q control.Query) bool { return w.seriesOf(q).steady == nil }
	rounds := w.outcome.Rounds
	isOpen := rounds == needs.AnyRounds
	if isOpen {
		rounds = probes
	}
	for round := 1; round < rounds && len(w.asked) > 0 && ctx.Err() == nil; round++ {
		if (isOpen || t.call.MayRepeatFreely()) && !slices.ContainsFunc(w.asked, isUnsteady) {
			return
		}
		w.asked = nil
		t.planned.Try(t.call, t.host, w.means(t.planned))
	}
	for _, q := range w.asked {
		if isOpen && isUnsteady(q) {
			w.withdraw(q)
		}
	}
}

// withdraw takes back the answers to a query of the call, because a run may need more of them.
func (w *worker) withdraw(q control.Query) {
	found := w.outcome
	for _, each := range found.answers {
		if sent := each.answer; each.key == q.Key() {
			*sent = control.Answer{Varies: true, For: sent.For, In: sent.In, At: sent.At, Label: sent.Label}
		}
	}
	found.varies = true
	found.answered = false
	found.unknown = q.Kind
	found.actsOnHost = q.MayActOnHost()
}
