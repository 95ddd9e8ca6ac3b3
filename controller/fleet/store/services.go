package store

import (
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// Add lets some hosts and pools serve a release.
func (s Services) Add(sequence uint64, targets []string) {
	rows := make([]args, len(targets))
	for i, target := range targets {
		rows[i] = args{target, sequence, target, false, 0}
	}
	s.tx.insert("services", rows, `ON CONFLICT DO NOTHING`)
}

// Targets lists the hosts and pools that may serve a release with a manifest of their own.
func (s Services) Targets(sequence uint64) []string {
	return column[string](s.tx, `SELECT target FROM services WHERE sequence = $1 AND host = target ORDER BY target`, sequence)
}

// Any reports whether a host may be called on to serve any release.
func (s Services) Any(host Host) bool {
	const query = `SELECT sequence FROM services WHERE host IN ($1, $2, $3) LIMIT 1`
	return len(column[uint64](s.tx, query, host.Name, host.Pool, release.Everyone)) > 0
}

// Summon records that a requester needs a host, unless an operator has retired the assignment from it.
func (s Services) Summon(host string, sequence uint64) {
	// A member of a pool gets its row now, whether or not the pool is assigned the release.
	s.tx.exec(`INSERT INTO services SELECT a.host, a.sequence, a.target, FALSE, 0 FROM assignments a
		JOIN services pool ON pool.host = a.target AND pool.sequence = a.sequence
		WHERE a.host = $1 AND a.sequence = $2 ON CONFLICT DO NOTHING`, host, sequence)
	s.tx.exec(`INSERT INTO services SELECT h.name, pool.sequence, h.pool, FALSE, 0 FROM hosts h JOIN services pool ON pool.host = h.pool
		WHERE h.name = $1 AND pool.sequence = $2 AND NOT h.revoked ON CONFLICT DO NOTHING`, host, sequence)
	s.tx.exec(`UPDATE services SET wanted = TRUE, summons = summons + 1 WHERE host = $1 AND sequence = $2
		AND NOT EXISTS (SELECT 1 FROM assignments WHERE host = $1 AND sequence = $2 AND retired AND withdrawn_by = 0)`, host, sequence)
}

// Dismiss records that no requester needs a host any longer.
func (s Services) Dismiss(host string, sequence uint64) {
	s.tx.exec(`UPDATE services SET wanted = FALSE WHERE host = $1 AND sequence = $2`, host, sequence)
}

// Wanted lists the releases that a host is to serve now.
func (s Services) Wanted(host string) []api.Service {
	return list(s.tx, `SELECT r.slot, s.sequence, s.summons FROM services s JOIN releases r ON r.sequence = s.sequence
		WHERE s.host = $1 AND s.wanted ORDER BY s.sequence`, args{host},
		func(each *api.Service) []any { return args{&each.Slot, &each.Sequence, &each.Summons} })
}

// Target returns whose manifest a host takes to serve a release, if it has ever been called on to.
func (s Services) Target(host string, sequence uint64) (target string, found bool) {
	found = sequence < 1<<63 &&
		s.tx.row(`SELECT target FROM services WHERE host = $1 AND sequence = $2 AND summons > 0`, args{host, sequence}, &target)
	return target, found
}
