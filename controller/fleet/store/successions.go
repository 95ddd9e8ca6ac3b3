package store

import "krikri/protocol/release"

// All returns the chain of signing keys, oldest first.
func (s Successions) All() []release.Signed {
	return list(s.tx, `SELECT document, signature FROM successions ORDER BY position`, nil,
		func(s *release.Signed) []any { return args{&s.Document, &s.Signature} })
}

// Add extends the chain of signing keys.
func (s Successions) Add(link release.Signed) {
	s.tx.exec(`INSERT INTO successions SELECT COUNT(*), $1, $2 FROM successions`, link.Document, link.Signature)
}
