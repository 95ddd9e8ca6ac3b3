package cycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"krikri/agent/cache"
	"krikri/agent/pull"
	"krikri/agent/spool"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// cycle is one waking of the agent, under its lock.
type cycle struct {
	*Agent
	me  *api.Identity
	key seal.Key
	// client is nil for a host that never connects. online is set while the controller answers.
	client    *pull.Client
	online    bool
	orders    *orders
	spool     spool.Spool
	log       spool.Log
	inbox     inbox
	slots     map[release.Slot]*slot
	temporary bool
	// room is nil where the cycle does not hold the lock.
	room *room
	// onlyNews leaves out the runs that merely repeat a release.
	onlyNews bool

	// code is the highest exit code that a run or a refusal has given.
	code int
	// switched is set if a release was replaced or removed, so that some blobs may be unused.
	switched bool
	// partial is set if a download broke off. Its blobs are kept, so that it can go on later.
	partial bool
	// suspended is set once a run has been saved because the machine is going down.
	suspended bool
}

// Run pulls, applies and reports, and returns the exit code.
func (a *Agent) Run(ctx context.Context) (int, error) {
	a.attendant = a.newAttendant(ctx)
	defer a.attendant.finish()
	c, err := a.cycle(ctx, func(c *cycle) error { return c.converge(ctx) })
	if err != nil {
		return exitcode.Error, err
	}
	return c.code, nil
}

// cycle calls fn under the lock, and afterwards delivers or flushes the reports.
func (a *Agent) cycle(ctx context.Context, fn func(*cycle) error) (*cycle, error) {
	if _, err := os.Stat(a.path("identity")); err != nil {
		_, err = a.identity()
		return nil, err
	}
	if a.attendant == nil {
		a.attendant = a.newAttendant(ctx)
	}
	a.attendant.dismiss(func(s *service) bool { return s.holdsLock })
	lock, err := a.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	room := openRoom(a.Dir)
	defer room.close()
	if len(a.slotNames()) > 0 {
		defer a.prepare()()
	}
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	c.room = room
	if c.client != nil {
		defer c.client.Close()
	}
	err = fn(c)
	c.refreshFacts(ctx)
	c.deliver(ctx)
	c.warn(c.spool.Settle())
	c.warn(c.tidyInbox())
	if c.switched && !c.partial && c.inbox.isEmpty() {
		c.warn(c.dropBlobs())
	}
	return c, err
}

func (a *Agent) prepare() (done func()) {
	if a.Prepare == nil {
		return func() {}
	}
	return a.Prepare()
}

// open reads the agent's state, and changes none of it.
func (a *Agent) open() (*cycle, error) {
	me, err := a.identity()
	if err != nil {
		return nil, err
	}
	c := a.newCycle(me)
	c.orders = a.standingOrders()
	for _, name := range a.slotNames() {
		c.slots[name], err = c.openSlot(name, a.path("assignments", string(name)))
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (a *Agent) newCycle(me *api.Identity) *cycle {
	c := &cycle{Agent: a, me: me, key: seal.Key(me.SealKey).Derive("agent state", ""), slots: map[release.Slot]*slot{}, orders: &orders{}}
	c.spool = spool.Spool{Dir: a.path("spool"), Key: c.key}
	c.log = spool.Log{Dir: a.path("log"), Key: c.key.Derive("log", "")}
	c.inbox = inbox(a.path("inbox"))
	if me.URL != "" {
		c.client = pull.New(*me, func(renewed api.Identity) {
			me.Pin = renewed.Pin
			me.Credential.Certificate = renewed.Credential.Certificate
			me.Controllers = renewed.Controllers
			a.warn(save(a.path("identity"), me, true))
		})
	}
	return c
}

// openSlot reads a slot. It goes on without a damaged file, but returns an error for
// one that a newer agent has written.
func (c *cycle) openSlot(name release.Slot, dir string) (*slot, error) {
	s := &slot{name: name, Slot: cache.Slot{Dir: dir, Projects: c.projects(), Blobs: c.blobs(), Key: c.key, Volatile: c.temporary}}
	if name != release.LiveSlot {
		s.spareDir = c.path("spares")
		s.spare = c.loadSpare(name)
	}
	installed, releaseErr := s.Load()
	s.release = installed
	ledgerErr := s.loadLedger()
	err := errors.Join(ledgerErr, releaseErr)
	if _, newer := errors.AsType[*wire.TooNewError](err); newer {
		return nil, err
	}
	c.warn(err)
	s.isLedgerLost = ledgerErr != nil
	s.ledger.Floor = max(s.ledger.Floor, s.sequence())
	return s, nil
}

func (c *cycle) slot(name release.Slot) *slot {
	if c.slots[name] == nil {
		dir := c.path("assignments", string(name))
		c.slots[name] = &slot{name: name, spareDir: c.path("spares"), Slot: cache.Slot{Dir: dir, Projects: c.projects(), Blobs: c.blobs(), Key: c.key}}
	}
	return c.slots[name]
}

func (c *cycle) sortedSlots() (slots []*slot) {
	for _, name := range slices.Sorted(maps.Keys(c.slots)) {
		slots = append(slots, c.slots[name])
	}
	return slots
}

func (c *cycle) blobs() cache.Blobs { return cache.Blobs(c.path("blobs")) }

func (c *cycle) exit(code int) { c.code = max(c.code, code) }

// converge asks for orders, and obeys them.
func (c *cycle) converge(ctx context.Context) error {
	if err := c.askOrders(ctx); err != nil {
		return err
	}
	if c.online && c.orders.Orders.MayServe {
		c.attendant.follow(*c.me)
	}
	return c.obey(ctx)
}

// stopped reports whether no further run may start.
func (c *cycle) stopped(ctx context.Context) bool {
	return c.suspended || ctx.Err() != nil || c.disabled() != nil
}

// obey runs what the orders say: first what is unfinished, then what somebody is
// waiting for, then the standing assignments.
func (c *cycle) obey(ctx context.Context) error {
	for _, s := range c.sortedSlots() {
		if s.isLedgerLost {
			c.warn(s.save(true))
		}
		c.reportKilled(ctx, s)
		c.warn(s.saveSpare())
	}
	c.warn(c.saveCountdowns(c.orders))
	c.takeDecisions(ctx)
	c.deliver(ctx)
	if disabled := c.disabledByAnyone(c.orders, c.online); disabled != nil {
		if !c.onlyNews {
			c.say("This host is %s", disabled)
		}
		return nil
	}
	offers := c.offers()
	for _, s := range c.sortedSlots() {
		at := slices.IndexFunc(offers, func(offer api.Offer) bool { return offer.Slot == s.name })
		isWithdrawn := at < 0
		isHalted := !isWithdrawn && offers[at].Halted != "" && offers[at].Sequence == s.sequence()
		if !c.stopped(ctx) {
			c.finishSaved(ctx, s, isWithdrawn || isHalted)
		}
		holdsAnything := s.release != nil || (c.orders.known && len(s.ledger.Pending) > 0)
		if isWithdrawn && holdsAnything && !c.suspended && ctx.Err() == nil {
			c.retire(s)
		}
	}
	attended := c.attendLive(ctx)
	for i, offer := range offers {
		// A halt or a disable may have come during the former run.
		followsRun := attended
		if i > 0 {
			followsRun = c.slot(offers[i-1].Slot).ran
		}
		if followsRun {
			offer = c.recheck(ctx, offer)
			if offer.Slot == "" {
				continue
			}
		}
		if !c.stopped(ctx) {
			c.apply(ctx, offer)
		}
	}
	if len(offers) == 0 && !attended && !c.onlyNews {
		c.say("Nothing is assigned to %s.", c.me.Credential.Host)
	}
	if ctx.Err() != nil && c.code == 0 && !c.suspended {
		return context.Cause(ctx)
	}
	return nil
}

// retire removes the release of an assignment that the host no longer has.
func (c *cycle) retire(s *slot) {
	c.say("%s is no longer assigned to this host.", s.name)
	c.attendant.freeSlot(s.name)
	c.warn(s.Withdraw(s.release))
	c.readHandlers(s, nil)
	s.release = nil
	s.ledger.Active = nil
	s.ledger.Last = nil
	c.switched = true
	pending := s.ledger.pendingHandlers()
	for _, h := range pending {
		c.warn(fmt.Errorf("the handler %q of %s has not run, and stays pending in case this host gets %[2]s again", h.Name, s.name))
	}
	if len(pending) > 0 {
		c.warn(errors.Join(s.save(true), s.Clear()))
		return
	}
	s.ledger.Pending = nil
	s.ledger.Decisions = nil
	c.warn(errors.Join(s.save(true), s.Clear(), os.RemoveAll(s.path("state"))))
}

// dropBlobs removes the blobs that no installed release needs.
func (c *cycle) dropBlobs() error {
	c.attendant.installing.Lock()
	defer c.attendant.installing.Unlock()
	var refs []release.Ref
	for _, s := range c.slots {
		if s.release != nil {
			refs = append(refs, s.release.Refs()...)
		}
	}
	return c.blobs().Keep(refs)
}
