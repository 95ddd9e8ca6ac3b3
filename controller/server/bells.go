package server

import (
	"context"
	"sync"
	"time"

	"krikri/protocol/api"
)

// bells wakes the long polls of a host. Its zero value is ready.
type bells struct {
	mu     sync.Mutex
	byHost map[string]chan struct{}
}

// listen returns a channel that the next ring for host closes.
func (b *bells) listen(host string) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byHost == nil {
		b.byHost = map[string]chan struct{}{}
	}
	if b.byHost[host] == nil {
		b.byHost[host] = make(chan struct{})
	}
	return b.byHost[host]
}

func (b *bells) ring(hosts ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, host := range hosts {
		if bell := b.byHost[host]; bell != nil {
			close(bell)
			delete(b.byHost, host)
		}
	}
}

func (b *bells) ringAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bell := range b.byHost {
		close(bell)
	}
	clear(b.byHost)
}

// wakeAtOnce is how many long polls look at a time after their bell, so that news
// for the whole fleet leaves the store's turns to the requests that follow from it.
const wakeAtOnce = 32

// longPoll calls look now and after each ring of a bell, until it is done or the
// poll's time is up. look must not wait for the caller's connection.
func (s *Server) longPoll(ctx context.Context, bell string, look func() (done bool, err error)) error {
	timeout := time.NewTimer(api.LongPoll)
	defer timeout.Stop()
	paced := func() (bool, error) {
		s.waking <- struct{}{}
		defer func() { <-s.waking }()
		return look()
	}
	for next := look; ; next = paced {
		// Listening comes first, so that a change made while looking is not missed.
		rung := s.bells.listen(bell)
		if done, err := next(); done || err != nil {
			return err
		}
		select {
		case <-rung:
		case <-timeout.C:
			return nil
		case <-s.stopping.Done():
			return api.Errorf(api.Busy, "the controller is stopping")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
