package server

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// contents opens a host's newest releases as the host would, and lists what is in them.
func (s *Server) contents(c *call) error {
	contents := operator.Contents{Host: c.PathValue("host"), Assignments: []operator.Received{}}
	grants := map[release.Slot]*grant{}
	err := s.store.Read(func(tx *store.Tx) (err error) {
		rows := tx.AssignmentsOf(contents.Host)
		if _, enrolled := tx.Host(contents.Host); !enrolled && len(rows) == 0 {
			return survey.NoHost(contents.Host)
		}
		for _, row := range rows {
			if grants[row.Slot] == nil && err == nil {
				grants[row.Slot], err = grantOf(tx, row)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, slot := range slices.Sorted(maps.Keys(grants)) {
		received, err := s.newOpener().received(grants[slot])
		if err != nil {
			return err
		}
		contents.Assignments = append(contents.Assignments, *received)
	}
	return c.sendJSON(contents)
}

// opener opens releases as their hosts would, and what hosts share only once.
type opener struct {
	*Server
	secrets  map[uint64]seal.Key
	listings map[seal.Digest]*opened
}

// opened is a listing, with the prints of its play.
type opened struct {
	*release.Listing
	document  []byte // of its play
	digest    seal.Digest
	prints    []operator.Print
	filesRead bool
}

func (s *Server) newOpener() *opener {
	return &opener{Server: s, secrets: map[uint64]seal.Key{}, listings: map[seal.Digest]*opened{}}
}

// open returns a grant's own document, and its listings.
func (o *opener) open(g *grant) (share []byte, listings []*opened, err error) {
	secret, known := o.secrets[g.release.Sequence]
	if !known {
		if secret, err = o.secretOf(g.release); err != nil {
			return nil, nil, err
		}
		o.secrets[g.release.Sequence] = secret
	}
	envelope, err := g.manifest.Open(release.HostKey(secret, g.stored.Target))
	if err != nil {
		return nil, nil, err
	}
	for _, blob := range envelope.Listings {
		digest := blob.Ref.Digest
		if o.listings[digest] == nil {
			if o.listings[digest], err = o.listing(blob); err != nil {
				return nil, nil, err
			}
		}
		listings = append(listings, o.listings[digest])
	}
	return envelope.Share, listings, nil
}

// describe is open, with the prints of the grant's own document.
func (o *opener) describe(g *grant) (own []operator.Print, listings []*opened, err error) {
	share, listings, err := o.open(g)
	if err == nil && o.DescribeShare != nil {
		own, err = o.DescribeShare(share)
	}
	return own, listings, err
}

func (o *opener) listing(blob release.Blob) (*opened, error) {
	sealed, err := o.blobBytes(blob.Ref.Digest)
	if err != nil {
		return nil, err
	}
	listing := &opened{digest: blob.Ref.Digest}
	if listing.Listing, err = blob.ReadListing(bytes.NewReader(sealed)); err != nil || listing.Play == nil {
		return listing, err
	}
	var play bytes.Buffer
	err = o.extract(&play, listing.Play)
	if listing.document = play.Bytes(); err == nil && o.DescribeBundle != nil {
		listing.prints, err = o.DescribeBundle(listing.document)
	}
	return listing, err
}

// extract streams the content of a blob.
func (o *opener) extract(w io.Writer, blob *release.Blob) error {
	sealed, pipe := io.Pipe()
	defer sealed.Close()
	go func() { pipe.CloseWithError(o.store.CopyBlob(pipe, blob.Ref.Digest, 0)) }()
	return blob.Extract(w, sealed)
}

func (o *opener) received(g *grant) (*operator.Received, error) {
	m := &g.manifest
	received := &operator.Received{
		Assignment: m.Assignment, Mode: m.Mode, Release: m.Sequence, Groups: append([]string{}, g.stored.Groups...),
		Variables: []string{}, Plays: []string{}, Files: []operator.File{},
	}
	if m.Pool {
		received.Pool = m.Host
	}
	prints, listings, err := o.describe(g)
	if err != nil {
		return nil, err
	}
	files := map[string]release.File{}
	for _, listing := range listings {
		prints = append(prints, listing.prints...)
		for _, file := range listing.Files {
			files[file.Path] = file
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file := files[path]
		entry := operator.File{Path: path, Type: "directory", Mode: fmt.Sprintf("%04o", file.Mode), Link: file.Link}
		if file.Content != nil {
			entry.Type, entry.Size = "file", file.Content.Length
		} else if file.Link != "" {
			entry.Type = "link"
		}
		received.Files = append(received.Files, entry)
	}
	for _, one := range prints {
		switch one.Part.Kind {
		case operator.PlayPart:
			received.Plays = append(received.Plays, one.Part.Name)
		case operator.VariablePart:
			received.Variables = append(received.Variables, one.Part.Name)
		}
	}
	slices.Sort(received.Variables)
	received.Variables = slices.Compact(received.Variables)
	return received, nil
}
