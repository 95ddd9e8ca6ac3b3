package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
)

// ErrNoState means that a state folder holds no controller.
var ErrNoState = errors.New("start krikri-controller serve, name its folder with --state-dir, or give an operator token with --token-file")

// State is an open state folder.
type State struct {
	Ring  *keyring.Ring
	Store *store.Store
	dir   string
}

// OpenState opens a controller's keys and store, and with create makes them if
// there are none. Several processes may do so at once.
//
// database is the URL of a PostgreSQL database, which the folder then remembers.
// If it is empty, the store is the one that the folder remembers, or its own.
func OpenState(dir, database string, create bool) (*State, error) {
	if create {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot make the state folder: %w; choose one with --state-dir", err)
		}
	}
	absent := fmt.Errorf("cannot find a controller in %q: %w", dir, ErrNoState)
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, absent
	} else if err != nil {
		return nil, fmt.Errorf("cannot open the state folder: %w; run as its owner, or give an operator token with --token-file", err)
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, fmt.Errorf("cannot lock %q: %w", dir, err)
	}
	s := &State{dir: dir}
	switch s.Ring, err = keyring.Load(dir); {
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

func (s *State) open(database string) error {
	remembered, err := Database(s.dir)
	switch database = cmp.Or(database, remembered); {
	case err != nil:
	case database != "" && remembered == "" && exists(store.Path(s.dir)):
		err = fmt.Errorf("cannot use --database: %q has a store of its own; move it with krikri-controller move-store", s.dir)
	case database != "":
		s.Store, err = store.OpenPostgres(database)
	case s.Ring == nil:
		// The keys come first, since a store with none is taken for a loss.
		if s.Ring, err = keyring.Create(s.dir); err != nil {
			break
		}
		fallthrough
	default:
		s.Store, err = store.Open(store.Path(s.dir))
	}
	if err == nil {
		err = s.tie(remembered != "" && database != remembered)
	}
	if err == nil && database != remembered {
		err = SetDatabase(s.dir, database)
	}
	return err
}

// tie makes sure that the store and the keys are of one fleet. With moved, the store
// is not the one that the keys were used with before.
func (s *State) tie(moved bool) error {
	var fleet, sealKey, authority string
	read := func(tx *store.Tx) error {
		fleet, sealKey, authority = tx.Setting(store.FleetID), tx.Setting(store.SealKey), tx.Setting(store.Authority)
		return nil
	}
	err := s.Store.Read(read)
	if err == nil && fleet == "" && moved {
		return errors.New("cannot use that database: it is empty, and this controller's fleet is in another; check --database, or restore a backup into it")
	} else if err == nil && fleet == "" {
		err = s.Store.Write(func(tx *store.Tx) (err error) {
			if _ = read(tx); fleet != "" {
				return nil // another controller was quicker
			} else if s.Ring == nil {
				if s.Ring, err = keyring.Create(s.dir); err != nil {
					return err
				}
			}
			tx.Set(store.FleetID, s.Ring.Fleet)
			tx.Set(store.SealKey, s.Ring.SealKeyID())
			return read(tx)
		})
	}
	switch {
	case err != nil:
		return err
	case s.Ring == nil:
		return fmt.Errorf("cannot join fleet %s, which the database holds, without its keys; copy keys/server.key from one of its controllers to %q",
			fleet, keyring.ServerPath(s.dir))
	case fleet != s.Ring.Fleet:
		return fmt.Errorf("cannot use %q: its store is of fleet %s and its keys of fleet %s; restore both from one backup", s.dir, fleet, s.Ring.Fleet)
	}
	return s.follow(sealKey, authority)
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
	for _, name := range append(store.Files(""), "keys", keyring.ServerPath(""), keyring.NextPath(""), keyring.SigningPath(""), DatabasePath(""), serveLock) {
		if err := root.Lchown(name, int(owner.Uid), int(owner.Gid)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
