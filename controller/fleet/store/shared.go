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
