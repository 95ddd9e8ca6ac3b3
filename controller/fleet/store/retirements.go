package store

import (
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// Retirements is the rows of assignments that have been taken from their hosts. An operator
// retires a row for good. A release withdraws one, and a rollback of that release can give it back.
type Retirements struct{ tx *Tx }

// Retirements returns the subject of that name.
func (t *Tx) Retirements() Retirements { return Retirements{t} }

// Retire takes all releases of a slot from a host or pool, for good.
func (s Retirements) Retire(host string, slot release.Slot) {
	s.tx.exec(`UPDATE assignments SET retired = TRUE, withdrawn_by = 0 WHERE host = $1 AND slot = $2`, host, slot)
}

// Withdraw takes the older releases of a release's slot from a host or pool.
func (s Retirements) Withdraw(host string, by *Release) {
	s.tx.exec(`UPDATE assignments SET retired = TRUE, withdrawn_by = $3 WHERE host = $1 AND slot = $2 AND sequence < $3 AND NOT retired`,
		host, by.Slot(), by.Sequence)
}

// IsWithdrawn reports whether a release has taken a slot from a host or pool, and no operator has since.
func (s Retirements) IsWithdrawn(host string, slot release.Slot) bool {
	return s.tx.row(`SELECT sequence FROM assignments WHERE host = $1 AND slot = $2 AND withdrawn_by > 0 LIMIT 1`, args{host, slot}, new(int64))
}

// WithdrawnBy returns the rows that a release has withdrawn, by host and then newest first.
func (s Retirements) WithdrawnBy(by *Release) []Assignment {
	return list(s.tx, selectAssignments+`WHERE withdrawn_by = $1 AND sequence IN (SELECT sequence FROM releases WHERE slot = $2)
		ORDER BY host, sequence DESC`, args{by.Sequence, by.Slot()}, assignmentFields)
}

// Of returns what has been taken from a host, newest first.
func (s Retirements) Of(host string) api.Retirements {
	return list(s.tx, `SELECT slot, MAX(sequence) FROM assignments WHERE host = $1 AND retired GROUP BY slot ORDER BY 2 DESC LIMIT $2`,
		args{host, api.MaxRetirements}, func(r *api.Retirement) []any { return args{&r.Slot, &r.Sequence} })
}

// Repeat retires one row, which its host has seen retired before.
func (s Retirements) Repeat(row Assignment) {
	s.tx.exec(`UPDATE assignments SET retired = TRUE WHERE host = $1 AND sequence = $2`, row.Host, row.Sequence)
}
