package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"krikri/agent/cache"
	"krikri/internal/system/durable"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/api"
	"krikri/protocol/parcel"
	"krikri/protocol/release"
)

// Apply takes in a parcel, runs what the host then has, and returns the exit code.
// A parcel that is refused changes nothing.
func (a *Agent) Apply(ctx context.Context, path string, progress func(done, total int64)) (int, error) {
	c, err := a.cycle(ctx, func(c *cycle) error {
		if err := c.unwrap(ctx, path, progress); err != nil {
			return err
		}
		return c.obey(ctx)
	})
	if err != nil {
		return exitcode.Error, err
	}
	return c.code, nil
}

// errApplied means that a parcel is the one that was applied last.
var errApplied = errors.New("it has been applied")

// unwrap opens the parcel at path, and takes it in.
func (c *cycle) unwrap(ctx context.Context, path string, progress func(done, total int64)) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the parcel: %w", err)
	}
	defer file.Close()
	var p *parcel.Parcel
	info, err := file.Stat()
	if err == nil {
		p, err = parcel.Open(file, info.Size(), c.me.Pin)
	}
	if err == nil {
		err = c.takeIn(ctx, p, progress)
	}
	if err != nil {
		return fmt.Errorf("cannot apply %q: %w", path, err)
	}
	return nil
}

// takeIn verifies this host's part of a parcel, stores its releases, and adopts its orders.
func (c *cycle) takeIn(ctx context.Context, p *parcel.Parcel, progress func(done, total int64)) error {
	me := *c.me
	at := slices.IndexFunc(p.Parts, func(part parcel.Part) bool { return part.Host == me.Credential.Host })
	switch {
	case c.orders.Revoked != "":
		return errors.New(c.orders.Revoked)
	case at < 0 || p.Fleet != me.Credential.Fleet:
		return fmt.Errorf("it is for other hosts, and this is %q", me.Credential.Host)
	case p.Issued.Before(c.orders.Issued):
		return fmt.Errorf("it is older than the parcel of %s, which this host has had; export a new one", c.orders.Issued.Local().Format(time.RFC3339))
	case p.Issued.Equal(c.orders.Issued) && c.onlyNews:
		return errApplied
	}
	part := &p.Parts[at]
	var err error
	if me.Signer, err = me.Signer.Follow(p.Fleet, part.Orders.Successions); err != nil {
		return err
	}
	if err := p.Verify(ctx, progress); err != nil {
		return err
	}
	deliveries, blobs, err := c.inspect(p, part, &me)
	if err != nil {
		return err
	}
	// The orders come last: until they are saved, nothing above has any effect.
	if err := c.shelve(p, part, deliveries, blobs); err != nil {
		return err
	}
	me.Pin = p.Pin
	if me.Pin != c.me.Pin || me.Signer != c.me.Signer {
		if err := save(c.path("identity"), &me, true); err != nil {
			return err
		}
		*c.me = me
	}
	fresh := c.orders.followedBy(part.Orders)
	fresh.Issued = p.Issued
	fresh.Countdown = c.countdownOf(part.Orders.Disabled, p.Issued)
	if p.Issued.Equal(c.orders.Issued) {
		// A parcel that is applied again does not put its countdown back.
		fresh.Countdown = cmp.Or(c.orders.Countdown, fresh.Countdown)
	}
	if err := save(c.path("orders"), fresh, true); err != nil {
		return err
	}
	c.orders = fresh
	c.warn(c.spool.Forget(part.Received))
	return nil
}

// inspect verifies each release of a part, and returns the blobs to take from the parcel.
func (c *cycle) inspect(p *parcel.Parcel, part *parcel.Part, me *api.Identity) (deliveries []*api.Delivery, blobs []release.Ref, err error) {
	for i, offer := range part.Orders.Offers {
		want := cache.Expected{Slot: offer.Slot, Sequence: offer.Sequence, Now: c.now()}
		if s := c.slots[offer.Slot]; s != nil {
			want.Floor = s.ledger.Floor
			if s.sequence() == offer.Sequence {
				// The installed release was accepted in time, so the clock is not checked again.
				want.Now = time.Time{}
			}
		}
		var accepted *cache.Release
		delivery, err := p.Delivery(part, i)
		if err == nil {
			accepted, err = cache.Accept(delivery, me, want)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("release %d of %s is refused: %w", offer.Sequence, offer.Slot, err)
		}
		for _, ref := range accepted.Refs() {
			if p.Blob(ref) != nil {
				blobs = append(blobs, ref)
			} else if !c.blobs().Has(ref) {
				return nil, nil, fmt.Errorf("it leaves out files of release %d that this host lacks; export it again without --since", offer.Sequence)
			}
		}
		deliveries = append(deliveries, delivery)
	}
	return deliveries, blobs, nil
}

// shelve copies a part onto the host's disk. Even the blobs are flushed, since the host
// has no controller to fetch them from again.
func (c *cycle) shelve(p *parcel.Parcel, part *parcel.Part, deliveries []*api.Delivery, blobs []release.Ref) error {
	c.switched = true
	if err := errors.Join(c.blobs().Shelve(blobs, p.Blob), os.MkdirAll(string(c.inbox), 0o700)); err != nil {
		return err
	}
	for i, delivery := range deliveries {
		if err := save(c.inbox.path(part.Orders.Offers[i].Sequence), delivery, true); err != nil {
			return err
		}
	}
	return nil
}

// Export writes the host's undelivered reports as a parcel, and counts them. They
// stay in the spool until a parcel of releases says that the controller has them.
func (a *Agent) Export(path string) (int, error) {
	me, err := a.identity()
	if err != nil {
		return 0, err
	}
	reports := parcel.Reports{Fleet: me.Credential.Fleet, Host: me.Credential.Host, CheckIn: *a.checkIn("", false), Reports: a.newCycle(me).spool.Reports()}
	data, err := reports.Pack(me.PrivateKey())
	if err == nil {
		err = durable.WriteFile(path, data)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot write %q: %w", path, err)
	}
	return len(reports.Reports), nil
}
