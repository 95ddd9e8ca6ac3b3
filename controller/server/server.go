// Package server is the controller's API: the routes of agents and of operators,
// over one store. The same handlers answer over HTTPS, on a local socket, and
// inside a command's own process when no server runs.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/controller/server/metrics"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Hooks are how the server reaches into compiled plays, which are opaque to it.
type Hooks struct {
	// Gatekeeper decides the gates of standing releases.
	Gatekeeper standing.Gatekeeper
	// DescribeShare and DescribeBundle name the plays and variables in a host's own document, and in one that hosts share.
	DescribeShare, DescribeBundle func(document []byte) ([]operator.Print, error)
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
	StateDir  string
	Log       *slog.Logger     // nil logs nothing
	Now       func() time.Time // nil is the real clock
	Retention store.Retention  // zero is the default
	// Webhook is the URL that is told of failed and halted rollouts, if any.
	Webhook string
}

// Server answers the API. It keeps nothing in memory that a restart would miss,
// but for live sessions. Several may serve from a shared store.
type Server struct {
	Hooks
	store     *store.Store
	stateDir  string
	retention store.Retention
	log       *slog.Logger
	now       func() time.Time
	started   time.Time
	serving   atomic.Bool
	// stopping ends long polls.
	stopping context.Context
	stop     func()

	ring      atomic.Pointer[keyring.Ring]
	sealKeyID string
	rotating  sync.Mutex

	bells bells
	// generation is the last store.Generation for which the bells were rung.
	generation atomic.Int64
	waking     chan struct{}
	relay      relay
	others     others
	limits     limits
	seen       sightings
	gates      map[uint64]*openGates

	// What a rollout asks for again and again: small blobs, what each listing names, and unwrapped secrets.
	blobs    memo[[]byte]
	listings memo[[]release.Ref]
	secrets  memo[seal.Key]

	probing  singleflight.Group
	counters *metrics.Counters
	webhook  *alert.Webhook // nil if there is none
}

// New returns a server that is not yet listening.
func New(options Options) *Server {
	s := &Server{
		Hooks: options.Hooks, store: options.Store, stateDir: options.StateDir, log: options.Log, now: options.Now,
		waking: make(chan struct{}, wakeAtOnce), gates: map[uint64]*openGates{}, retention: cmp.Or(options.Retention, store.DefaultRetention()),
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if s.now == nil {
		s.now = time.Now
	}
	s.started, s.counters = s.now(), metrics.New()
	if options.Webhook != "" {
		s.webhook = &alert.Webhook{URL: options.Webhook, Store: s.store, Log: s.log, Now: s.now, Count: s.counters.Called}
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.ring.Store(options.Ring)
	s.sealKeyID = options.Ring.SealKeyID()
	return s
}

// change is a write transaction, and whom to wake once it has committed.
type change struct {
	*store.Tx
	now        time.Time
	hosts      []string
	generation int64 // that it has announced, if it has
}

// announce says that any host's orders may have changed.
func (c *change) announce() {
	if c.generation == 0 {
		c.generation = c.Advance(store.Generation, 1)
	}
}

// write runs fn in a transaction that also stores when hosts were last seen.
func (s *Server) write(fn func(*change) error) error {
	c := &change{}
	var saved func()
	err := s.store.Write(func(tx *store.Tx) error {
		// A controller that was cut off may have missed the rotation.
		if s.store.Shared() && tx.Setting(store.SealKey) != s.sealKeyID {
			return errors.New("cannot write to the store: its seal key has been rotated; copy keys/server.key to this controller, and restart it")
		}
		c.Tx, c.now, saved = tx, s.now(), s.seen.store(tx)
		return fn(c)
	})
	if err != nil {
		return err
	}
	saved()
	if c.generation != 0 {
		// Unless another process came in between, there is nothing to catch up with.
		s.generation.CompareAndSwap(c.generation-1, c.generation)
		s.bells.ringAll()
	}
	if s.bells.ring(c.hosts...); len(c.hosts) > 0 {
		s.others.tell(func(n *news) { n.Rung = append(n.Rung, c.hosts...) })
	}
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

// signer returns the fleet's current signing key.
func (s *Server) signer(tx *store.Tx) (release.VerifyKey, error) {
	ring := s.ring.Load()
	return ring.Signer.Follow(ring.Fleet, tx.Successions())
}
