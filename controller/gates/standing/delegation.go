package standing

import (
	"fmt"

	"krikri/protocol/gate"
)

// delegate queues a task for the host that is to run it.
func (m *machine) delegate(h *runner, request *gate.Request) {
	job := request.Delegate
	m.Jobs++
	job.ID, job.From, job.To, job.Play, job.Inventory, job.Units = m.Jobs, h.name, m.standIn(job.To), request.Play, nil, nil
	h.Asked.Delegate.ID = job.ID
	to := m.hosts[job.To]
	if !m.casts[job.Play].delegates.has[to] {
		m.returnJob(job, &gate.Served{Unreachable: fmt.Sprintf("%s is not a host that this play can delegate to", job.To)})
		return
	}
	to.Line.Jobs = append(to.Line.Jobs, job)
	if m.touch(to); !to.Active {
		m.out.Summon = append(m.out.Summon, job.To)
	}
}

func (m *machine) returnJob(job *gate.Delegation, served *gate.Served) {
	if from := m.host(job.From); from.Asked != nil && from.Asked.Delegate != nil && from.Asked.Delegate.ID == job.ID {
		m.answer(from, &gate.Reply{Served: served})
	}
}

// dropJob gives up the task that a host was serving, if any. It is never handed out again.
func (m *machine) dropJob(h *runner, why string) {
	if h.Line.Serving {
		m.giveUpJob(h, why)
	}
}

func (m *machine) giveUpJob(h *runner, why string) {
	line := &m.touch(h).Line
	m.returnJob(line.Jobs[0], &gate.Served{Unreachable: why})
	line.Jobs, line.Serving, m.moved = line.Jobs[1:], false, true
}

// watchJobs gives up the tasks that wait for an absent delegate.
func (m *machine) watchJobs(h *runner) {
	if len(h.Line.Jobs) > 0 && m.absent(h, m.host(h.Line.Jobs[0].From).Since) {
		m.giveUpJob(h, fmt.Sprintf("the agent of %s did not take the task within %v", h.name, m.in.WaitFor))
	}
}

// needed reports whether a host that has no play left should stay to serve others:
// while one that may delegate to it is on its way there.
func (m *machine) needed(me *runner) bool {
	for index := range m.casts {
		c := &m.casts[index]
		onItsWay := func(other *runner) bool {
			underWay := other.Active && other.Play <= index
			toCome := !other.Active && !other.Settled && !me.Veteran && !m.halted() && other.admitted
			asks := c.hosts.has[other] || m.plan.Plays[index].Local && other.name == m.plan.Localhost
			return other != me && asks && ((underWay && !m.silent(other)) || (toCome && !m.overdue(me.Since)))
		}
		if c.delegates.has[me] && me.waitsFor(c.askers, onItsWay) {
			return true
		}
	}
	return false
}
