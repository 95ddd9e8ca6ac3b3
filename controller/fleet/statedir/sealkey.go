package statedir

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/internal/system/durable"
	"krikri/protocol/seal"
)

// RotateSealKey seals the store under a new key, while no controller serves from it.
// The key is on disk before the store needs it, and Open finishes a rotation
// that was cut short.
func RotateSealKey(dir, database, by string) error {
	return alone(dir, database, func(s *State) error {
		next := *s.Ring
		next.SealKey = seal.NewPrivateKey()
		authority, err := next.SealedAuthority()
		if err != nil {
			return err
		}
		if err := next.SaveFile(keyring.NextPath(dir)); err != nil {
			return err
		}
		rewrap := func(wrapped []byte) ([]byte, error) {
			secret, err := s.Ring.SealKey.Unwrap(wrapped)
			if err != nil {
				return nil, fmt.Errorf("cannot open the secret of a release: %w", err)
			}
			return next.SealKey.Public().Wrap(secret)
		}
		reseal := func(row store.Row, sealed []byte) ([]byte, error) {
			plain, err := s.Ring.StoreKey(string(row)).Open(sealed)
			if err != nil {
				return nil, fmt.Errorf("cannot open the row %q: %w", row, err)
			}
			return next.StoreKey(string(row)).Seal(plain), nil
		}
		err = s.Store.WriteAlone(func(tx *store.Tx) error {
			tx.Settings().Set(store.SealKey, next.SealKeyID())
			tx.Settings().Set(store.Authority, authority)
			tx.Counters().Advance(store.Generation, 1)
			tx.ActivityLog().Add(time.Now(), by, "rotate seal key", "to "+next.SealKeyID())
			return tx.Reseal(rewrap, reseal)
		})
		if err != nil {
			return err
		}
		return s.adopt(&next)
	})
}

// adopt puts the ring that waits in the place of the folder's.
func (s *State) adopt(next *keyring.Ring) error {
	s.Ring = next
	path := keyring.ServerPath(s.dir)
	if err := os.Rename(keyring.NextPath(s.dir), path); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(path))
}
