// Package longpoll holds requests that wait for something to change, and wakes them.
//
// A request waits under a key: a host's name, or the key of a live session. Waking
// carries no data. It only makes the request look again, so a needless one is harmless.
package longpoll

import (
	"context"
	"sync"
	"time"

	"krikri/protocol/api"
)

// wakeAtOnce is how many woken requests look at a time. The bound keeps a change for the
// whole fleet from filling the store's queue ahead of the requests that follow from it.
const wakeAtOnce = 32

// Waiters is the requests that wait on one controller.
type Waiters struct {
	mu    sync.Mutex
	byKey map[string]chan struct{}
	// looking has an element for each woken request that is looking now.
	looking  chan struct{}
	stopping context.Context
	stop     func()
}

// New returns Waiters with no request.
func New() *Waiters {
	stopping, stop := context.WithCancel(context.Background())
	return &Waiters{
		byKey:    map[string]chan struct{}{},
		looking:  make(chan struct{}, wakeAtOnce),
		stopping: stopping,
		stop:     stop,
	}
}

// Poll calls look now and after each Wake of key, until it is done or api.LongPoll has
// passed. The latter is no error. look must not wait for the caller's connection.
func (w *Waiters) Poll(ctx context.Context, key string, look func() (done bool, err error)) error {
	timeout := time.NewTimer(api.LongPoll)
	defer timeout.Stop()
	// Subscribing comes before looking, so that a change made meanwhile is not missed.
	woken := w.subscribe(key)
	done, err := look()
	for !done && err == nil {
		select {
		case <-woken:
		case <-timeout.C:
			return nil
		case <-w.stopping.Done():
			return api.Errorf(api.Busy, "the controller is stopping")
		case <-ctx.Done():
			return ctx.Err()
		}
		woken = w.subscribe(key)
		done, err = w.paced(look)
	}
	return err
}

func (w *Waiters) paced(look func() (bool, error)) (bool, error) {
	w.looking <- struct{}{}
	defer func() { <-w.looking }()
	return look()
}

// subscribe returns a channel that the next Wake of key closes.
func (w *Waiters) subscribe(key string) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey[key] == nil {
		w.byKey[key] = make(chan struct{})
	}
	return w.byKey[key]
}

// Wake makes the requests under these keys look again, and forgets the keys.
func (w *Waiters) Wake(keys ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		if woken := w.byKey[key]; woken != nil {
			close(woken)
			delete(w.byKey, key)
		}
	}
}

// WakeAll is Wake for every key.
func (w *Waiters) WakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, woken := range w.byKey {
		close(woken)
	}
	clear(w.byKey)
}

// Stop refuses, as api.Busy, every request that waits now or later.
func (w *Waiters) Stop() { w.stop() }

// Stopping returns a context that Stop ends.
func (w *Waiters) Stopping() context.Context { return w.stopping }
