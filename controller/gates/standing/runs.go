package standing

import (
	"krikri/controller/gates"
	"krikri/protocol/gate"
	"krikri/protocol/report"
)

// beginRun notes a new run, which takes the place of the host's last.
func (m *Machine) beginRun(h *host) {
	m.giveUpServed(h, delegateRestarted)
	m.withdraw(h)
	h.record = record{
		Run:           m.in.Run,
		LaterRun:      h.RolledOut,
		RolledOut:     h.RolledOut,
		HasEndedRun:   h.HasEndedRun,
		Values:        gates.Values{FromPeers: h.FromPeers},
		FormerChanges: h.FormerChanges,
		Conversation:  gates.Conversation{Delegations: h.Conversation.Delegations},
		Plays:         h.Plays,
	}
}

// replyToBegin tells a run what the rest of the fleet has done before it.
func (m *Machine) replyToBegin(h *host) *gate.Reply {
	reply := &gate.Reply{Members: m.lineup.roster.Pools, Changes: m.changesByOthers(h)}
	if h.FromPeers != nil {
		reply.Effects = []*gate.Effect{{Values: h.FromPeers}}
	}
	return reply
}

// endRun notes a run's report. A run that was suspended or interrupted may yet go on,
// and one that was held keeps its leases.
func (m *Machine) endRun(h *host, how report.State) {
	m.markChanged(h)
	if how == report.Suspended || how == report.Interrupted {
		return
	}
	m.giveUpServed(h, "the delegate's run ended in the middle of the task")
	if how != report.Held {
		for index, part := range h.Plays {
			if part.InPlay {
				batches{m, index}.leave(h, &gate.LeavePlay{Failed: how != report.Completed})
			}
		}
		h.RolledOut = true
		h.HasEndedRun = true
		h.FormerChanges = h.Changes
	}
	m.withdraw(h)
	h.Active = false
	// A task may have come for it after it was told that it could finish.
	if len(h.Conversation.Delegations) > 0 {
		m.out.Summon = append(m.out.Summon, h.name)
	}
	h.Own = nil
	h.Changes = nil
}

// withdraw takes back what a run that is gone had asked for, or had been let into.
func (m *Machine) withdraw(h *host) {
	for delegate := range m.queues.busy {
		if delegate.Conversation.Withdraw(h.name) {
			m.markChanged(delegate)
		}
	}
	if once := m.Once[h.Once]; once != nil && once.Running {
		m.finishOnce(h, &gate.Outcome{Fatal: true})
	}
	for index := range h.Plays {
		if member := m.lockstepMember(h, index); member != nil {
			member.Lose(true)
		}
	}
	h.Asked = nil
	h.Throttle = ""
	h.Conversation.Open = false
	h.Conversation.Answer = nil
}
