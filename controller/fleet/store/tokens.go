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

// Token returns one token.
func (t *Tx) Token(digest seal.Digest) (token Token, found bool) {
	token.Digest = digest
	found = t.row(`SELECT host, pool, replaces, uses, expires_at FROM tokens WHERE digest = $1`, args{digest[:]},
		&token.Host, &token.Pool, &token.Replaces, &token.Uses, asTime(&token.Expires))
	return token, found
}

// PutToken adds a token, or updates its uses.
func (t *Tx) PutToken(token Token) {
	t.exec(`INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (digest) DO UPDATE SET uses = $5`,
		token.Digest[:], token.Host, token.Pool, token.Replaces, token.Uses, micros(token.Expires))
}

// RemoveTokens removes the tokens of a host or pool, and reports whether it had any.
func (t *Tx) RemoveTokens(host string) bool {
	return t.exec(`DELETE FROM tokens WHERE host = $1`, host) > 0
}
