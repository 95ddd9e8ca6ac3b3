package connect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"krikri/controller/keyring"
	"krikri/controller/store"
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
func OpenState(dir string, create bool) (*State, error) {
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
	if s.Ring, err = keyring.Load(dir); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(store.Path(dir)); err == nil {
			return nil, fmt.Errorf("cannot use the store in %q: its keys, %q, are missing; restore them from a backup", dir, keyring.ServerPath(dir))
		} else if !create {
			return nil, absent
		}
		s.Ring, err = keyring.Create(dir)
	}
	if err != nil {
		return nil, err
	}
	if s.Store, err = store.Open(store.Path(dir)); err != nil {
		return nil, err
	}
	if err := s.tie(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, HandOver(dir)
}

// tie makes sure that the store and the keys are of one fleet.
func (s *State) tie() error {
	var fleet string
	if err := s.Store.Read(func(tx *store.Tx) error { fleet = tx.Setting(store.FleetID); return nil }); err != nil || fleet == s.Ring.Fleet {
		return err
	} else if fleet != "" {
		return fmt.Errorf("cannot use %q: its store is of fleet %s and its keys of fleet %s; restore both from one backup", s.dir, fleet, s.Ring.Fleet)
	}
	return s.Store.Write(func(tx *store.Tx) error { tx.Set(store.FleetID, s.Ring.Fleet); return nil })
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
	db := store.Path("")
	for _, name := range []string{"keys", keyring.ServerPath(""), keyring.SigningPath(""), db, db + "-wal", db + "-shm", serveLock} {
		if err := root.Lchown(name, int(owner.Uid), int(owner.Gid)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
