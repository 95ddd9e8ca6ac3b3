package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"krikri/controller/fleet/store"
	"krikri/internal/system/durable"
)

// DatabasePath returns where a state folder remembers the URL of its PostgreSQL database.
func DatabasePath(stateDir string) string { return filepath.Join(stateDir, "database") }

// Database returns the URL that a state folder remembers, or "" if it has its own store.
func Database(stateDir string) (string, error) {
	data, err := os.ReadFile(DatabasePath(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	url := strings.TrimSpace(string(data))
	if err == nil && url == "" {
		err = fmt.Errorf("cannot tell where the store is: %q is empty; write the database's URL into it", DatabasePath(stateDir))
	}
	return url, err
}

// SetDatabase has a state folder remember a URL.
func SetDatabase(stateDir, url string) error {
	return durable.WriteFile(DatabasePath(stateDir), []byte(url+"\n"))
}

// alone runs fn on a state folder on which no server runs.
func alone(dir, database string, fn func(*State) error) error {
	state, err := Open(dir, database, false)
	if err != nil {
		return err
	}
	claim, err := Claim(dir)
	if err == nil {
		defer claim.Close()
		err = fn(state)
	}
	return errors.Join(err, state.Close())
}

// MoveStore copies a state folder's SQLite store into an empty PostgreSQL database,
// which the folder uses from then on. It returns where the former store is kept.
func MoveStore(dir, url string) (former string, err error) {
	former = store.Path(dir) + ".moved"
	err = alone(dir, "", func(s *State) error {
		if s.Store.Shared() {
			return errors.New("it is in PostgreSQL already; to change databases use backup and restore")
		}
		database, err := store.OpenPostgres(url)
		if err != nil {
			return err
		}
		defer database.Close()
		if err := s.Store.Check(); err != nil {
			return err
		}
		if err := s.Store.CopyTo(database); err != nil {
			return err
		}
		return SetDatabase(dir, url)
	})
	if err != nil {
		return "", err
	}
	return former, errors.Join(os.Rename(store.Path(dir), former), durable.Sync(dir))
}
