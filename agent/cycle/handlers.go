package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"krikri/agent/job"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// runnerKey returns the key under which the runner seals what it keeps.
func (c *cycle) runnerKey() seal.Key { return c.key.Derive("runner", "") }

// pendingHandlers returns those of the ledger, as operators' decisions leave them.
func (l *ledger) pendingHandlers() []api.PendingHandler { return l.Decisions.Apply(l.Pending) }

// hasOrderedHandlers reports whether an operator has asked for a handler since the last run.
func (l *ledger) hasOrderedHandlers() bool {
	return slices.ContainsFunc(l.Decisions, func(d api.HandlerDecision) bool { return !d.Drop })
}

// readHandlers brings a slot's ledger up to date with the runner's record, and with new
// decisions. It saves nothing, and reports whether the ledger has changed.
func (c *cycle) readHandlers(s *slot, decisions api.HandlerDecisions) (changed bool) {
	if c.Pending == nil || s.release == nil || s.release.Manifest.Mode != release.Enforce {
		return false
	}
	l := &s.ledger
	pending := c.Pending(job.Job{StateDir: s.path("state"), Key: c.runnerKey(), PendingHandlers: l.Pending})
	decisions = l.Decisions.With(decisions.OpenFor(l.Decisions.Apply(pending))).OpenFor(pending)
	changed = !slices.Equal(pending, l.Pending) || !slices.Equal(decisions, l.Decisions)
	l.Pending = pending
	l.Decisions = decisions
	return changed
}

// noteHandlers is readHandlers that saves the ledger, and tells the controller of a change.
func (c *cycle) noteHandlers(ctx context.Context, s *slot, decisions api.HandlerDecisions) error {
	if !c.readHandlers(s, decisions) {
		return nil
	}
	if err := s.save(true); err != nil {
		return err
	}
	if c.online {
		ctx, cancel := lingering(ctx)
		defer cancel()
		// Every check-in tells them, so one that fails is made up for.
		_, _ = c.client.CheckIn(ctx, c.checkIn(c.orders.Orders.Tag, false))
	}
	return nil
}

// takeDecisions notes the pending handlers of each slot, and what the controller's orders say of them.
func (c *cycle) takeDecisions(ctx context.Context) {
	for _, offer := range c.offers() {
		if s := c.slots[offer.Slot]; s != nil {
			c.warn(c.noteHandlers(ctx, s, offer.Decisions))
		}
	}
}

// warnOfHandlers tells of the handlers that a run has left though it has completed.
func (c *cycle) warnOfHandlers(s *slot) {
	for _, h := range s.ledger.pendingHandlers() {
		c.warn(fmt.Errorf("in %s, %s; see krikri-agent handlers --help", s.name, h))
	}
}

// pendingBySlot returns what a check-in tells of pending handlers.
func (a *Agent) pendingBySlot() map[release.Slot][]api.PendingHandler {
	all := map[release.Slot][]api.PendingHandler{}
	for _, name := range a.slotNames() {
		var l ledger
		// The next cycle mends a ledger that cannot be read.
		if found, _ := load(a.path("assignments", string(name), "ledger"), &l); !found {
			l = ledger{Pending: cmp.Or(a.loadSpare(name), &spare{}).Pending}
		}
		if pending := l.pendingHandlers(); len(pending) > 0 {
			all[name] = pending[:min(len(pending), api.MaxPendingHandlers)]
		}
	}
	return all
}

// DecideHandlers has the pending handlers with a name run or dropped, or all of them if
// that is empty. It returns how many there are.
func (a *Agent) DecideHandlers(ctx context.Context, name string, drop bool) (count int, err error) {
	_, err = a.cycle(ctx, func(c *cycle) (err error) {
		c.online = c.client != nil
		for _, s := range c.sortedSlots() {
			if s.release == nil {
				continue
			}
			err = errors.Join(err, c.noteHandlers(ctx, s, nil))
			decisions := api.Decide(s.ledger.pendingHandlers(), name, drop, c.now().UnixMicro())
			count += len(decisions)
			err = errors.Join(err, c.noteHandlers(ctx, s, decisions))
		}
		return err
	})
	return count, err
}
