package server

import (
	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/store"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// observe notes a host's latest report for the chart, the metrics, drift and the webhook.
func (s *Server) observe(tx *change, stored *store.Release, host string, r *report.Report) {
	if r.State == report.Suspended {
		return
	}
	run := operator.Run{State: r.State, Stats: r.Stats, Stale: r.Stale, Started: r.Started, Ended: r.Ended}
	outcome := run.Outcome()
	tx.CountRun(outcome, r.Ended, tx.now)
	s.counters.Ran(outcome, run.Took())
	switch {
	case stored.Mode == release.Live:
	case r.State == report.Completed:
		tx.TrackChanges(host, stored.Slot(), r.Sequence, r.Changes)
	case outcome.Failure() && outcome != operator.Interrupted && !tx.HasCompleted(host, r.Sequence):
		alert.Failed(tx.Tx, tx.now, stored, host, r)
	}
}

// observeHalt is given a release before it is saved.
func observeHalt(tx *change, r *store.Release) {
	if r.Rollout.Halted == "" {
		return
	}
	if former, _ := tx.Release(r.Sequence); former.Rollout.Halted == "" {
		alert.Halted(tx.Tx, tx.now, r)
	}
}
