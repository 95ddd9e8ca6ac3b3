package rollout

import (
	"bytes"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/protocol/report"
)

// hostStore implements standing.HostStore for the length of one step.
type hostStore struct {
	core    *core.Core
	tx      *core.Change
	release *store.Release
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

func (h hostStore) LeasesElsewhere() (leases []standing.Lease) {
	for _, lease := range h.tx.Leases().Beside(h.release) {
		leases = append(leases, standing.Lease{Host: lease.Host, Release: lease.Sequence, Pattern: lease.Pattern, IsHeld: lease.State == report.Held})
	}
	return leases
}
