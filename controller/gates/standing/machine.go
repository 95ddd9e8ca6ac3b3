package standing

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"krikri/controller/gates/keeper"
	"krikri/protocol/gate"
)

// Keeper decides the gates of standing releases. It implements keeper.Gatekeeper.
//
// A host's first run of a release is part of the rollout, in which gates make it
// wait for its peers. In later runs it waits only for a lease or a delegate.
type Keeper struct{}

// machine is the gates of one release.
type machine struct {
	plan *Plan
	common
	storedCommon []byte
	hosts        map[string]*runner
	// dirty holds the hosts whose records this step has changed.
	dirty, unfiled []*runner
	queues         map[cause]*queue
	// engaged holds the hosts that have tasks of others to serve, or a throttle's lease.
	engaged map[*runner]bool

	roster   *keeper.Roster
	admitted []*runner
	casts    []playCast

	in   keeper.Input
	out  keeper.Output
	pass pass
	// moved is set whenever something is decided, which may let more be.
	moved bool
}

// pass holds what is worked out once for all the hosts that wait. It may go out of
// date only by a decision, and then another pass follows.
type pass struct {
	matched   map[int][]*runner
	entrances map[int]*entrance
	throttled map[string]int
	// promoting keeps hosts that elect each other from doing so for ever.
	promoting bool
}

func remember[K comparable, V any](known *map[K]V, key K, work func() V) V {
	value, found := (*known)[key]
	if !found {
		if value = work(); *known == nil {
			*known = map[K]V{}
		}
		(*known)[key] = value
	}
	return value
}

// Open implements keeper.Gatekeeper.
func (Keeper) Open(plan []byte) (keeper.Gates, error) {
	m := &machine{plan: &Plan{}, common: newCommon(), hosts: map[string]*runner{}, engaged: map[*runner]bool{}}
	return m, PlanFormat.Unmarshal(plan, m.plan)
}

// Step implements keeper.Gates.
func (m *machine) Step(in keeper.Input) (out keeper.Output, err error) {
	m.in, m.out, m.pass = in, keeper.Output{}, pass{}
	m.enrol(in.Roster)
	m.file()
	switch {
	case in.Body != nil:
		if err := m.receive(m.host(in.Host), in.Body); err != nil {
			return out, keeper.Refuse(err)
		}
	case in.Ended != "" && m.host(in.Host).Run == in.Run:
		m.end(m.touch(m.host(in.Host)), in.Ended)
	case in.Resumed:
		m.resume()
	}
	for m.moved = true; m.moved; {
		m.moved, m.pass = false, pass{}
		m.decide()
	}
	slices.SortFunc(m.dirty, byName)
	for _, h := range m.dirty {
		if reply := h.Line.Next(); reply != nil {
			m.send(h, reply)
		}
	}
	m.out.Changed, err = m.save()
	return m.out, err
}

func (m *machine) send(h *runner, reply *gate.Reply) {
	body, err := gate.ReplyFormat.Marshal(reply)
	if err != nil {
		body, _ = gate.ReplyFormat.Marshal(gate.Reply{Verdict: gate.Hold, Reason: err.Error()})
	}
	m.out.Replies = append(m.out.Replies, keeper.Reply{Host: h.name, Body: body})
}

// answer ends a host's wait.
func (m *machine) answer(h *runner, reply *gate.Reply) {
	m.touch(h)
	h.Asked, h.Line.Answer, m.moved = nil, reply, true
}

func (m *machine) hold(h *runner, format string, args ...any) {
	m.answer(h, &gate.Reply{Verdict: gate.Hold, Reason: fmt.Sprintf(format, args...)})
}

// overdue reports whether WaitFor has passed since a time, and otherwise asks to
// be woken when it has.
func (m *machine) overdue(since time.Time) bool {
	deadline := since.Add(m.in.WaitFor)
	if !m.in.Now.Before(deadline) {
		return true
	}
	if m.out.WakeAt.IsZero() || deadline.Before(m.out.WakeAt) {
		m.out.WakeAt = deadline
	}
	return false
}

// away reports whether a host has not called for WaitFor. It asks the store only
// when what is known of the host is too old to tell.
func (m *machine) away(h *runner) bool {
	if !m.overdue(h.seen) {
		return false
	}
	h.seen = m.in.Peers.Seen(h.name)
	return m.overdue(h.seen)
}

// absent reports whether a host that has been wanted since a time is not to be
// waited for any longer. One that is in a run is waited for while it calls.
func (m *machine) absent(h *runner, since time.Time) bool {
	return m.overdue(since) && (!h.Active || m.away(h))
}

// silent reports whether a host has stopped in the middle of what it was let into.
func (m *machine) silent(h *runner) bool { return m.absent(h, h.Since) }

// decide answers whoever can be answered now.
func (m *machine) decide() {
	for index := range m.plan.Plays {
		if m.Plays[index] != nil {
			m.advance(index)
		}
	}
	m.file()
	for _, h := range slices.SortedFunc(maps.Keys(m.engaged), byName) {
		m.watchJobs(h)
	}
	m.serveQueues()
}

// decideFor answers a host, if it waits and can be answered now.
func (m *machine) decideFor(h *runner) {
	switch asked := h.Asked; {
	case asked == nil || asked.Delegate != nil:
	case asked.Begin:
		reply := &gate.Reply{Members: m.roster.Pools, Changes: m.changesFor(h)}
		if h.Given != nil {
			reply.Orders = []*gate.Order{{Values: h.Given}}
		}
		m.answer(h, reply)
	case asked.Finish:
		if !m.needed(h) {
			m.answer(h, &gate.Reply{})
		}
	case asked.Peer != "":
		m.decidePeer(h, asked)
	case asked.Change != nil:
		if asked.Change.Parents == nil || !m.awaits(h, m.casts[asked.Play].hosts.hosts) {
			m.answer(h, &gate.Reply{Changes: m.changesFor(h)})
		}
	case m.halted() && (asked.Enter || asked.Step != nil):
		m.hold(h, "the release is halted")
	case asked.Enter:
		m.decideEnter(h, asked.Play)
	case (asked.Step != nil || asked.Rank != nil) && m.lockstepMember(h, asked.Play) != nil:
	case asked.Step != nil && asked.Step.Once:
		m.decideOnce(h, asked)
	case asked.Step != nil:
		m.decideThrottle(h, asked)
	default:
		m.answer(h, &gate.Reply{})
	}
}

func (m *machine) halted() bool { return m.in.Halted || m.out.Halt != "" }
