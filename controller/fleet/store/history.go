package store

import (
	"krikri/protocol/operator"
	"krikri/protocol/report"
)

// History returns a host's stored runs, newest first.
func (s Runs) History(host string) []operator.PastRun {
	return list(s.tx, `SELECT `+runColumns+`, COALESCE(n.assignment, ''), COALESCE(n.mode, '')
		FROM runs r LEFT JOIN releases n ON n.sequence = r.sequence WHERE r.host = $1 ORDER BY r.number DESC, r.received_at DESC`, args{host},
		func(r *operator.PastRun) []any { return append(summaryFields(&r.Run), &r.Assignment, &r.Mode) })
}

// HasCompleted reports whether a stored run of a host has completed a release.
func (s Runs) HasCompleted(host string, sequence uint64) bool {
	var run string
	return s.tx.row(`SELECT run FROM runs WHERE host = $1 AND sequence = $2 AND state = $3 LIMIT 1`, args{host, sequence, report.Completed}, &run)
}
