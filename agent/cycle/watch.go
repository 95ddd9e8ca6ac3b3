package cycle

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"krikri/internal/system/resident"
	"krikri/protocol/api"
)

// WatchOptions says when a watching agent runs.
type WatchOptions struct {
	// Interval is the time between runs when there is no news.
	Interval time.Duration
	// DropDir, unless empty, is watched for parcels.
	DropDir string
	// Finish, if set, is derived from Watch's context. When it ends, so does the
	// watch, but only after the current run.
	Finish context.Context
}

// retryAfter is the longest pause after a cycle or a poll that failed.
const retryAfter = 15 * time.Second

// jitter returns a time within a tenth of d, so that a fleet drifts apart.
func jitter(d time.Duration) time.Duration { return d - d/10 + rand.N(d/5+1) }

// Watch runs at every interval, and at once when the controller has news, until
// ctx ends. News runs only what is new.
func (a *Agent) Watch(ctx context.Context, options WatchOptions) error {
	idle := cmp.Or(options.Finish, ctx)
	if err := a.awaitEnrolment(idle); err != nil {
		return err
	}
	a.attendant = a.newAttendant(ctx)
	defer a.attendant.finish()
	defer a.attendant.dismiss(func(*service) bool { return true })
	defer a.attendant.stopPolling()
	dropped := make(chan string)
	var workers sync.WaitGroup
	defer workers.Wait()
	if options.DropDir != "" {
		a.warn(os.MkdirAll(options.DropDir, 0o700))
		workers.Go(func() { a.watchDrop(idle, options.DropDir, dropped) })
	}
	var due time.Time
	// backoff grows with each cycle in a row that ends without the controller.
	var backoff time.Duration
	for idle.Err() == nil {
		onlyNews := time.Now().Before(due)
		c, err := a.cycle(ctx, func(c *cycle) error {
			c.onlyNews = onlyNews
			return c.converge(ctx)
		})
		if !onlyNews && c != nil {
			due = time.Now().Add(jitter(options.Interval))
		}
		if err != nil && !errors.Is(err, context.Cause(ctx)) {
			a.console().Error(err)
		}
		if c == nil {
			pause(idle, jitter(retryAfter))
			continue
		}
		if c.online {
			backoff = 0
		} else {
			backoff = min(max(2*backoff, 200*time.Millisecond), 4*retryAfter)
		}
		a.rest(ctx, idle, c, due, dropped, backoff)
	}
	return nil
}

func (a *Agent) awaitEnrolment(ctx context.Context) error {
	for said := false; ctx.Err() == nil; said = true {
		if _, err := a.identity(); !errors.Is(err, ErrNotEnrolled) {
			return err
		}
		if !said {
			a.say("This host is not enrolled. Waiting for krikri-agent enroll.")
		}
		pause(ctx, time.Second)
	}
	return nil
}

// rest returns when the next run is due, or the controller has news. Meanwhile it
// applies the parcels that are dropped.
func (a *Agent) rest(ctx, idle context.Context, last *cycle, due time.Time, dropped <-chan string, backoff time.Duration) {
	wait, cancel := context.WithDeadline(idle, due)
	defer cancel()
	// Memory is returned to the system only after a second of rest, not between quick cycles.
	defer time.AfterFunc(time.Second, func() {
		debug.FreeOSMemory()
		resident.DropProgram()
	}).Stop()
	news := make(chan struct{})
	go func() {
		defer close(news)
		pause(wait, jitter(backoff))
		a.awaitNews(wait, last)
	}()
	for {
		select {
		case <-news:
			return
		case path := <-dropped:
			for a.applyDropped(ctx, path) && idle.Err() == nil {
				pause(idle, retryAfter)
			}
		}
	}
}

// awaitNews returns when ctx ends, or when there is something that the last cycle has not done.
func (a *Agent) awaitNews(ctx context.Context, last *cycle) {
	me, err := a.identity()
	if err != nil || last.partial {
		pause(ctx, jitter(retryAfter))
		return
	}
	known := last.orders.Orders.Tag
	behind := !last.online
	client := a.newCycle(me).client
	if client == nil {
		<-ctx.Done()
		return
	}
	defer client.Close()
	for backoff := (api.Backoff{}); ctx.Err() == nil; {
		// A cycle that missed the controller is made up for as soon as that is back.
		orders, err := client.CheckIn(ctx, a.checkIn(known, !behind))
		switch {
		case err == nil && (orders != nil || behind):
			return
		case err == nil:
			backoff = api.Backoff{}
		case api.Transient(err):
			pause(ctx, backoff.Next(err, retryAfter))
		default:
			// The next cycle meets the same error, and prints it.
			pause(ctx, jitter(time.Second))
			return
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
