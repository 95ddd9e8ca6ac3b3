package store

import (
	"time"

	"krikri/protocol/seal"
)

// Token is an enrolment token, known by the digest of its secret.
type Token struct {
	Digest         seal.Digest
	Host           string
	Pool, Replaces bool
	Uses           int // that are left
	Expires        time.Time
}

// Get returns one token.
func (s Tokens) Get(digest seal.Digest) (token Token, found bool) {
	token.Digest = digest
	found = s.tx.row(`SELECT host, pool, replaces, uses, expires_at FROM tokens WHERE digest = $1`, args{digest[:]},
		&token.Host, &token.Pool, &token.Replaces, &token.Uses, asTime(&token.Expires))
	return token, found
}

// Put adds a token, or updates its uses.
func (s Tokens) Put(token Token) {
	s.tx.exec(`INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (digest) DO UPDATE SET uses = $5`,
		token.Digest[:], token.Host, token.Pool, token.Replaces, token.Uses, micros(token.Expires))
}

// RemoveOf removes the tokens of a host or pool, and reports whether it had any.
func (s Tokens) RemoveOf(host string) bool {
	return s.tx.exec(`DELETE FROM tokens WHERE host = $1`, host) > 0
}
