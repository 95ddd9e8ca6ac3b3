package store

import (
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Add stores a report, and tells whether it is now the host's latest of its
// release. A report that comes twice or late changes nothing that is newer.
func (s Runs) Add(host string, r *report.Report, now time.Time) (latest bool) {
	var number int64
	var state report.State
	if s.tx.row(`SELECT number, state FROM runs WHERE host = $1 AND run = $2`, args{host, r.Run}, &number, &state) {
		if number >= r.Number {
			return false
		}
		// After a loss of power a host may not remember that a run ended. The ending stands.
		if state != report.Suspended {
			s.tx.exec(`UPDATE runs SET number = $3 WHERE host = $1 AND run = $2`, host, r.Run, r.Number)
			return false
		}
		s.remove(host, r.Run)
	}
	n := r.Stats
	failures := s.tx.toJSON(r.Failures)
	changes := s.tx.toJSON(r.Changes)
	s.tx.exec(`INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`,
		host, r.Run, r.Number, r.Sequence, r.State, r.Reason, r.ExitCode,
		n.OK, n.Changed, n.Unreachable, n.Failed, n.Skipped, n.Rescued, n.Ignored,
		micros(r.Started), micros(r.Ended), micros(now), r.Cached, r.Stale, failures, changes, len(r.Reason)+len(failures)+len(changes)+len(r.Body))
	if len(r.Body) > 0 {
		s.tx.exec(`INSERT INTO run_bodies VALUES ($1, $2, $3)`, host, r.Run, r.Body)
	}
	latest = s.tx.exec(`UPDATE assignments SET run = $3, state = $5, figures = $6 WHERE host = $1 AND sequence = $2 AND admitted AND NOT EXISTS
		(SELECT 1 FROM runs r WHERE r.host = $1 AND r.run = assignments.run AND r.number > $4)`, host, r.Sequence, r.Run, r.Number, r.State, packFigures(r, now)) > 0
	if latest {
		s.tx.exec(`UPDATE assignments SET outrun = TRUE WHERE host = $1 AND sequence < $2 AND NOT outrun AND NOT retired
			AND slot = (SELECT slot FROM assignments WHERE host = $1 AND sequence = $2 AND NOT retired)`, host, r.Sequence)
	}
	return latest
}

func (s Runs) remove(host, run string) {
	s.tx.exec(`DELETE FROM runs WHERE host = $1 AND run = $2`, host, run)
	s.tx.exec(`DELETE FROM run_bodies WHERE host = $1 AND run = $2`, host, run)
}

// RestartNumbers puts all of a host's stored runs before any that it will report,
// for a machine that has been built anew.
func (s Runs) RestartNumbers(host string) {
	s.tx.exec(`UPDATE runs SET number = 0 WHERE host = $1`, host)
}

// HostRun is a run, and whose it is.
type HostRun struct {
	Host string
	operator.Run
}

const runColumns = `r.run, r.sequence, r.state, r.reason, r.exit_code, r.ok, r.changed, r.unreachable, r.failed,
	r.skipped, r.rescued, r.ignored, r.started_at, r.ended_at, r.received_at, r.cached, r.stale, r.failures`

const selectRuns = `SELECT ` + runColumns + `, r.host FROM assignments a JOIN runs r ON r.host = a.host AND r.run = a.run `

func summaryFields(r *operator.Run) []any {
	n := &r.Stats
	return args{
		&r.ID, &r.Release, &r.State, &r.Reason, &r.ExitCode, &n.OK, &n.Changed, &n.Unreachable, &n.Failed,
		&n.Skipped, &n.Rescued, &n.Ignored, asTime(&r.Started), asTime(&r.Ended), asTime(&r.Received), &r.Cached, &r.Stale,
		asJSON(&r.Failures),
	}
}

func runFields(r *HostRun) []any { return append(summaryFields(&r.Run), &r.Host) }

// Latest returns one host's latest run of one release, or the zero run.
func (s Runs) Latest(host string, sequence uint64) (run HostRun) {
	s.tx.row(selectRuns+`WHERE a.host = $1 AND a.sequence = $2`, args{host, sequence}, runFields(&run)...)
	return run
}

// Numbers returns, by run, the number of each stored report of a host.
func (s Runs) Numbers(host string) map[string]int64 {
	numbers := map[string]int64{}
	var run string
	var number int64
	s.tx.rows(`SELECT run, number FROM runs WHERE host = $1`, args{host}, args{&run, &number}, func() { numbers[run] = number })
	return numbers
}

// LastApplied returns the newest release of a slot that a host has reported running, or 0.
func (s Runs) LastApplied(host string, slot release.Slot) (sequence uint64) {
	s.tx.row(`SELECT COALESCE(MAX(a.sequence), 0) FROM assignments a JOIN runs r ON r.host = a.host AND r.run = a.run
		WHERE a.host = $1 AND a.slot = $2 AND NOT a.retired AND r.number > 0 AND r.state NOT IN ('refused', 'held')`, args{host, slot}, &sequence)
	return sequence
}

// HasRun reports whether a host has reported running a release, since it was last built anew.
func (s Runs) HasRun(host string, sequence uint64) bool {
	const query = `SELECT sequence FROM runs WHERE host = $1 AND sequence = $2 AND number > 0 AND state NOT IN ('refused', 'held') LIMIT 1`
	return len(column[uint64](s.tx, query, host, sequence)) > 0
}

// Body returns the body of one run. It is nil if it has been pruned.
func (s Runs) Body(host, run string) (body []byte, found bool) {
	found = s.tx.row(`SELECT b.body FROM runs r LEFT JOIN run_bodies b ON b.host = r.host AND b.run = r.run
		WHERE r.host = $1 AND r.run = $2`, args{host, run}, &body)
	return body, found
}
