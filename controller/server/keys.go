package server

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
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

// standingManifests returns the manifests that hosts may yet be given.
func standingManifests(tx *store.Tx) (manifests []store.Manifest) {
	for _, r := range tx.Releases() {
		if r.Mode != release.Live {
			manifests = append(manifests, tx.Manifests(r.Sequence)...)
		}
	}
	return manifests
}

func (s *Server) manifests(c *call) error {
	var rotation operator.Rotation
	err := s.store.Read(func(tx *store.Tx) error {
		for _, m := range standingManifests(tx) {
			rotation.Manifests = append(rotation.Manifests, m.Signed)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendDocument(&rotation)
}

func (s *Server) rotateSigningKey(c *call) error {
	var rotation operator.Rotation
	if err := c.readDocument(&rotation); err != nil {
		return err
	}
	return s.act(c, "rotate signing key", func(tx *change) (string, error) {
		current, err := s.signer(tx.Tx)
		if err != nil {
			return "", err
		}
		var link release.Succession
		if err := current.Verify(rotation.Succession, &link); err != nil || link.From != current || link.Fleet != s.ring.Load().Fleet {
			return "", api.Errorf(api.Invalid, "cannot take the new signing key: the current one does not vouch for it")
		}
		for _, earlier := range append(tx.Successions(), rotation.Succession) {
			if link.To.Verify(earlier, &release.Succession{}) == nil {
				return "", api.Errorf(api.Invalid, "cannot take the new signing key: this fleet has used it before")
			}
		}
		stored := standingManifests(tx.Tx)
		stale := api.Errorf(api.Conflict, "cannot rotate the signing key: the releases changed meanwhile; try again")
		if len(stored) != len(rotation.Manifests) {
			return "", stale
		}
		for i, m := range stored {
			signed := rotation.Manifests[i]
			if !bytes.Equal(signed.Document, m.Signed.Document) || !ed25519.Verify(link.To[:], signed.Document, signed.Signature) {
				return "", stale
			}
			m.Signed = signed
			tx.Resign(m)
		}
		tx.AddSuccession(rotation.Succession)
		tx.announce()
		return "to " + hex.EncodeToString(link.To[:]), nil
	})
}
