package cycle

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// attended lists the live releases that the host has begun, so that none can be
// played to it twice. They may come out of order, so Recent lists the newest ones.
// Every release up to Floor counts as begun.
type attended struct {
	Floor  uint64   `cbor:"1,keyasint,omitempty"`
	Recent []uint64 `cbor:"2,keyasint,omitempty"`
}

func (*attended) Format() wire.Format { return wire.Format{Name: "attended", Version: 1} }

const maxRecent = 256

func (a *attended) has(sequence uint64) bool {
	return sequence <= a.Floor || slices.Contains(a.Recent, sequence)
}

func (a *attended) add(sequence uint64) {
	a.Recent = append(a.Recent, sequence)
	slices.Sort(a.Recent)
	if len(a.Recent) > maxRecent {
		a.Floor = a.Recent[0]
		a.Recent = a.Recent[1:]
	}
}

func (c *cycle) liveSlot(sequence uint64) (*slot, error) {
	return c.openSlot(release.LiveSlot, c.path("live", strconv.FormatUint(sequence, 10)))
}

// leftOver returns the live runs that an earlier cycle did not finish.
func (c *cycle) leftOver() (sequences []uint64) {
	entries, _ := os.ReadDir(c.path("live"))
	for _, entry := range entries {
		if sequence, err := strconv.ParseUint(entry.Name(), 10, 63); err == nil {
			sequences = append(sequences, sequence)
		}
	}
	return sequences
}

func (c *cycle) hasSuspendedLiveRun() bool {
	return slices.ContainsFunc(c.leftOver(), func(sequence uint64) bool {
		var l ledger
		_, _ = load(c.path("live", strconv.FormatUint(sequence, 10), "ledger"), &l)
		return l.Active != nil && l.Active.Suspended
	})
}

// attendLive takes part in each play or exec that waits for this host, and reports
// whether there was one.
func (c *cycle) attendLive(ctx context.Context) (attending bool) {
	if !c.online {
		return false
	}
	for _, sequence := range c.leftOver() {
		s, err := c.liveSlot(sequence)
		c.warn(err)
		if err != nil || c.stopped(ctx) {
			continue
		}
		c.reportKilled(ctx, s)
		switch run := s.ledger.Active; {
		case run == nil || !run.Suspended:
		case s.release != nil && c.awaited(ctx, sequence):
			attending = true
			c.run(ctx, s, run)
		default:
			c.abandon(ctx, s, "the command that started the run ended while the host was away")
		}
		c.leave(s)
	}
	var record attended
	if len(c.orders.Orders.Live) > 0 {
		_, err := load(c.path("live", "attended"), &record)
		c.warn(err)
	}
	for _, sequence := range c.orders.Orders.Live {
		if !record.has(sequence) && !c.stopped(ctx) {
			attending = true
			c.join(ctx, sequence, &record)
		}
	}
	return attending
}

// join installs a live release, records that it has begun, and runs it.
func (c *cycle) join(ctx context.Context, sequence uint64, record *attended) {
	s, err := c.liveSlot(sequence)
	if err != nil {
		c.warn(err)
		return
	}
	defer c.leave(s)
	if err := c.install(ctx, s, sequence, c.client); err != nil {
		c.refuse(ctx, s, sequence, err)
		return
	}
	record.add(sequence)
	if err := save(c.path("live", "attended"), record, true); err != nil {
		c.refuse(ctx, s, sequence, err)
		return
	}
	if c.awaited(ctx, sequence) {
		c.run(ctx, s, nil)
	}
}

// awaited tells the controller that the host is here, and reports whether the command
// behind a live release may still wait for it. With no answer it reports true, since the
// run's first exchange will tell.
func (c *cycle) awaited(ctx context.Context, sequence uint64) bool {
	return api.CodeOf(c.client.Alive(ctx, &api.Alive{Sequence: sequence})) != api.Ended
}

// leave removes a live run's folder, unless the run is to be continued.
func (c *cycle) leave(s *slot) {
	if s.ledger.Active == nil || !s.ledger.Active.Suspended {
		c.warn(errors.Join(s.Withdraw(s.release), durable.RemoveAll(s.Dir)))
	}
}
