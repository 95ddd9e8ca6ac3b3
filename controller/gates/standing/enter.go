package standing

import (
	"maps"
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
	// elsewhere holds the leases that hosts have of the same play in other releases.
	elsewhere []Lease
}

func (m *Machine) entrance(index int) *entrance {
	return remember(&m.pass.entrances, index, func() *entrance {
		b := batches{m, index}
		p := b.state()
		goesFirst := func(h *host) bool {
			// A member that a halt keeps out must not keep out the host whose success would end that halt.
			isKeptOut := m.halted() && !h.Plays[index].InPlay
			return h.inBatch(index) && !isKeptOut && (p.Lockstep || h.waitsToEnter(index))
		}
		return &entrance{
			playState: p,
			leases:    b.size(),
			reserved:  sync.OnceValue(func() bool { return slices.ContainsFunc(p.batchHosts, goesFirst) }),
			stalled:   sync.OnceValues(func() (*host, int) { return m.findStalled(index) }),
			elsewhere: m.leasesElsewhere(index),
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
		return m.holdIfStalled(h, e, index)
	}
	if twin := m.haltedTwin(h, index); batched && twin != 0 {
		return hold("release %d has the same content, and failures have halted it; this host goes on when that halt ends", twin)
	}
	reply := &gate.Reply{Play: index}
	if dynamic {
		reply.Changes = changesFor(m, AgentOf(h.name), h.name, place{Moment: gate.Moment{Play: index}})
	}
	if skips {
		reply.Verdict = gate.Skip
	}
	if batched {
		reply.Lockstep = h.inBatch(index) && e.Lockstep
		reply.View = b.viewFor(h)
		b.callOutOfTurn(h)
		b.enter(h)
		if m.plan.Marked && (onceTasks{m}).hasEnded(h, index) {
			b.leave(h, &gate.LeavePlay{})
			reply.Verdict = gate.Skip
		}
	}
	return reply
}

// haltedTwin returns a release whose failures count against a host that is about to take a lease, or 0.
// A host whose own failure halts this release must be free to try again.
func (m *Machine) haltedTwin(h *host, index int) uint64 {
	if !m.plan.Plays[index].Gates.Leases || h.Plays[index].InPlay || h.Retries {
		return 0
	}
	return m.in.Hosts.HaltedTwin()
}

// leasesElsewhere returns the leases of other releases that count for a play. Releases may
// name and order their plays differently, so a play is known by its hosts.
func (m *Machine) leasesElsewhere(index int) []Lease {
	planned := &m.plan.Plays[index]
	if !planned.Gates.Leases {
		return nil
	}
	if m.elsewhere == nil {
		m.elsewhere = new(m.in.Hosts.LeasesElsewhere())
	}
	return slices.DeleteFunc(slices.Clone(*m.elsewhere), func(lease Lease) bool {
		holder := m.host(lease.Host)
		isSamePlay := lease.Pattern == planned.Pattern || m.lineup.plays[index].hosts.has[holder]
		return !isSamePlay || holder.Plays[index].InPlay
	})
}

// keepsOut reports whether a host must wait for its batch to be called, or for a lease. One
// that another release has left half done goes first, since the others wait for it.
func (e *entrance) keepsOut(h *host, index int, needsLease bool) bool {
	part := h.Plays[index]
	if slices.ContainsFunc(e.elsewhere, func(lease Lease) bool { return lease.Host == h.name }) {
		return false
	}
	if !h.inBatch(index) && !h.RolledOut && !part.Called {
		return true
	}
	if !needsLease || part.InPlay {
		return false
	}
	taken := len(e.inPlay) + len(e.elsewhere)
	if h.inBatch(index) {
		return taken >= e.leases
	}
	// A host that has just failed keeps its place, so that no more than a batch can break in a row.
	return taken >= max(1, e.leases-len(e.Recent)) || e.reserved()
}

// holdIfStalled ends the wait of a host that is kept out by one that does not go on.
func (m *Machine) holdIfStalled(h *host, e *entrance, index int) *gate.Reply {
	const cure = "it goes on when that host returns, or after krikri-controller resume"
	if stalled, in := e.stalled(); stalled != nil {
		return hold("%s entered the play %q and has not come back; %s", stalled.name, m.plan.Plays[in].Name, cure)
	}
	for _, lease := range e.elsewhere {
		if m.patience.overdue(h.Since) && (lease.IsHeld || m.patience.away(m.host(lease.Host))) {
			return hold("%s entered the play %q in release %d and has not left it; %s", lease.Host, m.plan.Plays[index].Name, lease.Release, cure)
		}
	}
	return nil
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

// freeLeases takes back the leases of the hosts that will not go on.
func (m *Machine) freeLeases(hasStopped func(*host) bool) {
	for _, index := range slices.Sorted(maps.Keys(m.Plays)) {
		p := m.Plays[index]
		for _, h := range slices.SortedFunc(maps.Keys(p.inPlay), byName) {
			if !hasStopped(h) {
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
