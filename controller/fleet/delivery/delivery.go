// Package delivery hands a host its part of a release: the manifest, the key that opens
// it, and the blobs that it names.
//
// A host gets nothing of a release that it is neither to run nor to serve, no key but that of
// its own envelope, and no blob that its own listings do not name.
package delivery

import (
	"bytes"
	"io"
	"slices"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/memo"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// HostRelease is one host's part of one release.
type HostRelease struct {
	Release  store.Release
	Stored   store.Manifest
	Manifest release.Manifest // Stored, decoded
}

// Load returns the part of a release that a row assigns, whether or not its host has been admitted.
func Load(tx *store.Tx, row store.Assignment) (*HostRelease, error) {
	part := &HostRelease{}
	part.Release, _ = tx.Releases().Get(row.Sequence)
	part.Stored, _ = tx.Manifests().Get(row.Sequence, row.Target)
	return part, wire.Decode(part.Stored.Signed.Document, &part.Manifest)
}

// LoadAdmitted returns a host's part of a release, if the host has been admitted to it,
// or called on to serve it.
func LoadAdmitted(tx *store.Tx, host string, sequence uint64) (*HostRelease, error) {
	row, err := access.Admitted(tx, host, sequence)
	if err != nil {
		row, err = access.Serving(tx, host, sequence)
	}
	if err != nil {
		return nil, err
	}
	return Load(tx, row)
}

// Deliverer reads releases out of the store. It remembers what every host of a rollout
// asks for: small blobs, and what each listing names.
type Deliverer struct {
	Core     *core.Core
	blobs    memo.Memo[[]byte]
	listings memo.Memo[[]release.Ref]
}

func (d *Deliverer) loadAdmitted(host string, sequence uint64) (*HostRelease, error) {
	return core.Query(d.Core, func(tx *store.Tx) (*HostRelease, error) { return LoadAdmitted(tx, host, sequence) })
}

// Deliver returns a host's manifest of a release, with its key and its listings.
func (d *Deliverer) Deliver(host store.Host, sequence uint64) (*api.Delivery, error) {
	part, err := d.loadAdmitted(host.Name, sequence)
	if err != nil {
		return nil, err
	}
	delivery, err := d.Wrap(part, host)
	if err != nil {
		return nil, err
	}
	for _, ref := range part.Manifest.Listings {
		listing, err := d.Blob(ref.Digest)
		if err != nil {
			return nil, err
		}
		delivery.Listings = append(delivery.Listings, listing)
	}
	return delivery, nil
}

// Wrap returns a delivery with no listings. It wraps the key of the part's envelope, and
// of no other, to the host.
func (d *Deliverer) Wrap(part *HostRelease, host store.Host) (*api.Delivery, error) {
	secret, err := d.Core.Keys.SecretOf(part.Release)
	if err != nil {
		return nil, err
	}
	key, err := host.SealKey.Wrap(release.HostKey(secret, part.Stored.Target))
	if err != nil {
		return nil, err
	}
	return &api.Delivery{Manifest: part.Stored.Signed, Key: key}, nil
}

// Blob returns a whole sealed blob, which the caller must not change.
func (d *Deliverer) Blob(digest seal.Digest) ([]byte, error) {
	return d.blobs.Get(digest, func() ([]byte, int, error) {
		var data bytes.Buffer
		err := d.Core.Store.CopyBlob(&data, digest, 0)
		return data.Bytes(), data.Cap(), err
	})
}

// Download is blobs that a host may have, end to end.
type Download struct {
	// Size is how many bytes CopyTo writes.
	Size      int64
	deliverer *Deliverer
	refs      []release.Ref
	offset    int64 // into the first blob
}

// Fetch checks a host's request for blobs, and returns them ready to be streamed.
func (d *Deliverer) Fetch(host store.Host, request *api.Fetch) (*Download, error) {
	part, err := d.loadAdmitted(host.Name, request.Sequence)
	if err != nil {
		return nil, err
	}
	refs, err := d.findBlobs(part, request.Blobs)
	if err != nil {
		return nil, err
	}
	offset := request.Offset
	withinFirst := len(refs) > 0 && offset > 0 && offset < refs[0].Size
	if offset != 0 && !withinFirst {
		return nil, api.Errorf(api.Invalid, "cannot fetch from byte %d: the first blob is not that long", offset)
	}
	download := &Download{Size: -offset, deliverer: d, refs: refs, offset: offset}
	for _, ref := range refs {
		download.Size += ref.Size
	}
	return download, nil
}

// findBlobs returns the blobs that a host asks for, if its part of the release has them all.
func (d *Deliverer) findBlobs(part *HostRelease, digests []seal.Digest) ([]release.Ref, error) {
	index := make(map[seal.Digest]int, len(digests))
	for i, digest := range digests {
		index[digest] = i
	}
	refs := make([]release.Ref, len(digests))
	for _, listing := range part.Manifest.Listings {
		named, err := d.blobsOf(listing.Digest)
		if err != nil {
			return nil, err
		}
		for _, ref := range named {
			if i, asked := index[ref.Digest]; asked {
				refs[i] = ref
			}
		}
	}
	if i := slices.Index(refs, release.Ref{}); i >= 0 {
		return nil, api.Errorf(api.NotFound, "release %d has no blob %s for this host, or it was asked for twice", part.Release.Sequence, digests[i])
	}
	return refs, nil
}

// blobsOf returns a listing and the blobs that it names.
func (d *Deliverer) blobsOf(listing seal.Digest) ([]release.Ref, error) {
	const refSize = len(seal.Digest{}) + 8
	return d.listings.Get(listing, func() ([]release.Ref, int, error) {
		named, err := core.Query(d.Core, func(tx *store.Tx) ([]release.Ref, error) { return tx.Blobs().OfListing(listing), nil })
		return named, len(named) * refSize, err
	})
}

// CopyTo streams the blobs. It holds no transaction while out is written.
func (d *Download) CopyTo(out io.Writer) error {
	offset := d.offset
	for _, ref := range d.refs {
		if err := d.deliverer.copyBlob(out, ref, offset); err != nil {
			return err
		}
		offset = 0
	}
	return nil
}

func (d *Deliverer) copyBlob(out io.Writer, ref release.Ref, offset int64) error {
	if ref.Size > memo.MaxItem {
		return d.Core.Store.CopyBlob(out, ref.Digest, offset)
	}
	data, err := d.Blob(ref.Digest)
	if err != nil {
		return err
	}
	_, err = out.Write(data[min(offset, int64(len(data))):])
	return err
}
