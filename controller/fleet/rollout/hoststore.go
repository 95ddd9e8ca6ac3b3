package rollout

import (
	"bytes"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/protocol/gate"
	"krikri/protocol/report"
)

// hostStore implements standing.HostStore for the length of one step.
type hostStore struct {
	core    *core.Core
	tx      *core.Change
	release *store.Release
	changes *changesCache
}

// changesCache spares each step the reading of every host's history.
type changesCache struct {
	byHost map[string][]gate.InventoryChange
	// basis holds the counters as of which it was read, and checkedIn the write in which they were last compared.
	basis     [2]int64
	checkedIn *core.Change
}

func (h hostStore) LastChanges() map[string][]gate.InventoryChange {
	cache := h.changes
	if cache.checkedIn == h.tx {
		return cache.byHost
	}
	cache.checkedIn = h.tx
	basis := [2]int64{h.tx.Counters().Get(store.InventoryChanges), h.tx.Counters().Get(store.Generation)}
	if cache.byHost != nil && cache.basis == basis {
		return cache.byHost
	}
	cache.basis = basis
	cache.byHost = map[string][]gate.InventoryChange{}
	for _, host := range h.tx.SharedValues().Hosts(h.release.Slot()) {
		if changes := gate.ReadHistories(h.Shared(host)).Of(host).Changes; len(changes) > 0 {
			cache.byHost[host] = changes
		}
	}
	return cache.byHost
}

// NoteChanges has other releases read the changes anew. This one knows them from its own records.
func (h hostStore) NoteChanges() {
	if h.tx.Counters().Advance(store.InventoryChanges, 1) == h.changes.basis[0]+1 {
		h.changes.basis[0]++
	}
}

func (h hostStore) HasRun(host string) bool {
	return h.tx.Assignments().LastState(host, h.release.Slot()) != ""
}

func (h hostStore) WhyAway(host string) string {
	stored, _ := h.tx.Hosts().Get(host)
	switch {
	case stored.Revoked:
		return "it has been revoked; enrol it again, or take it out of the inventory"
	case access.IsDisabled(h.tx.Tx, stored, h.tx.Now):
		return "it is disabled; krikri-controller hosts says by whom, and enable ends that"
	}
	return ""
}

func (h hostStore) Shared(host string) []byte { return h.core.Shared(h.tx.Tx, host, h.release.Slot()) }

func (h hostStore) PutShared(host string, histories []byte) {
	if !bytes.Equal(histories, h.Shared(host)) {
		h.core.PutShared(h.tx.Tx, host, h.release.Slot(), histories)
	}
}

func (h hostStore) Facts(host string) []byte { return h.core.Shared(h.tx.Tx, host, store.FactsSlot) }

func (h hostStore) Seen(name string) time.Time {
	agent := standing.AgentOf(name)
	stored, _ := h.tx.Hosts().Get(agent)
	// A disabled host goes on calling, and serves nobody.
	if agent != name && access.IsDisabled(h.tx.Tx, stored, h.tx.Now) {
		return time.Time{}
	}
	return stored.Seen
}

func (h hostStore) WasWell(host string) bool {
	state := h.tx.Assignments().LastState(host, h.release.Slot())
	return state != "" && state != report.Failed && state != report.Unreachable
}

func (h hostStore) HasNewer(host string) bool { return h.tx.Assignments().HasNewer(host, h.release) }

func (h hostStore) HasTakenNewer(host string) bool {
	return h.tx.Assignments().HasTakenNewer(host, h.release)
}

func (h hostStore) HaltedTwin() uint64 { return h.tx.Retries().HaltedTwin(h.release) }

func (h hostStore) LeasesElsewhere() (leases []standing.Lease) {
	for _, lease := range h.tx.Leases().Beside(h.release) {
		leases = append(leases, standing.Lease{Host: lease.Host, Release: lease.Sequence, Pattern: lease.Pattern, IsHeld: lease.State == report.Held})
	}
	return leases
}
