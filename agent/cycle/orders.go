package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"krikri/protocol/api"
	"krikri/protocol/release"
)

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
		c.orders.Revoked = err.Error()
		c.orders.Orders.Tag = ""
		return errors.Join(err, save(c.path("orders"), c.orders, true))
	case err != nil && c.orders.Revoked != "":
		return errors.New(c.orders.Revoked)
	case err != nil && c.inbox.isEmpty() && !slices.ContainsFunc(c.sortedSlots(), func(s *slot) bool { return s.release != nil }):
		return fmt.Errorf("%w; no release is cached, so nothing was run", err)
	case err != nil:
		c.warn(fmt.Errorf("%w; going on with the cached release, and keeping the report for later", err))
		return nil
	}
	c.online = true
	if fresh != nil {
		c.orders = c.orders.followedBy(*fresh)
		c.orders.Countdown = c.countdownOf(fresh.Disabled, fresh.Clock)
		c.warn(save(c.path("orders"), c.orders, true))
	}
	c.warn(c.followSigner(c.orders.Orders.Successions))
	return nil
}

// followSigner moves the host's trust to the newest signing key that its own vouches for.
func (c *cycle) followSigner(chain []release.Signed) error {
	signer, err := c.me.Signer.Follow(c.me.Credential.Fleet, chain)
	if err != nil || signer == c.me.Signer {
		return err
	}
	c.me.Signer = signer
	return save(c.path("identity"), c.me, true)
}

// offers returns what the host is to run. With no orders, that is the installed releases.
func (c *cycle) offers() (offers []api.Offer) {
	if c.orders.known {
		isVoid := func(offer api.Offer) bool {
			return !offer.Slot.Valid() || c.orders.Retired.Covers(offer.Slot, offer.Sequence)
		}
		offers = slices.DeleteFunc(slices.Clone(c.orders.Orders.Offers), isVoid)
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

// recheck returns what has become of an offer, or the zero one if it is not to run.
func (c *cycle) recheck(ctx context.Context, offer api.Offer) api.Offer {
	if !c.online || c.stopped(ctx) {
		return offer
	}
	fresh, err := c.client.CheckIn(ctx, c.checkIn(c.orders.Orders.Tag, false))
	if api.CodeOf(err) == api.Revoked || fresh != nil && fresh.Disabled != nil {
		return api.Offer{}
	}
	if fresh == nil {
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
