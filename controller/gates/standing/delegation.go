package standing

import (
	"fmt"
	"slices"
	"time"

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

// delegates decides who runs a delegated task, and when.
type delegates struct{ *Machine }

func (m delegates) carrier() gates.Delegations {
	return gates.Delegations{Hosts: conversations{m.Machine}, Count: &m.Delegations}
}

// take queues the task at which a host waits, for the host that is to run it.
func (m delegates) take(requester *host, d *gate.Delegation) {
	m.carrier().Accept(d, requester.name)
	// The task itself is stored with the delegate, so the requester's record only names it.
	requester.Asked.Question = &gate.Delegation{ID: d.ID, To: d.To}
	d.To = m.plan.agentFor(d.To)
	d.Play = requester.Asked.Play
	if m.plan.Marked {
		d.Changes = changesFor(m.Machine, AgentOf(d.To), requester.name, m.placeNow(requester))
	}
	if !m.lineup.plays[d.Play].delegates.has[m.hosts[d.To]] {
		m.carrier().Refuse(d, fmt.Sprintf("%s is not a host that this play can delegate to", d.To))
		return
	}
	m.route(d)
}

// route queues a task for the delegate's own run or for its service, and calls that if need be.
func (m delegates) route(d *gate.Delegation) {
	taker := m.takerOf(d)
	if taker.isService() && m.hasFailedToBuild(m.host(d.To)) {
		m.carrier().Refuse(d, fmt.Sprintf("a play for localhost has failed on %s, so what it was to build may be missing or old", d.To))
		return
	}
	m.carrier().Queue(d, taker.name)
	if !taker.Active {
		m.out.Summon = append(m.out.Summon, taker.name)
	}
}

// takerOf prefers the delegate's own run, which has its facts and does one thing at a time.
func (m delegates) takerOf(d *gate.Delegation) *host {
	delegate := m.host(d.To)
	if !m.plan.Marked || m.isAwaited(m.host(d.From), delegate, false) || m.hasYetToBuild(delegate, d) {
		return delegate
	}
	service := m.host(ServiceOf(d.To))
	if delegate.Active && !delegate.Stopped && !service.Active {
		return delegate
	}
	return service
}

// buildsBefore reports whether a delegate is the control machine, and runs a play for
// localhost from one play on and before another.
func (m delegates) buildsBefore(delegate *host, from, before int) bool {
	isLocal := func(p PlannedPlay) bool { return p.Local }
	return delegate.name == m.plan.Localhost && from < before && slices.ContainsFunc(m.plan.Plays[from:before], isLocal)
}

// hasYetToBuild reports whether a task needs what the control machine's own run is to make.
func (m delegates) hasYetToBuild(delegate *host, d *gate.Delegation) bool {
	switch {
	case delegate.Active:
		return m.buildsBefore(delegate, delegate.Play, d.Play)
	case delegate.HasEndedRun || !delegate.listed:
		return false
	}
	// It cannot serve before its own run has put this release's project in place.
	return m.buildsBefore(delegate, 0, len(m.plan.Plays))
}

// hasLostBuild reports whether a host needs a control machine that has built for this release,
// and has since taken a newer one. The host would get what was built for that.
func (m delegates) hasLostBuild(h *host) bool {
	control := m.hosts[m.plan.Localhost]
	if !m.plan.Marked || !m.in.Replaced || control == nil || control == h || !m.buildsBefore(control, 0, len(m.plan.Plays)) {
		return false
	}
	for _, p := range m.lineup.plays {
		if p.delegates.has[control] && p.hosts.has[h] {
			return m.in.Hosts.HasTakenNewer(control.name)
		}
	}
	return false
}

func (m delegates) hasFailedToBuild(delegate *host) bool {
	return delegate.name == m.plan.Localhost && slices.ContainsFunc(delegate.FormerExits, func(exit gate.Exit) bool {
		return exit.Failed && m.plan.Plays[exit.Moment.Play].Local
	})
}

// isReadyFor reports whether a delegate may be handed a task. It must first have run those
// of its own tasks that come before it, since they may prepare for it.
func (m delegates) isReadyFor(taker *host, d *gate.Delegation) bool {
	isBehind := m.plan.Marked && m.isAwaited(m.host(d.From), taker, false)
	return !isBehind && !m.buildsBefore(taker, taker.Play, d.Play)
}

// reroute queues anew the tasks that a run or a service has not been handed.
func (m delegates) reroute(from *host) {
	queued := from.Conversation.Delegations
	handed := 0
	if from.Conversation.Serving {
		handed = 1
	}
	if len(queued) == handed {
		return
	}
	m.markChanged(from)
	from.Conversation.Delegations = slices.Clone(queued[:handed])
	for _, d := range queued[handed:] {
		m.route(d)
	}
}

// withdraw takes back the tasks of a requester that no delegate has been handed.
func (m delegates) withdraw(requester *host) {
	for delegate := range m.queues.busy {
		if delegate.Conversation.Withdraw(requester.name) {
			m.markChanged(delegate)
		}
	}
}

// giveUpServed gives up the task that a host has been handed, if there is one.
func (m delegates) giveUpServed(taker *host, why string) {
	if taker.Conversation.Serving {
		m.carrier().GiveUpFirst(taker.name, why)
	}
}

// giveUpIfAbsent gives up the oldest task of a delegate that has not come for it. A run that
// has waited for one delegate in vain does not wait again for another that has long been silent.
func (m delegates) giveUpIfAbsent(taker *host) {
	queued := taker.Conversation.Delegations
	if len(queued) == 0 {
		return
	}
	requester := m.host(queued[0].From)
	if why := m.whyHopeless(taker, queued[0]); why != "" {
		m.carrier().GiveUpFirst(taker.name, fmt.Sprintf("%s cannot take the task: %s", queued[0].To, why))
		m.progressed = true
		if taker.isService() && len(queued) == 1 {
			services(m).end(taker)
		}
		return
	}
	// A delegate that takes a newer release instead serves this one apart from its run.
	if !taker.Active && !taker.isService() && !taker.Conversation.Serving && m.takerOf(queued[0]) != taker {
		m.reroute(taker)
		m.progressed = true
		return
	}
	isHopeless := requester.MissedDelegate && m.patience.away(taker)
	if !isHopeless && !m.patience.absent(taker, requester.Since) {
		return
	}
	m.markChanged(requester)
	requester.MissedDelegate = true
	m.carrier().GiveUpFirst(taker.name, fmt.Sprintf(
		"the agent of %s did not take the task within %v; run krikri-agent watch there, or publish with a --wait-for above its timer's period",
		queued[0].To, m.in.WaitFor))
	m.progressed = true
	if taker.isService() && len(queued) == 1 {
		services(m).end(taker)
	}
}

// whyHopeless says why a delegate that has not come for a task never will, or returns "".
func (m delegates) whyHopeless(taker *host, d *gate.Delegation) string {
	if taker.Active {
		return ""
	}
	if !taker.isService() && m.hasYetToBuild(taker, d) && m.in.Replaced && m.in.Hosts.HasTakenNewer(taker.name) {
		return "it stands for localhost, and has gone on to a newer release"
	}
	return m.in.Hosts.WhyAway(d.To)
}

// welcome is for how long a delegate with no play left stays for runs that begin. It must not
// stay for ever in a fleet in which some host is always on its way.
const welcome = time.Minute

// replyToFinish keeps a host that has no play left, to serve others, while one that may
// delegate to it is on its way to that play.
func (m delegates) replyToFinish(taker *host) *gate.Reply {
	// The host's next run is of the newer release, and its service takes over here.
	if m.plan.Marked && m.in.Replaced && !taker.isService() && !m.isStillOwn(taker) {
		return &gate.Reply{}
	}
	delegate := m.host(AgentOf(taker.name))
	for index := range m.lineup.plays {
		p := &m.lineup.plays[index]
		onItsWay := func(other *host) bool { return other != delegate && m.onItsWay(other, index, taker) }
		if p.delegates.has[delegate] && taker.waitsFor(p.requesters, onItsWay) {
			return nil
		}
	}
	return &gate.Reply{}
}

// isStillOwn reports whether a release that has been replaced is still a host's newest.
func (m delegates) isStillOwn(h *host) bool { return !m.in.Hosts.HasNewer(h.name) }

// onItsWay reports whether a delegate can expect a requester to come to a play.
func (m delegates) onItsWay(requester *host, index int, taker *host) bool {
	if !m.runs(requester, index) {
		return false
	}
	if requester.Active {
		isWelcome := !requester.LaterRun || requester.Began.Before(taker.Finished.Add(welcome))
		return isWelcome && requester.Play <= index && !requester.Stopped && !m.patience.stalled(requester)
	}
	// One that has yet to begin will take the newer release, and need the delegate there.
	expected := requester.admitted && !requester.RolledOut && !m.in.Replaced
	return expected && !taker.LaterRun && !m.halted() && !m.isAbsent(requester, requester.wave) && !m.willNotCome(requester)
}
