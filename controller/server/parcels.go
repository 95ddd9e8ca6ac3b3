package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/parcel"
	"krikri/protocol/report"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// shipment is a parcel in the making.
type shipment struct {
	export   operator.Export
	contents parcel.Contents
	hosts    []store.Host // these three go with contents.Parts
	grants   [][]*grant
	admit    [][]uint64
	packed   map[seal.Digest]bool
}

func (s *Server) export(c *call) error {
	var request operator.ExportRequest
	if err := c.readJSON(&request); err != nil {
		return err
	}
	sh := &shipment{export: operator.Export{Unenrolled: []string{}, Notes: []operator.Note{}}, packed: map[seal.Digest]bool{}}
	sh.contents = parcel.Contents{Fleet: s.ring.Load().Fleet, Issued: s.now()}
	if err := s.store.Read(func(tx *store.Tx) error { return s.gather(tx, sh, request) }); err != nil {
		return err
	}
	if err := s.wrap(sh); err != nil {
		return err
	}
	head, err := parcel.Head(&sh.contents, s.ring.Load())
	if err != nil {
		return api.Errorf(api.TooLarge, "%v", err)
	}
	err = s.act(c, "export", func(tx *change) (string, error) {
		for i, host := range sh.hosts {
			for _, sequence := range sh.admit[i] {
				tx.Admit(host.Name, sequence)
			}
		}
		return fmt.Sprintf("%s, hosts: %d", request.Pattern, len(sh.hosts)), nil
	})
	if err != nil {
		return err
	}
	sh.export.Size += int64(len(head))
	c.w.Header().Set("Content-Type", octets)
	if err := json.NewEncoder(c).Encode(sh.export); err != nil {
		return err
	}
	if _, err := c.Write(head); err != nil {
		return err
	}
	for _, ref := range sh.contents.Blobs {
		if err := s.store.CopyBlob(c, ref.Digest, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) gather(tx *store.Tx, sh *shipment, request operator.ExportRequest) error {
	all := s.census(tx, request.Pattern)
	names, err := all.Match(request.Pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		if host, enrolled := tx.Host(name); enrolled && !host.Revoked {
			err = errors.Join(err, sh.add(tx, host, request.Since))
		} else if !all.IsPool(name) {
			sh.export.Unenrolled = append(sh.export.Unenrolled, name)
		}
	}
	if len(sh.hosts) == 0 {
		return api.Errorf(api.NotFound, "cannot export to %q: no such host is enrolled; enrol one with krikri-controller token HOST --offline", request.Pattern)
	}
	return err
}

func (sh *shipment) add(tx *store.Tx, host store.Host, since bool) error {
	// What the host last said of itself is old by now, and it will heed that itself.
	host.Disabled = nil
	orders, admit := standingOrders(tx, host, sh.contents.Issued, true)
	var grants []*grant
	for _, offer := range orders.Offers {
		row, _ := tx.Assignment(host.Name, offer.Sequence)
		g, err := grantOf(tx, row)
		if err != nil {
			return err
		}
		var has map[seal.Digest]int64
		if sequence := tx.LastApplied(host.Name, offer.Slot); since && sequence != 0 {
			former, err := admittedGrant(tx, host.Name, sequence)
			if err != nil {
				return err
			}
			has = former.blobSizes(tx)
		}
		for _, listing := range g.manifest.Listings {
			for _, ref := range tx.ListingBlobs(listing.Digest) {
				if !sh.packed[ref.Digest] && (has[ref.Digest] == 0 || ref == listing) {
					sh.packed[ref.Digest], sh.contents.Blobs = true, append(sh.contents.Blobs, ref)
					sh.export.Size += ref.Size
				}
			}
		}
		grants = append(grants, g)
	}
	sh.contents.Parts = append(sh.contents.Parts, parcel.Part{Host: host.Name, Orders: *orders, Received: tx.RunNumbers(host.Name)})
	sh.hosts, sh.grants, sh.admit = append(sh.hosts, host), append(sh.grants, grants), append(sh.admit, admit)
	sh.export.Hosts = append(sh.export.Hosts, host.Name)
	return nil
}

// wrap adds each host's deliveries, if its plays can run with no network.
func (s *Server) wrap(sh *shipment) error {
	for i, host := range sh.hosts {
		for _, g := range sh.grants[i] {
			if err := s.checkAirGap(sh, g, host.Name); err != nil {
				return err
			}
			delivery, err := s.delivery(g, host)
			if err != nil {
				return err
			}
			delivery.Listings = nil
			sh.contents.Parts[i].Deliveries = append(sh.contents.Parts[i].Deliveries, *delivery)
		}
	}
	return nil
}

func (s *Server) checkAirGap(sh *shipment, g *grant, host string) error {
	if s.AirGap == nil {
		return nil
	}
	share, listings, err := s.newOpener().open(g)
	if err != nil {
		return err
	}
	var plays [][]byte
	for _, listing := range listings {
		if listing.Play != nil {
			plays = append(plays, listing.document)
		}
	}
	notes, err := s.AirGap(host, share, plays)
	if err != nil {
		return api.Errorf(api.Conflict, "cannot export release %d of %s to %q: %v", g.manifest.Sequence, g.manifest.Assignment, host, err)
	}
	for _, note := range notes {
		if !slices.Contains(sh.export.Notes, note) {
			sh.export.Notes = append(sh.export.Notes, note)
		}
	}
	return nil
}

func (s *Server) importReports(c *call) error {
	var data []byte
	if err := c.decode(func(body []byte) error { data = body; return nil }); err != nil {
		return err
	}
	var imported operator.Imported
	err := s.act(c, "import", func(tx *change) (string, error) {
		var host store.Host
		reports, err := parcel.OpenReports(data, func(claimed *parcel.Reports) (api.HostKey, error) {
			var found bool
			if host, found = tx.Host(claimed.Host); claimed.Fleet != s.ring.Load().Fleet {
				return host.Key, errors.New("it is from another fleet")
			} else if !found || host.Revoked {
				return host.Key, fmt.Errorf("host %.260q is not enrolled, or has been revoked", claimed.Host)
			}
			return host.Key, nil
		})
		if err != nil {
			return "", api.Errorf(api.Invalid, "%v", err)
		}
		imported, err = s.addReports(tx, host, reports)
		return fmt.Sprintf("%s, reports: %d", host.Name, imported.Reports), err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(imported)
}

func (s *Server) addReports(tx *change, host store.Host, reports *parcel.Reports) (operator.Imported, error) {
	imported, known := operator.Imported{Host: host.Name, Reports: len(reports.Reports)}, tx.RunNumbers(host.Name)
	for _, document := range reports.Reports {
		var r report.Report
		if err := wire.DecodeFlat(document, &r); err != nil {
			return imported, api.Errorf(api.Invalid, "%v", err)
		}
		if err := s.addReport(tx, host.Name, &r); err != nil {
			return imported, err
		}
	}
	for run, number := range tx.RunNumbers(host.Name) {
		if number != known[run] {
			imported.New++
		}
	}
	// The parcel tells how the host was when it was written.
	if in := reports.CheckIn; in.Clock.After(host.Seen) && tidy(&in) == nil {
		if host.Version, host.Disabled, host.Seen = in.Version, in.Disabled, in.Clock; host.Seen.After(tx.now) {
			host.Seen = tx.now
		}
		tx.PutHost(host)
	}
	return imported, nil
}
