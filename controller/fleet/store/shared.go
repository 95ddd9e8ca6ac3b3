package store

import "krikri/protocol/release"

// FactsSlot is the slot of SharedValues that holds the facts that a host last sent.
const FactsSlot release.Slot = ""

// Get returns a host's sealed values for its peers, or nil.
func (s SharedValues) Get(host string, slot release.Slot) (sealed []byte) {
	s.tx.row(`SELECT sealed FROM shared WHERE host = $1 AND slot = $2`, args{host, slot}, &sealed)
	return sealed
}

// Put replaces a host's sealed values.
func (s SharedValues) Put(host string, slot release.Slot, sealed []byte) {
	s.tx.exec(`INSERT INTO shared VALUES ($1, $2, $3) ON CONFLICT (host, slot) DO UPDATE SET sealed = $3`, host, slot, sealed)
}

// Hosts lists the hosts that have a slot, and values for their peers in it.
func (s SharedValues) Hosts(slot release.Slot) []string {
	return column[string](s.tx, `SELECT s.host FROM shared s JOIN hosts h ON h.name = s.host WHERE s.slot = $1 AND NOT h.revoked
		AND EXISTS (SELECT 1 FROM assignments a WHERE a.host = s.host AND a.slot = s.slot AND `+inForce+`)`, slot)
}
