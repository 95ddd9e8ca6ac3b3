package inspect

import (
	"bytes"
	"io"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/delivery"
	"krikri/controller/publish/preview"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// opener opens hosts' parts of releases, for one request. It opens a listing that hosts share only once.
type opener struct {
	core      *core.Core
	deliverer *delivery.Deliverer
	listings  map[seal.Digest]*openListing
}

// openListing is a listing with the document of its play.
type openListing struct {
	*release.Listing
	digest   seal.Digest
	document []byte
	// prints holds those of the play, and once filesRead is set also those of the files.
	prints    []operator.Print
	filesRead bool
	// secrets holds the labels of those in the document.
	secrets []string
}

func (i *Inspector) newOpener() *opener {
	return &opener{core: i.Core, deliverer: i.Deliverer, listings: map[seal.Digest]*openListing{}}
}

// open returns a host's own document, and its listings.
func (o *opener) open(part *delivery.HostRelease) (share []byte, listings []*openListing, err error) {
	secret, err := o.core.Keys.SecretOf(part.Release)
	if err != nil {
		return nil, nil, err
	}
	envelope, err := part.Manifest.Open(release.HostKey(secret, part.Stored.Target))
	if err != nil {
		return nil, nil, err
	}
	for _, blob := range envelope.Listings {
		listing := o.listings[blob.Ref.Digest]
		if listing == nil {
			listing, err = o.readListing(blob)
			if err != nil {
				return nil, nil, err
			}
			o.listings[blob.Ref.Digest] = listing
		}
		listings = append(listings, listing)
	}
	return envelope.Share, listings, nil
}

// describe is open, with the prints of the host's own document in its place.
func (o *opener) describe(part *delivery.HostRelease) (own []operator.Print, listings []*openListing, err error) {
	share, listings, err := o.open(part)
	if err != nil {
		return nil, nil, err
	}
	own, err = preview.Share(share)
	return own, listings, err
}

func (o *opener) readListing(blob release.Blob) (*openListing, error) {
	sealed, err := o.deliverer.Blob(blob.Ref.Digest)
	if err != nil {
		return nil, err
	}
	read, err := blob.ReadListing(bytes.NewReader(sealed))
	if err != nil {
		return nil, err
	}
	listing := &openListing{Listing: read, digest: blob.Ref.Digest}
	if listing.Play == nil {
		return listing, nil
	}
	var play bytes.Buffer
	if err := o.extract(&play, listing.Play); err != nil {
		return nil, err
	}
	listing.document = play.Bytes()
	if listing.secrets, err = preview.BundleSecrets(listing.document); err != nil {
		return nil, err
	}
	listing.prints, err = preview.Bundle(listing.document)
	return listing, err
}

// readFiles adds the prints of a listing's files to those of its play.
func (o *opener) readFiles(listing *openListing) error {
	if listing.filesRead {
		return nil
	}
	listing.filesRead = true
	for _, file := range listing.Files {
		var content func(io.Writer) error
		if file.Content != nil {
			content = func(w io.Writer) error { return o.extract(w, file.Content) }
		}
		one, err := preview.File(file, content)
		if err != nil {
			return err
		}
		listing.prints = append(listing.prints, one)
	}
	return nil
}

// extract streams the content of a blob.
func (o *opener) extract(w io.Writer, blob *release.Blob) error {
	sealed, pipe := io.Pipe()
	defer sealed.Close()
	go func() { pipe.CloseWithError(o.core.Store.CopyBlob(pipe, blob.Ref.Digest, 0)) }()
	return blob.Extract(w, sealed)
}
