package cycle

import (
	"context"
	"slices"
	"sync"
	"time"

	"krikri/agent/pull"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// An attendant starts a service for each release whose requesters need this host. It works
// beside the agent's cycles, so that a delegate serves several releases at once, whatever it runs itself.
type attendant struct {
	*Agent
	// ctx ends the services, and polling ends only the asking for more.
	ctx         context.Context
	polling     context.Context
	stopPolling context.CancelFunc
	poller      sync.WaitGroup

	// mu guards the rest. ended is signalled when a service has.
	mu    sync.Mutex
	ended *sync.Cond
	// client is nil until the orders say that the host may be needed.
	client  *pull.Client
	running map[uint64]*duty

	// installing is held while a service's release is fetched, and while blobs are dropped.
	installing sync.Mutex
}

// A duty is the serving of one release, for as long as it is wanted.
type duty struct {
	api.Service
	// isWantedAgain is set if the controller has named it since it last asked.
	isWantedAgain bool
	// current is nil unless a service is under way.
	current *service
}

func (a *Agent) newAttendant(ctx context.Context) *attendant {
	t := &attendant{Agent: a, ctx: ctx, running: map[uint64]*duty{}}
	t.ended = sync.NewCond(&t.mu)
	t.polling, t.stopPolling = context.WithCancel(ctx)
	return t
}

// follow has the attendant ask for services from now on.
func (t *attendant) follow(me api.Identity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil && t.Serve != nil {
		t.client = t.newCycle(&me).client
		t.poller.Go(t.poll)
	}
}

func (t *attendant) poll() {
	var known []api.Service
	for backoff := (api.Backoff{}); t.polling.Err() == nil; {
		wanted, err := t.client.Services(t.polling, &api.Services{Wanted: known, Wait: true})
		if err != nil {
			// The cycles meet the same error, and print it.
			pause(t.polling, backoff.Next(err, retryAfter))
			continue
		}
		backoff = api.Backoff{}
		known = wanted
		t.start(wanted)
	}
}

func (t *attendant) start(wanted []api.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, each := range wanted {
		switch d := t.running[each.Sequence]; {
		case d != nil:
			d.isWantedAgain = true
		case t.polling.Err() == nil && each.Slot.Valid():
			t.running[each.Sequence] = &duty{Service: each}
			go t.discharge(t.running[each.Sequence])
		}
	}
}

// discharge serves a release until the controller no longer wants that.
func (t *attendant) discharge(d *duty) {
	for {
		if err := t.serveOnce(d); err != nil && t.ctx.Err() == nil {
			t.warn(err)
			pause(t.polling, jitter(retryAfter))
		}
		if !t.goesOn(d) {
			return
		}
	}
}

// goesOn reports whether a duty is still wanted, and otherwise ends it.
func (t *attendant) goesOn(d *duty) bool {
	isWanted := t.polling.Err() == nil && t.isWanted(d)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.polling.Err() == nil && (isWanted || d.isWantedAgain) {
		return true
	}
	delete(t.running, d.Sequence)
	t.ended.Broadcast()
	return false
}

// isWanted asks the controller whether a duty is wanted now.
func (t *attendant) isWanted(d *duty) bool {
	t.mu.Lock()
	d.isWantedAgain = false
	t.mu.Unlock()
	wanted, _ := t.client.Services(t.ctx, &api.Services{}) // after an error the poll tells
	return t.disabled() == nil && slices.ContainsFunc(wanted, func(each api.Service) bool { return each.Sequence == d.Sequence })
}

// lastCall is for how long after its cycle an agent on a timer starts new services.
const lastCall = 5 * time.Minute

// finish returns once no service is wanted or under way.
func (t *attendant) finish() {
	if t.client == nil {
		t.stopPolling()
		return
	}
	defer t.client.Close()
	// A requester may have come just now.
	if wanted, err := t.client.Services(t.polling, &api.Services{}); err == nil {
		t.start(wanted)
	}
	defer time.AfterFunc(lastCall, t.stopPolling).Stop()
	t.mu.Lock()
	for len(t.running) > 0 {
		t.ended.Wait()
	}
	t.stopPolling()
	t.mu.Unlock()
	t.poller.Wait()
}

// dismiss has the services for which match holds go after their current task, and waits for that.
func (t *attendant) dismiss(match func(*service) bool) {
	var leaving []*service
	t.mu.Lock()
	for _, d := range t.running {
		if s := d.current; s != nil && match(s) {
			s.askToLeave()
			leaving = append(leaving, s)
		}
	}
	t.mu.Unlock()
	for _, s := range leaving {
		<-s.done
	}
}

// freeSlot ends the service that works in a slot's own files, if one does.
func (t *attendant) freeSlot(name release.Slot) {
	t.dismiss(func(s *service) bool { return s.sharesSlot && s.slot.name == name })
}
