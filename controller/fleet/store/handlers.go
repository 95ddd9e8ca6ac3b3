package store

import (
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// PendingHandlers is the handlers that hosts have told to be notified and not run.
type PendingHandlers struct{ tx *Tx }

// PendingHandlers returns the subject of that name.
func (t *Tx) PendingHandlers() PendingHandlers { return PendingHandlers{t} }

// HostHandlers is the pending handlers of one assignment on one host.
type HostHandlers struct {
	Host     string
	Slot     release.Slot
	Handlers []api.PendingHandler
	// Decisions holds those that the host has yet to follow.
	Decisions api.HandlerDecisions
}

// All returns those of every host that has some.
func (s PendingHandlers) All(scope Scope) []HostHandlers {
	query, given := scope.narrow(`SELECT host, slot, handlers, decisions FROM pending_handlers WHERE TRUE`, "host")
	return list(s.tx, query, given,
		func(h *HostHandlers) []any { return args{&h.Host, &h.Slot, asJSON(&h.Handlers), asJSON(&h.Decisions)} })
}

// Decisions returns those that a host has yet to follow in one assignment.
func (s PendingHandlers) Decisions(host string, slot release.Slot) (decisions api.HandlerDecisions) {
	s.tx.row(`SELECT decisions FROM pending_handlers WHERE host = $1 AND slot = $2`, args{host, slot}, asJSON(&decisions))
	return decisions
}

// Put stores a row in the place of the former one.
func (s PendingHandlers) Put(h HostHandlers) {
	s.tx.exec(`INSERT INTO pending_handlers VALUES ($1, $2, $3, $4) ON CONFLICT (host, slot) DO UPDATE SET handlers = $3, decisions = $4`,
		h.Host, h.Slot, s.tx.toJSON(h.Handlers), s.tx.toJSON(h.Decisions))
}

// Replace stores all that a host has now, and forgets the decisions that it has followed.
func (s PendingHandlers) Replace(host string, bySlot map[release.Slot][]api.PendingHandler) {
	decisions := map[release.Slot]api.HandlerDecisions{}
	for _, former := range s.All(Scope(host)) {
		decisions[former.Slot] = former.Decisions
	}
	s.tx.exec(`DELETE FROM pending_handlers WHERE host = $1`, host)
	for slot, handlers := range bySlot {
		s.Put(HostHandlers{Host: host, Slot: slot, Handlers: handlers, Decisions: decisions[slot].OpenFor(handlers)})
	}
}
