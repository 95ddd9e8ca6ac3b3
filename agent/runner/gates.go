package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"krikri/agent/job"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

func exchange(ctx context.Context, link job.Link, request *gate.Request) (*gate.Reply, error) {
	if link == nil {
		return nil, job.ErrNoController
	}
	body, err := gate.RequestFormat.Marshal(request)
	if err != nil {
		return nil, err
	}
	if body, err = link.Exchange(ctx, body); err != nil {
		return nil, err
	}
	reply := &gate.Reply{}
	return reply, gate.ReplyFormat.Unmarshal(body, reply)
}

// eventDelay is how long an event waits for a request to travel with.
const eventDelay = 20 * time.Millisecond

// liveGates is the conversation with a play command, which also gets the events.
type liveGates struct {
	ctx  context.Context
	link job.Link
	turn sync.Mutex // held for an exchange

	mu     sync.Mutex
	events []event.Event
	timer  *time.Timer
}

func (g *liveGates) add(e event.Event) {
	if e.Terminal != nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.events = append(g.events, e); len(g.events) == 1 {
		g.timer = time.AfterFunc(eventDelay, g.flush)
	}
}

func (g *liveGates) take() []event.Event {
	g.mu.Lock()
	defer g.mu.Unlock()
	events := g.events
	if g.events = nil; g.timer != nil {
		g.timer.Stop()
	}
	return events
}

// flush sends the events of a task that takes a while. If that fails, so does
// the next request.
func (g *liveGates) flush() {
	g.turn.Lock()
	defer g.turn.Unlock()
	if events := g.take(); len(events) > 0 {
		_, _ = exchange(g.ctx, g.link, &gate.Request{News: gate.News{Events: events}})
	}
}

func (g *liveGates) stop() { g.take() }

// Ask implements executor.Gates.
func (g *liveGates) Ask(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	g.turn.Lock()
	defer g.turn.Unlock()
	request.Events = g.take()
	return exchange(ctx, g.link, request)
}

// gateCache holds the answers by which a standing run can do without its controller.
type gateCache struct {
	Peers gate.Peers `cbor:"1,keyasint,omitempty"`
	// Once holds the last answer at each run_once task, by play and task.
	Once    map[int]map[int]*gate.Reply `cbor:"2,keyasint,omitempty"`
	Members map[string][]string         `cbor:"3,keyasint,omitempty"`
	Changes []gate.InventoryChange      `cbor:"4,keyasint,omitempty"`
}

// standingGates is the conversation of a standing run.
type standingGates struct {
	link  job.Link
	cache *gateCache
}

// Ask implements executor.Gates.
func (g *standingGates) Ask(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	reply, err := exchange(ctx, g.link, request)
	if errors.Is(err, job.ErrNoController) {
		g.link = nil
		return g.alone(request), nil
	}
	if err == nil && reply.Serve == nil {
		g.note(request, reply)
	}
	return reply, err
}

func (g *standingGates) note(request *gate.Request, reply *gate.Reply) {
	c := g.cache
	if gate.Asks[*gate.Begin](request) {
		c.Members, c.Changes = reply.Members, reply.Changes
	}
	for name, peer := range reply.Peers {
		if c.Peers == nil {
			c.Peers = gate.Peers{}
		}
		c.Peers[name] = &gate.Peer{Values: peer.Values, Final: true}
	}
	if step, ok := request.Question.(*gate.RunTask); ok && step.Once && (reply.Verdict == gate.Go || reply.Verdict == gate.Skip) {
		if c.Once == nil {
			c.Once = map[int]map[int]*gate.Reply{}
		}
		if c.Once[request.Play] == nil {
			c.Once[request.Play] = map[int]*gate.Reply{}
		}
		c.Once[request.Play][step.Task] = &gate.Reply{Verdict: reply.Verdict, Effects: reply.Effects}
	}
}

// alone answers for a controller that is away: from the cache where a value is
// wanted, and with a hold where a turn is.
func (g *standingGates) alone(request *gate.Request) *gate.Reply {
	hold := func(what string) *gate.Reply {
		return &gate.Reply{Verdict: gate.Hold, Reason: "the controller cannot be reached, and " + what}
	}
	switch question := request.Question.(type) {
	case *gate.Begin:
		return &gate.Reply{Members: g.cache.Members, Changes: g.cache.Changes}
	case *gate.ReadPeer:
		if g.cache.Peers[question.Host] == nil {
			return hold("the variables of " + question.Host + " have never been read")
		}
		return &gate.Reply{Peers: g.cache.Peers}
	case *gate.EnterPlay:
		if question.NeedsLease {
			return hold("the play runs on one batch of hosts at a time")
		}
	case *gate.Delegation:
		return hold("a task is delegated to " + question.To)
	case *gate.RankIncludes:
		return hold("the play keeps its hosts in step")
	case *gate.RunTask:
		if !question.Once {
			return hold("a task needs its turn among the hosts")
		}
		if last := g.cache.Once[request.Play][question.Task]; last != nil {
			return last
		}
		return hold("a run_once task has no result yet")
	}
	return &gate.Reply{}
}
