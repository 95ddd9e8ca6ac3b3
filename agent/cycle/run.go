package cycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"krikri/agent/job"
	"krikri/agent/secrets"
	"krikri/agent/spool"
	"krikri/internal/masking"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// begin returns the record of a run that is about to start, or to go on from former.
func (c *cycle) begin(s *slot, former *active) *active {
	id := rand.Text()
	run := &active{Run: id, Report: id, Sequence: s.sequence(), Started: c.now()}
	if former == nil {
		return run
	}
	run.Run = former.Run
	run.Attempt = former.Attempt + 1
	if former.Suspended {
		run.Report = former.Report
		run.Started = former.Started
	} else {
		run.Recoveries = former.Recoveries + 1
	}
	return run
}

// job describes a run of the slot's release to the runner.
func (c *cycle) job(s *slot, run *active, rebooted bool) job.Job {
	m := &s.release.Manifest
	j := job.Job{
		Host:       c.me.Credential.Host,
		Assignment: m.Assignment,
		Sequence:   m.Sequence,
		Run:        run.Run,
		Share:      s.release.Share,
		Bundles:    s.release.Bundles,
		Root:       s.Root(s.release),
		Checkout:   s.release.Checkout != "",
		StateDir:   s.path("state"),
		Key:        c.runnerKey(),
		Check:      m.Check || m.Mode == release.Audit,
		Live:       m.Mode == release.Live,
		Temporary:  c.temporary,
		AirGapped:  c.client == nil,
		Resumed:    run.Attempt > 0,
		Timeout:    cmp.Or(c.RunTimeout, DefaultRunTimeout),
		NotAfter:   m.Terms.NotAfter,
		Verbosity:  c.Verbosity,
		MakeRoom:   c.room.lend,
	}
	if !c.temporary {
		j.Known = &masking.Known{}
		j.SecretFiles = &secrets.Files{Dir: c.path("secret-files")}
	}
	if last := s.ledger.Last; last != nil && last.Release == m.Sequence && last.State == report.Completed {
		j.LastCompleted = last.Ended
	}
	j.PendingHandlers = s.ledger.Pending
	j.Decisions = s.ledger.Decisions
	if m.Pool {
		j.Pool = m.Host
	}
	if !j.Live && !c.Quiet {
		j.Stdout = c.Out
		j.Stderr = c.Err
	}
	// After a reboot the network may be a little late, and the Link waits for it.
	if c.online || c.client != nil && rebooted {
		j.Link = c.client.Link(m.Sequence, run.Run, run.Attempt, cmp.Or(m.Terms.WaitFor, release.DefaultWaitFor))
	}
	if j.Link != nil && !j.Live {
		j.Link = explainingLink{Link: j.Link, cycle: c, run: api.Alive{Sequence: m.Sequence, Run: run.Run}}
	}
	return j
}

// run runs the slot's release once, and reports it. former is the run that it continues.
func (c *cycle) run(ctx context.Context, s *slot, former *active) {
	terms := s.release.Manifest.Terms
	run := c.begin(s, former)
	rebooted := former != nil && former.Suspended
	if former != nil {
		// A run that has begun is finished even if its files cannot be repaired.
		c.warn(c.repair(ctx, s))
	}
	// The ledger must outlast a loss of power only for --once, --every, a window and a continued run.
	flush := terms.Once || terms.Every > 0 || !terms.NotAfter.IsZero() || former != nil
	s.ran = true
	s.ledger.Active = run
	err := errors.Join(os.MkdirAll(s.path("state"), 0o700), s.save(flush))
	if err != nil && terms.Once {
		s.ledger.Active = former
		c.refuse(ctx, s, s.sequence(), err)
		return
	}
	c.warn(err)
	r := run.report()
	r.Cached = !c.online && c.client != nil
	r.Stale = isExpired(terms, c.now())
	if r.Stale {
		c.warn(fmt.Errorf("release %d of %s expired at %s, and runs on as stale", r.Sequence, s.name, terms.Expires.Local().Format(time.RFC3339)))
	}
	j := c.job(s, run, rebooted)
	recorder := spool.Record(s.path("events"), rebooted, j.Known)
	defer recorder.Close()
	whole := spool.RecordWhole()
	var suspending sync.Mutex
	j.Events = everySink{recorder, whole}
	j.KeepEvents = func() {
		recorder.Write()
		c.warn(s.noteChanging())
	}
	j.MustContinue = s.isInDoubt()
	j.Suspend = func() error {
		suspending.Lock()
		defer suspending.Unlock()
		return c.suspend(ctx, s, recorder)
	}
	outcome := c.execute(ctx, c.Runner.Run, s, j)

	c.room.lendIfTight()
	r.State = outcome.State
	r.Reason = outcome.Reason
	r.Stats = outcome.Stats
	r.ExitCode = outcome.ExitCode
	r.Ended = c.now()
	recorder.Fill(r)
	c.exit(outcome.ExitCode)
	c.conclude(ctx, s, j, r, outcome.Shared, flush || run.Suspended)
	c.warn(c.log.Keep(s.name, *r, whole))
}

func isExpired(terms release.Terms, now time.Time) bool {
	return !terms.Expires.IsZero() && now.After(terms.Expires)
}

// conclude records how a run ended. The ledger comes after the spool, so that a
// crash between them loses no report, and before the network, which may be slow.
func (c *cycle) conclude(ctx context.Context, s *slot, j job.Job, r *report.Report, shared []byte, flush bool) {
	if shared != nil && !j.Live && c.client != nil {
		c.warn(c.spool.PutShared(s.name, &api.Shared{Sequence: r.Sequence, Values: shared}))
	}
	c.submit(ctx, s, r)
	s.ledger.Last = lastRun(r)
	if r.State == report.Held {
		// A run that a gate has held starts again.
		s.ledger.Unsettled = 0
	}
	switch {
	case r.State == report.Suspended:
		c.suspended = true
		c.warn(j.Suspend())
	case r.State == report.Interrupted && c.Saved != nil && c.Saved(j.StateDir) != "":
		s.ledger.Active.Suspended = false
		s.ledger.Active.Reported = true
		c.warn(s.save(true))
	case finished(r.State):
		s.ledger.Done = r.Sequence
		fallthrough
	default:
		s.ledger.Active = nil
		c.warn(s.save(flush))
	}
	if j.Stdout == nil {
		n := r.Stats
		c.say("%s, release %d: %s; ok=%d changed=%d failed=%d skipped=%d rescued=%d ignored=%d%s", j.Assignment, r.Sequence, r.State,
			n.OK, n.Changed, n.Failed, n.Skipped, n.Rescued, n.Ignored, inBrackets(r.Reason))
	}
	// A run that held on to its Link through an outage may find the controller back.
	c.online = c.online || j.Link != nil
	if r.State != report.Suspended {
		c.warn(c.noteHandlers(ctx, s, nil))
	}
	if r.State == report.Completed {
		c.warnOfHandlers(s)
	}
	c.deliver(ctx)
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func lastRun(r *report.Report) *LastRun {
	return &LastRun{Release: r.Sequence, State: r.State, Reason: r.Reason, Stats: r.Stats, Started: r.Started, Ended: r.Ended, Run: r.Run}
}

// execute calls the runner, with the run's heartbeat and the secret files of the slot's release.
func (c *cycle) execute(ctx context.Context, run job.Func, s *slot, j job.Job) job.Outcome {
	secretFiles := s.SecretFiles(s.release)
	defer secretFiles.Close()
	j.Reveal = secretFiles.Reveal
	ctx, cancel := context.WithCancelCause(ctx)
	var heartbeat sync.WaitGroup
	defer heartbeat.Wait()
	defer cancel(nil)
	if j.Link != nil {
		// The controller gives a host up that is silent for as long as the release says to wait.
		interval := min(api.Heartbeat, cmp.Or(s.release.Manifest.Terms.WaitFor, release.DefaultWaitFor)/4)
		heartbeat.Go(func() { c.beat(ctx, j, max(interval, minHeartbeat), cancel) })
	}
	return run(ctx, j)
}

const minHeartbeat = 100 * time.Millisecond

// beat tells the controller that the run lives, and stops it if it may not go on.
func (c *cycle) beat(ctx context.Context, j job.Job, interval time.Duration, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if api.CodeOf(c.client.Alive(ctx, &api.Alive{Sequence: j.Sequence, Run: j.Run})) == api.Ended {
			stop(job.ErrEnded)
		}
	}
}

// suspend records that the active run is saved for a reboot. A live run also tells the
// controller to expect a silence.
func (c *cycle) suspend(ctx context.Context, s *slot, recorder *spool.Recorder) error {
	run := s.ledger.Active
	run.Suspended = true
	if err := s.save(true); err != nil {
		return err
	}
	c.warn(recorder.Sync())
	if c.online && s.name == release.LiveSlot {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer cancel()
		c.warn(c.client.Alive(ctx, &api.Alive{Sequence: run.Sequence, Run: run.Run, Suspended: true}))
	}
	return nil
}

// submit numbers a report and spools it. If it cannot be written, it is sent at once.
func (c *cycle) submit(ctx context.Context, s *slot, r *report.Report) {
	s.ledger.Number = max(s.ledger.Number+1, c.now().UnixMicro())
	r.Number = s.ledger.Number
	r.Reason = spool.Clip(r.Reason)
	problem := c.spool.Put(r)
	if problem == nil {
		return
	}
	c.warn(fmt.Errorf("cannot spool the report: %w", problem))
	if data, err := wire.Encode(r); err == nil && c.online {
		ctx, cancel := lingering(ctx)
		defer cancel()
		c.warn(c.send(ctx, api.RouteReports, data))
	}
}
