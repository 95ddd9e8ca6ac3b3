package standing

import (
	"errors"
	"fmt"
	"slices"

	"krikri/controller/gates"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

var errNoSuchPlay = errors.New("it names no play of the release")

// receive takes in a host's request. If it fails, it has changed nothing.
func (m *Machine) receive(h *host, body []byte) error {
	request, err := gate.ParseRequest(body)
	if err != nil {
		return err
	}
	if request.Play < 0 || request.Play > len(m.plan.Plays) {
		return errNoSuchPlay
	}
	begins := h.Run != m.in.Run || (gate.Asks[*gate.Begin](request) && request.Served == nil)
	// A host that reads a peer while it serves another's task says nothing of its own run.
	read, reads := request.Question.(*gate.ReadPeer)
	readsAsDelegate := reads && !begins && h.Conversation.Serving
	if h.isService() && !readsAsDelegate {
		return services{m}.receive(h, request)
	}
	if request.Served == nil && !readsAsDelegate {
		if err := m.authorise(h, request); err != nil {
			return err
		}
	}
	m.markChanged(h)
	if begins {
		m.beginRun(h)
	}
	h.Active = true
	h.Stopped = false
	h.seen = m.in.Now
	switch {
	case request.Served != nil:
		delegates{m}.carrier().Complete(h.name, request.Served)
		h.Since = m.in.Now
	case readsAsDelegate:
		// The requester has waited for the peers before it delegated.
		requester := m.host(h.Conversation.Delegations[0].From)
		m.out.send(h, &gate.Reply{Peers: gate.Peers{read.Host: peerValues{m}.read(requester, h, read.Host)}})
	default:
		delegates{m}.giveUpServed(h, delegateRestarted)
		m.takeNews(h, request)
		m.takeQuestion(h, request)
	}
	// The new run takes what waits for a service that has not come.
	if service := m.hosts[ServiceOf(h.name)]; begins && service != nil && !service.Active && len(service.Conversation.Delegations) > 0 {
		services{m}.end(service)
		delegates{m}.reroute(service)
	}
	return nil
}

// authorise refuses a request about a play that is not the host's, and cuts any other
// down to the host's rights.
func (m *Machine) authorise(h *host, request *gate.Request) error {
	// Begin and Finish are about no play, though they may bring the last one's news.
	catchUp, catchesUp := request.Question.(*gate.CatchUp)
	isBetweenPlays := catchesUp && catchUp.Wants == play.ClearsErrors
	if !gate.Asks[*gate.Begin](request) && !gate.Asks[*gate.Finish](request) && !isBetweenPlays {
		if request.Play == len(m.plan.Plays) {
			return errNoSuchPlay
		}
		if !m.mayAskAbout(h, request.Play) {
			return fmt.Errorf("%s is not a host of play %d", h.name, request.Play+1)
		}
	}
	rights := gates.Rights{Host: h.name, Outside: len(m.plan.Plays) == 0}
	if !rights.Outside {
		index := min(request.Play, len(m.plan.Plays)-1)
		rights.ChangesInventory = m.plan.Plays[index].Changes
		rights.MayGiveFacts = func(name string) bool {
			return m.lineup.plays[index].factTargets.has[m.hosts[m.plan.agentFor(name)]]
		}
	}
	rights.MayGiveAt = func(index int, name string) bool {
		return m.hasPlay(index) && m.mayAskAbout(h, index) && m.lineup.plays[index].factTargets.has[m.hosts[targetName(name)]]
	}
	request.Steps = slices.DeleteFunc(request.Steps, func(step gate.Step) bool { return !m.hasPlay(step.Moment.Play) })
	request.Exits = slices.DeleteFunc(request.Exits, func(exit gate.Exit) bool { return !m.hasPlay(exit.Moment.Play) })
	_, err := rights.Restrict(request)
	return err
}

func (m *Machine) hasPlay(index int) bool { return index >= 0 && index < len(m.plan.Plays) }

func (m *Machine) mayAskAbout(h *host, index int) bool {
	// A member of a pool may be too new for the roster.
	newMember := !h.listed && m.lineup.plays[index].hosts.pooled
	ownLocalhost := m.plan.Plays[index].Local && m.plan.Localhost == ""
	return m.runs(h, index) || newMember || ownLocalhost
}

// takeNews notes how far a host has come, and what its last task means for others.
func (m *Machine) takeNews(h *host, request *gate.Request) {
	h.Play = request.Play
	h.At = request.At
	h.AddNews(request.News)
	h.Exits = append(h.Exits, request.Exits...)
	for _, step := range request.Steps {
		if step.Given {
			gifts{m}.give(h, step)
		} else {
			h.Steps = append(h.Steps, step)
		}
	}
	outcome := request.Outcome
	if outcome == nil {
		outcome = &gate.Outcome{}
	} else if member := m.lockstepMember(h, request.Play); member != nil {
		member.TakeOutcome(outcome)
	}
	if outcome.Fatal && m.hasPlay(request.Play) {
		h.Plays[request.Play].Fatal = true
	}
	h.Failed = h.Failed || outcome.Failed || slices.ContainsFunc(request.Exits, func(exit gate.Exit) bool { return exit.Failed })
	for name, values := range outcome.For {
		target := m.host(m.plan.agentFor(name))
		m.markChanged(target)
		target.AddFromPeer(values)
	}
	switch request.Question.(type) {
	case *gate.ReadPeer, *gate.CatchUp, *gate.Delegation, *gate.InventoryChange:
		// These are asked from within a task, so that task has not ended.
	default:
		onceTasks{m}.finishOnce(h, outcome)
		h.Throttle = ""
	}
}

// takeQuestion makes a request the one at which its host waits.
func (m *Machine) takeQuestion(h *host, request *gate.Request) {
	h.Conversation.Open = true
	h.Conversation.Answer = nil
	h.Since = m.in.Now
	h.taskKey = ""
	h.blocker = nil
	h.Asked = &gate.Request{Play: request.Play, At: request.At, Question: request.Question}
	switch question := request.Question.(type) {
	case *gate.EnterPlay:
		// The plan says whether the play needs a lease, whatever the host claims.
		question.NeedsLease = false
	case *gate.LeavePlay:
		batches{m, request.Play}.leave(h, question)
		m.answer(h, &gate.Reply{})
	case *gate.Delegation:
		delegates{m}.take(h, question)
	case *gate.Withdraw:
		delegates{m}.withdraw(h)
		if member := m.lockstepMember(h, request.Play); member != nil {
			member.TakeQuestion(request)
		}
		m.answer(h, &gate.Reply{})
	case *gate.Finish:
		h.Finished = m.in.Now
	case *gate.InventoryChange:
		question.Moment = request.Moment()
		h.Changes = append(h.Changes, *question)
	case *gate.RunTask, *gate.RankIncludes:
		if task, isTask := question.(*gate.RunTask); isTask {
			onceTasks{m}.takeKnownChange(h, task)
		}
		if member := m.lockstepMember(h, request.Play); member != nil {
			member.TakeQuestion(request)
		}
	}
}
