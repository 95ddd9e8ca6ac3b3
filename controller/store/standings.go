package store

import (
	"cmp"
	"database/sql"
	"slices"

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

// Newest returns each host's and pool's newest row of each slot, by host and slot.
// Position, Summons and Run are not read.
func (t *Tx) Newest(scope Scope) (rows []Assignment) {
	query, given := scope.narrow(`SELECT host, slot, sequence, NULLIF(target, host), pool, wave, admitted FROM assignments a WHERE `+inForce, "host")
	var a Assignment
	var sequence, wave int64
	var slot string
	var target sql.NullString
	t.rows(query+` ORDER BY host, slot, sequence`, given, args{&a.Host, &slot, &sequence, &target, &a.Pool, &wave, &a.Admitted}, func() {
		a.Slot, a.Sequence, a.Target, a.Wave = release.Slot(slot), uint64(sequence), cmp.Or(target.String, a.Host), int(wave)
		if last := len(rows) - 1; last >= 0 && rows[last].Host == a.Host && rows[last].Slot == a.Slot {
			rows = rows[:last]
		}
		rows = append(rows, a)
	})
	return rows
}

// LatestRuns returns, for each host and slot, the latest run of the newest release on
// which the host has reported. Runs of older releases may come before it.
func (t *Tx) LatestRuns(scope Scope) []HostRun {
	query, given := scope.narrow(selectRuns+`WHERE `+inForce, "a.host")
	return t.hostRuns(query+` ORDER BY a.host, a.slot, a.sequence`, given)
}

// RunsOf returns each host's latest run of one release.
func (t *Tx) RunsOf(sequence uint64, scope Scope) []HostRun {
	return t.hostRuns(scope.narrow(selectRuns+`WHERE a.sequence = $1`, "a.host", sequence))
}

func (t *Tx) hostRuns(query string, given args) []HostRun { return list(t, query, given, runFields) }

// Groups returns the groups of each host and pool, from its newest standing releases.
// Hosts may share a list.
func (t *Tx) Groups(scope Scope) map[string][]string {
	groups, known := map[string][]string{}, map[string][]string{}
	var host string
	var names []string
	query, given := scope.narrow(`SELECT a.host, m.group_names FROM assignments a JOIN manifests m ON m.sequence = a.sequence AND m.target = a.target
		WHERE a.slot <> '+live' AND `+isNewest, "a.host")
	t.rows(query, given, args{&host, asRepeated(&names, known)}, func() {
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
func (t *Tx) Tally(sequence uint64) (n Tally) {
	t.row(`SELECT COUNT(*), COUNT(CASE WHEN `+isNewest+` THEN 1 END), COUNT(NULLIF(state, '')), COUNT(CASE WHEN state IN ($2, $3, $4) THEN 1 END)
		FROM assignments a WHERE sequence = $1 AND NOT pool`,
		args{sequence, report.Failed, report.Unreachable, report.Refused}, &n.Hosts, &n.Current, &n.Reported, &n.Failed)
	return n
}
