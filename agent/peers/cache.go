package peers

import (
	"context"
	"errors"

	"krikri/agent/job"
	"krikri/protocol/gate"
)

// controller is the gatekeeper of a standing run. Once it has been away for too long,
// the cache answers for the rest of the run.
type controller struct {
	link  job.Link
	cache *Cache
}

func (c *controller) answer(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	reply, err := exchange(ctx, c.link, request)
	if errors.Is(err, job.ErrNoController) {
		c.link = nil
		return c.cache.answer(request), nil
	}
	if err == nil && reply.Serve == nil {
		c.cache.keep(request, reply)
	}
	return reply, err
}

// Cache holds the answers by which a standing run can do without its controller. The
// runner stores it between runs.
type Cache struct {
	Peers gate.Peers `cbor:"1,keyasint,omitempty"`
	// Once holds the last answer at each run_once task, by play and task.
	Once    map[int]map[int]*gate.Reply `cbor:"2,keyasint,omitempty"`
	Members map[string][]string         `cbor:"3,keyasint,omitempty"`
	Changes []gate.InventoryChange      `cbor:"4,keyasint,omitempty"`
}

// keep notes those parts of the controller's answer that can serve again.
func (c *Cache) keep(request *gate.Request, reply *gate.Reply) {
	for name, peer := range reply.Peers {
		if c.Peers == nil {
			c.Peers = gate.Peers{}
		}
		c.Peers[name] = &gate.Peer{Values: peer.Values, Final: true}
	}
	switch question := request.Question.(type) {
	case *gate.Begin:
		c.Members = reply.Members
		c.Changes = reply.Changes
	case *gate.RunTask:
		isDecided := reply.Verdict == gate.Go || reply.Verdict == gate.Skip
		if question.Once && isDecided {
			c.keepOnce(request.Play, question.Task, &gate.Reply{Verdict: reply.Verdict, Effects: reply.Effects})
		}
	}
}

func (c *Cache) keepOnce(play, task int, reply *gate.Reply) {
	if c.Once == nil {
		c.Once = map[int]map[int]*gate.Reply{}
	}
	if c.Once[play] == nil {
		c.Once[play] = map[int]*gate.Reply{}
	}
	c.Once[play][task] = reply
}

// answer stands in for a controller that is away. It gives the values that it has, and
// holds the run where the hosts would have to be kept in step.
func (c *Cache) answer(request *gate.Request) *gate.Reply {
	switch question := request.Question.(type) {
	case *gate.Begin:
		return &gate.Reply{Members: c.Members, Changes: c.Changes}
	case *gate.ReadPeer:
		if c.Peers[question.Host] == nil {
			return hold("the variables of " + question.Host + " have never been read")
		}
		return &gate.Reply{Peers: c.Peers}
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
		if last := c.Once[request.Play][question.Task]; last != nil {
			return last
		}
		return hold("a run_once task has no result yet")
	}
	return &gate.Reply{}
}

func hold(reason string) *gate.Reply {
	return &gate.Reply{Verdict: gate.Hold, Reason: "the controller cannot be reached, and " + reason}
}
