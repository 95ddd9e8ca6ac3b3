package core

import (
	"fmt"
	"sync"
	"sync/atomic"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/memo"
	"krikri/controller/fleet/store"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Keys is the controller's current ring, and what is opened and sealed with it.
type Keys struct {
	stateDir string
	ring     atomic.Pointer[keyring.Ring]
	rotating sync.Mutex
	// secrets holds the unwrapped secrets of releases, which each host of a rollout needs.
	secrets memo.Memo[seal.Key]
}

func newKeys(ring *keyring.Ring, stateDir string) *Keys {
	k := &Keys{stateDir: stateDir}
	k.ring.Store(ring)
	return k
}

// Ring returns the current ring. A rotation of the authority replaces it.
func (k *Keys) Ring() *keyring.Ring { return k.ring.Load() }

// FollowAuthority takes up the authority that the store holds, if it is newer than the ring's.
func (k *Keys) FollowAuthority(sealed string) error {
	k.rotating.Lock()
	defer k.rotating.Unlock()
	current := k.Ring()
	next, err := current.Following(sealed)
	if err != nil || next == current {
		return err
	}
	k.ring.Store(next)
	return next.Save(k.stateDir)
}

// Signer returns the fleet's current signing key.
func (k *Keys) Signer(tx *store.Tx) (release.VerifyKey, error) {
	ring := k.Ring()
	return ring.Signer.Follow(ring.Fleet, tx.Successions().All())
}

// ForRow returns the key that seals one row of the store.
func (k *Keys) ForRow(row store.Row) seal.Key { return k.Ring().StoreKey(string(row)) }

// SecretOf returns the secret from which the keys of a release derive.
func (k *Keys) SecretOf(r store.Release) (seal.Key, error) {
	secret, err := k.secrets.Get(seal.Sum(r.Secret), func() (seal.Key, int, error) {
		secret, err := k.Ring().SealKey.Unwrap(r.Secret)
		return secret, len(secret), err
	})
	if err != nil {
		return secret, fmt.Errorf("cannot open the secret of release %d: %w", r.Sequence, err)
	}
	return secret, nil
}
