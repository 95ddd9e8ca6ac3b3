package rollout

import (
	"fmt"
	"slices"

	"krikri/protocol/gate"
)

// delegate queues a task for the host that is to run it.
func (m *machine) delegate(name string, request *gate.Request) {
	job := request.Delegate
	m.Jobs++
	job.ID, job.From, job.To, job.Play, job.Inventory, job.Units = m.Jobs, name, m.standIn(job.To), request.Play, nil, nil
	m.host(name).Asked.Delegate.ID = job.ID
	if !slices.Contains(m.expand(m.plan.Plays[job.Play].Delegates), job.To) {
		m.returnJob(job, &gate.Served{Unreachable: fmt.Sprintf("%s is not a host that this play can delegate to", job.To)})
		return
	}
	line := &m.host(job.To).Line
	line.Jobs = append(line.Jobs, job)
	if !m.host(job.To).Active {
		m.out.Summon = append(m.out.Summon, job.To)
	}
}

func (m *machine) returnJob(job *gate.Delegation, served *gate.Served) {
	if asked := m.host(job.From).Asked; asked != nil && asked.Delegate != nil && asked.Delegate.ID == job.ID {
		m.answer(job.From, &gate.Reply{Served: served})
	}
}

// dropJob gives up the task that a host was serving, if any. It is never handed out again.
func (m *machine) dropJob(name, why string) {
	if line := &m.host(name).Line; line.Serving {
		m.returnJob(line.Jobs[0], &gate.Served{Unreachable: why})
		line.Jobs, line.Serving = line.Jobs[1:], false
	}
}

// watchJobs gives up the tasks that wait for an absent delegate.
func (m *machine) watchJobs(name string) {
	line := &m.Hosts[name].Line
	if len(line.Jobs) == 0 || !m.absent(name, m.host(line.Jobs[0].From).Since) {
		return
	}
	m.returnJob(line.Jobs[0], &gate.Served{Unreachable: fmt.Sprintf("the agent of %s did not take the task within %v", name, m.in.WaitFor)})
	line.Jobs, line.Serving, m.moved = line.Jobs[1:], false, true
}

// needed reports whether a host that has no play left should stay to serve others:
// while one that may delegate to it is on its way there.
func (m *machine) needed(name string) bool {
	me := m.host(name)
	for index, p := range m.plan.Plays {
		if !slices.Contains(m.expand(p.Delegates), name) {
			continue
		}
		askers := m.expand(p.Hosts)
		if p.Local && m.plan.Localhost != "" {
			askers = append(askers, m.plan.Localhost)
		}
		for _, other := range askers {
			h := m.host(other)
			underWay := h.Active && h.Play <= index
			toCome := !h.Active && !h.Settled && !me.Veteran && !m.halted() && m.admitted[other]
			if other != name && ((underWay && !m.silent(other)) || (toCome && !m.overdue(me.Since))) {
				return true
			}
		}
	}
	return false
}
