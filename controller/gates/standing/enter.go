package standing

import (
	"slices"
	"sync"

	"krikri/controller/gates"
	"krikri/protocol/gate"
)

// entrance is what holds, during one pass, for every host that waits to enter one play.
type entrance struct {
	*playState
	// leases is how many hosts may be in the play at once.
	leases int
	// reserved reports whether a member of the rollout's batch waits to enter. Such a
	// host goes before any that only wants a lease.
	reserved func() bool
	// stalled returns a host that holds a lease of this play or an earlier one and has
	// stopped calling, with the index of that play. The host is nil if there is none.
	stalled func() (*host, int)
}

func (m *Machine) entrance(index int) *entrance {
	return remember(&m.pass.entrances, index, func() *entrance {
		b := batches{m, index}
		p := b.state()
		goesFirst := func(h *host) bool { return h.inBatch(index) && (p.Lockstep || h.waitsToEnter(index)) }
		return &entrance{
			playState: p,
			leases:    b.size(),
			reserved:  sync.OnceValue(func() bool { return slices.ContainsFunc(p.batchHosts, goesFirst) }),
			stalled:   sync.OnceValues(func() (*host, int) { return m.findStalled(index) }),
		}
	})
}

// replyToEnter lets a host into a play: with its batch during the rollout, and
// otherwise when a lease is free.
func (m *Machine) replyToEnter(h *host, index int) *gate.Reply {
	planned := &m.plan.Plays[index]
	b := batches{m, index}
	e := m.entrance(index)
	dynamic := planned.Gates.Dynamic
	if dynamic && m.awaitsAny(h, m.lineup.plays[index].changers) {
		return nil
	}
	skips := dynamic && !slices.Contains(m.hostsOf(index), h)
	batched := !skips && b.inUse()
	if batched && e.keepsOut(h, index, planned.Gates.Leases) {
		stalled, in := e.stalled()
		if stalled == nil {
			return nil
		}
		return hold("%s entered the play %q and has not come back; it goes on when that host returns, or after krikri-controller resume",
			stalled.name, m.plan.Plays[in].Name)
	}
	reply := &gate.Reply{Play: index}
	if dynamic {
		reply.Changes = m.changesBefore(place{Moment: gate.Moment{Play: index}})
	}
	if skips {
		reply.Verdict = gate.Skip
	}
	if batched {
		reply.Lockstep = h.inBatch(index) && e.Lockstep
		reply.View = b.viewFor(h)
		b.enter(h)
		if m.plan.Marked && m.hasEnded(h, index) {
			b.leave(h, &gate.LeavePlay{})
			reply.Verdict = gate.Skip
		}
	}
	return reply
}

// keepsOut reports whether a host must wait for its batch to be called, or for a lease.
func (e *entrance) keepsOut(h *host, index int, needsLease bool) bool {
	part := h.Plays[index]
	if !h.inBatch(index) && !h.RolledOut && !part.Called {
		return true
	}
	if !needsLease || part.InPlay {
		return false
	}
	return len(e.inPlay) >= e.leases || (!h.inBatch(index) && e.reserved())
}

// findStalled returns a host that keeps a play from going on, and the play in which it has
// stalled: that one, or an earlier one whose rollout is not over. It prefers the earliest
// play and then the first name, so that every controller names the same host.
func (m *Machine) findStalled(index int) (stalled *host, in int) {
	for i := range index + 1 {
		p := m.Plays[i]
		if p == nil || (i < index && p.Batch == nil) {
			continue
		}
		for h := range p.inPlay {
			if m.patience.stalled(h) && (stalled == nil || h.name < stalled.name) {
				stalled = h
			}
		}
		if stalled != nil {
			return stalled, i
		}
	}
	return nil, 0
}

// lockstepMember returns a host's place in a batch that keeps in step, or nil if it has none.
func (m *Machine) lockstepMember(h *host, index int) *gates.Member {
	if index < len(h.Plays) && h.Plays[index].InPlay && h.inBatch(index) && m.Plays[index].Lockstep {
		return h.Plays[index].Member
	}
	return nil
}

// freeStalledLeases takes back the leases of hosts that have stopped, as an operator's resume asks.
func (m *Machine) freeStalledLeases() {
	for index, p := range m.Plays {
		for h := range p.inPlay {
			if h.Active && !m.patience.stalled(h) {
				continue
			}
			batches{m, index}.freeLease(h)
			if member := h.Plays[index].Member; member != nil {
				member.Phase = gates.Left
				p.Entered--
			}
		}
	}
}
