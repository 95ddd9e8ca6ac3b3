package standing

import (
	"slices"
	"sync"

	"krikri/protocol/gate"
)

// entrance is what holds for every host that waits to enter one play.
type entrance struct {
	*playState
	size int
	// reserved reports whether a member of the rollout's batch waits to enter, and so
	// goes before any lease.
	reserved func() bool
	// stuck is a host that holds a turn in this play or an earlier one, stuckIn, and
	// has fallen silent. It is looked for once a host has to wait.
	looked  bool
	stuck   *host
	stuckIn int
}

func (m *Machine) entrance(index int) *entrance {
	return remember(&m.pass.entrances, index, func() *entrance {
		t := m.playState(index)
		reserved := sync.OnceValue(func() bool {
			return slices.ContainsFunc(t.batchHosts, func(h *host) bool { return h.inBatch(index) && (t.Lockstep || h.enters(index)) })
		})
		return &entrance{playState: t, size: m.size(index), reserved: reserved}
	})
}

// decideEnter lets a host into a play: with its batch during the rollout, and
// otherwise when a lease is free.
func (m *Machine) decideEnter(h *host, index int) {
	planned, e := &m.plan.Plays[index].Gates, m.entrance(index)
	if planned.Dynamic && m.awaits(h, m.plays[index].changers) {
		return
	}
	passes, inBatch, seat := planned.Dynamic && !slices.Contains(m.hostsOf(index), h), h.inBatch(index), &h.Plays[index]
	takesTurn := !passes && m.batched(index)
	early := !inBatch && !h.RolledOut && !seat.Called
	if takesTurn && (early || planned.Leases && !seat.InPlay && (len(e.inPlay) >= e.size || !inBatch && e.reserved())) {
		if m.findStuck(e, index); e.stuck != nil {
			m.hold(h, "%s entered the play %q and has not come back; it goes on when that host returns, or after krikri-controller resume",
				e.stuck.name, m.plan.Plays[e.stuckIn].Name)
		}
		return
	}
	reply := &gate.Reply{Play: index}
	if planned.Dynamic {
		reply.Changes = m.changesFor(h)
	}
	if passes {
		reply.Verdict = gate.Skip
	} else if takesTurn {
		reply.Lockstep, reply.View = inBatch && e.Lockstep, m.view(h, index)
		if inBatch && !seat.InPlay {
			e.Entered++
		}
		m.setInPlay(h, index, true)
	}
	m.answer(h, reply)
}

// view returns the play's hosts as one that enters is to see them. Lists that the
// release has already are left out, since they may name the whole fleet.
func (m *Machine) view(h *host, index int) *gate.View {
	planned, t, all, view := m.plan.Plays[index].Gates, m.playState(index), m.hostsOf(index), &gate.View{}
	if planned.Dynamic || m.plays[index].hosts.pooled {
		view.All = namesOf(all)
	}
	if h.inBatch(index) {
		if view.Out = t.Out; len(t.batchHosts) != len(all) {
			view.Batch = namesOf(t.batchHosts)
		}
	} else if planned.Leases {
		view.Batch = []string{h.name}
	}
	return view
}

func (m *Machine) findStuck(e *entrance, index int) {
	for i := 0; !e.looked && e.stuck == nil && i <= index; i++ {
		t := m.Plays[i]
		if t == nil || (i < index && t.Batch == nil) {
			continue
		}
		for h := range t.inPlay {
			if m.silent(h) && (e.stuck == nil || h.name < e.stuck.name) {
				e.stuck, e.stuckIn = h, i
			}
		}
	}
	e.looked = true
}
