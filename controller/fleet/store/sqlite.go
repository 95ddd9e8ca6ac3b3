package store

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"krikri/internal/system/reserve"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// Path returns where a state folder keeps its SQLite database.
func Path(stateDir string) string { return filepath.Join(stateDir, "krikri.db") }

// Files returns the files that make up a state folder's SQLite database.
func Files(stateDir string) []string {
	return []string{Path(stateDir), Path(stateDir) + "-wal", Path(stateDir) + "-shm"}
}

// Open opens or creates the SQLite database at path, and brings its schema up to date.
func Open(path string) (*Store, error) {
	// SQLite gives its other files the mode of this one. Closing a descriptor drops
	// the process's locks on a file, so one that exists is left alone.
	if file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	name := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(FULL)&_pragma=journal_size_limit(67108864)&_pragma=temp_store(MEMORY)"}
	// Even to be read, the database needs two more files.
	room := reserve.Reserve{Dir: filepath.Dir(path), Size: reserveSize}
	if room.IsTight() {
		takeBack, _ := room.Lend()
		defer takeBack()
	}
	s, err := openSQLite(name.String(), 4)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store %q: %w", path, err)
	}
	s.reserve = room
	return s, nil
}

// OpenTemporary returns an empty store that lives in memory until it grows large,
// is never flushed, and leaves nothing behind.
func OpenTemporary() (*Store, error) {
	return openSQLite("file:?_pragma=journal_mode(MEMORY)&_pragma=synchronous(OFF)&_pragma=cache_size(-16384)", 0)
}

func openSQLite(name string, readers int) (*Store, error) {
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, err
	}
	return open(&Store{db: db, dialect: dialect{
		read:  func(tx *Tx) { tx.exec(`BEGIN`) },
		write: func(tx *Tx) { tx.exec(`BEGIN IMMEDIATE`) },
		text:  `TEXT`, full: sqliteFull,
	}}, readers)
}

// sqliteFull counts a failed write too, which is how a quota or a limit shows.
func sqliteFull(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	full := []int{codes.SQLITE_FULL, codes.SQLITE_IOERR_WRITE, codes.SQLITE_IOERR_SHMSIZE}
	return ok && slices.Contains(full, failure.Code())
}

// Check reads the whole of a SQLite database, and fails if it is damaged.
func (s *Store) Check() error {
	return s.Read(func(tx *Tx) error {
		var verdict string
		tx.row(`PRAGMA quick_check(1)`, nil, &verdict)
		if verdict != "ok" {
			return fmt.Errorf("the store is damaged: %s", verdict)
		}
		return nil
	})
}
