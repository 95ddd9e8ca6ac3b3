package core

import (
	"krikri/controller/fleet/store"
	"krikri/protocol/release"
)

// PutShared seals and stores a host's values for its peers, or under store.FactsSlot its facts.
func (c *Core) PutShared(tx *store.Tx, host string, slot release.Slot, values []byte) {
	key := c.Keys.ForRow(store.SharedRow(host, slot))
	tx.SharedValues().Put(host, slot, key.Seal(values))
}

// Shared returns what PutShared stored, or nil. Values that cannot be opened count as
// none, like those that were never sent.
func (c *Core) Shared(tx *store.Tx, host string, slot release.Slot) []byte {
	key := c.Keys.ForRow(store.SharedRow(host, slot))
	values, _ := key.Open(tx.SharedValues().Get(host, slot))
	return values
}
