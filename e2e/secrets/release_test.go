package secrets

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"krikri/agent/pull"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

func (s *site) identity(host string) (identity api.Identity) {
	s.check(wire.Decode(s.readFile(filepath.Join(s.State(host), "identity")), &identity))
	return identity
}

// openRelease fetches a release as a host, and returns all of it that the host's keys open.
func (s *site) openRelease(host string, sequence uint64) evidence {
	identity := s.identity(host)
	client := pull.New(identity, func(api.Identity) {})
	defer client.Close()
	// A host is given a release when it checks in.
	_, err := client.CheckIn(s.t.Context(), &api.CheckIn{})
	s.check(err)
	delivery, err := client.Delivery(s.t.Context(), sequence)
	s.check(err)
	var manifest release.Manifest
	s.check(identity.Signer.Verify(delivery.Manifest, &manifest))
	key, err := identity.SealKey.Unwrap(delivery.Key)
	s.check(err)
	envelope, err := manifest.Open(key)
	s.check(err)

	opened := evidence{"the manifest": string(delivery.Manifest.Document), "the envelope": string(envelope.Share)}
	for i, blob := range envelope.Listings {
		name := fmt.Sprint("listing ", i)
		text, err := blob.Read(bytes.NewReader(delivery.Listings[i]))
		s.check(err)
		opened[name] = string(text)
		listing, err := blob.ReadListing(bytes.NewReader(delivery.Listings[i]))
		s.check(err)
		for part, blob := range blobsOf(listing) {
			s.check(client.Fetch(s.t.Context(), sequence, []release.Ref{blob.Ref}, 0, func(_ release.Ref, sealed io.Reader) error {
				content, err := blob.Read(sealed)
				opened[name+", "+part] = string(content)
				return err
			}))
		}
	}
	return opened
}

// blobsOf returns the blobs to which a listing has the keys, by what each holds.
func blobsOf(listing *release.Listing) map[string]release.Blob {
	blobs := map[string]release.Blob{}
	if listing.Play != nil {
		blobs["the play"] = *listing.Play
	}
	for i, annex := range listing.Annexes {
		blobs[fmt.Sprint("annex ", i)] = annex
	}
	for _, file := range slices.Concat(listing.Files, listing.Outline) {
		if file.Content != nil {
			blobs[file.Path] = *file.Content
		}
	}
	return blobs
}
