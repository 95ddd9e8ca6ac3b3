package peers

import (
	"context"
	"time"

	"krikri/protocol/gate"
)

// resultPatience is how long a run whose wait has passed its deadline goes on, to deliver the
// result of a task that it has served meanwhile.
const resultPatience = 2 * time.Second

// HasAbandoned reports whether the run has stopped waiting for an answer, and has not yet said so.
func (f *Fleet) HasAbandoned() bool { return f.conversation != nil && f.conversation.hasAbandoned }

// Withdraw takes back the question that the run has abandoned. Otherwise its answer could be
// taken for that of a later one, and a task that it had delegated could still start.
func (f *Fleet) Withdraw(ctx context.Context) error {
	err := f.conversation.tell(ctx, &gate.Withdraw{})
	f.conversation.hasAbandoned = false
	return err
}

// timeLeft returns how long a context lasts, or zero if it has no deadline.
func timeLeft(ctx context.Context) time.Duration {
	deadline, isLimited := ctx.Deadline()
	if !isLimited {
		return 0
	}
	return max(time.Until(deadline), time.Nanosecond)
}
