package release

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// The limits of a release.
const (
	MaxBlob     = 64 << 30  // a file, which is always streamed
	MaxDocument = 256 << 20 // a play, a listing or a delivery, which are held in memory
	MaxPath     = 4096
)

// OpenedRoot is the folder of a release that holds the plain text of its secret files.
const OpenedRoot = "/.opened"

// Ref names encrypted content by its digest and length.
type Ref struct {
	_      struct{} `cbor:",toarray"`
	Digest seal.Digest
	Size   int64
}

// Blob is a Ref with all that is needed to read it.
type Blob struct {
	Ref      Ref      `cbor:"1,keyasint"`
	Key      seal.Key `cbor:"2,keyasint"`
	Length   int64    `cbor:"3,keyasint"`           // of the content
	Deflated bool     `cbor:"4,keyasint,omitempty"` // compressed before it was encrypted
}

// Extract writes the content of the sealed bytes in src to dst. An error that
// wraps seal.ErrOpen means that they are not the blob's; dst is then to be dropped.
func (b Blob) Extract(dst io.Writer, src io.Reader) error {
	var packed bytes.Buffer
	out := dst
	sum := sha256.New()
	if b.Deflated {
		out = &packed
	}
	if err := b.Key.OpenStream(out, io.TeeReader(src, sum), b.Ref.Size); err != nil {
		return err
	}
	// Other hosts hold the key too, so only the digest proves the publisher's hand.
	if seal.Digest(sum.Sum(nil)) != b.Ref.Digest {
		return seal.ErrOpen
	}
	if !b.Deflated {
		return nil
	}
	plain, err := wire.Inflate(packed.Bytes(), min(b.Length, MaxDocument))
	if err == nil {
		_, err = dst.Write(plain)
	}
	return err
}

// Read returns the content of a blob that is held in memory.
func (b Blob) Read(src io.Reader) ([]byte, error) {
	if b.Length < 0 || b.Length > MaxDocument || b.Ref.Size > seal.StreamSize(MaxDocument) {
		return nil, fmt.Errorf("cannot read a document of %d bytes: the limit is %d", b.Length, MaxDocument)
	}
	plain := bytes.NewBuffer(make([]byte, 0, b.Length))
	if err := b.Extract(plain, src); err != nil {
		return nil, err
	}
	return plain.Bytes(), nil
}

// Listing is one play and its files, or with no play a host's own files.
type Listing struct {
	Play  *Blob  `cbor:"1,keyasint,omitempty"`
	Files []File `cbor:"2,keyasint,omitempty"`
	// Outline holds entries that are laid out only where no listing has one of Files.
	Outline []File `cbor:"3,keyasint,omitempty"`
	// Checkout is the project's top, if the host is a control machine.
	Checkout string `cbor:"4,keyasint,omitempty"`
	// Annexes holds further documents, which are read as Play is.
	Annexes []Blob `cbor:"5,keyasint,omitempty"`
}

// Format frames a listing.
func (*Listing) Format() wire.Format { return wire.Format{Name: "listing", Version: 1} }

// ReadListing opens a listing, and checks its paths and sizes.
func (b Blob) ReadListing(src io.Reader) (*Listing, error) {
	plain, err := b.Read(src)
	if err != nil {
		return nil, err
	}
	var listing Listing
	if err := wire.Decode(plain, &listing); err != nil {
		return nil, err
	}
	entries := slices.Concat(listing.Files, listing.Outline)
	if listing.Checkout != "" {
		entries = append(entries, File{Path: listing.Checkout})
	}
	for _, file := range entries {
		if err := file.Validate(); err != nil {
			return nil, err
		}
	}
	return &listing, nil
}

// Refs returns the blobs that the listing names.
func (l *Listing) Refs() []Ref {
	var refs []Ref
	if l.Play != nil {
		refs = append(refs, l.Play.Ref)
	}
	for _, annex := range l.Annexes {
		refs = append(refs, annex.Ref)
	}
	for _, file := range l.Files {
		if file.Content != nil {
			refs = append(refs, file.Content.Ref)
		}
	}
	return refs
}

// File is a regular file if it has Content, a symbolic link if it has Link, a
// placeholder if it is Withheld, and otherwise a folder.
type File struct {
	Path    string `cbor:"1,keyasint"`
	Mode    uint32 `cbor:"2,keyasint,omitempty"` // as chmod takes it
	ModTime int64  `cbor:"3,keyasint,omitempty"` // in seconds of Unix time
	Content *Blob  `cbor:"4,keyasint,omitempty"`
	Link    string `cbor:"5,keyasint,omitempty"`
	// Withheld is set only in an Outline.
	Withheld bool `cbor:"6,keyasint,omitempty"`
	// Public lets other users read the file on a control machine, if its mode does.
	Public bool `cbor:"7,keyasint,omitempty"`
}

// Replaces reports whether f counts in the place of the entry that an earlier listing has
// at its path. One task may keep a link that another follows, and the content then stays.
func (f File) Replaces(earlier File) bool { return f.Link == "" || earlier.Content == nil }

// Validate rejects a file that could not be unpacked inside its folder.
func (f File) Validate() error {
	switch {
	case !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path || strings.ContainsRune(f.Path, 0):
		return fmt.Errorf("cannot have %q in a release: the path is not absolute and clean", f.Path)
	case len(f.Path) > MaxPath || len(f.Link) > MaxPath:
		return fmt.Errorf("cannot have %.200q in a release: a path may have %d bytes", f.Path, MaxPath)
	case f.Content != nil && (f.Content.Length > MaxBlob || f.Content.Ref.Size > seal.StreamSize(MaxBlob)):
		return fmt.Errorf("cannot have %q in a release: a file may have %d GiB", f.Path, MaxBlob>>30)
	}
	return nil
}

func specialBits() [3]fs.FileMode { return [3]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} }

// UnixMode returns the permissions of mode as File.Mode holds them.
func UnixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for i, special := range specialBits() {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return bits
}

// Permissions is the inverse of UnixMode.
func (f File) Permissions() fs.FileMode {
	mode := fs.FileMode(f.Mode).Perm()
	for i, special := range specialBits() {
		if f.Mode&(0o1000<<i) != 0 {
			mode |= special
		}
	}
	return mode
}
