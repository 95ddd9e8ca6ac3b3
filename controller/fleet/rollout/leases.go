package rollout

import (
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// storeLeases shows a step's leases to the other releases of its slot. A host that enters a
// play of this release has left those of any older one.
func (g *Gates) storeLeases(tx *core.Change, r *store.Release, changes []standing.LeaseChange) {
	for _, change := range changes {
		if change.Taken {
			tx.Leases().Add(r, change.Host, change.Play, change.Pattern)
		} else {
			tx.Leases().Remove(r, change.Host, change.Play, tx.Now)
		}
	}
	for _, change := range changes {
		if change.Taken {
			g.freeOlderLeases(tx, r, change.Host)
		}
	}
}

func (g *Gates) freeOlderLeases(tx *core.Change, r *store.Release, host string) {
	for _, lease := range tx.Leases().Of(host) {
		if lease.Slot == r.Slot() && lease.Sequence < r.Sequence {
			g.free(tx, lease)
		}
	}
}

// freeStalledBeside frees the leases that keep a release waiting, and whose hosts do not go on.
func (g *Gates) freeStalledBeside(tx *core.Change, r *store.Release) {
	for _, lease := range tx.Leases().Beside(r) {
		if lease.State == report.Held || tx.Now.Sub(lease.Seen) >= r.Rollout.Terms.WaitFor {
			g.free(tx, lease)
		}
	}
}

func (g *Gates) free(tx *core.Change, lease store.Lease) {
	if r, found := tx.Releases().Get(lease.Sequence); found {
		g.tell(tx, &r, standing.Input{Host: lease.Host, Gone: true})
	}
}

// Revoked frees the leases of a host that has been shut out.
func (d *Driver) Revoked(tx *core.Change, host string) {
	for _, lease := range tx.Leases().Of(host) {
		d.Gates.free(tx, lease)
	}
}

// Retired frees a host's leases in a slot that it no longer has.
func (d *Driver) Retired(tx *core.Change, host string, slot release.Slot) {
	for _, lease := range tx.Leases().Of(host) {
		if lease.Slot == slot {
			d.Gates.free(tx, lease)
		}
	}
}
