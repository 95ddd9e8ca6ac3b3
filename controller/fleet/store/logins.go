package store

import (
	"time"

	"krikri/protocol/seal"
)

// keptLogins bounds the logins and tickets of one operator.
const keptLogins = 100

// Login lets a browser see the web page. It is known by the digest of its secret.
type Login struct {
	Digest   seal.Digest
	Operator string
	// Token is the digest of the operator token that it rests on, and zero for a login
	// that was made on the controller's machine.
	Token seal.Digest
	// Ticket tells that it is only good for being exchanged for a login.
	Ticket  bool
	Expires time.Time
}

// Add adds a login, and removes those that have expired or are too many.
func (s Logins) Add(l Login, now time.Time) {
	s.tx.exec(`INSERT INTO logins VALUES ($1, $2, $3, $4, $5)`, l.Digest[:], l.Operator, l.Token[:], l.Ticket, micros(l.Expires))
	s.tx.exec(`DELETE FROM logins WHERE expires_at <= $1 OR operator = $2 AND ticket = $3 AND digest NOT IN
		(SELECT digest FROM logins WHERE operator = $2 AND ticket = $3 ORDER BY expires_at DESC LIMIT $4)`, micros(now), l.Operator, l.Ticket, keptLogins)
}

// Get returns a login, unless it has expired or its token has been revoked.
func (s Logins) Get(digest seal.Digest, now time.Time) (l Login, found bool) {
	l.Digest = digest
	found = s.tx.row(`SELECT operator, token, ticket, expires_at FROM logins WHERE digest = $1 AND expires_at > $2`, args{digest[:], micros(now)},
		&l.Operator, asArray(l.Token[:]), &l.Ticket, asTime(&l.Expires))
	if found && l.Token != (seal.Digest{}) {
		_, found = s.tx.Operators().ByToken(l.Token)
	}
	return l, found
}

// Remove ends a login, and reports whether there was one.
func (s Logins) Remove(digest seal.Digest) bool {
	return s.tx.exec(`DELETE FROM logins WHERE digest = $1`, digest[:]) > 0
}

// RemoveAll ends every login and ticket.
func (s Logins) RemoveAll() { s.tx.exec(`DELETE FROM logins`) }
