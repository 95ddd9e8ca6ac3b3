package cache

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// Release is a release that has been verified and opened.
type Release struct {
	Manifest release.Manifest `cbor:"1,keyasint"` // without its envelope
	Share    []byte           `cbor:"2,keyasint,omitempty"`
	// Bundles is the content of Plays, once the release is installed.
	Bundles [][]byte       `cbor:"3,keyasint,omitempty"`
	Plays   []release.Blob `cbor:"4,keyasint,omitempty"`
	Files   []release.File `cbor:"5,keyasint,omitempty"` // by path
	// Outline holds the folders, links and placeholders that lie where Files has nothing.
	Outline []release.File `cbor:"6,keyasint,omitempty"`
	// Checkout is the project's top, if this host is a control machine.
	Checkout string `cbor:"7,keyasint,omitempty"`
}

// Format frames an installed release.
func (*Release) Format() wire.Format { return wire.Format{Name: "installed", Version: 1} }

// Refs returns the blobs from which the release is installed.
func (r *Release) Refs() (refs []release.Ref) {
	for _, play := range r.Plays {
		refs = append(refs, play.Ref)
	}
	return append(refs, (&release.Listing{Files: r.Files}).Refs()...)
}

// entries returns all that is laid out of the release, sorted by path. A link or a
// placeholder through which the release names files gives way to a folder.
func (r *Release) entries() []release.File {
	files := r.plainFiles()
	byPath := map[string]release.File{}
	for _, file := range slices.Concat(r.Outline, files) {
		byPath[file.Path] = file
	}
	// What the outline says lies behind a link of Files is not laid out.
	isKeptLink := map[string]bool{}
	for _, file := range files {
		isKeptLink[file.Path] = file.Link != ""
	}
	for _, file := range files {
		for dir := path.Dir(file.Path); dir != "/"; dir = path.Dir(dir) {
			if above, ok := byPath[dir]; ok && !isFolder(above) {
				byPath[dir] = release.File{Path: dir}
				isKeptLink[dir] = false
			}
		}
	}
	for _, file := range r.Outline {
		for dir := path.Dir(file.Path); dir != "/"; dir = path.Dir(dir) {
			if isKeptLink[dir] {
				delete(byPath, file.Path)
			}
		}
	}
	return sortedByPath(byPath)
}

func sortedByPath(byPath map[string]release.File) []release.File {
	var files []release.File
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		files = append(files, byPath[name])
	}
	return files
}

// Expected is what a delivery must be.
type Expected struct {
	Slot     release.Slot
	Sequence uint64
	// Floor is the newest release that the slot has held.
	Floor uint64
	Now   time.Time
}

// Accept verifies a delivery and opens it. Its error is the reason for refusing it.
func Accept(delivery *api.Delivery, identity *api.Identity, want Expected) (*Release, error) {
	r := &Release{}
	if err := identity.Signer.Verify(delivery.Manifest, &r.Manifest); err != nil {
		return nil, err
	}
	if err := check(&r.Manifest, identity.Credential, want); err != nil {
		return nil, err
	}
	key, err := identity.SealKey.Unwrap(delivery.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot open its key: %w", err)
	}
	envelope, err := r.Manifest.Open(key)
	if err != nil {
		return nil, err
	}
	if len(delivery.Listings) != len(envelope.Listings) {
		return nil, errors.New("it is cut short")
	}
	files := map[string]release.File{}
	for i, blob := range envelope.Listings {
		listing, err := blob.ReadListing(bytes.NewReader(delivery.Listings[i]))
		if err != nil {
			return nil, fmt.Errorf("cannot open its list of files: %w", err)
		}
		if listing.Play != nil {
			r.Plays = append(r.Plays, *listing.Play)
		}
		r.Plays = append(r.Plays, listing.Annexes...)
		for _, file := range listing.Files {
			if file.Replaces(files[file.Path]) {
				files[file.Path] = file
			}
		}
		r.Outline = append(r.Outline, listing.Outline...)
		r.Checkout = cmp.Or(listing.Checkout, r.Checkout)
	}
	r.Files = sortedByPath(files)
	r.Share, r.Manifest.Envelope = envelope.Share, nil
	return r, nil
}

func check(m *release.Manifest, me api.Credential, want Expected) error {
	switch {
	case m.Fleet != me.Fleet:
		return fmt.Errorf("it is meant for fleet %s, and this host is of %s", m.Fleet, me.Fleet)
	case !m.IsFor(me.Host, me.Pool):
		return fmt.Errorf("it is meant for %q, and this is %q", m.Host, me.Host)
	case m.Mode != release.Enforce && m.Mode != release.Audit && m.Mode != release.Live:
		return fmt.Errorf("its mode %q is unknown to this agent; upgrade it", m.Mode)
	case m.Slot() != want.Slot || m.Mode != release.Live && !m.Slot().Valid():
		return fmt.Errorf("it is signed as %q (%s), and was offered as %q", m.Assignment, m.Mode, want.Slot)
	case m.Sequence != want.Sequence:
		return fmt.Errorf("it is signed as release %d", m.Sequence)
	case m.Sequence < want.Floor:
		return fmt.Errorf("it is older than release %d, which this host has had; to go back, use krikri-controller rollback", want.Floor)
	case !m.Terms.Expires.IsZero() && want.Now.After(m.Terms.Expires):
		return fmt.Errorf("it expired at %s, and this host's clock says %s", m.Terms.Expires.UTC().Format(time.RFC3339), want.Now.UTC().Format(time.RFC3339))
	}
	return nil
}
