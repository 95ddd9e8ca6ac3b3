package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sys/unix"
)

// postgres is how a store's PostgreSQL database is reached.
type postgres struct{ config *pgx.ConnConfig }

// The advisory locks. Writers take turns by the first, and each controller that
// serves holds a share of the second.
const (
	writeLock = "1802660203, 1"
	serveLock = "1802660203, 2"
)

// deadAfter is how long either end of a connection waits for a machine that has gone.
const deadAfter = 20 * time.Second

// OpenPostgres opens the PostgreSQL database at a URL, and brings its schema up to date.
func OpenPostgres(url string) (*Store, error) {
	// The URL may hold a password, so no message shows it.
	config, err := pgx.ParseConfig(url)
	isURL := strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://")
	if err != nil || !isURL {
		return nil, errors.New("cannot read the database's URL: write it as postgres://USER:PASSWORD@HOST/DATABASE, and check the files that it names")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	config.DialFunc = dial
	for name, value := range map[string]string{
		"application_name": "krikri-controller",
		// Plans are kept, and one that was made for a small table must also do for a large one.
		"enable_seqscan": "off", "jit": "off",
		// A controller that freezes or vanishes must not keep the others from writing.
		"idle_in_transaction_session_timeout": fmt.Sprint(deadAfter.Milliseconds()), "lock_timeout": "5min",
		"tcp_keepalives_idle": "10", "tcp_keepalives_interval": "5", "tcp_keepalives_count": "2",
	} {
		if config.RuntimeParams[name] == "" {
			config.RuntimeParams[name] = value
		}
	}
	s, err := open(&Store{db: stdlib.OpenDB(*config), postgres: &postgres{config}, dialect: dialect{
		read: []string{`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`},
		// Each statement takes a new snapshot, and so sees all that was written before the lock was won.
		write: []string{`BEGIN ISOLATION LEVEL READ COMMITTED`, `SELECT pg_advisory_xact_lock(` + writeLock + `)`},
		text:  `TEXT COLLATE "C"`, analyse: `ANALYZE `, full: postgresFull,
	}}, 8)
	if err != nil {
		return nil, fmt.Errorf("cannot open the database %q at %s: %w", config.Database, config.Host, err)
	}
	return s, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: deadAfter / 2, Interval: deadAfter / 4, Count: 2},
		Control: func(_, _ string, conn syscall.RawConn) error {
			// A Unix socket refuses the option, and needs none.
			return conn.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter.Milliseconds()))
			})
		},
	}
	return dialer.DialContext(ctx, network, address)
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
