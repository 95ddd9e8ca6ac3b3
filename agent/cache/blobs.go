// Package cache keeps the releases that a host has accepted: it verifies them,
// fetches the blobs that it lacks, and switches from one to the next atomically.
package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Source is where releases come from: the controller, or a parcel.
type Source interface {
	Delivery(ctx context.Context, sequence uint64) (*api.Delivery, error)
	// Fetch calls put for each of refs, which reads that blob's bytes and no more.
	// Of the first it leaves out offset bytes.
	Fetch(ctx context.Context, sequence uint64, refs []release.Ref, offset int64, put func(release.Ref, io.Reader) error) error
}

// Blobs is a folder of sealed blobs, named by digest. They are verified each time
// that they are read, so none needs a flush.
type Blobs string

func (b Blobs) path(ref release.Ref) string { return filepath.Join(string(b), ref.Digest.String()) }

// Has reports whether a blob is there, at its full length.
func (b Blobs) Has(ref release.Ref) bool {
	info, err := os.Stat(b.path(ref))
	return err == nil && info.Size() == ref.Size
}

// put reads one blob from src, and keeps it if it matches its digest.
func (b Blobs) put(ref release.Ref, src io.Reader, flush bool) error {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	return durable.Write(b.path(ref), flush, func(file io.Writer) error {
		sum := sha256.New()
		_, err := io.CopyN(io.MultiWriter(file, sum), src, ref.Size)
		if errors.Is(err, io.EOF) || err == nil && seal.Digest(sum.Sum(nil)) != ref.Digest {
			return errAltered(ref)
		}
		return err
	})
}

func errAltered(ref release.Ref) error {
	return fmt.Errorf("blob %s is altered or cut short", ref.Digest)
}

// resumable is the size from which a download that is cut off is kept, to go on from.
const resumable = 1 << 20

func (b Blobs) partPath(ref release.Ref) string { return b.path(ref) + ".part" }

// part returns how much of a blob an earlier download has left.
func (b Blobs) part(ref release.Ref) int64 {
	if ref.Size < resumable {
		return 0
	}
	info, err := os.Stat(b.partPath(ref))
	if err != nil || info.Size() >= ref.Size {
		return 0
	}
	return info.Size()
}

// putRest is put for a large blob, of which src has what follows an offset.
func (b Blobs) putRest(ref release.Ref, offset int64, src io.Reader) error {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(b.partPath(ref), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err = file.Truncate(offset); err == nil {
		_, err = io.Copy(sum, file)
	}
	if err == nil {
		_, err = io.CopyN(io.MultiWriter(file, sum), src, ref.Size-offset)
	}
	switch closing := file.Close(); {
	case err != nil && !errors.Is(err, io.EOF) || closing != nil:
		return cmp.Or(err, closing)
	case seal.Digest(sum.Sum(nil)) == ref.Digest:
		return os.Rename(file.Name(), b.path(ref))
	case offset > 0: // the fault may lie in what was kept
		return errors.Join(errDamaged, os.Remove(file.Name()))
	}
	return errors.Join(errAltered(ref), os.Remove(file.Name()))
}

// Shelve puts blobs in the place of any that are there, and flushes them.
func (b Blobs) Shelve(refs []release.Ref, open func(release.Ref) io.Reader) error {
	done := map[seal.Digest]bool{}
	for _, ref := range refs {
		if !done[ref.Digest] {
			if err := b.put(ref, open(ref), true); err != nil {
				return err
			}
			done[ref.Digest] = true
		}
	}
	return nil
}

// fetch gets those of refs that are not there.
func (b Blobs) fetch(ctx context.Context, from Source, sequence uint64, refs []release.Ref) error {
	seen := map[seal.Digest]bool{}
	missing := slices.DeleteFunc(slices.Clone(refs), func(ref release.Ref) bool {
		twice := seen[ref.Digest]
		seen[ref.Digest] = true
		return twice || b.Has(ref)
	})
	switch {
	case len(missing) == 0:
		return nil
	case from == nil:
		return fmt.Errorf("%d of its blobs are missing, and there is no controller to fetch them from", len(missing))
	}
	// Only one download is under way at a time, so at most one has been cut off.
	if i := slices.IndexFunc(missing, func(ref release.Ref) bool { return b.part(ref) > 0 }); i > 0 {
		missing[0], missing[i] = missing[i], missing[0]
	}
	offset := b.part(missing[0])
	return from.Fetch(ctx, sequence, missing, offset, func(ref release.Ref, src io.Reader) error {
		if ref.Size < resumable {
			return b.put(ref, src, false)
		} else if ref != missing[0] {
			return b.putRest(ref, 0, src)
		}
		return b.putRest(ref, offset, src)
	})
}

// errDamaged means that a blob was bad. It has been removed, so it is fetched anew.
var errDamaged = errors.New("a cached blob is damaged")

// read calls use with a blob's sealed bytes.
func (b Blobs) read(ref release.Ref, use func(io.Reader) error) error {
	file, err := os.Open(b.path(ref))
	if err != nil {
		return err
	}
	defer file.Close()
	if err = use(file); errors.Is(err, seal.ErrOpen) {
		return errors.Join(errDamaged, os.Remove(b.path(ref)))
	}
	return err
}

// Keep removes all but these blobs.
func (b Blobs) Keep(refs []release.Ref) error {
	wanted := map[string]bool{}
	for _, ref := range refs {
		wanted[ref.Digest.String()] = true
	}
	entries, err := os.ReadDir(string(b))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !wanted[entry.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(string(b), entry.Name())))
		}
	}
	return err
}
