// Package survey works out, from a snapshot of the store, how hosts and releases stand.
// The commands, the web page and the metrics all show what it says.
package survey

import (
	"cmp"
	"slices"
	"time"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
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
	rows     map[string][]store.Assignment
	runs     map[hostSlot]*operator.Run
	current  map[hostSlot]uint64
	drifts   map[hostRelease][]report.Task
}

type hostSlot struct {
	host string
	slot release.Slot
}

type hostRelease struct {
	host    string
	release uint64
}

// Take looks at each host's newest releases, or unless only is 0 at that one.
func Take(census *Census, now time.Time, only uint64) *Survey {
	tx := census.tx
	v := &Survey{
		Census: census, now: now, only: only, disables: tx.Disables(), releases: map[uint64]*store.Release{},
		rows: map[string][]store.Assignment{}, runs: map[hostSlot]*operator.Run{}, current: map[hostSlot]uint64{}, drifts: map[hostRelease][]report.Task{},
	}
	for _, row := range v.newest {
		v.current[hostSlot{row.Host, row.Slot}] = row.Sequence
	}
	for _, r := range tx.Releases() {
		v.releases[r.Sequence] = &r
	}
	for _, drift := range tx.Drifts(v.scope) {
		v.drifts[hostRelease{drift.Host, drift.Sequence}] = drift.Tasks
	}
	rows, runs := v.newest, []store.HostRun(nil)
	if only == 0 {
		runs = tx.LatestRuns(v.scope)
	} else {
		rows, runs = tx.AssignmentsIn(only), tx.RunsOf(only, v.scope)
	}
	lastStanding := map[string]time.Time{}
	for i, run := range runs {
		if r := v.releases[run.Release]; r != nil {
			v.runs[hostSlot{run.Host, r.Slot()}] = &runs[i].Run
			if r.Mode != release.Live && run.Received.After(lastStanding[run.Host]) {
				lastStanding[run.Host] = run.Received
			}
		}
	}
	for _, row := range rows {
		// A live run is shown until a standing one follows it.
		if run := v.runs[hostSlot{row.Host, row.Slot}]; only == 0 && row.Slot == release.LiveSlot {
			if run == nil || run.Received.Before(lastStanding[row.Host]) {
				continue
			}
			row.Sequence = run.Release
		}
		v.rows[row.Host] = append(v.rows[row.Host], row)
	}
	return v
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
	switch host, disabled := v.hosts[name], v.disabled(name); {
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
	standings, host := []operator.Standing{}, v.hosts[name]
	for _, row := range v.rows[name] {
		r := v.releases[row.Sequence]
		s := operator.Standing{
			Host: name, Assignment: r.Assignment, Mode: r.Mode, Release: r.Sequence, Admitted: row.Admitted, Run: v.runs[hostSlot{name, row.Slot}],
		}
		s.Wave, s.Superseded = row.Wave+1, row.Slot != release.LiveSlot && v.current[hostSlot{name, row.Slot}] != row.Sequence
		if host != nil {
			s.LastSeen = host.Seen
		}
		switch s.State, s.Reason = v.condition(name); {
		case s.State != "":
		case s.Reported():
			s.State, s.Reason = s.Run.Outcome(), s.Run.Reason
		case r.Rollout.Halted != "":
			s.State, s.Reason = operator.Held, "the release is halted: "+r.Rollout.Halted
		case host.Offline:
			s.State = operator.Offline
		case r.Rollout.Closed(v.now) && (!row.Admitted || v.now.Sub(host.Seen) > runSilence):
			s.State = operator.Missed
		case !row.Admitted && !r.Rollout.Admits(row.Wave, v.now):
			s.State = operator.Waiting
		default:
			s.State = operator.Pending
		}
		standings = append(standings, s)
	}
	return standings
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
	drifts, index := []operator.Drift{}, map[report.Task]int{}
	for _, s := range standings {
		for _, task := range v.driftOf(s) {
			at, known := index[task]
			if !known {
				at, index[task] = len(drifts), len(drifts)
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
