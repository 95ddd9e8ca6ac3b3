package store

import (
	"time"

	"krikri/protocol/operator"
)

// Runs are counted for each CountStep, and the counts are kept for CountsKept.
const (
	CountStep  = 5 * time.Minute
	CountsKept = 8 * 24 * time.Hour
)

// CountOutcome adds a run to the period in which it ended.
func (s Runs) CountOutcome(outcome operator.State, ended, now time.Time) {
	oldest := now.Add(-CountsKept)
	if ended.Before(oldest) {
		return
	}
	period := min(micros(ended.Truncate(CountStep)), micros(now.Truncate(CountStep)))
	if s.tx.exec(`UPDATE activity SET runs = runs + 1 WHERE started_at = $1 AND outcome = $2`, period, outcome) == 0 {
		s.tx.exec(`INSERT INTO activity VALUES ($1, $2, 1) ON CONFLICT (started_at, outcome) DO UPDATE SET runs = activity.runs + 1`, period, outcome)
		s.tx.exec(`DELETE FROM activity WHERE started_at < $1`, micros(oldest))
	}
}

// Periods returns count periods of one length, a multiple of CountStep. The last holds now.
func (s Runs) Periods(now time.Time, length time.Duration, count int) []operator.Period {
	first := now.Truncate(length).Add(-time.Duration(count-1) * length)
	periods := make([]operator.Period, count)
	for i := range periods {
		periods[i] = operator.Period{Start: first.Add(time.Duration(i) * length), Runs: map[operator.State]int{}}
	}
	var start time.Time
	var outcome operator.State
	var runs int
	s.tx.rows(`SELECT started_at, outcome, runs FROM activity WHERE started_at BETWEEN $1 AND $2`, args{micros(first), micros(now)},
		args{asTime(&start), &outcome, &runs}, func() { periods[start.Sub(first)/length].Runs[outcome] += runs })
	return periods
}
