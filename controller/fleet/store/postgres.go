package store

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgres is how a store's PostgreSQL database is reached.
type postgres struct {
	servers *servers
	// stalledAfter is how long a commit may wait for a standby before the store is not ready.
	stalledAfter time.Duration
}

// The advisory locks. Writers take turns by the first, and each controller that
// serves holds a share of the second.
const (
	writeLock = "1802660203, 1"
	serveLock = "1802660203, 2"
)

// deadAfter is how long either end of a connection waits for a machine that has gone.
const deadAfter = 20 * time.Second

// recheckAfter is how long a connection that does not write trusts that its server still takes writes.
const recheckAfter = time.Second

// OpenPostgres opens the PostgreSQL database at a URL, and brings its schema up to date.
// Of the hosts that the URL lists, the store uses whichever takes writes at the time.
func OpenPostgres(url string) (*Store, error) {
	parsed, err := parsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	p := &postgres{servers: newServers(parsed), stalledAfter: deadAfter}
	s, err := open(&Store{db: sql.OpenDB(p.servers), postgres: p, dialect: dialect{
		read: beginPostgresRead, write: beginPostgresWrite,
		text: `TEXT COLLATE "C"`, analyse: `ANALYZE `, full: postgresFull,
	}}, 8)
	if err != nil {
		return nil, fmt.Errorf("cannot open the database %q at %s: %w", parsed.config.Database, p.servers.hosts(), err)
	}
	return s, nil
}

// beginPostgresRead fails on a server that has become read-only, since another may have taken its place.
func beginPostgresRead(tx *Tx) {
	tx.exec(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
	if time.Since(tx.checkedAt) > recheckAfter {
		requireWritable(tx, `SELECT `+isReadOnly)
	}
}

func beginPostgresWrite(tx *Tx) {
	// Each statement takes a new snapshot, and so sees all that was written before the lock was won.
	tx.exec(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	requireWritable(tx, `SELECT `+isReadOnly+` FROM pg_advisory_xact_lock(`+writeLock+`)`)
}

// requireWritable fails the transaction if a query, which gives isReadOnly, says so.
func requireWritable(tx *Tx, query string) {
	readOnly := false
	tx.row(query, nil, &readOnly)
	tx.checkedAt = time.Now()
	if readOnly {
		tx.err = errReadOnly
	}
}

// Ready returns why the store cannot be read or written now, if it cannot. It does not
// wait among the writers, so a store that is only busy is ready. So is a full one.
func (s *Store) Ready() error {
	return s.Read(func(tx *Tx) error {
		tx.Counters().Get(Generation)
		if !s.Shared() {
			return nil
		}
		requireWritable(tx, `SELECT `+isReadOnly)
		stalled := false
		tx.row(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user
			AND wait_event = 'SyncRep' AND query_start < clock_timestamp() - make_interval(secs => $1))`,
			args{s.postgres.stalledAfter.Seconds()}, &stalled)
		if stalled {
			return errors.New("cannot use the store: commits wait for a synchronous standby; start it, or change synchronous_standby_names")
		}
		return nil
	})
}

func postgresFull(err error) bool {
	const diskFull = "53100"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == diskFull
}

// Shared reports whether other controllers may serve from this store.
func (s *Store) Shared() bool { return s.postgres != nil }

// WriteAlone is Write for a change that no controller may be serving through. For
// SQLite the caller's claim on the state folder sees to that.
func (s *Store) WriteAlone(fn func(*Tx) error) error {
	return s.Write(func(tx *Tx) error {
		alone := true
		if s.Shared() {
			tx.row(`SELECT pg_try_advisory_xact_lock(`+serveLock+`)`, nil, &alone)
		}
		if !alone {
			return errors.New("another controller is serving from the database; stop them all first")
		}
		return fn(tx)
	})
}
