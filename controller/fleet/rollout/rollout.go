// Package rollout drives a standing release's two state machines: its waves, which admit
// hosts (package waves), and its gates, which keep them in step (package standing).
//
// Neither machine knows a clock or a store. This package gives them each event inside the
// transaction that caused it, and stores what follows in that same transaction, so a
// controller may be killed at any moment. The events are a publish, a host's request or
// report, an operator's halt or resume, and the passing of time. Either machine can halt
// the release; each change of a rollout is told to the gates and wakes every host.
package rollout

import (
	"cmp"
	"fmt"
	"time"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/waves"
	"krikri/controller/gates/standing"
	"krikri/protocol/report"
)

// largeWave is the size above which a wave is judged once a second, and not at each
// report of a host that did well.
const largeWave = 100

// Driver gives events to the waves and the gates of releases. Its methods update the
// release that they are given, as well as the store.
type Driver struct {
	Core  *core.Core
	Gates *Gates
}

// Begin starts the rollout of a new release, and tells the gates of the one that it replaces.
func (d *Driver) Begin(tx *core.Change, r *store.Release) {
	d.Advance(tx, r)
	if former, found := tx.Releases().Before(r); found {
		d.Gates.tell(tx, &former, standing.Input{})
	}
}

// Advance opens as many waves of a release as are due, or halts it.
func (d *Driver) Advance(tx *core.Change, r *store.Release) {
	former := *r
	for {
		open := r.Rollout.Open
		var wave []waves.Member
		if r.Rollout.Staging() && r.Rollout.Halted == "" {
			wave = tx.Assignments().Wave(r.Sequence, open)
		}
		r.Rollout, r.Wake = r.Rollout.Step(wave, tx.Now)
		if r.Rollout.Open == open {
			break
		}
	}
	if r.Rollout.Halted != former.Rollout.Halted {
		tx.ActivityLog().Add(tx.Now, "the waves", "halt", fmt.Sprintf("release %d: %s", r.Sequence, r.Rollout.Halted))
	}
	switch {
	case r.Rollout != former.Rollout:
		save(tx, r)
		d.Gates.tell(tx, r, standing.Input{})
	case !r.Wake.Equal(former.Wake):
		tx.Releases().SaveRollout(*r)
	}
}

// Halt stops a release. If it is halted already the first reason stands, unless that halt
// could have ended by itself.
func (d *Driver) Halt(tx *core.Change, r *store.Release, reason string) {
	if couldEnd := tx.Retries().Set(r.Sequence, nil); couldEnd {
		r.Rollout.Halted = ""
	}
	r.Rollout = r.Rollout.Halt(reason)
	save(tx, r)
	d.Gates.tell(tx, r, standing.Input{Stopped: true})
}

// Resume ends a halt. It is also for a release that is not halted, since its gates may be.
func (d *Driver) Resume(tx *core.Change, r *store.Release) {
	r.Rollout = r.Rollout.Resume(tx.Now)
	save(tx, r)
	d.Gates.freeStalledBeside(tx, r)
	d.Gates.tell(tx, r, standing.Input{Resumed: true})
	d.Advance(tx, r)
}

// Reported takes a host's latest report of a release, which has been stored.
func (d *Driver) Reported(tx *core.Change, r *store.Release, host string, run *report.Report) {
	canWait := run.State == report.Completed && r.Rollout.Staging() &&
		tx.Assignments().WaveExceeds(r.Sequence, r.Rollout.Open, largeWave)
	if canWait {
		wakeBy(tx, r, tx.Now.Add(time.Second))
	} else {
		d.Advance(tx, r)
	}
	if run.State == report.Suspended {
		return
	}
	wasHalted := r.Rollout.Halted != ""
	d.Gates.tell(tx, r, standing.Input{Host: host, Run: cmp.Or(run.Continues, run.Run), Ended: run.State})
	if wasHalted && r.Rollout.Halted == "" {
		d.Advance(tx, r)
	}
	if run.State == report.Completed {
		d.Gates.freeOlderLeases(tx, r, host)
	}
}

// wakeBy has a release's waves judged no later than the given time.
func wakeBy(tx *core.Change, r *store.Release, at time.Time) {
	if r.Wake.IsZero() || r.Wake.After(at) {
		r.Wake = at
		tx.Releases().SaveRollout(*r)
	}
}

// StepDue steps the waves and gates that have asked to be woken by now.
func (d *Driver) StepDue() error {
	due, err := core.Query(d.Core, func(tx *store.Tx) ([]uint64, error) { return tx.Releases().Due(d.Core.Now()), nil })
	if err != nil || len(due) == 0 {
		return err
	}
	return d.Core.Write(func(tx *core.Change) error {
		// The list is read again, since another controller may have stepped them meanwhile.
		for _, sequence := range tx.Releases().Due(tx.Now) {
			r, _ := tx.Releases().Get(sequence)
			windowOpens := !r.Wake.IsZero() && r.Wake.Equal(r.Rollout.Terms.NotBefore)
			if windowOpens {
				tx.WakeAll()
			}
			d.Advance(tx, &r)
			d.Gates.tell(tx, &r, standing.Input{})
		}
		return nil
	})
}

// save stores a change in who may run a release, raises the alert for a new halt, and
// wakes the hosts. The caller then tells the gates.
func save(tx *core.Change, r *store.Release) {
	if r.Rollout.Halted != "" {
		former, _ := tx.Releases().Get(r.Sequence)
		if former.Rollout.Halted == "" {
			alert.Halted(tx.Tx, tx.Now, r)
		}
	}
	tx.Releases().SaveRollout(*r)
	tx.WakeAll()
}
