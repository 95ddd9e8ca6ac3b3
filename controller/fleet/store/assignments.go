package store

import (
	"krikri/controller/fleet/waves"
	"krikri/protocol/release"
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

// Assignment returns a host's row for one release, also a retired one.
func (t *Tx) Assignment(host string, sequence uint64) (a Assignment, found bool) {
	found = sequence < 1<<63 &&
		t.row(selectAssignments+`WHERE host = $1 AND sequence = $2 AND NOT pool`, args{host, sequence}, assignmentFields(&a)...)
	return a, found
}

// AssignmentsOf returns the standing releases of a host or pool, newest first.
func (t *Tx) AssignmentsOf(host string) []Assignment {
	return list(t, selectAssignments+`WHERE host = $1 AND NOT retired AND slot <> '+live' ORDER BY sequence DESC`, args{host}, assignmentFields)
}

// Assign adds rows, but none for a host that has one for that release.
func (t *Tx) Assign(assignments ...Assignment) {
	rows := make([]args, len(assignments))
	for i, a := range assignments {
		rows[i] = args{a.Host, a.Sequence, a.Slot, a.Target, a.Pool, a.Position, a.Wave, a.Admitted, false, 0, "", "", nil, false}
	}
	t.insert("assignments", rows, `ON CONFLICT DO NOTHING`)
}

// Admit records that a host has been given a release.
func (t *Tx) Admit(host string, sequence uint64) {
	t.exec(`UPDATE assignments SET admitted = TRUE WHERE host = $1 AND sequence = $2`, host, sequence)
}

// Summon records that the gates want a host to run a release.
func (t *Tx) Summon(host string, sequence uint64) {
	t.exec(`UPDATE assignments SET summons = summons + 1 WHERE host = $1 AND sequence = $2`, host, sequence)
}

// Retire takes all releases of a slot from a host or pool.
func (t *Tx) Retire(host string, slot release.Slot) {
	t.exec(`UPDATE assignments SET retired = TRUE WHERE host = $1 AND slot = $2`, host, slot)
}

// LeavePools removes what a host was assigned as a member of a pool.
func (t *Tx) LeavePools(host string) {
	if t.exec(`DELETE FROM assignments WHERE host = $1 AND target <> $1`, host) > 0 {
		t.exec(`UPDATE assignments SET outrun = FALSE WHERE host = $1`, host)
	}
}

// Wave returns what admission needs to know of one wave of a release.
func (t *Tx) Wave(sequence uint64, wave int) []waves.Member {
	return list(t, `SELECT a.host, a.admitted, COALESCE(r.state, ''), COALESCE(h.seen_at, 0) FROM assignments a
		LEFT JOIN runs r ON r.host = a.host AND r.run = a.run LEFT JOIN hosts h ON h.name = a.host
		WHERE a.sequence = $1 AND a.wave = $2 AND NOT a.pool AND NOT a.retired ORDER BY a.position, a.host`, args{sequence, wave},
		func(m *waves.Member) []any { return args{&m.Host, &m.Admitted, &m.State, asTime(&m.Seen)} })
}

// WaveExceeds reports whether a wave of a release has more than n rows.
func (t *Tx) WaveExceeds(sequence uint64, wave, n int) bool {
	return t.row(`SELECT wave FROM assignments WHERE sequence = $1 AND wave = $2 LIMIT 1 OFFSET $3`, args{sequence, wave, n}, &wave)
}

// Participant is a host or pool of a release. Host is filled as far as it tells
// whether that is present.
type Participant struct {
	Host   Host
	Target string
	Pool   bool
	Wave   int
}

// Participants returns the hosts and pools of a release, in inventory order.
func (t *Tx) Participants(sequence uint64) []Participant {
	return list(t, `SELECT a.host, a.target, a.pool, a.wave, COALESCE(h.revoked, FALSE), COALESCE(h.offline, FALSE), COALESCE(h.seen_at, 0)
		FROM assignments a LEFT JOIN hosts h ON h.name = a.host WHERE a.sequence = $1 AND NOT a.retired ORDER BY a.position, a.host`, args{sequence},
		func(p *Participant) []any {
			return args{&p.Host.Name, &p.Target, &p.Pool, &p.Wave, &p.Host.Revoked, &p.Host.Offline, asTime(&p.Host.Seen)}
		})
}
