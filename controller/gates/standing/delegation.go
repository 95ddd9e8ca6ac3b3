package standing

import (
	"fmt"

	"krikri/protocol/gate"
)

// delegate queues a task for the host that is to run it.
func (m *Machine) delegate(h *host, request *gate.Request) {
	job := request.Delegate
	m.Delegations++
	job.ID, job.From, job.To, job.Play, job.Inventory, job.Units = m.Delegations, h.name, m.standIn(job.To), request.Play, nil, nil
	h.Asked.Delegate.ID = job.ID
	to := m.hosts[job.To]
	if !m.plays[job.Play].delegates.has[to] {
		m.returnJob(job, &gate.DelegationResult{Unreachable: fmt.Sprintf("%s is not a host that this play can delegate to", job.To)})
		return
	}
	to.Conversation.Delegations = append(to.Conversation.Delegations, job)
	if m.markChanged(to); !to.Active {
		m.out.Summon = append(m.out.Summon, job.To)
	}
}

func (m *Machine) returnJob(job *gate.Delegation, served *gate.DelegationResult) {
	if from := m.host(job.From); from.Asked != nil && from.Asked.Delegate != nil && from.Asked.Delegate.ID == job.ID {
		m.answer(from, &gate.Reply{Served: served})
	}
}

// dropJob gives up the task that a host was serving, if any. It is never handed out again.
func (m *Machine) dropJob(h *host, why string) {
	if h.Conversation.Serving {
		m.giveUpJob(h, why)
	}
}

func (m *Machine) giveUpJob(h *host, why string) {
	line := &m.markChanged(h).Conversation
	m.returnJob(line.Delegations[0], &gate.DelegationResult{Unreachable: why})
	line.Delegations, line.Serving, m.progressed = line.Delegations[1:], false, true
}

// watchJobs gives up the tasks that wait for an absent delegate.
func (m *Machine) watchJobs(h *host) {
	if len(h.Conversation.Delegations) > 0 && m.absent(h, m.host(h.Conversation.Delegations[0].From).Since) {
		m.giveUpJob(h, fmt.Sprintf("the agent of %s did not take the task within %v", h.name, m.in.WaitFor))
	}
}

// needed reports whether a host that has no play left should stay to serve others:
// while one that may delegate to it is on its way there.
func (m *Machine) needed(me *host) bool {
	for index := range m.plays {
		c := &m.plays[index]
		onItsWay := func(other *host) bool {
			underWay := other.Active && other.Play <= index
			toCome := !other.Active && !other.RolledOut && !me.LaterRun && !m.halted() && other.admitted
			asks := c.hosts.has[other] || m.plan.Plays[index].Local && other.name == m.plan.Localhost
			return other != me && asks && ((underWay && !m.silent(other)) || (toCome && !m.overdue(me.Since)))
		}
		if c.delegates.has[me] && me.waitsFor(c.askers, onItsWay) {
			return true
		}
	}
	return false
}
