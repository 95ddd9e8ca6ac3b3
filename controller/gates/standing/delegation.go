package standing

import (
	"fmt"
	"slices"

	"krikri/controller/gates"
	"krikri/protocol/gate"
)

const delegateRestarted = "the delegate was restarted in the middle of the task"

// conversations is a machine's hosts as gates.Hosts.
type conversations struct{ m *Machine }

func (c conversations) Conversation(name string) *gates.Conversation {
	h := c.m.host(name)
	c.m.markChanged(h)
	return &h.Conversation
}

func (c conversations) Awaits(name string, id uint64) bool {
	asked := c.m.host(name).Asked
	if asked == nil {
		return false
	}
	awaited, delegates := asked.Question.(*gate.Delegation)
	return delegates && awaited.ID == id
}

func (c conversations) Answer(name string, reply *gate.Reply) { c.m.answer(c.m.host(name), reply) }

func (m *Machine) delegations() gates.Delegations {
	return gates.Delegations{Hosts: conversations{m}, Count: &m.Delegations}
}

// delegate queues the task at which a host waits, for the host that is to run it.
func (m *Machine) delegate(requester *host, d *gate.Delegation) {
	m.delegations().Accept(d, requester.name)
	// The task itself is stored with the delegate, so the requester's record only names it.
	requester.Asked.Question = &gate.Delegation{ID: d.ID, To: d.To}
	d.To = m.plan.agentFor(d.To)
	d.Play = requester.Asked.Play
	delegate := m.hosts[d.To]
	if !m.lineup.plays[d.Play].delegates.has[delegate] {
		m.delegations().Refuse(d, fmt.Sprintf("%s is not a host that this play can delegate to", d.To))
		return
	}
	m.delegations().Queue(d, d.To)
	if !delegate.Active {
		m.out.Summon = append(m.out.Summon, d.To)
	}
}

// isReadyFor reports whether a delegate may be handed a task. The control machine must first
// have run the plays for localhost that come before it, since they may build what it needs.
func (m *Machine) isReadyFor(delegate *host, d *gate.Delegation) bool {
	if delegate.name != m.plan.Localhost || delegate.Play >= d.Play {
		return true
	}
	return !slices.ContainsFunc(m.plan.Plays[delegate.Play:d.Play], func(p PlannedPlay) bool { return p.Local })
}

// giveUpServed gives up the task that a host has been handed, if there is one.
func (m *Machine) giveUpServed(delegate *host, why string) {
	if delegate.Conversation.Serving {
		m.delegations().GiveUpFirst(delegate.name, why)
	}
}

// giveUpIfAbsent gives up the oldest task of a delegate that has not come for it.
func (m *Machine) giveUpIfAbsent(delegate *host) {
	queued := delegate.Conversation.Delegations
	if len(queued) == 0 || !m.patience.absent(delegate, m.host(queued[0].From).Since) {
		return
	}
	why := fmt.Sprintf("the agent of %s did not take the task within %v", delegate.name, m.in.WaitFor)
	m.delegations().GiveUpFirst(delegate.name, why)
	m.progressed = true
}

// replyToFinish keeps a host that has no play left, to serve others, while one that may
// delegate to it is on its way to that play.
func (m *Machine) replyToFinish(delegate *host) *gate.Reply {
	for index := range m.lineup.plays {
		p := &m.lineup.plays[index]
		onItsWay := func(other *host) bool { return m.onItsWay(other, index, delegate) }
		if p.delegates.has[delegate] && delegate.waitsFor(p.requesters, onItsWay) {
			return nil
		}
	}
	return &gate.Reply{}
}

// onItsWay reports whether a delegate can expect a requester to come to a play.
func (m *Machine) onItsWay(requester *host, index int, delegate *host) bool {
	if requester == delegate || !m.runs(requester, index) {
		return false
	}
	if requester.Active {
		return requester.Play <= index && !m.patience.stalled(requester)
	}
	// One that has yet to begin will take the newer release, and need the delegate there.
	expected := requester.admitted && !requester.RolledOut && !m.in.Replaced
	return expected && !delegate.LaterRun && !m.halted() && !m.patience.overdue(delegate.Since)
}
