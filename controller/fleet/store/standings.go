package store

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"slices"
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// inForce holds for the row a if it may be its host's newest of a slot, or the newest
// with a run. An index holds just these rows, which are few however many releases are kept.
const inForce = `NOT a.outrun AND NOT a.retired`

// Scope is the one host that a view is about, or Everybody.
type Scope string

// Everybody is the whole fleet.
const Everybody Scope = ""

// narrow adds the scope to a query that ends in a condition.
func (s Scope) narrow(query, column string, given ...any) (string, args) {
	if s == Everybody {
		return query, given
	}
	return query + ` AND ` + column + ` = ` + placeholders(len(given)+1, 1), append(given, s)
}

// Standing is a row of assignments as the views need it.
type Standing struct {
	Host           string
	Slot           release.Slot
	Sequence       uint64
	Target         string
	Pool, Admitted bool
	Wave           int
	// Run is the host's latest of the release, or nil. From Newest it may be of a former release.
	Run *operator.Run
}

// Newest returns each host's and pool's newest row of each slot, by host and slot. Its run is
// the latest of the newest release on which the host has reported.
func (s Standings) Newest(scope Scope) []Standing {
	rows := s.read(scope.narrow(inForce, "a.host"))
	newest := rows[:0]
	for _, row := range rows {
		if last := len(newest) - 1; last >= 0 && newest[last].Host == row.Host && newest[last].Slot == row.Slot {
			row.Run = cmp.Or(row.Run, newest[last].Run)
			newest = newest[:last]
		}
		newest = append(newest, row)
	}
	return newest
}

// In returns the rows of one release, by host.
func (s Standings) In(sequence uint64, scope Scope) []Standing {
	return s.read(scope.narrow(`a.sequence = $1 AND NOT a.retired`, "a.host", sequence))
}

// read may return a whole fleet, so it scans into the types that the driver has, and
// turns to the runs themselves only for the texts of those that did not complete.
func (s Standings) read(condition string, given args) (rows []Standing) {
	var host, slot, run, state string
	var target sql.NullString
	var sequence, wave int64
	var pool, admitted bool
	var figures sql.RawBytes
	ended := map[[2]string]*operator.Run{}
	s.tx.rows(`SELECT host, slot, sequence, NULLIF(target, host), pool, wave, admitted, run, state, figures FROM assignments a
		WHERE `+condition+` ORDER BY host, slot, sequence`, given, args{&host, &slot, &sequence, &target, &pool, &wave, &admitted, &run, &state, &figures}, func() {
		row := Standing{Host: host, Slot: release.Slot(slot), Sequence: uint64(sequence), Target: cmp.Or(target.String, host), Pool: pool, Admitted: admitted, Wave: int(wave)}
		if run != "" {
			row.Run = &operator.Run{ID: run, Release: row.Sequence, State: report.State(state)}
			unpackFigures(figures, row.Run)
			if row.Run.State != report.Completed {
				ended[[2]string{host, run}] = row.Run
			}
		}
		rows = push(rows, row)
	})
	if len(ended) == 0 {
		return rows
	}
	var reason string
	var failures []report.Task
	s.tx.rows(`SELECT a.host, a.run, r.reason, r.failures FROM assignments a JOIN runs r ON r.host = a.host AND r.run = a.run
		WHERE a.state NOT IN ('', 'completed') AND `+condition, given, args{&host, &run, &reason, asRepeated(&failures, map[string][]report.Task{})}, func() {
		if r := ended[[2]string{host, run}]; r != nil {
			r.Reason = reason
			r.Failures = failures
		}
	})
	return rows
}

// packFigures returns the numbers of a run's summary, as varints. More may be added at the end.
func packFigures(r *report.Report, received time.Time) (packed []byte) {
	n := r.Stats
	flags := 0
	for i, flag := range []bool{r.Cached, r.Stale} {
		if flag {
			flags |= 1 << i
		}
	}
	for _, at := range []time.Time{r.Started, r.Ended, received} {
		packed = binary.AppendVarint(packed, micros(at))
	}
	for _, figure := range []int{flags, r.ExitCode, n.OK, n.Changed, n.Unreachable, n.Failed, n.Skipped, n.Rescued, n.Ignored} {
		packed = binary.AppendVarint(packed, int64(figure))
	}
	return packed
}

func unpackFigures(packed []byte, r *operator.Run) {
	next := func() int64 {
		figure, width := binary.Varint(packed)
		packed = packed[max(0, width):]
		return figure
	}
	for _, at := range []*time.Time{&r.Started, &r.Ended, &r.Received} {
		if n := next(); n != 0 {
			*at = time.UnixMicro(n).UTC()
		}
	}
	flags := next()
	r.Cached = flags&1 != 0
	r.Stale = flags&2 != 0
	n := &r.Stats
	for _, figure := range []*int{&r.ExitCode, &n.OK, &n.Changed, &n.Unreachable, &n.Failed, &n.Skipped, &n.Rescued, &n.Ignored} {
		*figure = int(next())
	}
}

// Groups returns the groups of each host and pool, from its newest standing releases.
// Hosts may share a list.
func (s Standings) Groups(scope Scope) map[string][]string {
	groups := map[string][]string{}
	known := map[string][]string{}
	var host string
	var names []string
	query, given := scope.narrow(`SELECT a.host, m.group_names FROM assignments a JOIN manifests m ON m.sequence = a.sequence AND m.target = a.target
		WHERE a.slot <> '+live' AND `+isNewest, "a.host")
	s.tx.rows(query, given, args{&host, asRepeated(&names, known)}, func() {
		if former := groups[host]; former != nil {
			names = slices.Concat(former, names)
		}
		groups[host] = names
	})
	return groups
}

// Tally counts the hosts of one release.
type Tally struct{ Hosts, Current, Reported, Failed int }

// Tally counts the hosts of a release.
func (s Standings) Tally(sequence uint64) (n Tally) {
	// No row need be looked up if the release is the last of its slot.
	last := !s.tx.row(`SELECT n.sequence FROM releases r JOIN releases n ON n.slot = r.slot AND n.sequence > r.sequence WHERE r.sequence = $1 LIMIT 1`, args{sequence}, new(int64))
	current := isNewest
	if last {
		current = inForce
	}
	s.tx.row(`SELECT COUNT(*), COUNT(*) FILTER (WHERE state <> ''), COUNT(*) FILTER (WHERE state = 'failed' OR state = 'unreachable' OR state = 'refused'),
		COUNT(*) FILTER (WHERE `+current+`) FROM assignments a WHERE sequence = $1 AND NOT pool`, args{sequence}, &n.Hosts, &n.Reported, &n.Failed, &n.Current)
	return n
}
