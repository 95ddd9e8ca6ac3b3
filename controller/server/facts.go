package server

import (
	"krikri/controller/fleet/store"
)

func (s *Server) putFacts(tx *store.Tx, host string, facts []byte) {
	tx.PutShared(host, store.FactsSlot, s.rowKey(store.SharedRow(host, store.FactsSlot)).Seal(facts))
}

// factsOf returns what a host last sent of its facts, or nil.
func (s *Server) factsOf(tx *store.Tx, host string) []byte {
	return peerValues{server: s, tx: tx}.Facts(host)
}
