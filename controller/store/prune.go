package store

import "time"

const (
	// KeptReleases is how many releases of a slot are kept, beside those in use.
	KeptReleases = 20
	// grace protects what a publish under way has sent, and a live run under way.
	grace = 24 * time.Hour
	// A spent token is kept for a while, to tell its holder what is wrong with it.
	tokenGrace = 30 * 24 * time.Hour
)

// Prune removes releases that are old and out of use, and what only they needed.
//
// A release is in use while some host or pool has fewer than two newer ones of its
// slot that it was admitted to, so there is always one to roll back to.
func (t *Tx) Prune(now time.Time) {
	cutoff := now.Add(-grace)
	old := column[uint64](t, `SELECT sequence FROM releases r
		WHERE (SELECT COUNT(*) FROM releases n WHERE n.slot = r.slot AND n.sequence > r.sequence) >= $1
		AND CASE WHEN r.slot = '+live' THEN r.published_at < $2 ELSE NOT EXISTS (
			SELECT 1 FROM assignments a WHERE a.sequence = r.sequence AND NOT a.retired AND 2 > (
				SELECT COUNT(*) FROM assignments b JOIN releases n ON n.sequence = b.sequence
				WHERE b.host = a.host AND b.sequence > a.sequence AND b.slot = a.slot
				AND (b.admitted OR NOT a.admitted AND n.halted = ''))
		) END`, KeptReleases, micros(cutoff))
	for _, sequence := range old {
		for _, table := range []string{"releases", "manifests", "assignments", "release_listings", "gates", "plans", "lanes"} {
			t.exec(`DELETE FROM `+table+` WHERE sequence = $1`, sequence)
		}
	}
	t.exec(`DELETE FROM listing_blobs WHERE listing NOT IN (SELECT listing FROM release_listings)`)
	t.exec(`DELETE FROM blobs WHERE touched_at < $1 AND digest NOT IN (SELECT digest FROM listing_blobs)`, micros(cutoff))
	t.exec(`DELETE FROM chunks WHERE upload < $1 AND upload NOT IN (SELECT upload FROM blobs)`, cutoff.Unix()<<31)
	t.exec(`DELETE FROM tokens WHERE expires_at < $1`, micros(now.Add(-tokenGrace)))
}
