package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"krikri/agent/executor"
	"krikri/agent/plugins"
)

// The grace period after a deadline is as long as the run was given, within these bounds.
const (
	shortestGrace = time.Minute
	longestGrace  = 10 * time.Minute
)

// limits returns those of a run that starts, or goes on, now.
func (r *run) limits() (limits executor.Limits) {
	if r.Resumed {
		limits.NotAfter = r.NotAfter
	}
	length := r.release.Fleet.Settings.Deadline
	limits.Reason = fmt.Sprintf("the run has passed its deadline of %v (--deadline)", length)
	if r.Timeout > 0 && (length == 0 || r.Timeout < length) {
		length = r.Timeout
		limits.Reason = fmt.Sprintf("the run took longer than %v (the agent's --run-timeout)", length)
	}
	if length > 0 {
		limits.Deadline = time.Now().Add(length)
		limits.Grace = min(max(length, shortestGrace), longestGrace)
	}
	return limits
}

// untilGraceEnds returns the context of a whole run.
func untilGraceEnds(ctx context.Context, limits executor.Limits) (context.Context, context.CancelFunc) {
	if limits.Deadline.IsZero() {
		return ctx, func() {}
	}
	// A change to packages may take half of the grace period, which leaves the rest for rescue and always.
	ctx = plugins.WithWaitLimit(ctx, limits.Deadline.Add(limits.Grace/2))
	return context.WithDeadlineCause(ctx, limits.Deadline.Add(limits.Grace), errors.New(limits.Reason))
}
