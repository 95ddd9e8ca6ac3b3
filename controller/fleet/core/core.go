// Package core is what all of a fleet's rules stand on: the store, the keys, the clock,
// and the means to wake those who wait for a change.
//
// Every rule writes through Write or Act, which keep three things true:
//
//   - Hosts are woken only after the change that concerns them has been committed.
//   - An operator's action and its entry in the activity log are stored together or not at all.
//   - A controller whose seal key is out of date writes nothing.
package core

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"krikri/controller/fleet/cluster"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/longpoll"
	"krikri/controller/fleet/store"
)

// Core is one controller's hold on its fleet. It keeps nothing in memory that a restart would miss.
type Core struct {
	Store   *store.Store
	Keys    *Keys
	Polls   *longpoll.Waiters
	Cluster *cluster.Cluster
	Log     *slog.Logger
	Now     func() time.Time
	Started time.Time
	// Serving is set once hosts can reach this controller. It stays unset inside a command's own process.
	Serving atomic.Bool

	sealKeyID string
	// generation is the last store.Generation for which the long polls were woken.
	generation atomic.Int64
	lastSeen   lastSeen
}

// New returns the core of a controller. A rotated ring is saved in stateDir.
func New(db *store.Store, ring *keyring.Ring, stateDir string, log *slog.Logger, now func() time.Time) *Core {
	polls := longpoll.New()
	return &Core{
		Store:     db,
		Keys:      newKeys(ring, stateDir),
		Polls:     polls,
		Cluster:   cluster.New(log, polls),
		Log:       log,
		Now:       now,
		Started:   now(),
		sealKeyID: ring.SealKeyID(),
	}
}

// Query returns what fn makes of a snapshot of the store.
func Query[T any](c *Core, fn func(*store.Tx) (T, error)) (answer T, err error) {
	err = c.Store.Read(func(tx *store.Tx) (err error) {
		answer, err = fn(tx)
		return err
	})
	return answer, err
}

// Change is a write transaction, with the hosts to wake once it has been committed.
type Change struct {
	*store.Tx
	// Now is the time of everything that the transaction does.
	Now  time.Time
	wake []string
	// generation is the new store.Generation if WakeAll has been called, and otherwise 0.
	generation int64
}

// Wake has a host's long polls look again after the commit, on every controller.
func (c *Change) Wake(host string) { c.wake = append(c.wake, host) }

// WakeAll is Wake for a change that may alter any host's orders.
func (c *Change) WakeAll() {
	if c.generation == 0 {
		c.generation = c.Counters().Advance(store.Generation, 1)
	}
}

// Write runs fn in a transaction, which also stores when hosts were last seen.
func (c *Core) Write(fn func(*Change) error) error {
	var seen map[string]time.Time
	err := c.writeBy(c.Store.Write, func(change *Change) error {
		seen = c.lastSeen.addTo(change.Tx)
		return fn(change)
	})
	if err == nil {
		c.lastSeen.markSaved(seen)
	}
	return err
}

// writeUrgently is Write for what may use the store's reserve. fn may be called twice.
func (c *Core) writeUrgently(fn func(*Change) error) error {
	return c.writeBy(c.Store.WriteUrgently, fn)
}

func (c *Core) writeBy(write func(func(*store.Tx) error) error, fn func(*Change) error) error {
	var change *Change
	err := write(func(tx *store.Tx) error {
		// A controller that was cut off may have missed the rotation.
		if c.Store.Shared() && tx.Settings().Get(store.SealKey) != c.sealKeyID {
			return errors.New("cannot write to the store: its seal key has been rotated; copy keys/server.key to this controller, and restart it")
		}
		change = &Change{Tx: tx, Now: c.Now()}
		return fn(change)
	})
	if err != nil {
		return err
	}
	c.wakeAfter(change)
	return nil
}

func (c *Core) wakeAfter(change *Change) {
	if change.generation != 0 {
		// Unless another process came in between, CatchUp has nothing to catch up with.
		c.generation.CompareAndSwap(change.generation-1, change.generation)
		c.Polls.WakeAll()
	}
	if len(change.wake) > 0 {
		c.Polls.Wake(change.wake...)
		c.Cluster.Notify(func(n *cluster.Notice) { n.Wake = append(n.Wake, change.wake...) })
	}
}

// Act is Write for an action of the operator named by. fn returns the subject of the
// action's entry in the activity log.
func (c *Core) Act(by, action string, fn func(*Change) (subject string, err error)) error {
	return c.act(c.Write, by, action, fn)
}

// ActUrgently is Act for an action that stops harm, and so must work on a full disk too. fn may be called twice.
func (c *Core) ActUrgently(by, action string, fn func(*Change) (subject string, err error)) error {
	return c.act(c.writeUrgently, by, action, fn)
}

func (c *Core) act(write func(func(*Change) error) error, by, action string, fn func(*Change) (subject string, err error)) error {
	var subject string
	err := write(func(change *Change) (err error) {
		subject, err = fn(change)
		if err != nil {
			return err
		}
		change.ActivityLog().Add(change.Now, by, action, subject)
		return nil
	})
	if err != nil {
		return err
	}
	c.Log.Info(action, "by", by, "subject", subject)
	return nil
}

// CatchUp notices what other processes have done to the store: it takes up a rotated
// authority, and wakes every long poll.
func (c *Core) CatchUp() error {
	var generation int64
	var authority string
	err := c.Store.Read(func(tx *store.Tx) error {
		generation = tx.Counters().Get(store.Generation)
		if generation != c.generation.Load() {
			authority = tx.Settings().Get(store.Authority)
		}
		return nil
	})
	if err != nil || generation == c.generation.Load() {
		return err
	}
	err = c.Keys.FollowAuthority(authority)
	c.generation.Store(generation)
	c.Polls.WakeAll()
	return err
}
