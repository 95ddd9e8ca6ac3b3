package store

import (
	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

func accountFields(a *operator.Account) []any { return args{&a.Name, &a.Role, asTime(&a.Created)} }

// All returns the operators, in name order.
func (s Operators) All() []operator.Account {
	return list(s.tx, `SELECT name, role, created_at FROM operators ORDER BY name`, nil, accountFields)
}

// ByToken returns the operator whose secret has this digest.
func (s Operators) ByToken(digest seal.Digest) (a operator.Account, found bool) {
	found = s.tx.row(`SELECT name, role, created_at FROM operators WHERE digest = $1`, args{digest[:]}, accountFields(&a)...)
	return a, found
}

// Add adds an operator, and reports whether the name was free.
func (s Operators) Add(a operator.Account, digest seal.Digest) bool {
	return s.tx.exec(`INSERT INTO operators VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, a.Name, digest[:], a.Role, micros(a.Created)) > 0
}

// Remove removes an operator, and reports whether there was one.
func (s Operators) Remove(name string) bool {
	return s.tx.exec(`DELETE FROM operators WHERE name = $1`, name) > 0
}
