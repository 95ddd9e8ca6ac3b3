// Package parcel is the files that carry releases to hosts with no network, and
// reports back from them.
//
// A release parcel is a line of text, the length of its cover, the cover, and then
// the blobs that the cover lists. The fleet's authority signs the cover, as it
// would vouch for a connection; the releases inside have their own signatures.
package parcel

import (
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

const (
	releaseMagic = "krikri release parcel\n"
	maxCover     = release.MaxDocument
)

// Contents says what a release parcel holds.
type Contents struct {
	Fleet string `cbor:"1,keyasint"`
	// Issued orders parcels, so that an old one cannot undo a halt or a retirement.
	Issued time.Time     `cbor:"2,keyasint"`
	Parts  []Part        `cbor:"3,keyasint"`
	Blobs  []release.Ref `cbor:"4,keyasint,omitempty"`
}

// Format frames a parcel's contents.
func (*Contents) Format() wire.Format { return wire.Format{Name: "parcel", Version: 1} }

// Part is what a parcel has for one host.
type Part struct {
	Host   string     `cbor:"1,keyasint"`
	Orders api.Orders `cbor:"2,keyasint"`
	// Deliveries go with Orders.Offers. Their listings are among the blobs.
	Deliveries []api.Delivery `cbor:"3,keyasint,omitempty"`
	// Received gives, by run, the number of each report that the controller has.
	Received map[string]int64 `cbor:"4,keyasint,omitempty"`
}

type cover struct {
	Contents    release.Signed `cbor:"1,keyasint"`
	Authorities [][]byte       `cbor:"2,keyasint"`
}

func (*cover) Format() wire.Format { return wire.Format{Name: "parcel-cover", Version: 1} }

// Authority signs covers.
type Authority interface {
	Chain() [][]byte
	Sign(digest []byte) ([]byte, error)
}

// Head returns all of a parcel that comes before its blobs.
func Head(contents *Contents, authority Authority) ([]byte, error) {
	document, err := wire.Encode(contents)
	if err != nil {
		return nil, err
	}
	digest := seal.Sum(document)
	signature, err := authority.Sign(digest[:])
	if err != nil {
		return nil, err
	}
	data, err := wire.Encode(&cover{Contents: release.Signed{Document: document, Signature: signature}, Authorities: authority.Chain()})
	if err != nil {
		return nil, err
	}
	if len(data) > maxCover {
		return nil, fmt.Errorf("cannot put that many hosts in one parcel: their manifests are over %d MiB", maxCover>>20)
	}
	return append(binary.BigEndian.AppendUint32([]byte(releaseMagic), uint32(len(data))), data...), nil
}

// The errors of Open that a caller treats differently.
var (
	ErrNoParcel   = errors.New("it is not a parcel of releases; make one with krikri-controller export")
	ErrIncomplete = errors.New("it is cut short; copy it again")
)

// Parcel is an open release parcel, whose cover has been verified.
type Parcel struct {
	Contents
	// Pin is of the newest authority that the parcel shows.
	Pin   api.Pin
	blobs map[seal.Digest]*io.SectionReader
}

// Open reads the cover of a parcel of size bytes, from the fleet with that pin.
func Open(file io.ReaderAt, size int64, pin api.Pin) (*Parcel, error) {
	start := make([]byte, len(releaseMagic)+4)
	n, err := file.ReadAt(start, 0)
	switch known := min(n, len(releaseMagic)); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(start[:known]) != releaseMagic[:known]:
		return nil, ErrNoParcel
	}
	offset := int64(len(start))
	length := int64(binary.BigEndian.Uint32(start[len(releaseMagic):]))
	if length > maxCover {
		return nil, errors.New("it is damaged: its cover is too long")
	}
	if size < offset+length {
		return nil, ErrIncomplete
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(file, offset, length), data); err != nil {
		return nil, err
	}
	p := &Parcel{blobs: map[seal.Digest]*io.SectionReader{}}
	if err := p.uncover(data, pin); err != nil {
		return nil, err
	}
	offset += length
	for _, ref := range p.Blobs {
		if ref.Size < 0 || ref.Size > size-offset {
			return nil, ErrIncomplete
		}
		p.blobs[ref.Digest] = io.NewSectionReader(file, offset, ref.Size)
		offset += ref.Size
	}
	if offset != size {
		return nil, errors.New("it is damaged: it goes on past its end")
	}
	return p, nil
}

func (p *Parcel) uncover(data []byte, pin api.Pin) error {
	var c cover
	if err := wire.DecodeFlat(data, &c); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	var authorities []*x509.Certificate
	for _, der := range c.Authorities {
		authority, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("it is damaged: %w", err)
		}
		authorities = append(authorities, authority)
	}
	var err error
	if p.Pin, err = pin.Vouch(authorities); err != nil {
		return errors.New("it is from another fleet, or from before its authority was replaced")
	}
	digest := seal.Sum(c.Contents.Document)
	if key, ok := authorities[0].PublicKey.(*ecdsa.PublicKey); !ok || !ecdsa.VerifyASN1(key, digest[:], c.Contents.Signature) {
		return errors.New("it is damaged or altered: its signature does not match")
	}
	return wire.Decode(c.Contents.Document, &p.Contents)
}

// Blob returns a reader of one blob, or nil if the parcel leaves it out.
func (p *Parcel) Blob(ref release.Ref) io.Reader {
	if section := p.blobs[ref.Digest]; section != nil && section.Size() == ref.Size {
		return io.NewSectionReader(section, 0, ref.Size)
	}
	return nil
}

// Verify checks every blob against its digest, and tells progress how far it is.
func (p *Parcel) Verify(ctx context.Context, progress func(done, total int64)) error {
	var done, total int64
	for _, ref := range p.Blobs {
		total += ref.Size
	}
	for _, ref := range p.Blobs {
		sum := sha256.New()
		blob := p.Blob(ref)
		for left := ref.Size; left > 0 && blob != nil; {
			n, err := io.CopyN(sum, blob, min(left, 4<<20))
			if err = errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
			left -= n
			done += n
			progress(done, total)
		}
		if seal.Digest(sum.Sum(nil)) != ref.Digest {
			return errors.New("it is damaged: a file in it does not match its digest; copy it again")
		}
	}
	return nil
}

// Delivery returns the nth delivery of a part, with its listings.
func (p *Parcel) Delivery(part *Part, n int) (*api.Delivery, error) {
	if n >= len(part.Deliveries) {
		return nil, errors.New("the parcel lacks its manifest")
	}
	delivery := part.Deliveries[n]
	var manifest release.Manifest
	if err := wire.Decode(delivery.Manifest.Document, &manifest); err != nil {
		return nil, err
	}
	for _, ref := range manifest.Listings {
		blob := p.Blob(ref)
		if blob == nil || ref.Size > release.MaxDocument {
			return nil, errors.New("the parcel lacks its list of files")
		}
		listing, err := io.ReadAll(blob)
		if err != nil {
			return nil, err
		}
		delivery.Listings = append(delivery.Listings, listing)
	}
	return &delivery, nil
}
