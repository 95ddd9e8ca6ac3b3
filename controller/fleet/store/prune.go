package store

import (
	"slices"
	"time"
)

// Retention says how much history a store keeps.
type Retention struct {
	// Runs is how many runs of a host are kept, and RunAge for how long, beside its
	// latest of each release.
	Runs   int
	RunAge time.Duration
	// RunBytes bounds the texts and bodies of all runs together.
	RunBytes int64
	// Releases is how many releases of an assignment are kept, beside those in use.
	Releases    int
	ActivityAge time.Duration
	// MemberAge is how long a silent member of a pool stays enrolled. Zero is for ever.
	MemberAge time.Duration
}

// DefaultRetention returns what is kept unless an operator says otherwise.
func DefaultRetention() Retention {
	const day = 24 * time.Hour
	return Retention{Runs: 20, RunAge: 30 * day, RunBytes: 8 << 30, Releases: 20, ActivityAge: 365 * day, MemberAge: 30 * day}
}

const (
	// grace protects what a publish under way has sent, and a live run under way.
	grace = 24 * time.Hour
	// A spent token is kept for a while, to tell its holder what is wrong with it.
	tokenGrace = 30 * 24 * time.Hour
)

// Prune removes what is past keeping. It looks on a snapshot and removes in small
// transactions, so that other writers hardly wait.
func (s *Store) Prune(now time.Time, keep Retention) error {
	for _, prune := range []func(time.Time, Retention) error{s.pruneMembers, s.pruneReleases, s.pruneRuns, s.pruneBodies, s.pruneContent, s.pruneRecords} {
		if err := prune(now, keep); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes what find lists, n at a time. remove must check again whatever may
// have changed in between.
func sweep[T any](s *Store, n int, find func(*Tx) []T, remove func(*Tx, T)) error {
	var found []T
	err := s.Read(func(t *Tx) error {
		found = find(t)
		return nil
	})
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(found, n) {
		err := s.Write(func(t *Tx) error {
			for _, item := range batch {
				remove(t, item)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pruneMembers forgets the machines of pools that are gone, and frees their names.
func (s *Store) pruneMembers(now time.Time, keep Retention) error {
	if keep.MemberAge == 0 {
		return nil
	}
	const gone = `FROM hosts WHERE pool <> '' AND seen_at < $1`
	cutoff := micros(now.Add(-keep.MemberAge))
	return sweep(s, 50, func(t *Tx) []string { return column[string](t, `SELECT name `+gone, cutoff) }, func(t *Tx, host string) {
		if t.exec(`DELETE `+gone+` AND name = $2`, cutoff, host) == 0 {
			return
		}
		for _, sequence := range column[uint64](t, `SELECT sequence FROM assignments WHERE host = $1 AND target <> $1`, host) {
			t.exec(`DELETE FROM lanes WHERE sequence = $1 AND host = $2`, sequence, host)
			if t.exec(`DELETE FROM gate_parts WHERE sequence = $1 AND host = $2`, sequence, host) > 0 {
				t.exec(`UPDATE gates SET revision = revision + 1, floor = revision + 1 WHERE sequence = $1`, sequence)
			}
		}
		t.Assignments().LeavePools(host)
		for _, table := range []string{"runs", "run_bodies", "shared", "disables", "drift", "pending_handlers", "services", "leases", "retries"} {
			t.exec(`DELETE FROM `+table+` WHERE host = $1`, host)
		}
		t.Counters().Advance(Enrolments, 1)
		t.ActivityLog().Add(now, "retention", "forget", host+", a silent member of a pool")
	})
}

// A release is in use while some host or pool has fewer than two newer ones of its
// slot that it was admitted to, so there is always one to roll back to. A host from which it
// has been withdrawn counts while the release that did so can be rolled back.
const outOfUse = `SELECT sequence FROM releases r
	WHERE (SELECT COUNT(*) FROM releases n WHERE n.slot = r.slot AND n.sequence > r.sequence) >= $1
	AND CASE WHEN r.slot = '+live' THEN r.published_at < $2 ELSE NOT EXISTS (
		SELECT 1 FROM assignments a WHERE a.sequence = r.sequence
		AND (NOT a.retired OR EXISTS (SELECT 1 FROM assignments w WHERE w.sequence = a.withdrawn_by AND NOT w.outrun AND NOT w.retired))
		AND 2 > (
			SELECT COUNT(*) FROM assignments b JOIN releases n ON n.sequence = b.sequence
			WHERE b.host = a.host AND b.sequence > a.sequence AND b.slot = a.slot
			AND (b.admitted OR NOT a.admitted AND n.halted = ''))
	) END`

func (s *Store) pruneReleases(now time.Time, keep Retention) error {
	cutoff := micros(now.Add(-grace))
	return sweep(s, 1, func(t *Tx) []uint64 { return column[uint64](t, outOfUse+` ORDER BY sequence`, keep.Releases, cutoff) }, func(t *Tx, sequence uint64) {
		if !t.row(outOfUse+` AND sequence = $3`, args{keep.Releases, cutoff, sequence}, &sequence) {
			return
		}
		for _, table := range []string{"releases", "manifests", "assignments", "release_listings", "gates", "gate_parts", "plans", "lanes", "services", "leases", "retries", "sources"} {
			t.exec(`DELETE FROM `+table+` WHERE sequence = $1`, sequence)
		}
	})
}

// superseded holds for the run r unless it is its host's latest of a release.
const superseded = `NOT EXISTS (SELECT 1 FROM assignments a WHERE a.host = r.host AND a.sequence = r.sequence AND a.run = r.run)`

// Trim removes all but a host's newest runs, and its latest of each release.
func (s Runs) Trim(host string, kept int) {
	for _, run := range column[string](s.tx, `SELECT run FROM (SELECT host, run, sequence FROM runs WHERE host = $1
		ORDER BY number DESC LIMIT 1000 OFFSET $2) r WHERE `+superseded, host, kept) {
		s.remove(host, run)
	}
}

type storedRun struct {
	host, run string
	size      int64
}

// oldest returns the oldest runs for which a condition holds: those received before
// a time, and as many more as it takes to bring all runs within a size.
func (s Runs) oldest(condition string, before time.Time, size int64) (runs []storedRun) {
	var total, first, received int64
	s.tx.row(`SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT), COALESCE(MIN(received_at), 0) FROM runs`, nil, &total, &first)
	if total <= size && first >= micros(before) {
		return nil
	}
	until := micros(before)
	if total > size {
		until = 1 << 62
	}
	var r storedRun
	s.tx.rows(`SELECT host, run, size, received_at FROM runs r WHERE received_at < $1 AND `+condition+` ORDER BY received_at`, args{until},
		args{&r.host, &r.run, &r.size, &received}, func() {
			if total > size || received < micros(before) {
				runs = append(runs, r)
				total -= r.size
			}
		})
	return runs
}

// pruneRuns need not check again, since a run that is superseded stays so.
func (s *Store) pruneRuns(now time.Time, keep Retention) error {
	return sweep(s, 200, func(t *Tx) []storedRun { return t.Runs().oldest(superseded, now.Add(-keep.RunAge), keep.RunBytes) },
		func(t *Tx, r storedRun) { t.Runs().remove(r.host, r.run) })
}

// pruneBodies is for when the latest runs alone are too large. Their summaries stay.
func (s *Store) pruneBodies(_ time.Time, keep Retention) error {
	const hasBody = `EXISTS (SELECT 1 FROM run_bodies b WHERE b.host = r.host AND b.run = r.run)`
	return sweep(s, 200, func(t *Tx) []storedRun { return t.Runs().oldest(hasBody, time.Time{}, keep.RunBytes) }, func(t *Tx, r storedRun) {
		var freed int64
		t.row(`DELETE FROM run_bodies WHERE host = $1 AND run = $2 RETURNING LENGTH(body)`, args{r.host, r.run}, &freed)
		t.exec(`UPDATE runs SET size = size - $3 WHERE host = $1 AND run = $2`, r.host, r.run, freed)
	})
}

// pruneContent removes the listings that no release has, the blobs that no listing
// names, and the chunks of no blob, which are also what a broken upload leaves.
func (s *Store) pruneContent(now time.Time, _ Retention) error {
	cutoff := now.Add(-grace)
	for _, unused := range []struct {
		table, key, condition string
		args                  args
	}{
		{"listing_blobs", "listing", `NOT EXISTS (SELECT 1 FROM release_listings r WHERE r.listing = listing_blobs.listing)`, nil},
		{"blobs", "digest", `touched_at < $1 AND NOT EXISTS (SELECT 1 FROM listing_blobs l WHERE l.digest = blobs.digest)`, args{micros(cutoff)}},
		{"chunks", "upload", `upload < $1 AND NOT EXISTS (SELECT 1 FROM blobs b WHERE b.upload = chunks.upload)`, args{cutoff.Unix() << 31}},
	} {
		from := ` FROM ` + unused.table + ` WHERE ` + unused.condition
		err := sweep(s, 50, func(t *Tx) []any { return column[any](t, `SELECT DISTINCT `+unused.key+from, unused.args...) }, func(t *Tx, key any) {
			t.exec(`DELETE`+from+` AND `+unused.key+` = `+placeholders(len(unused.args)+1, 1), append(slices.Clone(unused.args), key)...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) pruneRecords(now time.Time, keep Retention) error {
	return s.Write(func(t *Tx) error {
		t.exec(`DELETE FROM tokens WHERE expires_at < $1`, micros(now.Add(-tokenGrace)))
		t.exec(`DELETE FROM audit WHERE at < $1`, micros(now.Add(-keep.ActivityAge)))
		return nil
	})
}
