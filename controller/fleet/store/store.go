// Package store keeps a fleet's state in SQLite, for one controller, or in
// PostgreSQL, for several. What differs is in sqlite.go, postgres*.go, broadcast.go
// and Snapshot; the statements elsewhere are those that both take.
//
// All access is through a Tx, which Read or Write lends to a function. A read sees a
// snapshot. A write is alone among the writers of all processes, and is kept whole or
// not at all. The store decides nothing: the rules are in the packages beside it.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"krikri/internal/system/reserve"
)

// dialect is all that differs between the databases.
type dialect struct {
	// read begins a transaction on a snapshot, and write one that is alone among writers.
	read, write func(*Tx)
	// text is the type of a column that sorts byte by byte.
	text string
	// analyse, unless empty, has the planner look anew at a table that has grown at once.
	analyse string
	// full reports whether an error comes of a disk that takes no more.
	full func(error) bool
}

// ErrFull means that a write found no room. Nothing of it is kept, and the store
// works again as soon as there is room.
var ErrFull = errors.New("the disk of the controller's store is full, or refuses writes")

func (d *dialect) explain(err error) error {
	if d.full(err) {
		return fmt.Errorf("%w (%w); make room there and try again", ErrFull, err)
	}
	return fmt.Errorf("cannot use the store: %w", err)
}

// Store is an open database. Several processes may have one open at once.
type Store struct {
	dialect
	db *sql.DB
	// postgres is nil for SQLite.
	postgres        *postgres
	writer, readers pool
	// group is the write transaction that is open. It belongs to whoever holds the writer.
	group *group
	// reserve keeps no room for PostgreSQL. Each Write holds ordinary for reading, so none takes room that is lent.
	reserve  reserve.Reserve
	ordinary sync.RWMutex
}

// pool holds the connections that are free.
type pool struct {
	free    chan *connection
	waiting *atomic.Int64
}

func newPool(size int) pool {
	p := pool{free: make(chan *connection, size), waiting: new(atomic.Int64)}
	for range size {
		p.free <- &connection{}
	}
	return p
}

func (p pool) take() *connection {
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	return <-p.free
}

// open gives reads the writer's connection if they are to have none of their own.
func open(s *Store, readers int) (*Store, error) {
	s.db.SetMaxIdleConns(0) // the pools keep connections, and one that they close is broken
	s.writer = newPool(1)
	s.readers = s.writer
	if readers > 0 {
		s.readers = newPool(readers)
	}
	if err := s.migrate(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) pools() []pool {
	if s.readers == s.writer {
		return []pool{s.writer}
	}
	return []pool{s.writer, s.readers}
}

// Backlog is how many transactions wait for their turn.
func (s *Store) Backlog() (n int) {
	for _, p := range s.pools() {
		n += int(p.waiting.Load())
	}
	return n
}

// Close waits for transactions that are under way. Later ones fail.
func (s *Store) Close() error {
	for _, p := range s.pools() {
		for range cap(p.free) {
			c := <-p.free
			if p == s.writer && s.group != nil {
				s.commit(c)
			}
			c.close()
			defer func() { p.free <- c }()
		}
	}
	return s.db.Close()
}
