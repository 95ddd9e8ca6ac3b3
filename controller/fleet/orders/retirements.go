package orders

import (
	"fmt"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
)

// revived returns the rows that a host has seen retired, and that the store holds in force,
// as it does once a backup has been restored.
func revived(tx *store.Tx, host string, seen api.Retirements) (rows []store.Assignment) {
	for _, row := range tx.Assignments().Of(host) {
		if seen.Covers(row.Slot, row.Sequence) {
			rows = append(rows, row)
		}
	}
	return rows
}

// RetireAgain takes from a host what it has seen retired, and will therefore not run.
func RetireAgain(tx *core.Change, host string, seen api.Retirements) {
	for _, row := range revived(tx.Tx, host, seen) {
		tx.Retirements().Repeat(row)
		tx.ActivityLog().Add(tx.Now, host, "retire", fmt.Sprintf("release %d of %s, which the host had seen retired", row.Sequence, row.Slot))
		// The hosts of that release no longer wait for this one.
		tx.WakeAll()
	}
}

// saveRetirements is RetireAgain, with no write unless the store lacks a retirement.
func (d *Dispatcher) saveRetirements(host store.Host, seen api.Retirements) error {
	if len(seen) == 0 {
		return nil
	}
	rows, err := core.Query(d.Core, func(tx *store.Tx) ([]store.Assignment, error) { return revived(tx, host.Name, seen), nil })
	if err != nil || len(rows) == 0 {
		return err
	}
	return d.Core.Write(func(tx *core.Change) error {
		_, err := access.Recheck(tx.Tx, host)
		if err == nil {
			RetireAgain(tx, host.Name, seen)
		}
		return err
	})
}
