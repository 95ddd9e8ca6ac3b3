package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"krikri/agent/peers"
)

// A cut says how a limit of the run has failed a step.
type cut uint8

const (
	notCut cut = iota
	// cutBeforeStart is a step that came too late to start.
	cutBeforeStart
	// cutAtGate is a step whose time ended while it waited for its turn.
	cutAtGate
	// cutMidway is a step that may have made some of its changes.
	cutMidway
)

// resultInTime runs the task, and fails it if it passes a limit of the run.
func (s *stepRun) resultInTime(ctx context.Context, started time.Time) (r *result, err error) {
	step := s.step
	reason := s.run.limits.Reason
	if step.cut == notCut && !step.restored && s.run.refuses(step) {
		step.cut = cutBeforeStart
	}
	if step.cut != notCut {
		return s.cutOff(reason), nil
	}
	isLate, err := s.run.within(ctx, s.run.limits.endOf(step), func(ctx context.Context) (err error) {
		r, err = s.result(ctx)
		if stopped := s.run.now.takeStopped(); err == nil {
			err = stopped
		}
		if err == nil {
			r, err = s.debug(ctx, r, started)
		}
		return err
	})
	closed, isClosed := errors.AsType[closedWindowError](err)
	switch {
	case isLate:
		step.cut = cutMidway
		step.mayHaveChanged = true
		return s.cutOff(reason), nil
	case isClosed && step.journaled:
		step.cut = cutMidway
		return s.cutOff(closed.Error()), nil
	case isClosed:
		step.cut = cutBeforeStart
		return s.cutOff(closed.Error()), nil
	}
	return r, err
}

// cutOff notes that the run is cut off, and returns the step's failure. No keyword can ignore that.
func (s *stepRun) cutOff(reason string) *result {
	progress := s.run.progress
	progress.Cutoff = cmp.Or(progress.Cutoff, reason)
	what := "The task was not started, because "
	if s.step.cut == cutMidway {
		what = "The task was cut short, because "
	}
	r := s.attempt.finish(raised(s.step.task, errors.New(what+progress.Cutoff+".")))
	r.Ignored = false
	return r
}

// awaitInTime waits at the gate before a step for as long as the run's limits allow. A nil
// step is the play's end.
func (p *playRun) awaitInTime(ctx context.Context, s *step) (verdict peers.Verdict, err error) {
	r := p.run
	if s == nil {
		_, err = r.briefly(ctx, func(ctx context.Context) (err error) {
			verdict, err = r.fleet.Gates.AwaitEnd(ctx, p.entry, p.endedEarly)
			return err
		})
		return verdict, err
	}
	if r.refuses(s) {
		return peers.Go, nil
	}
	isLate, err := r.within(ctx, r.limits.endOf(s), func(ctx context.Context) (err error) {
		verdict, err = p.await(ctx, s)
		return err
	})
	if isLate {
		s.cut = cutAtGate
		return peers.Go, nil
	}
	return verdict, err
}

// askGate asks whether the host may run a task. After the deadline a cleanup task does not wait
// long for the other hosts to catch up, unless it runs once or is throttled.
func (p *playRun) askGate(ctx context.Context, s *step, task peers.Task) (permit peers.Permit, err error) {
	gates := p.run.fleet.Gates
	if !s.isCleanup || task.RunOnce || task.Throttle != 0 {
		return gates.AwaitTask(ctx, p.entry, task)
	}
	if p.isOutOfStep {
		return permit, nil
	}
	p.isOutOfStep, err = p.run.briefly(ctx, func(ctx context.Context) (err error) {
		permit, err = gates.AwaitTask(ctx, p.entry, task)
		return err
	})
	if p.isOutOfStep {
		return peers.Permit{}, p.run.withdraw(ctx)
	}
	return permit, err
}

// failIfCutOff fails a host whose run was cut off, if a rescue part has kept it from failing so far.
func (p *playRun) failIfCutOff() {
	progress := p.run.progress
	if progress.Cutoff == "" || p.failed || progress.Unreachable {
		return
	}
	p.run.out.warnf("%s has failed in spite of the rescue, because %s.", p.entry.Identity, progress.Cutoff)
	p.run.stats().Failed++
	p.failHere()
}

// flushIfOwed has a host that failed only by being stopped run its handlers once its window has
// closed, since no later run will. It reports whether there may be any.
func (p *playRun) flushIfOwed() (bool, error) {
	if !p.failedByStop || !hasPassed(p.run.limits.NotAfter) {
		return false, nil
	}
	p.failedByStop = false
	return true, p.flush(p.scopes.root())
}
