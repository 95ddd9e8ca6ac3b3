package peers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"krikri/agent/job"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// controller is the gatekeeper of a standing run. Once it has been away for too long,
// the cache answers for the rest of the run.
type controller struct {
	link  job.Link
	cache *Cache
	news  *News
}

func (c *controller) answer(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	reply, err := exchange(ctx, c.link, request)
	if err != nil {
		// The end of the run passes them on with its report.
		c.news.keepSteps(request.Steps)
	}
	if errors.Is(err, job.ErrNoController) {
		c.link = nil
		return c.cache.answer(request), nil
	}
	if err == nil && reply.Serve == nil && request.ForRequester == "" {
		c.cache.keep(request, reply)
	}
	return reply, err
}

// Cache holds the answers by which a standing run can do without its controller. The
// runner stores it between runs.
type Cache struct {
	// Peers holds what was last read of each peer, and Earlier what was read of it before
	// that in the same run.
	Peers   gate.Peers                `cbor:"1,keyasint,omitempty"`
	Earlier map[string][]*earlierRead `cbor:"5,keyasint,omitempty"`
	// Once holds the last answer at each run_once task, by play and task. It is only read.
	Once    map[int]map[int]*gate.Reply `cbor:"2,keyasint,omitempty"`
	Members map[string][]string         `cbor:"3,keyasint,omitempty"`
	Changes []gate.InventoryChange      `cbor:"4,keyasint,omitempty"`
	// OnceAt holds the same by moment, which tells a task's runs for the items of an include apart.
	OnceAt map[string]*gate.Reply `cbor:"7,keyasint,omitempty"`
	// CaughtUp holds the answers to CatchUp, in order.
	CaughtUp []*caughtUp `cbor:"6,keyasint,omitempty"`

	// read holds the peers that this run has read.
	read map[string]bool
}

// An earlierRead is what a peer's values were until a moment.
type earlierRead struct {
	Until  gate.Moment  `cbor:"1,keyasint,omitzero"`
	Values *gate.Values `cbor:"2,keyasint,omitempty"`
}

type caughtUp struct {
	Moment gate.Moment `cbor:"1,keyasint,omitzero"`
	Wanted play.Ties   `cbor:"2,keyasint,omitempty"`
	Reply  *gate.Reply `cbor:"3,keyasint,omitempty"`
}

// keep notes those parts of the controller's answer that can serve again.
func (c *Cache) keep(request *gate.Request, reply *gate.Reply) {
	now := request.Moment()
	for name, peer := range reply.Peers {
		c.keepPeer(name, peer.Values, now)
	}
	switch question := request.Question.(type) {
	case *gate.Begin:
		c.Members = reply.Members
		c.Changes = reply.Changes
	case *gate.RunTask:
		isDecided := reply.Verdict == gate.Go || reply.Verdict == gate.Skip || reply.Verdict == gate.EndPlay
		if question.Once && isDecided {
			c.Once = nil
			c.OnceAt = orEmpty(c.OnceAt)
			c.OnceAt[onceKey(request, question)] = &gate.Reply{Verdict: reply.Verdict, Effects: reply.Effects}
		}
	case *gate.CatchUp:
		if !question.Wants.Has(play.ClearsErrors) {
			c.keepCaughtUp(question, now, reply)
		}
	}
}

func (c *Cache) keepPeer(name string, values *gate.Values, now gate.Moment) {
	if c.read == nil {
		c.read = map[string]bool{}
		c.Peers = gate.Peers(orEmpty(c.Peers))
		c.Earlier = orEmpty(c.Earlier)
	}
	switch last := c.Peers[name]; {
	case !c.read[name]:
		delete(c.Earlier, name)
	case !sameValues(last.Values, values):
		c.Earlier[name] = append(c.Earlier[name], &earlierRead{Until: now, Values: last.Values})
	}
	c.read[name] = true
	c.Peers[name] = &gate.Peer{Values: values}
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

func sameValues(a, b *gate.Values) bool {
	// Both have been decoded, so both can be encoded.
	first, _ := wire.MarshalPart(a)
	second, _ := wire.MarshalPart(b)
	return bytes.Equal(first, second)
}

func onceKey(request *gate.Request, task *gate.RunTask) string {
	return fmt.Sprint(task.Task, request.Moment())
}

// keepCaughtUp puts an answer in the place of a former run's for the same stretch of the playbook.
func (c *Cache) keepCaughtUp(question *gate.CatchUp, now gate.Moment, reply *gate.Reply) {
	c.CaughtUp = slices.DeleteFunc(c.CaughtUp, func(former *caughtUp) bool { return former.liesIn(question.Since, now) })
	if question.Wants == 0 && len(reply.Effects) == 0 {
		return
	}
	c.CaughtUp = append(c.CaughtUp, &caughtUp{Moment: now, Wanted: question.Wants, Reply: reply})
	slices.SortStableFunc(c.CaughtUp, func(a, b *caughtUp) int { return a.Moment.Compare(b.Moment) })
}

func (c *caughtUp) liesIn(after, until gate.Moment) bool {
	return c.Moment.Compare(after) > 0 && c.Moment.Compare(until) <= 0
}

// answer stands in for a controller that is away. It gives the values that it has, and
// holds the run where the hosts would have to be kept in step.
func (c *Cache) answer(request *gate.Request) *gate.Reply {
	switch question := request.Question.(type) {
	case *gate.Begin:
		return &gate.Reply{Members: c.Members, Changes: c.Changes, LaterRun: true}
	case *gate.ReadPeer:
		return c.answerPeer(question.Host, request.Moment())
	case *gate.CatchUp:
		return c.answerCatchUp(question, request.Moment())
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
		if last := cmp.Or(c.OnceAt[onceKey(request, question)], c.Once[request.Play][question.Task]); last != nil {
			return last
		}
		return hold("a run_once task has no result yet")
	}
	return &gate.Reply{}
}

func (c *Cache) answerPeer(name string, now gate.Moment) *gate.Reply {
	last := c.Peers[name]
	if last == nil {
		return hold("the variables of " + name + " have never been read")
	}
	for _, earlier := range c.Earlier[name] {
		if now.Compare(earlier.Until) < 0 {
			return &gate.Reply{Peers: gate.Peers{name: {Values: earlier.Values}}}
		}
	}
	return &gate.Reply{Peers: gate.Peers{name: {Values: last.Values, Final: true}}}
}

func (c *Cache) answerCatchUp(question *gate.CatchUp, now gate.Moment) *gate.Reply {
	reply := &gate.Reply{}
	unknown := question.Wants & (play.ReadsGroups | play.ReadsPlayHosts)
	for _, former := range c.CaughtUp {
		if former.Moment.Compare(now) > 0 {
			break
		}
		if former.liesIn(question.Since, now) && len(question.ActedOnIn) > 0 {
			reply.Effects = append(reply.Effects, former.Reply.Effects...)
		}
		known := former.Wanted & question.Wants
		if known.Has(play.ReadsGroups) {
			reply.Changes = former.Reply.Changes
		}
		if known.Has(play.ReadsPlayHosts) {
			reply.View = former.Reply.View
		}
		unknown &^= known
	}
	if unknown != 0 {
		return hold("a task reads what other hosts have done, which has never been told")
	}
	return reply
}

func hold(reason string) *gate.Reply {
	return &gate.Reply{Verdict: gate.Hold, Reason: "the controller cannot be reached, and " + reason}
}
