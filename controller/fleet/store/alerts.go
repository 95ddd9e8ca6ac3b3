package store

import "time"

// Alert is a message for the webhook.
type Alert struct {
	ID       string
	Sequence uint64
	Raised   time.Time
	Attempts int
	Body     string
}

// Raise adds an alert, unless one of its ID has ever been raised for a release that is still kept.
func (s Alerts) Raise(a Alert) {
	if s.tx.exec(`INSERT INTO alerts VALUES ($1, $2, $3, $3, 0, $4) ON CONFLICT DO NOTHING`, a.ID, a.Sequence, micros(a.Raised), a.Body) > 0 {
		s.tx.exec(`DELETE FROM alerts WHERE sequence NOT IN (SELECT sequence FROM releases)`)
	}
}

// NextDue returns the oldest alert that was raised after since, and is to be tried by now.
func (s Alerts) NextDue(since, now time.Time) (a Alert, found bool) {
	found = s.tx.row(`SELECT id, sequence, raised_at, attempts, body FROM alerts WHERE raised_at > $1 AND due_at BETWEEN 1 AND $2 ORDER BY raised_at, id LIMIT 1`,
		args{micros(since), micros(now)}, &a.ID, &a.Sequence, asTime(&a.Raised), &a.Attempts, &a.Body)
	return a, found
}

// Claim counts an attempt at an alert that NextDue gave, and puts off the next. It
// reports false if another controller was first.
func (s Alerts) Claim(a Alert, next time.Time) bool {
	return s.tx.exec(`UPDATE alerts SET attempts = attempts + 1, due_at = $3 WHERE id = $1 AND attempts = $2 AND due_at > 0`, a.ID, a.Attempts, micros(next)) > 0
}

// Close ends the attempts at an alert.
func (s Alerts) Close(id string) { s.tx.exec(`UPDATE alerts SET due_at = 0 WHERE id = $1`, id) }

// CountOpen counts the alerts that were raised after since, and are still to be delivered.
func (s Alerts) CountOpen(since time.Time) (n int) {
	s.tx.row(`SELECT COUNT(*) FROM alerts WHERE raised_at > $1 AND due_at > 0`, args{micros(since)}, &n)
	return n
}
