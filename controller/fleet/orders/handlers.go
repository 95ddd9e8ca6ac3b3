package orders

import (
	"slices"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// cleanHandlers makes what a host says of its pending handlers fit to store and show, and reports whether it can be.
func cleanHandlers(bySlot map[release.Slot][]api.PendingHandler) (ok bool) {
	for slot, handlers := range bySlot {
		if !slot.Valid() || len(handlers) > api.MaxPendingHandlers {
			return false
		}
		for i := range handlers {
			h := &handlers[i]
			for _, text := range []*string{&h.ID, &h.Name, &h.Play, &h.Task, (*string)(&h.State)} {
				// A character takes up to four bytes.
				if len(*text) > 4*api.MaxHandlerText {
					return false
				}
				*text = harmless.Line(*text)
			}
		}
	}
	return true
}

// saveHandlers stores a host's pending handlers, unless the store has them already.
func (d *Dispatcher) saveHandlers(host store.Host, bySlot map[release.Slot][]api.PendingHandler) error {
	var stored []store.HostHandlers
	err := d.Core.Store.Read(func(tx *store.Tx) error {
		stored = tx.PendingHandlers().All(store.Scope(host.Name))
		return nil
	})
	differs := func(row store.HostHandlers) bool { return !slices.Equal(row.Handlers, bySlot[row.Slot]) }
	if err != nil || (len(stored) == len(bySlot) && !slices.ContainsFunc(stored, differs)) {
		return err
	}
	return d.Core.Write(func(tx *core.Change) error {
		_, err := access.Recheck(tx.Tx, host)
		if err == nil {
			tx.PendingHandlers().Replace(host.Name, bySlot)
		}
		return err
	})
}
