package store

import (
	"cmp"
	"time"

	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Lease says that a host is in a play with serial.
type Lease struct {
	Host     string
	Sequence uint64
	Slot     release.Slot
	Pattern  string
	// State is that of the host's latest run of the release, and Seen is when it last called.
	State report.State
	Seen  time.Time
}

const selectLeases = `SELECT l.host, l.sequence, l.slot, l.pattern, COALESCE(a.state, ''), COALESCE(h.seen_at, 0) FROM leases l
	LEFT JOIN assignments a ON a.host = l.host AND a.sequence = l.sequence LEFT JOIN hosts h ON h.name = l.host `

func leaseFields(l *Lease) []any {
	return args{&l.Host, &l.Sequence, &l.Slot, &l.Pattern, &l.State, asTime(&l.Seen)}
}

// Add records that a host has entered a play of a release.
func (s Leases) Add(r *Release, host string, play int, pattern string) {
	s.tx.exec(`INSERT INTO leases VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, host, r.Sequence, play, r.Slot(), pattern)
}

// Remove records that a host has left a play. The gates of the slot's other releases are due
// at once if a host waits at them.
func (s Leases) Remove(r *Release, host string, play int, now time.Time) {
	if s.tx.exec(`DELETE FROM leases WHERE host = $1 AND sequence = $2 AND play = $3`, host, r.Sequence, play) > 0 {
		s.tx.exec(`UPDATE gates SET wake_at = $1 WHERE wake_at > $1 AND sequence <> $2
			AND sequence IN (SELECT sequence FROM releases WHERE slot = $3)`, micros(now), r.Sequence, r.Slot())
	}
}

// Of lists a host's leases.
func (s Leases) Of(host string) []Lease {
	return list(s.tx, selectLeases+`WHERE l.host = $1 ORDER BY l.sequence, l.play`, args{host}, leaseFields)
}

// Beside lists the leases in the other releases of a release's slot.
func (s Leases) Beside(r *Release) []Lease {
	return list(s.tx, selectLeases+`WHERE l.slot = $1 AND l.sequence <> $2 ORDER BY l.host, l.sequence, l.play`,
		args{r.Slot(), r.Sequence}, leaseFields)
}

// Set names the hosts that may run a halted release, and reports whether any might before.
func (s Retries) Set(sequence uint64, hosts []string) (hadAny bool) {
	hadAny = s.tx.exec(`DELETE FROM retries WHERE sequence = $1`, sequence) > 0
	rows := make([]args, len(hosts))
	for i, host := range hosts {
		rows[i] = args{sequence, host}
	}
	s.tx.insert("retries", rows, `ON CONFLICT DO NOTHING`)
	return hadAny
}

// Has reports whether a host may run a halted release.
func (s Retries) Has(sequence uint64, host string) bool {
	return s.tx.row(`SELECT sequence FROM retries WHERE sequence = $1 AND host = $2`, args{sequence, host}, &sequence)
}

// HaltedTwin returns a release with the same content as another, that is halted by the failure
// of a host which has run no newer one. It returns 0 if there is none.
func (s Retries) HaltedTwin(r *Release) uint64 {
	const query = `SELECT t.sequence FROM retries t
		JOIN releases o ON o.sequence = t.sequence
		JOIN assignments a ON a.host = t.host AND a.sequence = t.sequence
		WHERE o.sequence <> $1 AND (o.sequence = $2 OR o.restores = $2) AND o.halted <> '' AND ` + inForce + ` ORDER BY t.sequence LIMIT 1`
	if found := column[uint64](s.tx, query, r.Sequence, cmp.Or(r.Restores, r.Sequence)); len(found) > 0 {
		return found[0]
	}
	return 0
}
