package store

import (
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// AddRun stores a report, and tells whether it is now the host's latest of its
// release. A report that comes twice or late changes nothing that is newer.
func (t *Tx) AddRun(host string, r *report.Report, now time.Time) (latest bool) {
	var number int64
	var state report.State
	if t.row(`SELECT number, state FROM runs WHERE host = $1 AND run = $2`, args{host, r.Run}, &number, &state) {
		if number >= r.Number {
			return false
		}
		// After a loss of power a host may not remember that a run ended. The ending stands.
		if state != report.Suspended {
			t.exec(`UPDATE runs SET number = $3 WHERE host = $1 AND run = $2`, host, r.Run, r.Number)
			return false
		}
		t.removeRun(host, r.Run)
	}
	n, failures, changes := r.Stats, t.toJSON(r.Failures), t.toJSON(r.Changes)
	t.exec(`INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`,
		host, r.Run, r.Number, r.Sequence, r.State, r.Reason, r.ExitCode,
		n.OK, n.Changed, n.Unreachable, n.Failed, n.Skipped, n.Rescued, n.Ignored,
		micros(r.Started), micros(r.Ended), micros(now), r.Cached, r.Stale, failures, changes, len(r.Reason)+len(failures)+len(changes)+len(r.Body))
	if len(r.Body) > 0 {
		t.exec(`INSERT INTO run_bodies VALUES ($1, $2, $3)`, host, r.Run, r.Body)
	}
	latest = t.exec(`UPDATE assignments SET run = $3, state = $5, figures = $6 WHERE host = $1 AND sequence = $2 AND admitted AND NOT EXISTS
		(SELECT 1 FROM runs r WHERE r.host = $1 AND r.run = assignments.run AND r.number > $4)`, host, r.Sequence, r.Run, r.Number, r.State, packFigures(r, now)) > 0
	if latest {
		t.exec(`UPDATE assignments SET outrun = TRUE WHERE host = $1 AND sequence < $2 AND NOT outrun AND NOT retired
			AND slot = (SELECT slot FROM assignments WHERE host = $1 AND sequence = $2 AND NOT retired)`, host, r.Sequence)
	}
	return latest
}

func (t *Tx) removeRun(host, run string) {
	t.exec(`DELETE FROM runs WHERE host = $1 AND run = $2`, host, run)
	t.exec(`DELETE FROM run_bodies WHERE host = $1 AND run = $2`, host, run)
}

// RestartNumbers puts all of a host's stored runs before any that it will report,
// for a machine that has been built anew.
func (t *Tx) RestartNumbers(host string) {
	t.exec(`UPDATE runs SET number = 0 WHERE host = $1`, host)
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

// RunOf returns one host's latest run of one release, or the zero run.
func (t *Tx) RunOf(host string, sequence uint64) (run HostRun) {
	t.row(selectRuns+`WHERE a.host = $1 AND a.sequence = $2`, args{host, sequence}, runFields(&run)...)
	return run
}

// RunNumbers returns, by run, the number of each stored report of a host.
func (t *Tx) RunNumbers(host string) map[string]int64 {
	numbers := map[string]int64{}
	var run string
	var number int64
	t.rows(`SELECT run, number FROM runs WHERE host = $1`, args{host}, args{&run, &number}, func() { numbers[run] = number })
	return numbers
}

// LastApplied returns the newest release of a slot that a host has reported running, or 0.
func (t *Tx) LastApplied(host string, slot release.Slot) (sequence uint64) {
	t.row(`SELECT COALESCE(MAX(a.sequence), 0) FROM assignments a JOIN runs r ON r.host = a.host AND r.run = a.run
		WHERE a.host = $1 AND a.slot = $2 AND NOT a.retired AND r.number > 0 AND r.state NOT IN ('refused', 'held')`, args{host, slot}, &sequence)
	return sequence
}

// RunBody returns the body of one run. It is nil if it has been pruned.
func (t *Tx) RunBody(host, run string) (body []byte, found bool) {
	found = t.row(`SELECT b.body FROM runs r LEFT JOIN run_bodies b ON b.host = r.host AND b.run = r.run
		WHERE r.host = $1 AND r.run = $2`, args{host, run}, &body)
	return body, found
}
