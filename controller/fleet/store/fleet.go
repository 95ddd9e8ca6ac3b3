package store

import (
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Setting names one text about the whole fleet.
type Setting string

// The settings.
const (
	FleetID  Setting = "fleet"     // ties the store to its keys
	URL      Setting = "url"       // at which hosts reach the controller
	GivenURL Setting = "given_url" // the last that an operator chose
	// SealKey is the public half of the key under which the store's secrets are sealed.
	SealKey Setting = "seal_key"
	// Authority is the certificate authority since it was last replaced, sealed, for
	// the other controllers to follow.
	Authority Setting = "authority"
)

// Setting returns a setting, or "".
func (t *Tx) Setting(name Setting) (value string) {
	t.row(`SELECT value FROM settings WHERE name = $1`, args{name}, &value)
	return value
}

// Set changes a setting.
func (t *Tx) Set(name Setting, value string) {
	t.exec(`INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}

// Counter names a number that only rises.
type Counter string

// The counters.
const (
	Sequence Counter = "sequence" // the last release number given out
	// Generation rises with each change that may alter a host's orders, so that a
	// server notices what another process did.
	Generation Counter = "generation"
	Enrolments Counter = "enrolments"
	auditEntry Counter = "audit"
)

// Count returns a counter.
func (t *Tx) Count(name Counter) (value int64) {
	t.row(`SELECT value FROM counters WHERE name = $1`, args{name}, &value)
	return value
}

// Advance adds to a counter, and returns it.
func (t *Tx) Advance(name Counter, by int64) (value int64) {
	t.row(`INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = counters.value + $2 RETURNING value`, args{name, by}, &value)
	return value
}

// Successions returns the chain of signing keys, oldest first.
func (t *Tx) Successions() []release.Signed {
	return list(t, `SELECT document, signature FROM successions ORDER BY position`, nil,
		func(s *release.Signed) []any { return args{&s.Document, &s.Signature} })
}

// AddSuccession extends the chain of signing keys.
func (t *Tx) AddSuccession(link release.Signed) {
	t.exec(`INSERT INTO successions SELECT COUNT(*), $1, $2 FROM successions`, link.Document, link.Signature)
}

// Record adds to the audit log.
func (t *Tx) Record(at time.Time, by, action, subject string) {
	t.exec(`INSERT INTO audit VALUES ($1, $2, $3, $4, $5)`, t.Advance(auditEntry, 1), micros(at), by, action, subject)
}

// AuditLog returns the newest entries, oldest first.
func (t *Tx) AuditLog(limit int) []operator.AuditEntry {
	return list(t, `SELECT number, at, actor, action, subject FROM audit WHERE number > $1 ORDER BY number`,
		args{t.Count(auditEntry) - int64(limit)},
		func(e *operator.AuditEntry) []any {
			return args{&e.Number, asTime(&e.Time), &e.By, &e.Action, &e.Subject}
		})
}

func accountFields(a *operator.Account) []any { return args{&a.Name, &a.Role, asTime(&a.Created)} }

// Accounts returns the operators, in name order.
func (t *Tx) Accounts() []operator.Account {
	return list(t, `SELECT name, role, created_at FROM operators ORDER BY name`, nil, accountFields)
}

// Account returns the operator whose secret has this digest.
func (t *Tx) Account(digest seal.Digest) (a operator.Account, found bool) {
	found = t.row(`SELECT name, role, created_at FROM operators WHERE digest = $1`, args{digest[:]}, accountFields(&a)...)
	return a, found
}

// AddAccount adds an operator, and reports whether the name was free.
func (t *Tx) AddAccount(a operator.Account, digest seal.Digest) bool {
	return t.exec(`INSERT INTO operators VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, a.Name, digest[:], a.Role, micros(a.Created)) > 0
}

// RemoveAccount removes an operator, and reports whether there was one.
func (t *Tx) RemoveAccount(name string) bool {
	return t.exec(`DELETE FROM operators WHERE name = $1`, name) > 0
}
