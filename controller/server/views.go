package server

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// view answers with what fn makes of a snapshot.
func view[T any](s *Server, c *call, fn func(*store.Tx) (T, error)) error {
	var answer T
	if err := s.store.Read(func(tx *store.Tx) (err error) { answer, err = fn(tx); return err }); err != nil {
		return err
	}
	return c.sendJSON(answer)
}

func summary(tx *store.Tx, r store.Release) operator.Release {
	terms, tally := r.Rollout.Terms, tx.Tally(r.Sequence)
	return operator.Release{
		Number: r.Sequence, Assignment: r.Assignment, Mode: r.Mode, Playbook: r.Playbook, Published: r.Published.UTC(),
		PublishedBy: r.PublishedBy, Restores: r.Restores, Halted: r.Rollout.Halted, Wave: r.Rollout.Open + 1, Waves: r.Rollout.Waves,
		Once: terms.Once, Every: terms.Every.Seconds(), NotBefore: terms.NotBefore, NotAfter: terms.NotAfter, Expires: terms.Expires,
		WaitFor: terms.WaitFor.Seconds(), Hosts: tally.Hosts, Current: tally.Current, Reported: tally.Reported, Failed: tally.Failed,
	}
}

func (s *Server) listReleases(c *call) error {
	return view(s, c, func(tx *store.Tx) (operator.Releases, error) {
		list := operator.Releases{Releases: []operator.Release{}}
		for _, r := range tx.Releases() {
			list.Releases = append(list.Releases, summary(tx, r))
		}
		return list, nil
	})
}

// survey is what the views of hosts are made from.
type survey struct {
	*census
	now      time.Time
	names    []string // of the hosts that are asked about
	disables map[string]*api.Disabled
	releases map[uint64]*store.Release
	rows     map[string][]store.Assignment
	runs     map[hostSlot]*operator.Run
	current  map[hostSlot]uint64
}

type hostSlot struct {
	host string
	slot release.Slot
}

// survey looks at each host's newest releases, or unless only is 0 at that one.
func (s *Server) survey(tx *store.Tx, pattern string, only uint64, withGroups bool) (*survey, error) {
	v := &survey{
		census: s.census(tx, withGroups || pattern != ""), now: s.now(), disables: tx.Disables(), releases: map[uint64]*store.Release{},
		rows: map[string][]store.Assignment{}, runs: map[hostSlot]*operator.Run{}, current: map[hostSlot]uint64{},
	}
	for _, row := range v.newest {
		v.current[hostSlot{row.Host, row.Slot}] = row.Sequence
	}
	for _, r := range tx.Releases() {
		v.releases[r.Sequence] = &r
	}
	rows, runs := v.newest, []store.HostRun(nil)
	if only == 0 {
		runs = tx.LatestRuns()
	} else if rows, runs = tx.AssignmentsIn(only), tx.RunsOf(only); v.releases[only] == nil {
		return nil, api.Errorf(api.NotFound, "cannot find release %d; see krikri-controller releases", only)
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
	names, err := v.match(pattern)
	v.names = slices.DeleteFunc(names, func(name string) bool { return v.pools[name] })
	return v, err
}

func (v *survey) disabled(name string) *api.Disabled {
	if host := v.hosts[name]; host != nil {
		return cmp.Or(v.disables[name].At(v.now), host.Disabled.At(v.now))
	}
	return v.disables[name].At(v.now)
}

// condition is the state of a host that runs nothing, or "".
func (v *survey) condition(name string) (state operator.State, reason string) {
	switch host, disabled := v.hosts[name], v.disabled(name); {
	case host == nil:
		return operator.Unenrolled, ""
	case host.Revoked:
		return operator.Revoked, ""
	case disabled != nil:
		return operator.Disabled, disabled.String()
	case !host.Offline && !present(host, v.now):
		return operator.Silent, ""
	}
	return "", ""
}

func (v *survey) standings(name string) []operator.Standing {
	standings := []operator.Standing{}
	for _, row := range v.rows[name] {
		r := v.releases[row.Sequence]
		s := operator.Standing{
			Host: name, Assignment: r.Assignment, Mode: r.Mode, Release: r.Sequence, Admitted: row.Admitted, Run: v.runs[hostSlot{name, row.Slot}],
		}
		s.Wave, s.Superseded = row.Wave+1, row.Slot != release.LiveSlot && v.current[hostSlot{name, row.Slot}] != row.Sequence
		host := v.hosts[name]
		if host != nil {
			s.LastSeen = host.Seen
		}
		switch s.State, s.Reason = v.condition(name); {
		case s.State != "":
		case s.Reported():
			s.State, s.Reason = stateOf(s.Run), s.Run.Reason
		case r.Rollout.Halted != "":
			s.State, s.Reason = operator.Held, "the release is halted: "+r.Rollout.Halted
		case host.Offline:
			s.State = operator.Offline
		case r.Rollout.Closed(v.now) && (!row.Admitted || v.now.Sub(host.Seen) > guestSilence):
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

func stateOf(run *operator.Run) operator.State {
	switch run.State {
	case report.Failed:
		return operator.Failed
	case report.Unreachable:
		return operator.Unreachable
	case report.Refused:
		return operator.Refused
	case report.Held:
		return operator.Held
	case report.Interrupted:
		return operator.Interrupted
	case report.Suspended:
		return operator.Rebooting
	}
	if run.Stale {
		return operator.Stale
	} else if run.Stats.Changed > 0 {
		return operator.Changed
	}
	return operator.Converged
}

func (s *Server) listHosts(c *call) error {
	return view(s, c, func(tx *store.Tx) (list operator.Hosts, err error) {
		v, err := s.survey(tx, c.URL.Query().Get("pattern"), 0, true)
		if err != nil {
			return list, err
		}
		urgency := operator.States()
		list.Hosts = []operator.Host{}
		for _, name := range v.names {
			groups := slices.Compact(slices.Sorted(slices.Values(v.groups[name])))
			entry := operator.Host{Name: name, Groups: append([]string{}, groups...), Disabled: v.disabled(name), Assignments: v.standings(name)}
			if host := v.hosts[name]; host != nil {
				entry.Pool, entry.Enrolled, entry.Offline, entry.LastSeen = host.Pool, host.Enrolled, host.Offline, host.Seen
				entry.Version, entry.ClockSkew, entry.Cloned = host.Version, host.Skew, host.Cloned
			}
			condition, _ := v.condition(name)
			entry.State = cmp.Or(condition, operator.Unassigned)
			for _, standing := range entry.Assignments {
				if slices.Index(urgency, standing.State) < slices.Index(urgency, entry.State) {
					entry.State = standing.State
				}
			}
			list.Hosts = append(list.Hosts, entry)
		}
		return list, nil
	})
}

func (s *Server) recap(c *call) error {
	query := c.URL.Query()
	only, err := strconv.ParseUint(cmp.Or(query.Get("release"), "0"), 10, 63)
	if err != nil {
		return api.Errorf(api.Invalid, "cannot use %.40q as a release's number", query.Get("release"))
	}
	return view(s, c, func(tx *store.Tx) (operator.Recap, error) {
		recap := operator.Recap{Hosts: []operator.Standing{}, Totals: map[operator.State]int{}, Releases: []operator.Release{}}
		v, err := s.survey(tx, query.Get("pattern"), only, false)
		if err != nil {
			return recap, err
		}
		named := map[uint64]bool{only: true}
		for _, name := range v.names {
			standings, host := v.standings(name), v.hosts[name]
			switch {
			case host != nil && host.Pool != "" && !present(host, v.now):
				continue // a pool's members come and go
			case len(standings) == 0 && only == 0 && host != nil && !host.Revoked:
				standings = []operator.Standing{{Host: name, State: operator.Unassigned, LastSeen: host.Seen}}
			}
			for _, standing := range standings {
				recap.Hosts, named[standing.Release] = append(recap.Hosts, standing), true
				recap.Totals[standing.State]++
			}
		}
		for _, number := range slices.Sorted(maps.Keys(named)) {
			if r := v.releases[number]; r != nil {
				recap.Releases = append(recap.Releases, summary(tx, *r))
			}
		}
		recap.Failures = operator.Failures(recap.Hosts)
		return recap, nil
	})
}

func (s *Server) runBody(c *call) error {
	var body []byte
	err := s.store.Read(func(tx *store.Tx) error {
		var found bool
		if body, found = tx.RunBody(c.PathValue("host"), c.PathValue("run")); !found {
			return api.Errorf(api.NotFound, "cannot find run %q of host %q", c.PathValue("run"), c.PathValue("host"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.send(octets, body)
}
