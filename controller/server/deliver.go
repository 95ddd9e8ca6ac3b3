package server

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"

	"krikri/controller/fleet/store"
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
	secret, err := s.secrets.get(seal.Sum(r.Secret), func() (seal.Key, int, error) {
		secret, err := s.ring.Load().SealKey.Unwrap(r.Secret)
		return secret, len(secret), err
	})
	if err != nil {
		return secret, fmt.Errorf("cannot open the secret of release %d: %w", r.Sequence, err)
	}
	return secret, nil
}

// blobBytes returns a whole blob, which the caller must not change.
func (s *Server) blobBytes(digest seal.Digest) ([]byte, error) {
	return s.blobs.get(digest, func() ([]byte, int, error) {
		var data bytes.Buffer
		err := s.store.CopyBlob(&data, digest, 0)
		return data.Bytes(), data.Cap(), err
	})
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
	var g *grant
	err := s.store.Read(func(tx *store.Tx) (err error) {
		g, err = admittedGrant(tx, c.host.Name, request.Sequence)
		return err
	})
	if err != nil {
		return err
	}
	refs, err := s.granted(g, request.Blobs)
	if err != nil {
		return err
	}
	offset, total := request.Offset, -request.Offset
	if offset < 0 || offset > 0 && (len(refs) == 0 || offset >= refs[0].Size) {
		return api.Errorf(api.Invalid, "cannot fetch from byte %d: the first blob is not that long", offset)
	}
	for _, ref := range refs {
		total += ref.Size
	}
	c.w.Header().Set("Content-Type", octets)
	c.w.Header().Set("Content-Length", strconv.FormatInt(total, 10))
	out := bufio.NewWriterSize(c, int(min(total, 64<<10)))
	for _, ref := range refs {
		if err := s.sendBlob(out, ref, offset); err != nil {
			return err
		}
		offset = 0
	}
	return out.Flush()
}

// granted returns the blobs that a host asks for, if its grant has them all.
func (s *Server) granted(g *grant, digests []seal.Digest) ([]release.Ref, error) {
	refs, place := make([]release.Ref, len(digests)), make(map[seal.Digest]int, len(digests))
	for i, digest := range digests {
		place[digest] = i
	}
	for _, listing := range g.manifest.Listings {
		named, err := s.listings.get(listing.Digest, func() (named []release.Ref, size int, err error) {
			err = s.store.Read(func(tx *store.Tx) error { named = tx.ListingBlobs(listing.Digest); return nil })
			return named, len(named) * (len(seal.Digest{}) + 8), err
		})
		if err != nil {
			return nil, err
		}
		for _, ref := range named {
			if i, asked := place[ref.Digest]; asked {
				refs[i] = ref
			}
		}
	}
	if i := slices.Index(refs, release.Ref{}); i >= 0 {
		return nil, api.Errorf(api.NotFound, "release %d has no blob %s for this host, or it was asked for twice", g.release.Sequence, digests[i])
	}
	return refs, nil
}

func (s *Server) sendBlob(out io.Writer, ref release.Ref, offset int64) error {
	if ref.Size > maxMemoItem {
		return s.store.CopyBlob(out, ref.Digest, offset)
	}
	data, err := s.blobBytes(ref.Digest)
	if err == nil {
		_, err = out.Write(data[min(offset, int64(len(data))):])
	}
	return err
}
