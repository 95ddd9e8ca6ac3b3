package cycle

import (
	"context"
	"fmt"

	"krikri/agent/spool"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/report"
)

// maxRecoveries bounds how often an interrupted run is continued. Otherwise a release
// that kills its agent would keep the next release from ever running.
const maxRecoveries = 3

// reportKilled reports a run that neither ended nor was suspended. It is called
// before the spool is delivered, which may show that the run did end after all.
func (c *cycle) reportKilled(ctx context.Context, s *slot) {
	run := s.ledger.Active
	if run == nil || run.Suspended || run.Reported {
		return
	}
	if r := c.spool.Latest(run.Report); r != nil && finished(r.State) {
		s.ledger.Active = nil
		s.ledger.Last = lastRun(r)
		s.ledger.Done = r.Sequence
		s.ledger.Number = r.Number
		c.warn(s.save(true))
		return
	}
	c.abandon(ctx, s, "the agent was killed, or the machine went down")
}

// finished reports whether a run came to its end, well or not.
func finished(state report.State) bool {
	return state == report.Completed || state == report.Failed || state == report.Unreachable
}

// abandon reports the slot's active run as interrupted.
func (c *cycle) abandon(ctx context.Context, s *slot, reason string) {
	run := s.ledger.Active
	recorder := spool.Record(s.path("events"), true, nil)
	recorder.Close()
	stats, task := recorder.Progress()
	if task != "" {
		reason += fmt.Sprintf(", at task %q", task)
	}
	r := run.report()
	r.State = report.Interrupted
	r.Reason = reason
	r.Stats = stats
	r.ExitCode = exitcode.Error
	r.Ended = c.now()
	recorder.Fill(r)
	c.warn(fmt.Errorf("the last run of %s was interrupted: %s", s.name, reason))
	c.submit(ctx, s, r)
	run.Suspended = false
	run.Reported = true
	s.ledger.Last = lastRun(r)
	c.warn(s.save(false))
}

// finishSaved continues a run that was suspended or interrupted, on its own release.
// A halt stops an interrupted run, but a suspended one must finish what its reboot began.
func (c *cycle) finishSaved(ctx context.Context, s *slot, halted bool) {
	former := s.ledger.Active
	if former != nil && former.Suspended {
		if former.Sequence == s.sequence() {
			c.run(ctx, s, former)
		} else {
			c.abandon(ctx, s, "its release was lost from the cache")
		}
		return
	}
	if s.release == nil || halted {
		return
	}
	if c.Saved != nil {
		// The runner's journal decides, since a loss of power may have undone the ledger.
		saved := c.Saved(s.path("state"))
		if saved == "" {
			return
		}
		if (former == nil || former.Run != saved) && c.notDue(s, false) == "" {
			former = &active{Run: saved, Sequence: s.sequence()}
		}
	}
	if former != nil && former.Sequence == s.sequence() && former.Recoveries < maxRecoveries {
		c.run(ctx, s, former)
	}
}
