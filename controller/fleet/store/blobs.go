package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"krikri/protocol/release"
	"krikri/protocol/seal"
)

const (
	chunkSize = 1 << 20
	// batchSize is how much an upload writes in one transaction.
	batchSize = 4 << 20
)

// ErrDigest means that a blob's bytes are not those that its name promises.
var ErrDigest = errors.New("its content does not match its digest")

// Touch reports whether a blob is stored, and keeps it from being pruned for a while.
func (s Blobs) Touch(digest seal.Digest, now time.Time) bool {
	return s.tx.exec(`UPDATE blobs SET touched_at = $2 WHERE digest = $1`, digest[:], micros(now)) > 0
}

// Upload stores blobs in transactions of bounded size, so that neither memory nor
// other writers suffer from a large one.
type Upload struct {
	store *Store
	now   time.Time
	// next is the number of the next blob's chunks. It tells their age, for pruning those
	// that were cut off. Only the first is drawn by chance, since among thousands two would meet.
	next    int64
	pending []func(*Tx)
	size    int64
}

// Upload starts an upload, which ends with Flush.
func (s *Store) Upload(now time.Time) *Upload {
	return &Upload{store: s, now: now, next: now.Unix()<<31 | rand.Int64N(1<<31)}
}

// Add reads one blob from src.
func (u *Upload) Add(ref release.Ref, src io.Reader) error {
	upload := u.next
	u.next++
	sum := sha256.New()
	for position := int64(0); position*chunkSize < ref.Size; position++ {
		chunk := make([]byte, min(chunkSize, ref.Size-position*chunkSize))
		if _, err := io.ReadFull(src, chunk); err != nil {
			return fmt.Errorf("cannot read blob %s: %w", ref.Digest, err)
		}
		sum.Write(chunk)
		u.pending = append(u.pending, func(t *Tx) { t.exec(`INSERT INTO chunks VALUES ($1, $2, $3)`, upload, position, chunk) })
		u.size += int64(len(chunk)) + 256
		if u.size >= batchSize {
			if err := u.Flush(); err != nil {
				return err
			}
		}
	}
	if seal.Digest(sum.Sum(nil)) != ref.Digest {
		return fmt.Errorf("cannot store blob %s: %w", ref.Digest, ErrDigest)
	}
	u.pending = append(u.pending, func(t *Tx) {
		t.exec(`INSERT INTO blobs VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, ref.Digest[:], ref.Size, upload, micros(u.now))
	})
	return nil
}

// Flush writes what is pending.
func (u *Upload) Flush() error {
	pending := u.pending
	u.pending = nil
	u.size = 0
	return u.store.Write(func(t *Tx) error {
		for _, write := range pending {
			write(t)
		}
		return nil
	})
}

// CopyBlob streams a blob to dst, from an offset on. It holds no transaction while
// dst is written.
func (s *Store) CopyBlob(dst io.Writer, digest seal.Digest, offset int64) error {
	for position, size := offset/chunkSize, offset+1; position*chunkSize < size; position++ {
		var chunk []byte
		err := s.Read(func(t *Tx) error {
			if !t.row(`SELECT b.size, c.data FROM blobs b JOIN chunks c ON c.upload = b.upload WHERE b.digest = $1 AND c.position = $2`,
				args{digest[:], position}, &size, &chunk) {
				return fmt.Errorf("cannot find blob %s in the store", digest)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if _, err := dst.Write(chunk[min(max(offset-position*chunkSize, 0), int64(len(chunk))):]); err != nil {
			return err
		}
	}
	return nil
}

// AddListing records which blobs a listing names.
func (s Blobs) AddListing(listing seal.Digest, blobs []seal.Digest) {
	// A listing names itself, so that it is kept as long as they are.
	rows := []args{{listing[:], listing[:]}}
	for _, digest := range blobs {
		rows = append(rows, args{listing[:], digest[:]})
	}
	s.tx.insert("listing_blobs", rows, `ON CONFLICT DO NOTHING`)
}

// UseListing ties a listing to a release, and reports whether it and all of its
// blobs are stored.
func (s Blobs) UseListing(sequence uint64, listing seal.Digest) (complete bool) {
	s.tx.exec(`INSERT INTO release_listings VALUES ($1, $2) ON CONFLICT DO NOTHING`, sequence, listing[:])
	s.tx.row(`SELECT COUNT(*) > 0 AND COUNT(*) = COUNT(b.digest) FROM listing_blobs l LEFT JOIN blobs b ON b.digest = l.digest
		WHERE l.listing = $1`, args{listing[:]}, &complete)
	return complete
}

// OfListing returns a listing and the blobs that it names.
func (s Blobs) OfListing(listing seal.Digest) []release.Ref {
	return list(s.tx, `SELECT b.digest, b.size FROM listing_blobs l JOIN blobs b ON b.digest = l.digest WHERE l.listing = $1`,
		args{listing[:]}, func(r *release.Ref) []any { return args{asArray(r.Digest[:]), &r.Size} })
}
