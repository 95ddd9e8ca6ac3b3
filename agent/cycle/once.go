package cycle

import (
	"context"
	"crypto/rand"
	"fmt"

	"krikri/internal/terminal/exitcode"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// inDoubt says why a --once release is held, and how to go on.
const inDoubt = "it may have run already, and the record of that run is lost or incomplete; " +
	"publish it again, or on the host use krikri-agent once run or krikri-agent once skip"

// isInDoubt reports whether the installed release is for one run only, may have changed the host,
// and is not known to have ended. Such a release never starts again unasked.
func (s *slot) isInDoubt() bool {
	l := &s.ledger
	return s.release != nil && s.release.Manifest.Terms.Once && l.Unsettled == s.sequence() && l.Done != s.sequence()
}

// compareWith puts the installed release in doubt if the controller knows of a run that the ledger
// has never heard of. The error says so.
func (s *slot) compareWith(offer api.Offer) error {
	l := &s.ledger
	isKnown := l.spare().Begun >= offer.Sequence || (l.Last != nil && l.Last.Release == offer.Sequence)
	if !offer.HasRun || isKnown || s.sequence() != offer.Sequence {
		return nil
	}
	l.Unsettled = offer.Sequence
	return fmt.Errorf("the record of the runs of %s is lost: the controller has a report of release %d", s.name, offer.Sequence)
}

// noteChanging records that a run of a --once release is about to make its first change.
func (s *slot) noteChanging() error {
	if !s.release.Manifest.Terms.Once || s.ledger.Unsettled == s.sequence() {
		return nil
	}
	s.ledger.Unsettled = s.sequence()
	return s.save(true)
}

// holdInDoubt leaves a release alone that is in doubt, and reports that once.
func (c *cycle) holdInDoubt(ctx context.Context, s *slot) {
	c.exit(exitcode.Unreachable)
	if !c.onlyNews {
		c.say("Release %d of %s is held: %s", s.sequence(), s.name, inDoubt)
	}
	if last := s.ledger.Last; last == nil || last.Release != s.sequence() || last.Reason != inDoubt {
		c.reportWithoutRun(ctx, s, &report.Report{Sequence: s.sequence(), State: report.Held, Reason: inDoubt, ExitCode: exitcode.Unreachable})
	}
	c.warn(c.noteHandlers(ctx, s, nil))
}

// reportWithoutRun reports how a release stands, and makes that the slot's last run.
func (c *cycle) reportWithoutRun(ctx context.Context, s *slot, r *report.Report) {
	r.Run = rand.Text()
	r.Started = c.now()
	r.Ended = r.Started
	c.submit(ctx, s, r)
	s.ledger.Last = lastRun(r)
	c.warn(s.save(true))
}

// SettleOnce ends the doubt about the --once release of an assignment. With skip it counts as
// applied, and otherwise the next run starts it anew.
func (a *Agent) SettleOnce(ctx context.Context, name string, skip bool) error {
	_, err := a.cycle(ctx, func(c *cycle) error {
		s := c.slots[release.Slot(name)]
		if s == nil || !s.isInDoubt() {
			return fmt.Errorf("cannot find a held --once release of %q; krikri-agent status lists the assignments", name)
		}
		c.online = c.client != nil
		s.ledger.Unsettled = 0
		s.ledger.Active = nil
		if skip {
			s.ledger.Done = s.sequence()
			c.reportWithoutRun(ctx, s, &report.Report{Sequence: s.sequence(), State: report.Completed, Reason: "an operator has marked it as applied"})
		}
		return s.save(true)
	})
	return err
}
