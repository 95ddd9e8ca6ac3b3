// Package statedir opens a controller's state folder: its keys, and its store or the URL
// of the database that holds it. It also makes the changes for which every server must
// be stopped: moving the store, and sealing it under a new key.
//
// A store is used only with the keys of its own fleet, and keys that have had a store are never
// given an empty one. Any number of processes may have the folder open, but only the one that holds
// its Claim serves from it.
package statedir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/internal/system/durable"
	"krikri/internal/system/reserve"
)

// ErrNoState means that a state folder holds no controller.
var ErrNoState = errors.New("start krikri-controller serve, name its folder with --state-dir, or give an operator token with --token-file")

const serveLock = "serve.lock"

// Claim makes the caller the only server of a state folder, until it closes the result.
func Claim(stateDir string) (*os.File, error) {
	lock, err := durable.TryLock(filepath.Join(stateDir, serveLock))
	if errors.Is(err, durable.ErrLocked) {
		return nil, fmt.Errorf("cannot use %q: krikri-controller serve is running on it; stop that first", stateDir)
	}
	return lock, err
}

// State is an open state folder.
type State struct {
	Ring  *keyring.Ring
	Store *store.Store
	dir   string
}

// Open opens a controller's keys and store, and with create makes them if
// there are none. Several processes may do so at once.
//
// database is the URL of a PostgreSQL database, which the folder then remembers.
// If it is empty, the store is the one that the folder remembers, or its own.
func Open(dir, database string, create bool) (*State, error) {
	if create {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot make the state folder: %w; choose one with --state-dir", err)
		}
	}
	absent := fmt.Errorf("cannot find a controller in %q: %w", dir, ErrNoState)
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, absent
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the state folder: %w; run as its owner, or give an operator token with --token-file", err)
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, fmt.Errorf("cannot lock %q: %w", dir, err)
	}
	s := &State{dir: dir}
	s.Ring, err = keyring.Load(dir)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case err != nil && exists(store.Path(dir)):
		return nil, fmt.Errorf("cannot use the store in %q: its keys, %q, are missing; restore them from a backup", dir, keyring.ServerPath(dir))
	case err != nil && !create:
		return nil, absent
	}
	if err := s.open(database); err != nil {
		if s.Store != nil {
			err = errors.Join(err, s.Close())
		}
		return nil, err
	}
	return s, HandOver(dir)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// open opens the store, and has the folder remember a database that is new to it.
func (s *State) open(given string) error {
	remembered, err := Database(s.dir)
	if err != nil {
		return err
	}
	if given != "" && remembered == "" && exists(store.Path(s.dir)) {
		return fmt.Errorf("cannot use --database: %q has a store of its own; move it with krikri-controller move-store", s.dir)
	}
	database := cmp.Or(given, remembered)
	if err := s.openStore(database); err != nil {
		return err
	}
	moved := remembered != "" && database != remembered
	if err := s.tie(moved); err != nil {
		return err
	}
	if err := s.endSetUp(); err != nil {
		return err
	}
	if database == remembered {
		return nil
	}
	return SetDatabase(s.dir, database)
}

func (s *State) openStore(database string) (err error) {
	if database != "" {
		s.Store, err = store.OpenPostgres(database)
		return err
	}
	if err := s.checkStoreFile(); err != nil {
		return err
	}
	// The keys come first, since a store with none is taken for a loss.
	if err := s.ensureKeys(); err != nil {
		return err
	}
	s.Store, err = store.Open(store.Path(s.dir))
	return err
}

// storedKeys is what a store says of the keys that go with it. It is zero for an empty store.
type storedKeys struct {
	fleet, sealKey, authority string
}

func readStoredKeys(tx *store.Tx) storedKeys {
	settings := tx.Settings()
	return storedKeys{fleet: settings.Get(store.FleetID), sealKey: settings.Get(store.SealKey), authority: settings.Get(store.Authority)}
}

// tie makes sure that the store and the keys are of one fleet. With moved, the store
// is not the one that the keys were used with before.
func (s *State) tie(moved bool) error {
	var stored storedKeys
	err := s.Store.Read(func(tx *store.Tx) error {
		stored = readStoredKeys(tx)
		return nil
	})
	if err != nil {
		return err
	}
	if stored.fleet == "" {
		if moved {
			return errors.New("cannot use that database: it is empty, and this controller's fleet is in another; check --database, or restore a backup into it")
		}
		if s.hasHadStore() {
			return s.lostStore("is empty")
		}
		if stored, err = s.startFleet(); err != nil {
			return err
		}
	}
	if s.Ring == nil {
		return fmt.Errorf("cannot join fleet %s, which the database holds, without its keys; copy keys/server.key from one of its controllers to %q",
			stored.fleet, keyring.ServerPath(s.dir))
	}
	if stored.fleet != s.Ring.Fleet {
		return fmt.Errorf("cannot use %q: its store is of fleet %s and its keys of fleet %s; restore both from one backup", s.dir, stored.fleet, s.Ring.Fleet)
	}
	return s.follow(stored.sealKey, stored.authority)
}

// startFleet marks an empty store as that of the folder's keys, unless another controller was quicker.
func (s *State) startFleet() (stored storedKeys, err error) {
	err = s.Store.Write(func(tx *store.Tx) error {
		stored = readStoredKeys(tx)
		if stored.fleet != "" {
			return nil
		}
		if err := s.ensureKeys(); err != nil {
			return err
		}
		tx.Settings().Set(store.FleetID, s.Ring.Fleet)
		tx.Settings().Set(store.SealKey, s.Ring.SealKeyID())
		stored = readStoredKeys(tx)
		return nil
	})
	return stored, err
}

// follow brings the keys up to the rotations that the store has been through.
func (s *State) follow(sealKey, authority string) error {
	if sealKey != s.Ring.SealKeyID() {
		next, err := keyring.LoadFile(keyring.NextPath(s.dir))
		if err != nil || sealKey != next.SealKeyID() {
			return fmt.Errorf("cannot use %q: the store is sealed under another key; copy that file from the controller on which the seal key was rotated",
				keyring.ServerPath(s.dir))
		}
		if err := s.adopt(next); err != nil {
			return err
		}
	}
	next, err := s.Ring.Following(authority)
	if err != nil || next == s.Ring {
		return err
	}
	s.Ring = next
	return next.Save(s.dir)
}

// Close closes the store.
func (s *State) Close() error { return errors.Join(s.Store.Close(), HandOver(s.dir)) }

// HandOver gives what root has made in a state folder to the folder's owner, as
// whom the server runs.
func HandOver(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Geteuid() != 0 || owner.Uid == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range append(store.Files(""), "keys", keyring.ServerPath(""), keyring.NextPath(""), keyring.SigningPath(""), DatabasePath(""), serveLock, reserve.Name) {
		if err := root.Lchown(name, int(owner.Uid), int(owner.Gid)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
