package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/internal/system/durable"
)

// setUpMark exists from before a new fleet's keys are made until its store is tied to them.
// Without it, keys beside an empty store mean that the store has been lost.
const setUpMark = "setting-up"

func (s *State) markPath() string { return filepath.Join(s.dir, setUpMark) }

// ensureKeys makes the keys of a new fleet, unless the folder has some.
func (s *State) ensureKeys() (err error) {
	if s.Ring != nil {
		return nil
	}
	if err := durable.WriteFile(s.markPath(), nil); err != nil {
		return err
	}
	s.Ring, err = keyring.Create(s.dir)
	return err
}

// endSetUp removes the mark, if there is one.
func (s *State) endSetUp() error {
	err := os.Remove(s.markPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, durable.Sync(s.dir))
}

// hasHadStore reports whether the folder's keys have ever been tied to a store.
func (s *State) hasHadStore() bool { return s.Ring != nil && !exists(s.markPath()) }

// checkStoreFile refuses a lost SQLite store before it is opened, which would make an empty one.
func (s *State) checkStoreFile() error {
	if !s.hasHadStore() {
		return nil
	}
	path := store.Path(s.dir)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s.lostStore(fmt.Sprintf("%q is missing", path))
	case err == nil && info.Size() == 0:
		return s.lostStore(fmt.Sprintf("%q is empty", path))
	}
	return err
}

// lostStore returns the refusal to go on with no store, in which no host would be known.
func (s *State) lostStore(cause string) error {
	return fmt.Errorf("cannot use %q: it has the keys of fleet %s, but its store %s; put the store back, name its database with --database, "+
		"or use krikri-controller restore FILE --force. To start a new fleet, in which every host must enrol again, choose another --state-dir",
		s.dir, s.Ring.Fleet, cause)
}
