package cycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"krikri/internal/system/durable"
)

// ErrBusy means that another process holds the agent's lock.
var ErrBusy = errors.New("another run is under way")

// lockWait is how long a run waits for another to end.
const lockWait = time.Minute

// lock makes this the only process that runs anything on the host.
func (a *Agent) lock(ctx context.Context) (io.Closer, error) {
	start := time.Now()
	hasSaid := false
	for {
		lock, err := durable.TryLock(a.path("lock"))
		switch {
		case err == nil:
			return lock, nil
		case !errors.Is(err, durable.ErrLocked):
			return nil, err
		case a.Impatient || time.Since(start) > lockWait:
			return nil, fmt.Errorf("cannot start: %w in %q; try again when it has ended", ErrBusy, a.Dir)
		case !hasSaid:
			a.say("Another run is under way. Waiting for it to end.")
			hasSaid = true
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
