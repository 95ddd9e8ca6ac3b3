package executor

import (
	"context"
	"errors"
	"time"
)

// Limits says until when a run may work. The zero value sets no limit.
//
// A cleanup task is a handler, or one within a rescue or always part. All others are ordinary.
// An ordinary task fails at the deadline. The run is then cut off: it starts only cleanup
// tasks, and its host fails whatever is rescued.
type Limits struct {
	Deadline time.Time
	// Reason says that the deadline has passed, and which one it is.
	Reason string
	// Grace is for how long after the deadline cleanup tasks may go on.
	Grace time.Duration
	// NotAfter is when an ordinary task cuts the run off by beginning a change.
	NotAfter time.Time
}

// patience is for how long after its deadline a run waits for an answer that it can do without.
const patience = 5 * time.Second

func hasPassed(limit time.Time) bool { return !limit.IsZero() && !time.Now().Before(limit) }

// graceSoFar returns the present moment, or the deadline if that is later.
func (l Limits) graceSoFar() time.Time {
	if hasPassed(l.Deadline) {
		return time.Now()
	}
	return l.Deadline
}

// endOf returns when a step that begins now must end. A cleanup task gets half of what is left
// of the grace period, so that one which hangs leaves time for the always parts around it.
func (l Limits) endOf(s *step) time.Time {
	if !s.isCleanup {
		return l.Deadline
	}
	from := l.graceSoFar()
	left := l.Deadline.Add(l.Grace).Sub(from)
	return from.Add(left / 2)
}

// within calls work with a context that ends at a time, unless the run has no deadline.
// It reports whether work has been cut short by that, which is no error.
func (r *run) within(ctx context.Context, end time.Time, work func(context.Context) error) (isLate bool, err error) {
	if r.limits.Deadline.IsZero() {
		return false, work(ctx)
	}
	limited, cancel := context.WithDeadlineCause(ctx, end, errors.New(r.limits.Reason))
	defer cancel()
	r.now.ctx = limited
	err = work(limited)
	r.now.ctx = ctx

	wentWrong := err != nil || r.now.stopped != nil
	hasExpired := limited.Err() != nil && ctx.Err() == nil
	if !wentWrong || !hasExpired || endsRun(err) {
		return false, err
	}
	r.now.stopped = nil
	return true, nil
}

// briefly is within for a question to the fleet that the run can go on without.
func (r *run) briefly(ctx context.Context, ask func(context.Context) error) (isLate bool, err error) {
	return r.within(ctx, r.limits.graceSoFar().Add(patience), ask)
}

// withdraw takes back the question at which the run was waiting when its time was up, if there is one.
func (r *run) withdraw(ctx context.Context) error {
	if !r.fleet.HasAbandoned() {
		return nil
	}
	_, err := r.briefly(ctx, r.fleet.Withdraw)
	return err
}

// refuses reports whether it is too late for a step to start.
func (r *run) refuses(s *step) bool {
	return !s.isCleanup && (r.progress.Cutoff != "" || hasPassed(r.limits.Deadline))
}

// A closedWindowError keeps a task from making a change.
type closedWindowError struct{ notAfter time.Time }

func (e closedWindowError) Error() string {
	return "the run was stopped, and its window closed at " + e.notAfter.UTC().Format(time.RFC3339) + " (--not-after)"
}

// checkWindow returns an error if it is too late for the attempt to begin a change.
// One that has begun, as a reboot has, may finish.
func (a *actionRun) checkWindow() error {
	s := a.step
	isExempt := a.isChanging || s.isCleanup || s.forRequester || s.Reboot != nil
	if notAfter := a.run.limits.NotAfter; !isExempt && hasPassed(notAfter) {
		err := closedWindowError{notAfter}
		a.run.now.stop(err)
		return err
	}
	a.isChanging = true
	return nil
}
