package plugins

import (
	"context"
	"time"

	"krikri/internal/system/transaction"
)

type waitLimitKey struct{}

// WithWaitLimit returns a context whose calls, once cut short, do not wait beyond some time for
// a change to packages or accounts. The pool still waits for that when it is closed.
func WithWaitLimit(ctx context.Context, limit time.Time) context.Context {
	return context.WithValue(ctx, waitLimitKey{}, limit)
}

// stopInTime is stop within a call's wait limit. It reports whether that was enough.
func (p *process) stopInTime(ctx context.Context) bool {
	limit, isLimited := ctx.Value(waitLimitKey{}).(time.Time)
	if !isLimited {
		p.stop()
		return true
	}
	stopped := make(chan struct{})
	go func() {
		p.stop()
		close(stopped)
	}()
	select {
	case <-stopped:
		return true
	case <-time.After(time.Until(limit)):
	}
	if p.isInTransaction() {
		p.disconnect()
		return false
	}
	<-stopped
	return true
}

// commands returns the process groups that the current module waits for.
func (p *process) commands() (groups []int) {
	for group := range p.groups.Range {
		groups = append(groups, group.(int))
	}
	return groups
}

func (p *process) isInTransaction() bool { return transaction.UnderWay(p.commands()...) }

// awaitTransaction reports whether the module's change to packages or accounts, if any, has ended in time.
func (p *process) awaitTransaction() bool {
	if !p.isInTransaction() {
		return true
	}
	p.note("A task is in the middle of a change to packages or accounts. Waiting for that to end.")
	if transaction.Await(time.After(transaction.Patience), p.commands()...) {
		return true
	}
	p.note("The change to packages or accounts has not ended after " + transaction.Patience.String() + ", and goes on by itself.")
	return false
}
