package server

import (
	"bytes"
	"fmt"
	"strconv"

	"krikri/controller/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// grant is one host's part of one release.
type grant struct {
	release  store.Release
	stored   store.Manifest
	manifest release.Manifest
}

// admitted returns a host's row of a release, if it has been admitted to it. The
// refusal does not tell whether the release exists.
func admitted(tx *store.Tx, host string, sequence uint64) (store.Assignment, error) {
	row, found := tx.Assignment(host, sequence)
	if !found || !row.Admitted {
		return row, api.Errorf(api.NotFound, "host %q has not been given a release %d", host, sequence)
	}
	return row, nil
}

func grantOf(tx *store.Tx, row store.Assignment) (*grant, error) {
	g := &grant{}
	g.release, _ = tx.Release(row.Sequence)
	g.stored, _ = tx.Manifest(row.Sequence, row.Target)
	return g, wire.Decode(g.stored.Signed.Document, &g.manifest)
}

func admittedGrant(tx *store.Tx, host string, sequence uint64) (*grant, error) {
	row, err := admitted(tx, host, sequence)
	if err != nil {
		return nil, err
	}
	return grantOf(tx, row)
}

func (s *Server) secretOf(r store.Release) (seal.Key, error) {
	secret, err := s.ring.Load().SealKey.Unwrap(r.Secret)
	if err != nil {
		return secret, fmt.Errorf("cannot open the secret of release %d: %w", r.Sequence, err)
	}
	return secret, nil
}

func (s *Server) blobBytes(digest seal.Digest) ([]byte, error) {
	var data bytes.Buffer
	err := s.store.CopyBlob(&data, digest, 0)
	return data.Bytes(), err
}

// delivery wraps the key of a grant's envelope, and of no other, to the host.
func (s *Server) delivery(g *grant, host store.Host) (*api.Delivery, error) {
	secret, err := s.secretOf(g.release)
	if err != nil {
		return nil, err
	}
	delivery := &api.Delivery{Manifest: g.stored.Signed}
	if delivery.Key, err = host.SealKey.Wrap(release.HostKey(secret, g.stored.Target)); err != nil {
		return nil, err
	}
	for _, ref := range g.manifest.Listings {
		listing, err := s.blobBytes(ref.Digest)
		if err != nil {
			return nil, err
		}
		delivery.Listings = append(delivery.Listings, listing)
	}
	return delivery, nil
}

func (s *Server) deliver(c *call) error {
	sequence, _ := strconv.ParseUint(c.PathValue("release"), 10, 63)
	var g *grant
	err := s.store.Read(func(tx *store.Tx) (err error) {
		g, err = admittedGrant(tx, c.host.Name, sequence)
		return err
	})
	if err != nil {
		return err
	}
	delivery, err := s.delivery(g, c.host)
	if err != nil {
		return err
	}
	return c.sendDocument(delivery)
}

// blobSizes returns every blob that the grant's holder may have.
func (g *grant) blobSizes(tx *store.Tx) map[seal.Digest]int64 {
	sizes := map[seal.Digest]int64{}
	for _, listing := range g.manifest.Listings {
		for _, ref := range tx.ListingBlobs(listing.Digest) {
			sizes[ref.Digest] = ref.Size
		}
	}
	return sizes
}

func (s *Server) fetch(c *call) error {
	var request api.Fetch
	if err := c.readDocument(&request); err != nil {
		return err
	}
	var total int64
	err := s.store.Read(func(tx *store.Tx) error {
		g, err := admittedGrant(tx, c.host.Name, request.Sequence)
		if err != nil {
			return err
		}
		sizes := g.blobSizes(tx)
		for _, digest := range request.Blobs {
			if sizes[digest] == 0 {
				return api.Errorf(api.NotFound, "release %d has no blob %s for host %q, or it was asked for twice", request.Sequence, digest, c.host.Name)
			}
			total += sizes[digest]
			delete(sizes, digest)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", octets)
	c.w.Header().Set("Content-Length", strconv.FormatInt(total, 10))
	for _, digest := range request.Blobs {
		if err := s.store.CopyBlob(c, digest, 0); err != nil {
			return err
		}
	}
	return nil
}
