package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// begin starts a transaction. A connection that the database has dropped since its
// last use is replaced, and so is one whose server has become read-only.
func (s *Store) begin(c *connection, start func(*Tx)) error {
	fresh := c.conn == nil
	if fresh {
		conn, err := s.db.Conn(context.Background())
		if err != nil {
			return err
		}
		*c = connection{conn: conn, dialect: &s.dialect, statements: map[string]*sql.Stmt{}}
	}
	tx := &Tx{connection: c}
	start(tx)
	if tx.err == nil {
		return nil
	}
	s.rollBack(c)
	if errors.Is(tx.err, errReadOnly) {
		c.close()
	}
	if c.conn == nil && !fresh {
		return s.begin(c, start)
	}
	return tx.err
}

// rollBack ends whatever is left of a transaction. SQLite may have ended it already.
func (s *Store) rollBack(c *connection) {
	if c.run(`ROLLBACK`) != nil && s.postgres != nil {
		c.close()
	}
}

// Read runs fn on a snapshot.
func (s *Store) Read(fn func(*Tx) error) error {
	c := s.readers.take()
	defer func() { s.readers.free <- c }()
	if err := s.begin(c, s.read); err != nil {
		return s.explain(err)
	}
	defer s.rollBack(c)
	tx := &Tx{connection: c}
	err := fn(tx)
	if tx.err != nil {
		return s.explain(tx.err)
	}
	return err
}

// group is one transaction of the database, which holds the writes that came
// together, so that they share a flush.
type group struct {
	began time.Time
	undo  []func()
	done  chan struct{}
	err   error // is set before done is closed
}

// groupFor is how long a group takes further writes.
const groupFor = 20 * time.Millisecond

// errAbandoned is never a refusal, which the others of a group would take for their own.
var errAbandoned = errors.New("cannot use the store: the transaction was abandoned")

// Write runs fn alone among the writers of all processes. Unless it or a statement
// fails, its changes are on disk when Write returns; otherwise none is kept.
func (s *Store) Write(fn func(*Tx) error) error {
	s.ordinary.RLock()
	defer s.ordinary.RUnlock()
	return s.writeAndWait(fn)
}

func (s *Store) writeAndWait(fn func(*Tx) error) error {
	g, err := s.join(fn)
	if err != nil {
		return err
	}
	<-g.done
	return g.err
}

// join runs fn in the open group, or a new one. The last to join commits.
func (s *Store) join(fn func(*Tx) error) (g *group, err error) {
	c := s.writer.take()
	defer func() {
		if s.group != nil && !s.keepsGroupOpen() {
			s.commit(c)
		}
		s.writer.free <- c
	}()
	tx := &Tx{connection: c}
	first := s.group == nil
	if first {
		if err := s.begin(c, s.write); err != nil {
			return nil, s.explain(err)
		}
		s.group = &group{began: time.Now(), done: make(chan struct{})}
	} else {
		tx.exec(`SAVEPOINT member`)
	}
	g = s.group
	err = errAbandoned // This error stands if fn panics.
	defer func() {
		g.undo = append(g.undo, tx.undo...)
		if err == nil {
			return
		}
		if first || c.run(`ROLLBACK TO member`) != nil || c.run(`RELEASE member`) != nil {
			s.end(c, s.explainOr(tx.err, errAbandoned))
		} else {
			g.undoLast(len(tx.undo))
		}
	}()
	err = fn(tx)
	if err == nil && !first {
		tx.exec(`RELEASE member`)
	}
	return g, s.explainOr(tx.err, err)
}

// keepsGroupOpen reports whether the open group is to wait for a write that is next in line.
// It is not if reads share the writer's connection, since the next in line may be one of them.
func (s *Store) keepsGroupOpen() bool {
	return s.readers != s.writer && s.writer.waiting.Load() > 0 && time.Since(s.group.began) <= groupFor
}

// explainOr prefers a statement's failure, from which any other error may have come.
func (s *Store) explainOr(failure, other error) error {
	if failure != nil {
		return s.explain(failure)
	}
	return other
}

func (g *group) undoLast(n int) {
	for range n {
		g.undo[len(g.undo)-1]()
		g.undo = g.undo[:len(g.undo)-1]
	}
}

func (s *Store) commit(c *connection) { s.end(c, s.explainOr(c.run(`COMMIT`), nil)) }

func (s *Store) end(c *connection, err error) {
	g := s.group
	s.group = nil
	g.err = err
	if err != nil {
		s.rollBack(c)
		g.undoLast(len(g.undo))
	}
	close(g.done)
}

// OnRollback has undo called if this write is not kept, before any other begins.
// It is for what mirrors the store in memory.
func (t *Tx) OnRollback(undo func()) { t.undo = append(t.undo, undo) }
