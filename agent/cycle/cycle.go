package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"krikri/agent/cache"
	"krikri/agent/pull"
	"krikri/agent/spool"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// cycle is one waking of the agent, under its lock.
type cycle struct {
	*Agent
	me        *api.Identity
	key       seal.Key
	client    *pull.Client // nil for a host that never connects
	online    bool
	orders    *orders
	spool     spool.Spool
	inbox     inbox
	slots     map[release.Slot]*slot
	temporary bool
	// onlyNews leaves out the runs that merely repeat a release.
	onlyNews bool

	code int
	// switched tells that blobs may have fallen out of use, and partial that some
	// are of a download that is to be taken up again.
	switched, partial bool
	// suspended tells that the machine is going down.
	suspended bool
}

// Run pulls, applies and reports, and returns the exit code.
func (a *Agent) Run(ctx context.Context) (int, error) {
	c, err := a.cycle(ctx, func(c *cycle) error { return c.converge(ctx) })
	if err != nil {
		return exitError, err
	}
	return c.code, nil
}

// cycle calls fn under the lock, and afterwards delivers or flushes the reports.
func (a *Agent) cycle(ctx context.Context, fn func(*cycle) error) (*cycle, error) {
	if _, err := os.Stat(a.path("identity")); err != nil {
		_, err = a.identity()
		return nil, err
	}
	lock, err := a.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if len(a.slotNames()) > 0 {
		defer a.prepare()()
	}
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	if c.client != nil {
		defer c.client.Close()
	}
	err = fn(c)
	c.refreshFacts(ctx)
	c.deliver(ctx)
	c.warn(c.spool.Settle())
	if c.warn(c.tidyInbox()); c.switched && !c.partial && c.inbox.isEmpty() {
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
		if c.slots[name], err = c.openSlot(name, a.path("assignments", string(name))); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (a *Agent) newCycle(me *api.Identity) *cycle {
	c := &cycle{Agent: a, me: me, key: seal.Key(me.SealKey).Derive("agent state", ""), slots: map[release.Slot]*slot{}, orders: &orders{}}
	c.spool, c.inbox = spool.Spool{Dir: a.path("spool"), Key: c.key}, inbox(a.path("inbox"))
	if me.URL != "" {
		c.client = pull.New(*me, func(renewed api.Identity) {
			me.Pin, me.Credential.Certificate, me.Controllers = renewed.Pin, renewed.Credential.Certificate, renewed.Controllers
			a.warn(save(a.path("identity"), me, true))
		})
	}
	return c
}

// openSlot rebuilds what is damaged, but stops at what a later agent wrote.
func (c *cycle) openSlot(name release.Slot, dir string) (*slot, error) {
	s := &slot{name: name, Slot: cache.Slot{Dir: dir, Blobs: c.blobs(), Key: c.key, Volatile: c.temporary}}
	_, ledgerErr := load(s.path("ledger"), &s.ledger)
	installed, releaseErr := s.Load()
	err := errors.Join(ledgerErr, releaseErr)
	if _, newer := errors.AsType[*wire.TooNewError](err); newer {
		return nil, err
	}
	c.warn(err)
	if s.release = installed; ledgerErr != nil {
		// Not knowing, it is safer to leave a release for once alone than to repeat it.
		s.ledger = ledger{Done: s.sequence()}
	}
	s.ledger.Floor = max(s.ledger.Floor, s.sequence())
	return s, nil
}

func (c *cycle) slot(name release.Slot) *slot {
	if c.slots[name] == nil {
		c.slots[name] = &slot{name: name, Slot: cache.Slot{Dir: c.path("assignments", string(name)), Blobs: c.blobs(), Key: c.key}}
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

func (c *cycle) converge(ctx context.Context) error {
	if err := c.askOrders(ctx); err != nil {
		return err
	}
	return c.obey(ctx)
}

// bootPatience is how long a run that is to be continued waits for the network.
const bootPatience = 2 * time.Minute

// askOrders brings c.orders up to date, if the controller can be reached.
func (c *cycle) askOrders(ctx context.Context) error {
	if c.client == nil {
		return nil
	}
	var patience time.Duration
	if c.hasSuspendedLiveRun() {
		patience = bootPatience
	}
	var fresh *api.Orders
	err := api.Retry(ctx, patience, func() (err error) {
		fresh, err = c.client.CheckIn(ctx, c.checkIn(c.orders.Orders.Tag, false))
		return err
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case api.CodeOf(err) == api.Revoked:
		c.orders.Revoked, c.orders.Orders.Tag = err.Error(), ""
		return errors.Join(err, save(c.path("orders"), c.orders, true))
	case err != nil && c.orders.Revoked != "":
		return errors.New(c.orders.Revoked)
	case err != nil && c.inbox.isEmpty() && !slices.ContainsFunc(c.sortedSlots(), func(s *slot) bool { return s.release != nil }):
		return fmt.Errorf("%w; no release is cached, so nothing was run", err)
	case err != nil:
		c.warn(fmt.Errorf("%w; going on with the cached release, and keeping the report for later", err))
		return nil
	}
	if c.online = true; fresh != nil {
		c.orders = &orders{Orders: *fresh, Issued: c.orders.Issued, known: true}
		c.warn(save(c.path("orders"), c.orders, true))
	}
	c.warn(c.followSigner(c.orders.Orders.Successions))
	return nil
}

func (c *cycle) followSigner(chain []release.Signed) error {
	signer, err := c.me.Signer.Follow(c.me.Credential.Fleet, chain)
	if err != nil || signer == c.me.Signer {
		return err
	}
	c.me.Signer = signer
	return save(c.path("identity"), c.me, true)
}

// offers returns what the host is to run. With no orders that is what it has.
func (c *cycle) offers() (offers []api.Offer) {
	if c.orders.known {
		offers = slices.DeleteFunc(slices.Clone(c.orders.Orders.Offers), func(offer api.Offer) bool { return !offer.Slot.Valid() })
		slices.SortFunc(offers, func(a, b api.Offer) int { return cmp.Compare(a.Slot, b.Slot) })
		return offers
	}
	for _, s := range c.sortedSlots() {
		if s.release != nil {
			offers = append(offers, api.Offer{Slot: s.name, Sequence: s.sequence()})
		}
	}
	return offers
}

// stopped reports whether no further run may start.
func (c *cycle) stopped(ctx context.Context) bool {
	return c.suspended || ctx.Err() != nil || c.disabled() != nil
}

// obey runs what the orders say: first what is unfinished, then what somebody is
// waiting for, then the standing assignments.
func (c *cycle) obey(ctx context.Context) error {
	for _, s := range c.sortedSlots() {
		c.reportKilled(ctx, s)
	}
	c.deliver(ctx)
	if disabled := cmp.Or(c.disabled(), c.orders.Orders.Disabled.At(c.now())); disabled != nil {
		if !c.onlyNews {
			c.say("This host is %s", disabled)
		}
		return nil
	}
	offers := c.offers()
	for _, s := range c.sortedSlots() {
		at := slices.IndexFunc(offers, func(offer api.Offer) bool { return offer.Slot == s.name })
		if !c.stopped(ctx) {
			c.finishSaved(ctx, s, at < 0 || offers[at].Halted != "" && offers[at].Sequence == s.sequence())
		}
		if at < 0 && s.release != nil && !c.suspended && ctx.Err() == nil {
			c.retire(s)
		}
	}
	attended := c.attendLive(ctx)
	for i, offer := range offers {
		// A halt or a disable may have come during the former run.
		if i > 0 && c.slot(offers[i-1].Slot).ran || i == 0 && attended {
			if offer = c.recheck(ctx, offer); offer.Slot == "" {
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

// recheck returns what has become of an offer, or the zero one if it is not to run.
func (c *cycle) recheck(ctx context.Context, offer api.Offer) api.Offer {
	if !c.online || c.stopped(ctx) {
		return offer
	}
	fresh, err := c.client.CheckIn(ctx, c.checkIn(c.orders.Orders.Tag, false))
	if api.CodeOf(err) == api.Revoked || fresh != nil && fresh.Disabled != nil {
		return api.Offer{}
	} else if fresh == nil {
		return offer
	}
	c.warn(c.followSigner(fresh.Successions))
	for _, current := range fresh.Offers {
		if current.Slot == offer.Slot {
			return current
		}
	}
	return api.Offer{}
}

func (c *cycle) retire(s *slot) {
	c.say("%s is no longer assigned to this host.", s.name)
	s.release, s.ledger.Active, s.ledger.Last, c.switched = nil, nil, nil, true
	c.warn(errors.Join(s.save(true), s.Clear(), os.RemoveAll(s.path("state"))))
}

func (c *cycle) dropBlobs() error {
	var refs []release.Ref
	for _, s := range c.slots {
		if s.release != nil {
			refs = append(refs, s.release.Refs()...)
		}
	}
	return c.blobs().Keep(refs)
}

// sendTimeout bounds a delivery, which goes on after the agent is told to stop.
const sendTimeout = 5 * time.Second

// lingering returns a context that ends sendTimeout after ctx does.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	after, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(sendTimeout, cancel) })
	return after, func() { stop(); cancel() }
}

// deliver sends the spool, while the controller takes it.
func (c *cycle) deliver(ctx context.Context) {
	if !c.online {
		return
	}
	ctx, cancel := lingering(ctx)
	defer cancel()
	if _, err := c.spool.Deliver(ctx, c.send, c.warn); err != nil {
		c.online = false
		c.warn(fmt.Errorf("%w; the report is kept for later", err))
	}
}

// send rides out a controller's restart.
func (c *cycle) send(ctx context.Context, route string, document []byte) error {
	return api.Retry(ctx, sendTimeout, func() error { return c.client.Send(ctx, route, document) })
}
