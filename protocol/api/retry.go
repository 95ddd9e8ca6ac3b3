package api

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// Backoff gives the pauses between tries. They grow and are jittered, so that a fleet
// does not call in step. Its zero value is ready.
type Backoff struct{ least time.Duration }

// Next returns the pause after a failure: from a least time, which doubles up to
// half of longest, to twice that. It is never shorter than the controller has asked.
func (b *Backoff) Next(err error, longest time.Duration) time.Duration {
	b.least = min(max(2*b.least, 25*time.Millisecond), longest/2)
	if refusal, ok := errors.AsType[*Error](err); ok {
		b.least = max(b.least, refusal.RetryAfter)
	}
	return b.least + rand.N(b.least)
}

// busyPatience is the least time for which a controller that says "later" is tried.
const busyPatience = 30 * time.Second

// Retry calls try until it succeeds, fails for good, or has failed for longer than limit.
func Retry(ctx context.Context, limit time.Duration, try func() error) error {
	var since time.Time
	var backoff Backoff
	for {
		err := try()
		if !Transient(err) {
			return err
		}
		if since.IsZero() {
			since = time.Now()
		}
		left := limit - time.Since(since)
		var pause time.Duration
		if CodeOf(err) == Busy {
			left = max(limit, busyPatience) - time.Since(since)
			pause = backoff.Next(err, 20*time.Second)
		} else {
			pause = min(left, backoff.Next(err, 5*time.Second))
		}
		if left <= 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
