// Package server is the controller's API: the routes of agents and of operators,
// over one store. The same handlers answer over HTTPS, on a local socket, and
// inside a command's own process when no server runs.
package server

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"krikri/controller/keeper"
	"krikri/controller/keyring"
	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/release"
)

// Hooks are how the server reaches into compiled plays, which are opaque to it.
type Hooks struct {
	// Gatekeeper decides the gates of standing releases.
	Gatekeeper keeper.Gatekeeper
	// Describe names the variables and the plays that a host receives.
	Describe func(share []byte, bundles [][]byte) (variables, plays []string, err error)
	// AirGap tells how a host's plays will behave with no network. Its error names a
	// task that cannot run so.
	AirGap func(host string, share []byte, bundles [][]byte) ([]operator.Note, error)
}

// Options is what a server is made of.
type Options struct {
	Hooks
	Store *store.Store
	Ring  *keyring.Ring
	// StateDir is where a rotated ring is saved.
	StateDir string
	Log      *slog.Logger     // nil logs nothing
	Now      func() time.Time // nil is the real clock
}

// Server answers the API. It keeps nothing in memory that a restart would miss,
// but for live sessions.
type Server struct {
	Hooks
	store    *store.Store
	stateDir string
	log      *slog.Logger
	now      func() time.Time
	started  time.Time
	ring     atomic.Pointer[keyring.Ring]
	serving  atomic.Bool
	// stopping is closed to end long polls.
	stopping chan struct{}
	stop     func()
	bells    bells
	relay    relay
	limits   limits
	rotating sync.Mutex

	mu sync.Mutex
	// seen holds the times of calls that are not yet in the store.
	seen map[string]time.Time
}

// New returns a server that is not yet listening.
func New(options Options) *Server {
	s := &Server{
		Hooks: options.Hooks, store: options.Store, stateDir: options.StateDir, log: options.Log, now: options.Now,
		stopping: make(chan struct{}), seen: map[string]time.Time{},
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if s.now == nil {
		s.now = time.Now
	}
	s.started = s.now()
	s.stop = sync.OnceFunc(func() { close(s.stopping) })
	s.ring.Store(options.Ring)
	return s
}

// change is a write transaction, and whom to wake once it has committed.
type change struct {
	*store.Tx
	now      time.Time
	hosts    []string
	everyone bool
}

// announce says that any host's orders may have changed.
func (c *change) announce() {
	if !c.everyone {
		c.everyone = true
		c.Advance(store.Generation, 1)
	}
}

// write runs fn in a transaction that also stores when hosts were last seen.
func (s *Server) write(fn func(*change) error) error {
	c := &change{}
	var seen map[string]time.Time
	err := s.store.Write(func(tx *store.Tx) error {
		s.mu.Lock()
		seen = maps.Clone(s.seen)
		s.mu.Unlock()
		for host, at := range seen {
			tx.Saw(host, at)
		}
		c.Tx, c.now = tx, s.now()
		return fn(c)
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	maps.DeleteFunc(s.seen, func(host string, at time.Time) bool { return seen[host].Equal(at) })
	s.mu.Unlock()
	if c.everyone {
		s.bells.ringAll()
	}
	s.bells.ring(c.hosts...)
	return nil
}

// act is write for an operator's request. fn returns the subject for the audit log.
func (s *Server) act(call *call, action string, fn func(*change) (subject string, err error)) error {
	var subject string
	err := s.write(func(c *change) (err error) {
		if subject, err = fn(c); err == nil {
			c.Record(c.now, call.operator, action, subject)
		}
		return err
	})
	if err == nil {
		s.log.Info(action, "by", call.operator, "subject", subject)
	}
	return err
}

func (s *Server) saw(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[host] = s.now()
}

// hosts returns every host, with calls that are not yet stored.
func (s *Server) hosts(tx *store.Tx) map[string]*store.Host {
	list := tx.Hosts()
	hosts := make(map[string]*store.Host, len(list))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range list {
		if at, ok := s.seen[list[i].Name]; ok {
			list[i].Seen = at.UTC()
		}
		hosts[list[i].Name] = &list[i]
	}
	return hosts
}

// signer returns the fleet's current signing key.
func (s *Server) signer(tx *store.Tx) (release.VerifyKey, error) {
	ring := s.ring.Load()
	return ring.Signer.Follow(ring.Fleet, tx.Successions())
}

const (
	tickEvery  = 250 * time.Millisecond
	pruneEvery = time.Hour
)

// keepTime does what is due, and notices other processes' changes, until ctx ends.
func (s *Server) keepTime(ctx context.Context) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	var generation int64
	var pruned, flushed, complained time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, former := time.Now(), generation
		err := s.store.Read(func(tx *store.Tx) error {
			generation = tx.Count(store.Generation)
			return nil
		})
		if generation != former {
			s.bells.ringAll()
		}
		switch {
		case err != nil:
		case now.Sub(pruned) > pruneEvery:
			pruned, err = now, s.write(func(c *change) error { c.Prune(c.now); return nil })
		case now.Sub(flushed) > 5*time.Second:
			flushed, err = now, s.flush()
		default:
			err = s.Tick()
		}
		if err != nil && now.Sub(complained) > time.Minute {
			complained = now
			s.log.Error("cannot keep up rollouts", "error", err)
		}
	}
}

func (s *Server) flush() error { return s.write(func(*change) error { return nil }) }
