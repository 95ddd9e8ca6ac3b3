// Package reports takes what hosts send after a run: its report, and values for their peers.
//
// A report may come twice, late, or in a parcel. Only a host's latest report of a release
// has effects beyond being stored: it is counted, tracked for drift, may raise an alert,
// and steps the release's waves and gates, all in the transaction that stores it.
package reports

import (
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/api"
	"krikri/protocol/gate"
	"krikri/protocol/operator"
	"krikri/protocol/play"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Collector stores reports.
type Collector struct {
	Core     *core.Core
	Rollouts *rollout.Driver
	Sessions *sessions.Sessions
	// KeepRuns is how many runs of a host are kept, beside its latest of each release.
	KeepRuns int
	// CountRun, unless nil, is told of each run that has ended, for the metrics.
	CountRun func(outcome operator.State, took time.Duration)
}

// Take stores a report that a host has sent. If its run was a live one, the host leaves the session.
func (c *Collector) Take(host store.Host, r *report.Report) error {
	err := c.Core.Write(func(tx *core.Change) error { return c.Add(tx, host.Name, r) })
	if err != nil {
		return err
	}
	c.Sessions.RunEnded(host.Name, r.Sequence, r.State, r.Reason)
	return nil
}

// Add stores a report within the caller's transaction.
func (c *Collector) Add(tx *core.Change, host string, r *report.Report) error {
	if err := r.Validate(); err != nil {
		return api.Errorf(api.Invalid, "cannot take the report: %v", err)
	}
	makeHarmless(r)
	latest := tx.Runs().Add(host, r, tx.Now)
	tx.Runs().Trim(host, c.KeepRuns)
	if !latest {
		return nil
	}
	stored, _ := tx.Releases().Get(r.Sequence)
	if r.State != report.Suspended {
		c.observe(tx, &stored, host, r)
	}
	c.Rollouts.Reported(tx, &stored, host, r)
	return nil
}

// makeHarmless clears the texts that a host has chosen of what a terminal would obey.
func makeHarmless(r *report.Report) {
	r.Reason = harmless.Line(r.Reason)
	for _, tasks := range [][]report.Task{r.Failures, r.Changes} {
		for i := range tasks {
			task := &tasks[i]
			task.Name = harmless.Line(task.Name)
			task.Origin.File = harmless.Line(task.Origin.File)
			task.Fault.File = harmless.Line(task.Fault.File)
			task.Message = harmless.Text(task.Message)
		}
	}
}

// observe notes a run that has ended, for the chart, the metrics, drift and the webhook.
func (c *Collector) observe(tx *core.Change, stored *store.Release, host string, r *report.Report) {
	run := operator.Run{State: r.State, Stats: r.Stats, Stale: r.Stale, Started: r.Started, Ended: r.Ended}
	outcome := run.Outcome()
	tx.Runs().CountOutcome(outcome, r.Ended, tx.Now)
	if c.CountRun != nil {
		c.CountRun(outcome, run.Took())
	}
	if stored.Mode == release.Live {
		return
	}
	if r.State == report.Completed {
		tx.Drift().Track(host, stored.Slot(), r.Sequence, r.Changes)
		return
	}
	failed := outcome.Failure() && outcome != operator.Interrupted
	// A failure is the rollout's only if the host has never completed the release.
	if failed && !tx.Runs().HasCompleted(host, r.Sequence) {
		alert.Failed(tx.Tx, tx.Now, stored, host, r)
	}
}

// TakeShared stores a host's facts, or its values for the peers of a standing release.
func (c *Collector) TakeShared(host store.Host, shared *api.Shared) error {
	isFacts := shared.Sequence == api.OwnFacts
	if isFacts && len(shared.Values) > api.MaxSmall {
		return api.Errorf(api.TooLarge, "cannot take facts of over %d bytes", api.MaxSmall)
	}
	return c.Core.Write(func(tx *core.Change) error {
		if isFacts {
			c.Core.PutShared(tx.Tx, host.Name, store.FactsSlot, shared.Values)
			return nil
		}
		row, err := access.Admitted(tx.Tx, host.Name, shared.Sequence)
		if err != nil {
			return err
		}
		if row.Slot != release.LiveSlot {
			return c.addHistories(tx.Tx, row, gate.ReadHistories(shared.Values))
		}
		return nil
	})
}

// addHistories adds what a run has learnt to what its host has shared before.
func (c *Collector) addHistories(tx *store.Tx, row store.Assignment, learnt gate.Histories) error {
	histories := gate.ReadHistories(c.Core.Shared(tx, row.Host, row.Slot))
	for _, identity := range []string{row.Host, play.Localhost} {
		run := learnt[identity]
		if run == nil {
			continue
		}
		if run.Release != 0 {
			run.Release = row.Sequence
		}
		// How far a run has come is for the gates to say.
		run.Reached = gate.Moment{}
		histories.Of(identity).Add(run, play.Sharing{Computed: true})
	}
	encoded, err := gate.SharedFormat.Marshal(histories)
	if err == nil && len(encoded) > api.MaxShared {
		err = api.Errorf(api.TooLarge, "cannot keep values for peers of over %d MiB", api.MaxShared>>20)
	}
	if err == nil {
		c.Core.PutShared(tx, row.Host, row.Slot, encoded)
	}
	return err
}
