// Package rotation replaces a fleet's certificate authority and its signing key while it serves.
//
// In both cases the former key vouches for the new one, so that hosts follow without
// being enrolled again. The controller never holds a signing key: an administrator takes
// the manifests, signs them anew, and brings them back to be replaced all at once.
package rotation

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Rotator replaces keys.
type Rotator struct {
	Core *core.Core
}

// RotateAuthority makes a new certificate authority. It is kept in the store first, where
// every controller finds it; so does this one, if it cannot save its ring now.
func (r *Rotator) RotateAuthority(by access.Operator) error {
	var sealed string
	err := r.Core.Act(by.Name, "rotate authority", func(tx *core.Change) (string, error) {
		current, err := r.Core.Keys.Ring().Following(tx.Settings().Get(store.Authority))
		if err != nil {
			return "", err
		}
		next, err := current.Rotated()
		if err != nil {
			return "", err
		}
		sealed, err = next.SealedAuthority()
		if err != nil {
			return "", err
		}
		tx.Settings().Set(store.Authority, sealed)
		tx.WakeAll()
		return "to " + seal.Digest(next.Pin()).String(), nil
	})
	if err != nil {
		return err
	}
	return r.Core.Keys.FollowAuthority(sealed)
}

// Manifests returns all that a new signing key must sign.
func (r *Rotator) Manifests() (*operator.Rotation, error) {
	return core.Query(r.Core, func(tx *store.Tx) (*operator.Rotation, error) {
		rotation := &operator.Rotation{}
		for _, m := range standingManifests(tx) {
			rotation.Manifests = append(rotation.Manifests, m.Signed)
		}
		return rotation, nil
	})
}

// standingManifests returns the manifests that hosts may yet be given.
func standingManifests(tx *store.Tx) (manifests []store.Manifest) {
	for _, r := range tx.Releases().All() {
		if r.Mode != release.Live {
			manifests = append(manifests, tx.Manifests().Of(r.Sequence)...)
		}
	}
	return manifests
}

// RotateSigningKey takes a new signing key, with its signatures of all that Manifests gives.
func (r *Rotator) RotateSigningKey(by access.Operator, rotation *operator.Rotation) error {
	return r.Core.Act(by.Name, "rotate signing key", func(tx *core.Change) (string, error) {
		next, err := r.successor(tx.Tx, rotation.Succession)
		if err != nil {
			return "", err
		}
		if err := replaceSignatures(tx.Tx, next, rotation.Manifests); err != nil {
			return "", err
		}
		tx.Successions().Add(rotation.Succession)
		tx.WakeAll()
		return "to " + hex.EncodeToString(next[:]), nil
	})
}

// successor returns the key that a succession names, if it is new and the current key vouches for it.
func (r *Rotator) successor(tx *store.Tx, succession release.Signed) (release.VerifyKey, error) {
	current, err := r.Core.Keys.Signer(tx)
	if err != nil {
		return release.VerifyKey{}, err
	}
	var link release.Succession
	err = current.Verify(succession, &link)
	if err != nil || link.From != current || link.Fleet != r.Core.Keys.Ring().Fleet {
		return release.VerifyKey{}, api.Errorf(api.Invalid, "cannot take the new signing key: the current one does not vouch for it")
	}
	for _, earlier := range append(tx.Successions().All(), succession) {
		if link.To.Verify(earlier, &release.Succession{}) == nil {
			return release.VerifyKey{}, api.Errorf(api.Invalid, "cannot take the new signing key: this fleet has used it before")
		}
	}
	return link.To, nil
}

func replaceSignatures(tx *store.Tx, key release.VerifyKey, signedAnew []release.Signed) error {
	outOfDate := api.Errorf(api.Conflict, "cannot rotate the signing key: the releases changed meanwhile; try again")
	stored := standingManifests(tx)
	if len(stored) != len(signedAnew) {
		return outOfDate
	}
	for i, m := range stored {
		signed := signedAnew[i]
		if !bytes.Equal(signed.Document, m.Signed.Document) || !ed25519.Verify(key[:], signed.Document, signed.Signature) {
			return outOfDate
		}
		m.Signed = signed
		tx.Manifests().Resign(m)
	}
	return nil
}
