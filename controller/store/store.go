// Package store keeps a fleet's state in SQL. Only this file knows that the
// database is SQLite; the statements elsewhere are portable.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// Path returns where a state folder keeps its database.
func Path(stateDir string) string { return filepath.Join(stateDir, "krikri.db") }

// Store is an open database. Several processes may have one open at once.
type Store struct {
	db *sql.DB
	// Each channel holds the connections that are free; nil is one not yet opened.
	writer, readers chan *connection
}

const readerCount = 4

// Open opens or creates the database at path, and brings its schema up to date.
// A commit is on disk when it returns.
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
		"&_pragma=synchronous(FULL)&_pragma=journal_size_limit(67108864)"}
	s, err := open(name.String(), readerCount)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store %q: %w", path, err)
	}
	return s, nil
}

// OpenTemporary returns an empty store that lives in memory until it grows large,
// is never flushed, and leaves nothing behind.
func OpenTemporary() (*Store, error) {
	return open("file:?_pragma=journal_mode(MEMORY)&_pragma=synchronous(OFF)&_pragma=cache_size(-16384)", 0)
}

func open(name string, readers int) (*Store, error) {
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, writer: make(chan *connection, 1)}
	s.writer <- nil
	if s.readers = s.writer; readers > 0 {
		s.readers = make(chan *connection, readers)
		for range readers {
			s.readers <- nil
		}
	}
	if err := s.migrate(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// migrate applies, in one transaction, the migrations that the database lacks.
func (s *Store) migrate() error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	version := 0
	read := func(tx *Tx) error {
		tx.row(`SELECT version FROM schema_version`, nil, &version)
		return nil
	}
	if s.Read(read) == nil && version == len(files) {
		return nil
	}
	return s.Write(func(tx *Tx) error {
		tx.script(`CREATE TABLE IF NOT EXISTS schema_version (version BIGINT NOT NULL)`)
		if _ = read(tx); version > len(files) {
			return fmt.Errorf("its schema has version %d, and this program knows versions up to %d; upgrade krikri-controller", version, len(files))
		}
		for _, file := range files[version:] {
			text, err := migrations.ReadFile("migrations/" + file.Name())
			if err != nil {
				return err
			}
			tx.script(string(text))
		}
		tx.exec(`DELETE FROM schema_version`)
		tx.exec(`INSERT INTO schema_version VALUES ($1)`, len(files))
		return nil
	})
}

// Close waits for transactions that are under way. Later ones fail.
func (s *Store) Close() error {
	pools := []chan *connection{s.writer}
	if s.readers != s.writer {
		pools = append(pools, s.readers)
	}
	for _, pool := range pools {
		for range cap(pool) {
			(<-pool).close()
		}
	}
	err := s.db.Close()
	for _, pool := range pools {
		for range cap(pool) {
			pool <- nil
		}
	}
	return err
}

// Read runs fn on a snapshot.
func (s *Store) Read(fn func(*Tx) error) error { return s.transact(s.readers, `BEGIN`, fn) }

// Write runs fn alone among writers, and commits unless it or a statement fails.
func (s *Store) Write(fn func(*Tx) error) error { return s.transact(s.writer, `BEGIN IMMEDIATE`, fn) }

func (s *Store) transact(pool chan *connection, begin string, fn func(*Tx) error) error {
	c := <-pool
	defer func() { pool <- c }()
	if c == nil {
		conn, err := s.db.Conn(context.Background())
		if err != nil {
			return fmt.Errorf("cannot use the store: %w", err)
		}
		c = &connection{conn: conn, statements: map[string]*sql.Stmt{}}
	}
	tx, committed := &Tx{connection: c}, false
	defer func() {
		if !committed {
			(&Tx{connection: c}).exec(`ROLLBACK`)
		}
	}()
	var err error
	if tx.exec(begin); tx.err == nil {
		err = fn(tx)
	}
	if err == nil {
		tx.exec(`COMMIT`)
	}
	if tx.err != nil {
		return fmt.Errorf("cannot use the store: %w", tx.err)
	}
	committed = err == nil
	return err
}

// Snapshot writes a consistent copy of the database to path, which must not exist
// or be empty. Writers go on meanwhile.
func (s *Store) Snapshot(path string) error {
	if _, err := s.db.Exec(`VACUUM INTO $1`, path); err != nil {
		return fmt.Errorf("cannot copy the store: %w", err)
	}
	return nil
}

// Check reads the whole database, and fails if it is damaged.
func (s *Store) Check() error {
	return s.Read(func(tx *Tx) error {
		var verdict string
		if tx.row(`PRAGMA quick_check(1)`, nil, &verdict); verdict != "ok" {
			return fmt.Errorf("the store is damaged: %s", verdict)
		}
		return nil
	})
}
