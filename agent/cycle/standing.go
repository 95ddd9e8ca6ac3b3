package cycle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"syscall"
	"time"

	"krikri/agent/cache"
	"krikri/internal/system/durable"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// source returns the controller as a source of releases, or nil if it is away.
func (c *cycle) source() cache.Source {
	if !c.online {
		return nil
	}
	return c.client
}

// apply installs the release that an offer names, and runs it if it is due.
func (c *cycle) apply(ctx context.Context, offer api.Offer) {
	s := c.slot(offer.Slot)
	if s.sequence() != offer.Sequence && offer.Halted == "" {
		c.update(ctx, s, offer.Sequence)
	}
	if s.ran || ctx.Err() != nil {
		return
	}
	if offer.Halted != "" && !s.isDoneForGood(offer.Sequence) {
		c.hold(ctx, s, offer)
		return
	}
	if s.release == nil {
		c.exit(exitcode.Error)
		if !c.online {
			c.warn(fmt.Errorf("release %d of %s is not in the cache, so it was not run", offer.Sequence, s.name))
		}
		return
	}
	c.warn(s.compareWith(offer))
	if s.isInDoubt() {
		c.holdInDoubt(ctx, s)
		return
	}
	c.reportAgain(ctx, s, offer)
	if why := c.notDue(s, offer.Summons != s.ledger.Summons); why != "" {
		if !c.onlyNews {
			c.say("Release %d of %s %s.", s.sequence(), s.name, why)
		}
		return
	}
	if err := c.repair(ctx, s); err != nil {
		c.refuse(ctx, s, s.sequence(), err)
		return
	}
	s.ledger.Summons = offer.Summons
	c.run(ctx, s, nil)
}

// reportAgain tells a controller that has been restored from a backup how a --once release has ended.
func (c *cycle) reportAgain(ctx context.Context, s *slot, offer api.Offer) {
	last := s.ledger.Last
	isUntold := c.online && !offer.HasRun && s.isDoneForGood(offer.Sequence) && c.spool.Len() == 0
	if !isUntold || last == nil || last.Run == "" || last.Release != offer.Sequence || !finished(last.State) {
		return
	}
	c.submit(ctx, s, &report.Report{
		Run: last.Run, Sequence: last.Release, State: last.State, Reason: last.Reason, Stats: last.Stats, Started: last.Started, Ended: last.Ended,
	})
	c.deliver(ctx)
}

// update installs a release from the controller or the inbox, if either has it.
func (c *cycle) update(ctx context.Context, s *slot, sequence uint64) {
	from := c.source()
	if from == nil && c.inbox.has(sequence) && !c.early(ctx, s, sequence) {
		from = c.inbox
	}
	if from == nil {
		return
	}
	if err := c.install(ctx, s, sequence, from); err != nil {
		c.refuse(ctx, s, sequence, err)
	}
}

// hold leaves a halted release alone. It reports that if the host has never run the release,
// or would pass for converged while it misses runs. A run that has failed stays the latest.
func (c *cycle) hold(ctx context.Context, s *slot, offer api.Offer) {
	c.exit(exitcode.Unreachable)
	if !c.onlyNews {
		c.say("Release %d of %s is halted: %s", offer.Sequence, s.name, offer.Halted)
		c.say("krikri-controller resume %d lets it go on.", offer.Sequence)
	}
	last := s.ledger.Last
	isNew := last == nil || last.Release < offer.Sequence
	if isNew || (last.State == report.Completed && s.release != nil && c.notDue(s, false) == "") {
		reason := "the release is halted: " + offer.Halted
		c.reportWithoutRun(ctx, s, &report.Report{Sequence: offer.Sequence, State: report.Held, Reason: reason, ExitCode: exitcode.Unreachable})
	}
}

// fetchPatience is how long a download is taken up again after a lost connection.
const fetchPatience = 30 * time.Second

// install verifies a release and switches the slot to it.
func (c *cycle) install(ctx context.Context, s *slot, sequence uint64, from cache.Source) error {
	return api.Retry(ctx, fetchPatience, func() error {
		delivery, err := from.Delivery(ctx, sequence)
		if err != nil {
			return err
		}
		accepted, err := cache.Accept(delivery, c.me, cache.Expected{Slot: s.name, Sequence: sequence, Floor: s.ledger.Floor, Now: c.now()})
		if err != nil {
			return err
		}
		return c.switchTo(ctx, s, accepted, from)
	})
}

func (c *cycle) switchTo(ctx context.Context, s *slot, accepted *cache.Release, from cache.Source) error {
	c.switched = true
	c.room.admitNewRelease()
	defer c.tellCopies(ctx, c.copies())
	if s.spareDir != "" && s.spare == nil {
		// A release with no ledger beside it would count as one whose ledger is lost.
		c.warn(s.save(true))
	}
	err := c.installBeside(ctx, s, accepted, from)
	if errors.Is(err, syscall.ENOSPC) && c.room.lend() {
		err = c.installBeside(ctx, s, accepted, from)
	}
	if err != nil {
		return err
	}
	if accepted.Checkout == "" {
		c.warn(s.Withdraw(s.release))
	}
	s.release = accepted
	s.ran = false
	s.ledger.Floor = accepted.Manifest.Sequence
	if run := s.ledger.Active; run != nil && run.Sequence != s.sequence() {
		s.ledger.Active = nil
	}
	if !s.Volatile {
		c.warn(errors.Join(s.save(true), durable.Sweep(s.Dir)))
	}
	return nil
}

// installBeside installs a release while services may be under way.
func (c *cycle) installBeside(ctx context.Context, s *slot, accepted *cache.Release, from cache.Source) error {
	if s.Volatile || s.name == release.LiveSlot {
		return s.Install(ctx, accepted, from)
	}
	c.attendant.freeSlot(s.name)
	c.attendant.installing.Lock()
	defer c.attendant.installing.Unlock()
	c.warn(c.raiseFloor(&accepted.Manifest))
	return s.Install(ctx, accepted, from)
}

// refuse tells the user, and the controller, why a release was not taken.
func (c *cycle) refuse(ctx context.Context, s *slot, sequence uint64, cause error) {
	c.exit(exitcode.Error)
	if api.Transient(cause) || ctx.Err() != nil {
		c.partial = true
		c.online = false
		c.warn(fmt.Errorf("cannot fetch release %d of %s: %w", sequence, s.name, cause))
		return
	}
	problem := fmt.Errorf("cannot accept release %d of %s: %w", sequence, s.name, cause)
	if s.release != nil && s.sequence() != sequence {
		problem = fmt.Errorf("%w; release %d stays in force", problem, s.sequence())
	}
	c.console().Error(problem)
	now := c.now()
	c.submit(ctx, s, &report.Report{
		Run: rand.Text(), Sequence: sequence, State: report.Refused, Reason: cause.Error(),
		ExitCode: exitcode.Error, Started: now, Ended: now,
	})
}

// notDue says why the installed release is not to be run now, or returns "" if it is.
// summoned is set if the controller has asked for another run since the last one.
func (c *cycle) notDue(s *slot, summoned bool) string {
	terms := s.release.Manifest.Terms
	last := s.ledger.Last
	now := c.now()
	repeat := last != nil && last.Release == s.sequence()
	switch {
	case s.isDoneForGood(s.sequence()):
		return "has been applied once, as it asks"
	case now.Before(terms.NotBefore):
		return "may not start before " + terms.NotBefore.Local().Format(time.RFC3339)
	case !terms.NotAfter.IsZero() && now.After(terms.NotAfter):
		return "may not start after " + terms.NotAfter.Local().Format(time.RFC3339)
	case !repeat || last.State == report.Held || last.State == report.Interrupted || s.ledger.hasOrderedHandlers():
		return ""
	case c.onlyNews && !summoned:
		return "is no news"
	}
	// A last run in the future means that the clock has been put back.
	if since := now.Sub(last.Started); since >= 0 && since < terms.Every {
		return "is next due at " + last.Started.Add(terms.Every).Local().Format(time.RFC3339)
	}
	return ""
}

// repair unpacks the release again if its files have been damaged.
func (c *cycle) repair(ctx context.Context, s *slot) error {
	damage := s.Intact(s.release)
	if damage == nil {
		return nil
	}
	if !errors.Is(damage, cache.ErrIncomplete) {
		c.warn(fmt.Errorf("release %d of %s is unpacked again, because %w", s.sequence(), s.name, damage))
	}
	return s.Install(ctx, s.release, c.source())
}
