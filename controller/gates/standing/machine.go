// Package standing decides the gates of standing releases.
package standing

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"krikri/protocol/gate"
)

// Machine is the gates of one release.
type Machine struct {
	plan *Plan
	common
	storedCommon []byte
	hosts        map[string]*host
	// changed holds the hosts whose records this step has changed.
	changed, unfiled []*host
	queues           map[cause]*queue
	// busy holds the hosts that have tasks of others to serve, or a throttle's lease.
	busy map[*host]bool

	roster   *Roster
	admitted []*host
	plays    []playHosts

	in   Input
	out  Output
	pass pass
	// progressed is set whenever something is decided, which may let more be.
	progressed bool
}

// pass holds what is worked out once for all the hosts that wait. It may go out of
// date only by a decision, and then another pass follows.
type pass struct {
	matched   map[int][]*host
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

// Open returns the gates of a release as they are before any step.
func Open(plan []byte) (*Machine, error) {
	m := &Machine{plan: &Plan{}, common: newCommon(), hosts: map[string]*host{}, busy: map[*host]bool{}}
	return m, PlanFormat.Unmarshal(plan, m.plan)
}

// Step implements Gates.
func (m *Machine) Step(in Input) (out Output, err error) {
	m.in, m.out, m.pass = in, Output{}, pass{}
	m.useRoster(in.Roster)
	m.file()
	switch {
	case in.Body != nil:
		if err := m.receive(m.host(in.Host), in.Body); err != nil {
			return out, Refuse(err)
		}
	case in.Ended != "" && m.host(in.Host).Run == in.Run:
		m.end(m.markChanged(m.host(in.Host)), in.Ended)
	case in.Resumed:
		m.resume()
	}
	for m.progressed = true; m.progressed; {
		m.progressed, m.pass = false, pass{}
		m.decide()
	}
	slices.SortFunc(m.changed, byName)
	for _, h := range m.changed {
		if reply := h.Conversation.Next(); reply != nil {
			m.send(h, reply)
		}
	}
	m.out.Changed, err = m.save()
	return m.out, err
}

func (m *Machine) send(h *host, reply *gate.Reply) {
	body, err := gate.ReplyFormat.Marshal(reply)
	if err != nil {
		body, _ = gate.ReplyFormat.Marshal(gate.Reply{Verdict: gate.Hold, Reason: err.Error()})
	}
	m.out.Replies = append(m.out.Replies, Reply{Host: h.name, Body: body})
}

// answer ends a host's wait.
func (m *Machine) answer(h *host, reply *gate.Reply) {
	m.markChanged(h)
	h.Asked, h.Conversation.Answer, m.progressed = nil, reply, true
}

func (m *Machine) hold(h *host, format string, args ...any) {
	m.answer(h, &gate.Reply{Verdict: gate.Hold, Reason: fmt.Sprintf(format, args...)})
}

// overdue reports whether WaitFor has passed since a time, and otherwise asks to
// be woken when it has.
func (m *Machine) overdue(since time.Time) bool {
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
func (m *Machine) away(h *host) bool {
	if !m.overdue(h.seen) {
		return false
	}
	h.seen = m.in.Hosts.Seen(h.name)
	return m.overdue(h.seen)
}

// absent reports whether a host that has been wanted since a time is not to be
// waited for any longer. One that is in a run is waited for while it calls.
func (m *Machine) absent(h *host, since time.Time) bool {
	return m.overdue(since) && (!h.Active || m.away(h))
}

// silent reports whether a host has stopped in the middle of what it was let into.
func (m *Machine) silent(h *host) bool { return m.absent(h, h.Since) }

// decide answers whoever can be answered now.
func (m *Machine) decide() {
	for index := range m.plan.Plays {
		if m.Plays[index] != nil {
			m.advance(index)
		}
	}
	m.file()
	for _, h := range slices.SortedFunc(maps.Keys(m.busy), byName) {
		m.watchJobs(h)
	}
	m.serveQueues()
}

// decideFor answers a host, if it waits and can be answered now.
func (m *Machine) decideFor(h *host) {
	switch asked := h.Asked; {
	case asked == nil || asked.Delegate != nil:
	case asked.Begin:
		reply := &gate.Reply{Members: m.roster.Pools, Changes: m.changesFor(h)}
		if h.Given != nil {
			reply.Effects = []*gate.Effect{{Values: h.Given}}
		}
		m.answer(h, reply)
	case asked.Finish:
		if !m.needed(h) {
			m.answer(h, &gate.Reply{})
		}
	case asked.Peer != "":
		m.decidePeer(h, asked)
	case asked.Change != nil:
		if asked.Change.Parents == nil || !m.awaits(h, m.plays[asked.Play].hosts.hosts) {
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

func (m *Machine) halted() bool { return m.in.Halted || m.out.Halt != "" }
