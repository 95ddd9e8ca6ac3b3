// Package parcels serves hosts across an air gap: it packs their orders and releases
// into a parcel, and takes in the parcels that carry their reports.
//
// The rules are those for a host that calls. An export admits its hosts to the releases
// that it carries, and wraps each key to its own host. An import counts only if the key
// of an enrolled host has signed it, and importing twice is harmless.
package parcels

import (
	"fmt"
	"io"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/delivery"
	"krikri/controller/fleet/inspect"
	"krikri/controller/fleet/orders"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/parcel"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Exporter makes parcels of releases.
type Exporter struct {
	Core      *core.Core
	Deliverer *delivery.Deliverer
	Inspector *inspect.Inspector
}

// Parcel is a parcel that is ready to be streamed.
type Parcel struct {
	Summary operator.Export
	store   *store.Store
	head    []byte
	blobs   []release.Ref
}

// CopyTo streams the parcel. It holds no transaction while out is written.
func (p *Parcel) CopyTo(out io.Writer) error {
	if _, err := out.Write(p.head); err != nil {
		return err
	}
	for _, ref := range p.blobs {
		if err := p.store.CopyBlob(out, ref.Digest, 0); err != nil {
			return err
		}
	}
	return nil
}

// packingList is a parcel in the making.
type packingList struct {
	summary    operator.Export
	contents   parcel.Contents
	recipients []recipient
	packed     map[seal.Digest]bool
	noted      map[operator.Note]bool
}

// recipient is one host of a parcel.
type recipient struct {
	host     store.Host
	draft    orders.Draft
	releases []*delivery.HostRelease
	// received holds the numbers of the host's reports that the store has, by run.
	received map[string]int64
}

// Export makes a parcel for the enrolled hosts that a request selects.
func (e *Exporter) Export(by access.Operator, request operator.ExportRequest) (*Parcel, error) {
	list := &packingList{
		noted:    map[operator.Note]bool{},
		summary:  operator.Export{Unenrolled: []string{}, Notes: []operator.Note{}},
		contents: parcel.Contents{Fleet: e.Core.Keys.Ring().Fleet, Issued: e.Core.Now()},
		packed:   map[seal.Digest]bool{},
	}
	err := e.Core.Store.Read(func(tx *store.Tx) error { return e.gather(tx, list, request) })
	if err != nil {
		return nil, err
	}
	for _, to := range list.recipients {
		if err := e.addPart(list, to); err != nil {
			return nil, err
		}
	}
	head, err := parcel.Head(&list.contents, e.Core.Keys.Ring())
	if err != nil {
		return nil, api.Errorf(api.TooLarge, "%v", err)
	}
	err = e.Core.Act(by.Name, "export", func(tx *core.Change) (string, error) {
		for _, to := range list.recipients {
			to.draft.Admit(tx.Tx)
		}
		return fmt.Sprintf("%s, hosts: %d", request.Pattern, len(list.recipients)), nil
	})
	if err != nil {
		return nil, err
	}
	list.summary.Size += int64(len(head))
	return &Parcel{Summary: list.summary, store: e.Core.Store, head: head, blobs: list.contents.Blobs}, nil
}

// gather reads the recipients, their releases and the blobs that these need.
func (e *Exporter) gather(tx *store.Tx, list *packingList, request operator.ExportRequest) error {
	census := e.Core.Census(tx, request.Pattern)
	names, err := census.Match(request.Pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		host, found := tx.Hosts().Get(name)
		switch {
		case found && !host.Revoked:
			if err := list.addRecipient(tx, host, request.Since); err != nil {
				return err
			}
		case !census.IsPool(name):
			list.summary.Unenrolled = append(list.summary.Unenrolled, name)
		}
	}
	if len(list.recipients) == 0 {
		return api.Errorf(api.NotFound, "cannot export to %q: no such host is enrolled; enrol one with krikri-controller token HOST --offline", request.Pattern)
	}
	return nil
}

// addRecipient adds a host. With since, it leaves out the blobs of the releases on which the host last reported.
func (l *packingList) addRecipient(tx *store.Tx, host store.Host, since bool) error {
	to := recipient{host: host, draft: orders.ForParcel(tx, host, l.contents.Issued), received: tx.Runs().Numbers(host.Name)}
	for _, offer := range to.draft.Orders.Offers {
		row, _ := tx.Assignments().Get(host.Name, offer.Sequence)
		part, err := delivery.Load(tx, row)
		if err != nil {
			return err
		}
		var held map[seal.Digest]bool
		if since {
			held, err = blobsHeld(tx, host.Name, offer.Slot)
			if err != nil {
				return err
			}
		}
		l.addBlobs(tx, part, held)
		to.releases = append(to.releases, part)
	}
	l.recipients = append(l.recipients, to)
	l.summary.Hosts = append(l.summary.Hosts, host.Name)
	return nil
}

// blobsHeld returns the blobs of the last release of a slot that a host has reported running.
func blobsHeld(tx *store.Tx, host string, slot release.Slot) (map[seal.Digest]bool, error) {
	sequence := tx.Runs().LastApplied(host, slot)
	if sequence == 0 {
		return nil, nil
	}
	part, err := delivery.LoadAdmitted(tx, host, sequence)
	if err != nil {
		return nil, err
	}
	held := map[seal.Digest]bool{}
	for _, listing := range part.Manifest.Listings {
		for _, ref := range tx.Blobs().OfListing(listing.Digest) {
			held[ref.Digest] = true
		}
	}
	return held, nil
}

// addBlobs adds those of a release's blobs that the host does not hold. The listings always go along.
func (l *packingList) addBlobs(tx *store.Tx, part *delivery.HostRelease, held map[seal.Digest]bool) {
	for _, listing := range part.Manifest.Listings {
		for _, ref := range tx.Blobs().OfListing(listing.Digest) {
			needed := ref == listing || !held[ref.Digest]
			if needed && !l.packed[ref.Digest] {
				l.packed[ref.Digest] = true
				l.contents.Blobs = append(l.contents.Blobs, ref)
				l.summary.Size += ref.Size
			}
		}
	}
}

// addPart adds a recipient's orders and keys, if its plays can run with no network.
func (e *Exporter) addPart(list *packingList, to recipient) error {
	part := parcel.Part{Host: to.host.Name, Orders: to.draft.Orders, Received: to.received}
	for _, r := range to.releases {
		notes, err := e.Inspector.AirGap(r, to.host.Name)
		if err != nil {
			return err
		}
		for _, note := range notes {
			if !list.noted[note] {
				list.noted[note] = true
				list.summary.Notes = append(list.summary.Notes, note)
			}
		}
		wrapped, err := e.Deliverer.Wrap(r, to.host)
		if err != nil {
			return err
		}
		part.Deliveries = append(part.Deliveries, *wrapped)
	}
	list.contents.Parts = append(list.contents.Parts, part)
	return nil
}
