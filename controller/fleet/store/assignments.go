package store

import (
	"time"

	"krikri/controller/fleet/waves"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Assignment says that one release is meant for one host.
type Assignment struct {
	Host     string
	Sequence uint64
	Slot     release.Slot
	Target   string // whose manifest the host takes: its own name, or a pool's
	Pool     bool   // Host is no machine, but a pool
	Position int
	Wave     int
	Admitted bool
	Summons  int64  // how often the gates have asked for a run
	Run      string // the host's latest of this release
}

const selectAssignments = `SELECT host, sequence, slot, target, pool, position, wave, admitted, summons, run FROM assignments a `

func assignmentFields(a *Assignment) []any {
	return args{&a.Host, &a.Sequence, &a.Slot, &a.Target, &a.Pool, &a.Position, &a.Wave, &a.Admitted, &a.Summons, &a.Run}
}

// isNewest holds for the row a, if nothing has replaced it.
const isNewest = inForce + ` AND NOT EXISTS
	(SELECT 1 FROM assignments b WHERE b.host = a.host AND b.sequence > a.sequence AND b.slot = a.slot AND NOT b.outrun AND NOT b.retired)`

// Get returns a host's row for one release, also a retired one.
func (s Assignments) Get(host string, sequence uint64) (a Assignment, found bool) {
	found = sequence < 1<<63 &&
		s.tx.row(selectAssignments+`WHERE host = $1 AND sequence = $2 AND NOT pool`, args{host, sequence}, assignmentFields(&a)...)
	return a, found
}

// Of returns the standing releases of a host or pool, newest first.
func (s Assignments) Of(host string) []Assignment {
	return list(s.tx, selectAssignments+`WHERE host = $1 AND NOT retired AND slot <> '+live' ORDER BY sequence DESC`, args{host}, assignmentFields)
}

// Kept returns the standing releases of all hosts and pools, retired ones too, by host and newest first.
func (s Assignments) Kept() []Assignment {
	return list(s.tx, selectAssignments+`WHERE slot <> '+live' ORDER BY host, sequence DESC`, nil, assignmentFields)
}

// ServedOnly returns a row for each release that a host or pool may serve and is not assigned, by host and newest first.
func (s Assignments) ServedOnly() []Assignment {
	return list(s.tx, `SELECT s.host, s.sequence, r.slot, s.target FROM services s JOIN releases r ON r.sequence = s.sequence
		WHERE r.slot <> '+live' AND NOT EXISTS (SELECT 1 FROM assignments a WHERE a.host = s.host AND a.sequence = s.sequence)
		ORDER BY s.host, s.sequence DESC`, nil, func(a *Assignment) []any { return args{&a.Host, &a.Sequence, &a.Slot, &a.Target} })
}

// LastState returns how a host's latest run in a slot ended, or "" if it has reported none.
func (s Assignments) LastState(host string, slot release.Slot) (state report.State) {
	s.tx.row(`SELECT state FROM assignments WHERE host = $1 AND slot = $2 AND state <> '' AND NOT retired
		ORDER BY sequence DESC LIMIT 1`, args{host, slot}, &state)
	return state
}

// HasNewer reports whether a host has been assigned a newer release of the same slot.
func (s Assignments) HasNewer(host string, r *Release) bool {
	const query = `SELECT sequence FROM assignments WHERE host = $1 AND slot = $2 AND sequence > $3 AND NOT retired LIMIT 1`
	return len(column[uint64](s.tx, query, host, r.Slot(), r.Sequence)) > 0
}

// HasTakenNewer reports whether a host has been admitted to a newer release of a release's slot.
func (s Assignments) HasTakenNewer(host string, r *Release) bool {
	const query = `SELECT sequence FROM assignments WHERE host = $1 AND slot = $2 AND sequence > $3 AND admitted AND NOT retired LIMIT 1`
	return len(column[uint64](s.tx, query, host, r.Slot(), r.Sequence)) > 0
}

// IsBegunBefore reports whether any host but one, which has called since a time, is in its first
// run of a release and has yet to take another that is meant for it.
func (s Assignments) IsBegunBefore(begun, other uint64, except string, since time.Time) bool {
	return s.tx.row(`SELECT a.sequence FROM assignments a JOIN assignments b ON b.host = a.host JOIN hosts h ON h.name = a.host
		WHERE a.sequence = $1 AND a.admitted AND a.run = '' AND b.sequence = $2 AND NOT b.admitted AND a.host <> $3 AND h.seen_at >= $4 LIMIT 1`,
		args{begun, other, except, micros(since)}, &begun)
}

// Oldest returns, by slot, the oldest standing release that is in force on some host.
func (s Assignments) Oldest() map[release.Slot]uint64 {
	oldest := map[release.Slot]uint64{}
	var slot release.Slot
	var sequence uint64
	s.tx.rows(`SELECT slot, MIN(sequence) FROM assignments a WHERE `+inForce+` AND NOT pool AND slot <> '+live' GROUP BY slot`, nil,
		args{&slot, &sequence}, func() { oldest[slot] = sequence })
	return oldest
}

// Add adds rows, but none for a host that has one for that release.
func (s Assignments) Add(assignments ...Assignment) {
	rows := make([]args, len(assignments))
	for i, a := range assignments {
		rows[i] = args{a.Host, a.Sequence, a.Slot, a.Target, a.Pool, a.Position, a.Wave, a.Admitted, false, 0, "", "", nil, false, 0}
	}
	s.tx.insert("assignments", rows, `ON CONFLICT DO NOTHING`)
}

// Admit records that a host has been given a release.
func (s Assignments) Admit(host string, sequence uint64) {
	s.tx.exec(`UPDATE assignments SET admitted = TRUE WHERE host = $1 AND sequence = $2`, host, sequence)
}

// Summon records that the gates want a host to run a release.
func (s Assignments) Summon(host string, sequence uint64) {
	s.tx.exec(`UPDATE assignments SET summons = summons + 1 WHERE host = $1 AND sequence = $2`, host, sequence)
}

// LeavePools removes what a host was assigned as a member of a pool.
func (s Assignments) LeavePools(host string) {
	if s.tx.exec(`DELETE FROM assignments WHERE host = $1 AND target <> $1`, host) > 0 {
		s.tx.exec(`UPDATE assignments SET outrun = FALSE WHERE host = $1`, host)
	}
}

// Wave returns what admission needs to know of one wave of a release.
func (s Assignments) Wave(sequence uint64, wave int) []waves.Member {
	return list(s.tx, `SELECT a.host, a.admitted, COALESCE(r.state, ''), COALESCE(h.seen_at, 0) FROM assignments a
		LEFT JOIN runs r ON r.host = a.host AND r.run = a.run LEFT JOIN hosts h ON h.name = a.host
		WHERE a.sequence = $1 AND a.wave = $2 AND NOT a.pool AND NOT a.retired ORDER BY a.position, a.host`, args{sequence, wave},
		func(m *waves.Member) []any { return args{&m.Host, &m.Admitted, &m.State, asTime(&m.Seen)} })
}

// WaveExceeds reports whether a wave of a release has more than n rows.
func (s Assignments) WaveExceeds(sequence uint64, wave, n int) bool {
	return s.tx.row(`SELECT wave FROM assignments WHERE sequence = $1 AND wave = $2 LIMIT 1 OFFSET $3`, args{sequence, wave, n}, &wave)
}

// Assignee is a host or pool of a release. Host is filled as far as it tells
// whether that is present.
type Assignee struct {
	Host   Host
	Target string
	Pool   bool
	Wave   int
}

// Assignees returns the hosts and pools of a release, in inventory order.
func (s Assignments) Assignees(sequence uint64) []Assignee {
	return list(s.tx, `SELECT a.host, a.target, a.pool, a.wave, COALESCE(h.revoked, FALSE), COALESCE(h.offline, FALSE), COALESCE(h.seen_at, 0)
		FROM assignments a LEFT JOIN hosts h ON h.name = a.host WHERE a.sequence = $1 AND NOT a.retired ORDER BY a.position, a.host`, args{sequence},
		func(p *Assignee) []any {
			return args{&p.Host.Name, &p.Target, &p.Pool, &p.Wave, &p.Host.Revoked, &p.Host.Offline, asTime(&p.Host.Seen)}
		})
}
