// Package survey works out, from a snapshot of the store, how hosts and releases stand.
// The commands, the web page and the metrics all show what it says.
package survey

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// runSilence is how long a host that is in a run may go without calling.
const runSilence = time.Minute

// Survey is a look at each host's newest releases, or at one release. It lasts as long as its transaction.
type Survey struct {
	*Census
	now      time.Time
	only     uint64
	disables map[string]*api.Disabled
	releases map[uint64]*store.Release
	rows     map[string][]store.Standing
	drifts   map[hostRelease][]report.Task
	handlers map[hostSlot][]api.PendingHandler
	// replaced holds, in a look at one release, the hosts for which it is not the newest.
	replaced map[string]bool
}

type hostRelease struct {
	host    string
	release uint64
}

type hostSlot struct {
	host string
	slot release.Slot
}

// Take looks at each host's newest releases, or unless only is 0 at that one.
func Take(census *Census, now time.Time, only uint64) *Survey {
	tx := census.tx
	rows := census.newest
	v := &Survey{
		Census: census, now: now, only: only, disables: tx.Disables().All(), releases: map[uint64]*store.Release{},
		rows: make(map[string][]store.Standing, len(census.names)), drifts: map[hostRelease][]report.Task{}, replaced: map[string]bool{},
	}
	for _, r := range tx.Releases().All() {
		v.releases[r.Sequence] = &r
	}
	for _, drift := range tx.Drift().All(v.scope) {
		v.drifts[hostRelease{drift.Host, drift.Sequence}] = drift.Tasks
	}
	v.handlers = map[hostSlot][]api.PendingHandler{}
	for _, row := range tx.PendingHandlers().All(v.scope) {
		v.handlers[hostSlot{row.Host, row.Slot}] = row.Handlers
	}
	if only != 0 {
		rows = tx.Standings().In(only, v.scope)
		slot := v.releases[only].Slot()
		for _, row := range v.newest {
			if row.Slot == slot && slot != release.LiveSlot && row.Sequence != only {
				v.replaced[row.Host] = true
			}
		}
	}
	for len(rows) > 0 {
		host := rows[0].Host
		n := 1
		for n < len(rows) && rows[n].Host == host {
			n++
		}
		v.rows[host] = rows[:n]
		if only == 0 && rows[0].Slot == release.LiveSlot {
			v.rows[host] = withLiveRun(rows[0], rows[1:n])
		}
		rows = rows[n:]
	}
	return v
}

// withLiveRun shows a host's last live run until a standing one follows it.
func withLiveRun(live store.Standing, standing []store.Standing) []store.Standing {
	if live.Run == nil {
		return standing
	}
	ranSince := func(s store.Standing) bool { return s.Run != nil && s.Run.Received.After(live.Run.Received) }
	if slices.ContainsFunc(standing, ranSince) {
		return standing
	}
	live.Sequence = live.Run.Release
	return append([]store.Standing{live}, standing...)
}

// machines returns the hosts that a pattern selects, without the pools.
func (v *Survey) machines(pattern string) ([]string, error) {
	names, err := v.Match(pattern)
	return slices.DeleteFunc(names, v.IsPool), err
}

// Present reports whether a host is still to be counted on.
func Present(host *store.Host, now time.Time) bool {
	return !host.Revoked && !host.Offline && now.Sub(host.Seen) < operator.SilentAfter
}

// gone reports whether a host has dropped out of its pool, whose members come and go.
func (v *Survey) gone(name string) bool {
	host := v.hosts[name]
	return host != nil && host.Pool != "" && !Present(host, v.now)
}

func (v *Survey) disabled(name string) *api.Disabled {
	if host := v.hosts[name]; host != nil {
		return cmp.Or(v.disables[name].At(v.now), host.Disabled.At(v.now))
	}
	return v.disables[name].At(v.now)
}

// condition is the state of a host that runs nothing, or "".
func (v *Survey) condition(name string) (state operator.State, reason string) {
	host := v.hosts[name]
	disabled := v.disabled(name)
	switch {
	case host == nil:
		return operator.Unenrolled, ""
	case host.Revoked:
		return operator.Revoked, ""
	case disabled != nil:
		return operator.Disabled, disabled.String()
	case !host.Offline && !Present(host, v.now):
		return operator.Silent, ""
	}
	return "", ""
}

func (v *Survey) standings(name string) []operator.Standing {
	standings := []operator.Standing{}
	host := v.hosts[name]
	for _, row := range v.rows[name] {
		r := v.releases[row.Sequence]
		s := operator.Standing{
			Host: name, Assignment: r.Assignment, Mode: r.Mode, Release: r.Sequence, Admitted: row.Admitted, Run: row.Run,
			Wave: row.Wave + 1, Superseded: v.replaced[name],
		}
		if host != nil {
			s.LastSeen = host.Seen
		}
		s.State, s.Reason = v.condition(name)
		switch {
		case s.State != "":
		case s.Reported():
			s.State = s.Run.Outcome()
			s.Reason = s.Run.Reason
		case r.Rollout.Halted != "":
			s.State = operator.Held
			s.Reason = "the release is halted: " + r.Rollout.Halted
		case host.Offline:
			s.State = operator.Offline
		case r.Rollout.Closed(v.now) && !v.mayBeRunning(host, row):
			s.State = operator.Missed
		case !row.Admitted && !r.Rollout.Admits(row.Wave, v.now):
			s.State = operator.Waiting
		default:
			s.State = operator.Pending
		}
		if !s.Superseded {
			s.PendingHandlers = v.handlers[hostSlot{name, row.Slot}]
		}
		// A host that has left a handler undone is not applying its whole playbook.
		if len(s.PendingHandlers) > 0 && (s.State == operator.Converged || s.State == operator.Changed) {
			s.State = operator.Held
			s.Reason = s.PendingHandlers[0].String()
		}
		if terms := r.Rollout.Terms; terms.HasStoppedRepeating(v.now) && !s.Superseded && looksApplied(s.State) {
			s.State = operator.WindowClosed
			s.Reason = fmt.Sprintf("the window of release %d of %s closed at %s, so the host no longer applies it",
				r.Sequence, r.Slot(), terms.NotAfter.UTC().Format(time.RFC3339))
		}
		standings = append(standings, s)
	}
	return standings
}

// looksApplied reports whether a state says that a host goes on applying its release.
func looksApplied(state operator.State) bool {
	return state == operator.Converged || state == operator.Changed || state == operator.Stale
}

// mayBeRunning reports whether a host that has not reported on a release may be in a run of it.
func (v *Survey) mayBeRunning(host *store.Host, row store.Standing) bool {
	return row.Admitted && v.now.Sub(host.Seen) <= runSilence
}

// stateOf returns the most urgent state of a host's standings.
func (v *Survey) stateOf(name string, standings []operator.Standing) operator.State {
	condition, _ := v.condition(name)
	state := cmp.Or(condition, operator.Unassigned)
	for _, standing := range standings {
		if state == operator.Unassigned || slices.Index(operator.States(), standing.State) < slices.Index(operator.States(), state) {
			state = standing.State
		}
	}
	return state
}

func (v *Survey) driftOf(s operator.Standing) []report.Task {
	if s.Run == nil {
		return nil
	}
	return v.drifts[hostRelease{s.Host, s.Run.Release}]
}

func (v *Survey) drifting(standings []operator.Standing) bool {
	return slices.ContainsFunc(standings, func(s operator.Standing) bool { return len(v.driftOf(s)) > 0 })
}

// drift groups the drift of some standings by task, the most widespread first.
func (v *Survey) drift(standings []operator.Standing) []operator.Drift {
	drifts := []operator.Drift{}
	index := map[report.Task]int{}
	for _, s := range standings {
		for _, task := range v.driftOf(s) {
			at, known := index[task]
			if !known {
				at = len(drifts)
				index[task] = len(drifts)
				drifts = append(drifts, operator.Drift{Task: task.Name, Origin: task.Origin})
			}
			if hosts := drifts[at].Hosts; len(hosts) == 0 || hosts[len(hosts)-1] != s.Host {
				drifts[at].Hosts = append(hosts, s.Host)
			}
		}
	}
	slices.SortStableFunc(drifts, func(a, b operator.Drift) int { return len(b.Hosts) - len(a.Hosts) })
	return drifts
}
