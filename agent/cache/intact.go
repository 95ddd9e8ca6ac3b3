package cache

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// ErrIncomplete means that a release is to be installed again, though nothing has gone wrong:
// tasks may remove a checkout's files, and an earlier agent has unpacked the secret ones.
var ErrIncomplete = errors.New("the project lacks some of the release's files")

// ErrRemoved is the ErrIncomplete of a checkout that was whole, until files were removed from it.
var ErrRemoved = fmt.Errorf("%w, which have been removed", ErrIncomplete)

const (
	stampsName = "stamps"
	// rereadEvery is how often all files are read, to find damage that no program has done.
	rereadEvery = 24 * time.Hour
)

// A stamp changes whenever a file is written or replaced. Unlike the file's own time, no
// program can put it back.
type stamp struct {
	Inode uint64 `cbor:"1,keyasint"`
	// Changed is the inode's change time, in nanoseconds.
	Changed int64 `cbor:"2,keyasint"`
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{Inode: stat.Ino, Changed: stat.Ctim.Nano()}
}

// stamps holds, by path, the stamp that each file had when its content was last known to be right.
type stamps struct {
	// AllRead is when that was last known of all of them.
	AllRead time.Time        `cbor:"1,keyasint"`
	Files   map[string]stamp `cbor:"2,keyasint,omitempty"`
}

func (*stamps) Format() wire.Format { return wire.Format{Name: "file-stamps", Version: 1} }

// loadStamps returns those in a release's folder. If they are lost or damaged, there are none.
func loadStamps(dir string) *stamps {
	var known stamps
	data, err := os.ReadFile(filepath.Join(dir, stampsName))
	if err != nil || wire.Decode(data, &known) != nil {
		return &stamps{}
	}
	return &known
}

// save ignores a failure, which only has the files read again.
func (s *stamps) save(dir string) {
	if data, err := wire.Encode(s); err == nil {
		_ = durable.Write(filepath.Join(dir, stampsName), false, durable.Bytes(data))
	}
}

// stampUnpacked notes the files that have just been written into a release's folder.
func stampUnpacked(dir string, r *Release) {
	fresh := &stamps{AllRead: time.Now(), Files: map[string]stamp{}}
	for _, file := range r.Files {
		if info, err := os.Lstat(filepath.Join(dir, files) + file.Path); err == nil && file.Content != nil {
			fresh.Files[file.Path] = stampOf(info)
		}
	}
	fresh.save(dir)
}

// Intact tells whether the installed files are still the release's. It reads only those whose
// stamp has changed, and all once a day. A file that is wrong is made unusable until the next Install.
//
// Tasks may write to a checkout, so there a file is wrong only if its length and time show no write.
func (s Slot) Intact(r *Release) (damage error) {
	dir := filepath.Join(s.Dir, current)
	known := loadStamps(dir)
	check := &fileCheck{slot: s, release: r, known: known, found: &stamps{AllRead: known.AllRead, Files: map[string]stamp{}}}
	if age := time.Since(known.AllRead); age < 0 || age > rereadEvery {
		check.readsAll = true
		check.found.AllRead = time.Now()
	}
	if r.Checkout != "" {
		check.record = s.checkoutOf(r).load()
	}
	for _, file := range r.plainFiles() {
		damage = cmp.Or(damage, check.verify(file))
	}
	if damage == nil && !s.hasSecrets(r) {
		return ErrIncomplete
	}
	if damage == nil && r.Checkout != "" && !s.checkoutOf(r).isAt(r) {
		if check.record.Sequence == r.Manifest.Sequence {
			return ErrRemoved
		}
		return ErrIncomplete
	}
	if damage == nil && (check.readsAll || !maps.Equal(known.Files, check.found.Files)) {
		check.found.save(dir)
	}
	return damage
}

// A fileCheck is one look at the files of an installed release.
type fileCheck struct {
	slot    Slot
	release *Release
	// record is nil unless the files are in a checkout.
	record       *record
	known, found *stamps
	readsAll     bool
}

func (c *fileCheck) verify(file release.File) error {
	path := c.slot.Root(c.release) + file.Path
	info, err := os.Lstat(path)
	exists := err == nil
	switch {
	case !exists && c.record == nil:
		return fmt.Errorf("%q is missing", file.Path)
	case !exists || file.Content == nil:
		return nil
	case c.record != nil && !c.record.isAsLaid(c.release, file, info):
		return nil
	}
	isUntouched := stampOf(info) == c.known.Files[file.Path]
	if !isUntouched || c.readsAll {
		isRight, err := c.hasContent(path, info, file.Content)
		if err == nil && !isRight {
			c.spoil(file)
			return fmt.Errorf("%q has been changed", file.Path)
		}
		// A damaged blob says nothing against a file that nothing has touched.
		if err != nil && !isUntouched {
			c.spoil(file)
			return fmt.Errorf("%q cannot be verified: %w", file.Path, err)
		}
	}
	c.found.Files[file.Path] = stampOf(info)
	return nil
}

// hasContent compares a file with its blob.
func (c *fileCheck) hasContent(path string, info fs.FileInfo, blob *release.Blob) (bool, error) {
	if !info.Mode().IsRegular() || info.Size() != blob.Length {
		return false, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	found := sha256.New()
	if _, err := io.Copy(found, file); err != nil {
		return false, err
	}
	wanted := sha256.New()
	err = c.slot.Blobs.read(blob.Ref, func(src io.Reader) error { return blob.Extract(wanted, src) })
	return bytes.Equal(found.Sum(nil), wanted.Sum(nil)), err
}

// spoil keeps a wrong file from a run that has to go on though the release cannot be unpacked
// again. A checkout gets back what it lacks, so there the file is only removed.
func (c *fileCheck) spoil(file release.File) {
	root, err := os.OpenRoot(c.slot.Root(c.release))
	if err != nil {
		return
	}
	defer root.Close()
	if root.Remove("."+file.Path) == nil && c.record == nil {
		_ = makePlaceholder(root, file) // If this fails, the file is missing.
	}
}
