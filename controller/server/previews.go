package server

import (
	"fmt"
	"io"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/controller/publish/preview"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// preview compares a draft with the newest release of each of its hosts. Each answer
// tells whether one guess at a value is right, so it is on record.
func (s *Server) preview(c *call) error {
	var draft operator.Draft
	if err := c.readDocument(&draft); err != nil {
		return err
	}
	if err := checkDraft(&draft); err != nil {
		return err
	}
	var comparison preview.Comparison
	reader := s.newOpener()
	for _, share := range draft.Shares {
		before, err := reader.held(share.Host, draft.Slot)
		if err != nil {
			return err
		}
		comparison.Add(share.Host, before, preview.Held{Key: fmt.Sprint(share.Bundles), Own: share.Own, Shared: func() (all []operator.Print) {
			for _, index := range share.Bundles {
				all = append(all, draft.Bundles[index]...)
			}
			return all
		}})
	}
	err := s.act(c, "dry run", func(*change) (string, error) { return fmt.Sprintf("%s, hosts: %d", draft.Slot, len(draft.Shares)), nil })
	if err != nil {
		return err
	}
	return c.sendJSON(comparison.Preview())
}

func checkDraft(draft *operator.Draft) error {
	if !draft.Slot.Valid() {
		return api.Errorf(api.Invalid, "cannot compare the draft: %.140q is not the name of an assignment", draft.Slot)
	}
	named := map[string]bool{}
	for _, share := range draft.Shares {
		if named[share.Host] || slices.ContainsFunc(share.Bundles, func(index int) bool { return index < 0 || index >= len(draft.Bundles) }) {
			return api.Errorf(api.Invalid, "cannot compare the draft: it names %.300q twice, or gives it a play that it lacks", share.Host)
		}
		named[share.Host] = true
	}
	return nil
}

// held returns nil if the host has no release in the slot.
func (o *opener) held(host string, slot release.Slot) (*preview.Held, error) {
	var g *grant
	err := o.store.Read(func(tx *store.Tx) (err error) {
		rows := tx.AssignmentsOf(host)
		if at := slices.IndexFunc(rows, func(row store.Assignment) bool { return row.Slot == slot }); at >= 0 {
			g, err = grantOf(tx, rows[at])
		}
		return err
	})
	if err != nil || g == nil {
		return nil, err
	}
	own, listings, err := o.describe(g)
	if err != nil {
		return nil, err
	}
	held := &preview.Held{Own: own}
	var shared [][]operator.Print
	for _, listing := range listings {
		if err := o.readFiles(listing); err != nil {
			return nil, err
		}
		if listing.Play == nil {
			held.Own = append(held.Own, listing.prints...)
		} else {
			held.Key, shared = held.Key+string(listing.digest[:]), append(shared, listing.prints)
		}
	}
	held.Shared = func() []operator.Print { return slices.Concat(shared...) }
	return held, nil
}

// readFiles adds the prints of a listing's files to those of its play.
func (o *opener) readFiles(listing *opened) error {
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
