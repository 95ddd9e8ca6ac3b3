package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/protocol/operator"
)

const (
	tickEvery     = 250 * time.Millisecond
	lastSeenEvery = 2 * time.Second
	alertEvery    = time.Second
	pruneEvery    = 10 * time.Minute
)

// clusterRow is the name from which the key of the cluster's messages derives.
const clusterRow store.Row = "peers"

// Upkeep is the work that a serving controller does without being asked.
type Upkeep struct {
	core      *core.Core
	sessions  *sessions.Sessions
	rollouts  *rollout.Driver
	retention store.Retention
	webhook   alert.Webhook // nil if there is none
}

// Start marks the controller as serving at url, joins the cluster if the store is shared,
// and keeps the fleet up until ctx ends. finish waits for that work to stop, and stores
// when hosts last called, so it is to be called after the last request has been answered.
func (u *Upkeep) Start(ctx context.Context, url string) (finish func() error, err error) {
	c := u.core
	err = c.Write(func(tx *core.Change) error {
		tx.Settings().Set(store.URL, url)
		return nil
	})
	// A full disk does not keep hosts from their releases.
	if err != nil && !errors.Is(err, store.ErrFull) {
		return nil, err
	}
	c.Store.KeepReserve()
	var workers sync.WaitGroup
	if c.Store.Shared() {
		run, err := c.Cluster.Join(ctx, c.Store, c.Keys.ForRow(clusterRow), u.sessions.ForCluster())
		if err != nil {
			return nil, err
		}
		workers.Go(run)
	}
	c.Serving.Store(true)
	context.AfterFunc(ctx, c.Polls.Stop)
	workers.Go(func() { u.every(ctx, tickEvery, "cannot keep up rollouts", u.Tick) })
	workers.Go(func() { u.every(ctx, lastSeenEvery, "cannot store when hosts called", c.SaveLastSeen) })
	workers.Go(func() { u.every(ctx, pruneEvery, "cannot prune the store", u.Prune) })
	if u.webhook != nil {
		sender := &alert.Sender{Webhook: u.webhook, Store: c.Store, Log: c.Log, Now: c.Now}
		send := func() error { return sender.SendDue(ctx) }
		workers.Go(func() { u.every(ctx, alertEvery, "cannot look for alerts", send) })
	}
	return func() error {
		workers.Wait()
		return c.SaveLastSeen()
	}, nil
}

// every calls do at once and then at an interval, until ctx ends. It logs its
// failures, but no more than one a minute.
func (u *Upkeep) every(ctx context.Context, interval time.Duration, failure string, do func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var loggedAt time.Time
	for {
		err := do()
		if err != nil && time.Since(loggedAt) > time.Minute {
			loggedAt = time.Now()
			u.core.Log.Error(failure, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Tick does what the passing of time, and other processes' writes, ask for.
func (u *Upkeep) Tick() error {
	u.sessions.Expire()
	if err := u.core.CatchUp(); err != nil {
		return err
	}
	return u.rollouts.StepDue()
}

// Prune removes what is past keeping, and sees to the reserve for a full disk.
func (u *Upkeep) Prune() error {
	u.core.Store.KeepReserve()
	keep := u.retention
	now := u.core.Now()
	// After an outage every member of a pool looks silent, until it has had time to call.
	if now.Sub(u.core.Started) < operator.SilentAfter {
		keep.MemberAge = 0
	}
	if err := u.core.SaveLastSeen(); err != nil {
		return err
	}
	return u.core.Store.Prune(now, keep)
}

// CheckStore tells whether the store answers and takes writes.
func (u *Upkeep) CheckStore() error { return u.core.Store.Ready() }
