package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// Slot is the folder of one assignment. current/ holds the release and its files,
// and is exchanged whole for next/. A control machine has the files in a checkout instead.
type Slot struct {
	Dir string
	// Projects is the folder of all checkouts. It lies directly in the agent's own.
	Projects string
	Blobs    Blobs
	Key      seal.Key // seals the installed release
	// Volatile skips every flush, for a folder that will not outlive its process.
	Volatile bool
}

const (
	current, next   = "current", "next"
	document, files = "release", "root"
)

// Root is where the files of the installed release lie.
func (s Slot) Root(r *Release) string {
	if r.Checkout != "" {
		return s.checkoutOf(r).root()
	}
	return filepath.Join(s.Dir, current, files)
}

// checkoutOf returns the checkout of a release's assignment. The runs of play share
// one for each playbook, which outlives them.
func (s Slot) checkoutOf(r *Release) checkout {
	name := string(r.Manifest.Slot())
	if r.Manifest.Mode == release.Live && release.CheckAssignment(r.Manifest.Assignment) == nil {
		name = r.Manifest.Assignment + name
	}
	return checkout{dir: filepath.Join(s.Projects, name)}
}

// Withdraw removes the private files of a release from its checkout, if it has one.
// r may be nil.
func (s Slot) Withdraw(r *Release) error {
	if r == nil || r.Checkout == "" {
		return nil
	}
	return s.checkoutOf(r).withdraw()
}

// Load returns the installed release, or nil if there is none.
func (s Slot) Load() (*Release, error) {
	sealed, err := os.ReadFile(filepath.Join(s.Dir, current, document))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var r Release
	plain, err := s.Key.Open(sealed)
	if err == nil {
		err = wire.Decode(plain, &r)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the cached release in %q: %w", s.Dir, err)
	}
	return &r, nil
}

// Install fetches what r lacks, unpacks it, and makes it the slot's release. If it
// fails, the former one stays, and Intact tells if its checkout has been changed. from may be nil.
func (s Slot) Install(ctx context.Context, r *Release, from Source) error {
	staging := filepath.Join(s.Dir, next)
	defer durable.RemoveAll(staging) //nolint:errcheck // the next install removes it too
	// Each round removes the damaged blob that it met, and a fetched one is sound.
	err := errDamaged
	for round := 0; errors.Is(err, errDamaged) && round <= len(r.Plays)+len(r.Files); round++ {
		if err = s.Blobs.fetch(ctx, from, r.Manifest.Sequence, r.Refs()); err == nil {
			err = s.stage(ctx, staging, r)
		}
	}
	if err != nil {
		return err
	}
	if err := exchange(staging, filepath.Join(s.Dir, current)); err != nil || s.Volatile {
		return err
	}
	return errors.Join(durable.Sync(s.Dir), durable.Sync(filepath.Dir(s.Dir)))
}

func (s Slot) stage(ctx context.Context, dir string, r *Release) error {
	if err := errors.Join(durable.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, files), 0o700)); err != nil {
		return err
	}
	r.Bundles = make([][]byte, len(r.Plays))
	for i, play := range r.Plays {
		if err := s.Blobs.read(play.Ref, func(src io.Reader) (err error) { r.Bundles[i], err = play.Read(src); return err }); err != nil {
			return err
		}
	}
	if err := s.shelveSecrets(dir, r); err != nil {
		return err
	}
	if err := s.layOut(ctx, filepath.Join(dir, files), r); err != nil || s.Volatile {
		return err
	}
	if r.Checkout == "" {
		stampUnpacked(dir, r)
	}
	plain, err := wire.Encode(r)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, document), s.Key.Seal(plain))
}

// layOut writes a release's files under dir, or into its checkout.
func (s Slot) layOut(ctx context.Context, dir string, r *Release) error {
	if r.Checkout != "" {
		return s.checkoutOf(r).update(ctx, r, s.unpack)
	}
	return s.unpack(ctx, dir, r.entries())
}

// exchange puts the folder from in the place of to.
func exchange(from, to string) error {
	if unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	// There is no former folder, or the file system cannot exchange. A crash between
	// these steps leaves no release, and the next run pulls it again.
	aside := to + ".old"
	if err := durable.RemoveAll(aside); err != nil {
		return err
	}
	if err := os.Rename(to, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		_ = os.Rename(aside, to)
		return err
	}
	return durable.RemoveAll(aside)
}

// Clear removes the installed release.
func (s Slot) Clear() error {
	if err := os.Remove(filepath.Join(s.Dir, current, document)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.RemoveAll(filepath.Join(s.Dir, current))
}
