package server

import (
	"krikri/controller/store"
	"krikri/protocol/seal"
)

func (s *Server) rowKey(row store.Row) seal.Key { return s.ring.Load().StoreKey(string(row)) }

// rotateAuthority keeps the new authority in the store first, where every
// controller finds it, and this one too if it cannot save it now.
func (s *Server) rotateAuthority(c *call) error {
	var sealed string
	err := s.act(c, "rotate authority", func(tx *change) (string, error) {
		next, err := s.ring.Load().Following(tx.Setting(store.Authority))
		if err == nil {
			next, err = next.Rotated()
		}
		if err == nil {
			sealed, err = next.SealedAuthority()
		}
		if err != nil {
			return "", err
		}
		tx.Set(store.Authority, sealed)
		tx.announce()
		return "to " + seal.Digest(next.Pin()).String(), nil
	})
	if err != nil {
		return err
	}
	return s.followAuthority(sealed)
}

// followAuthority takes up the store's authority, if that is newer than the ring's.
func (s *Server) followAuthority(sealed string) error {
	s.rotating.Lock()
	defer s.rotating.Unlock()
	current := s.ring.Load()
	next, err := current.Following(sealed)
	if err != nil || next == current {
		return err
	}
	s.ring.Store(next)
	return next.Save(s.stateDir)
}
