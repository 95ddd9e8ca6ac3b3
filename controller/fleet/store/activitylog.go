package store

import (
	"time"

	"krikri/protocol/operator"
)

// Add adds an entry. The table is named audit, after the command that lists it.
func (s ActivityLog) Add(at time.Time, by, action, subject string) {
	s.tx.exec(`INSERT INTO audit VALUES ($1, $2, $3, $4, $5)`, s.tx.Counters().Advance(activityEntry, 1), micros(at), by, action, subject)
}

// Newest returns the newest entries, oldest first.
func (s ActivityLog) Newest(limit int) []operator.ActivityEntry {
	return list(s.tx, `SELECT number, at, actor, action, subject FROM audit WHERE number > $1 ORDER BY number`,
		args{s.tx.Counters().Get(activityEntry) - int64(limit)},
		func(e *operator.ActivityEntry) []any {
			return args{&e.Number, asTime(&e.Time), &e.By, &e.Action, &e.Subject}
		})
}
