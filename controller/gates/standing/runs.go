package standing

import (
	"krikri/controller/gates"
	"krikri/protocol/gate"
	"krikri/protocol/report"
)

// beginRun notes a new run, which takes the place of the host's last.
func (m *Machine) beginRun(h *host) {
	delegates{m}.giveUpServed(h, delegateRestarted)
	m.withdraw(h)
	if h.Active {
		peerValues{m}.keepRun(h)
	}
	if !h.RolledOut {
		m.renewDeadline(h.wave)
	}
	h.record = record{
		Run:           m.in.Run,
		LaterRun:      h.RolledOut,
		RolledOut:     h.RolledOut,
		HasEndedRun:   h.HasEndedRun,
		Values:        gates.Values{FromPeers: h.FromPeers},
		FormerChanges: h.FormerChanges,
		Conversation:  gates.Conversation{Delegations: h.Conversation.Delegations},
		Plays:         h.Plays,
		FormerExits:   h.FormerExits,
		Gifts:         h.Gifts,
		GivesTo:       h.GivesTo,
		Began:         m.in.Now,
		Retries:       halts{m}.isBlamed(h),
		OfLocalhost:   h.OfLocalhost,
	}
}

// replyToBegin tells a run what the rest of the fleet has done before it.
func (m *Machine) replyToBegin(h *host) *gate.Reply {
	if (delegates{m}).hasLostBuild(h) {
		return hold("it needs what %s builds as localhost, and that host has gone on to a newer release; "+
			"this host goes on when its wave opens, or with a publish or rollback that includes it", m.plan.Localhost)
	}
	reply := &gate.Reply{Members: m.lineup.roster.Pools, Changes: m.changesUnasked(), LaterRun: h.LaterRun}
	if h.FromPeers != nil {
		reply.Effects = []*gate.Effect{{Values: h.FromPeers}}
	}
	return reply
}

// endRun notes a run's report. A run that was suspended or interrupted may yet go on,
// and one that was held keeps its leases.
func (m *Machine) endRun(h *host, how report.State) {
	m.markChanged(h)
	if h.Active {
		peerValues{m}.keepRun(h)
	}
	if how == report.Suspended || how == report.Interrupted {
		h.Stopped = how == report.Interrupted
		delegates{m}.reroute(h)
		return
	}
	gifts{m}.endRun(h)
	onceTasks{m}.forgetPassed(h)
	delegates{m}.giveUpServed(h, "the delegate's run ended in the middle of the task")
	if how != report.Held {
		for index, part := range h.Plays {
			if part.InPlay {
				batches{m, index}.leave(h, &gate.LeavePlay{Failed: how != report.Completed})
			}
		}
		h.RolledOut = true
		h.FormerChanges = m.changesOf(h)
		h.HasEndedRun = true
		h.FormerExits = h.Exits
		// A run can fail outside any task, as when it passes its deadline.
		if how != report.Completed && !h.Failed && m.hasPlay(h.Play) {
			h.FormerExits = append(h.FormerExits, gate.Exit{Moment: gate.Moment{Play: h.Play, At: h.At}, Failed: true})
		}
	}
	// A host that was given up as absent may still end its run well.
	if h.Retries || how == report.Completed {
		halts{m}.endRetry()
	}
	m.withdraw(h)
	h.Active = false
	// A task may have come for it after it was told that it could finish.
	delegates{m}.reroute(h)
	h.Own = nil
	h.Changes = nil
	h.Steps = nil
}

// withdraw takes back what a run that is gone had asked for, or had been let into.
func (m *Machine) withdraw(h *host) {
	delegates{m}.withdraw(h)
	if once := m.Once[h.Once]; once != nil && once.Running {
		onceTasks{m}.finishOnce(h, &gate.Outcome{Fatal: true})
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
