package standing

import (
	"errors"
	"fmt"
	"slices"

	"krikri/controller/gates"

	"krikri/protocol/gate"
	"krikri/protocol/report"
)

const restartedDelegate = "the delegate was restarted in the middle of the task"

// receive takes in a host's request. If it fails, it has changed nothing.
func (m *Machine) receive(h *host, body []byte) error {
	request := &gate.Request{}
	if err := gate.RequestFormat.Unmarshal(body, request); err != nil {
		return err
	}
	if request.Play < 0 || request.Play > len(m.plan.Plays) {
		return errors.New("it names no play of the release")
	}
	begins := h.Run != m.in.Run || request.Begin && request.Served == nil
	// What a host asks while it serves another's task says nothing of its own run.
	aside := !begins && h.Conversation.Serving && request.Peer != ""
	if request.Served == nil && !aside {
		if err := m.authorise(h, request); err != nil {
			return err
		}
	}
	if m.markChanged(h); begins {
		m.begin(h)
	}
	h.Active, h.seen = true, m.in.Now
	switch {
	case request.Served != nil:
		if job := h.Conversation.Served(request.Served); job != nil {
			m.returnJob(job, request.Served)
		}
		h.Since = m.in.Now
	case aside:
		m.send(h, &gate.Reply{Peers: gate.Peers{request.Peer: m.peer(request.Peer, false)}})
	default:
		m.ask(h, request)
	}
	return nil
}

// ask makes a request the one that its host waits at.
func (m *Machine) ask(h *host, request *gate.Request) {
	m.dropJob(h, restartedDelegate)
	m.takeNews(h, request)
	h.Conversation.Open, h.Conversation.Answer, h.Since, h.task, h.blocker = true, nil, m.in.Now, "", nil
	h.Asked = &gate.Request{Play: request.Play, At: request.At, Begin: request.Begin, Enter: request.Enter, Step: request.Step,
		Rank: request.Rank, Peer: request.Peer, Change: request.Change, Finish: request.Finish}
	switch member := m.lockstepMember(h, request.Play); {
	case request.Leave != nil:
		m.leave(h, request.Play, request.Leave)
		m.answer(h, &gate.Reply{})
	case request.Delegate != nil:
		h.Asked.Delegate = &gate.Delegation{To: request.Delegate.To}
		m.delegate(h, request)
	case member != nil && (request.Step != nil || request.Rank != nil):
		member.Take(request)
	}
}

// authorise refuses a request about a play that is not the host's.
func (m *Machine) authorise(h *host, request *gate.Request) error {
	if (request.Begin || request.Finish) && request.Leave == nil && request.Delegate == nil && request.Change == nil {
		return nil
	} else if request.Play == len(m.plan.Plays) {
		return errors.New("it names no play of the release")
	}
	p, hosts := m.plan.Plays[request.Play], m.plays[request.Play].hosts
	// A member of a pool may be too new for the roster.
	if !hosts.has[h] && (h.listed || !hosts.pooled) && (!p.Local || (m.plan.Localhost != "" && m.plan.Localhost != h.name)) {
		return fmt.Errorf("%s is not a host of play %d", h.name, request.Play+1)
	}
	if request.Change != nil && !p.Changes {
		return fmt.Errorf("play %d does not change the inventory", request.Play+1)
	}
	return nil
}

// begin notes a new run, which takes the place of the host's last.
func (m *Machine) begin(h *host) {
	m.dropJob(h, restartedDelegate)
	m.withdraw(h)
	h.record = record{Run: m.in.Run, RolledOut: h.RolledOut, Ran: h.Ran, LaterRun: h.RolledOut, Given: h.Given, FormerChanges: h.FormerChanges,
		Conversation: gates.Conversation{Delegations: h.Conversation.Delegations}, Plays: h.Plays}
}

// withdraw takes back what a run that is gone had asked for or been let into.
func (m *Machine) withdraw(h *host) {
	for other := range m.busy {
		for i, job := range slices.Backward(other.Conversation.Delegations) {
			if job.From == h.name && (i > 0 || !other.Conversation.Serving) {
				m.markChanged(other).Conversation.Delegations = slices.Delete(other.Conversation.Delegations, i, i+1)
			}
		}
	}
	if o := m.Once[h.Once]; o != nil && o.Running {
		m.finishOnce(h, &gate.Outcome{Fatal: true})
	}
	for index := range h.Plays {
		if member := m.lockstepMember(h, index); member != nil {
			member.Phase, member.Unreachable, member.Outcome = gates.Left, true, &gate.Outcome{Fatal: true}
		}
	}
	h.Asked, h.Throttle, h.Conversation.Open, h.Conversation.Answer = nil, "", false, nil
}

// end notes a run's report. One that was held or interrupted keeps its leases.
func (m *Machine) end(h *host, how report.State) {
	if how == report.Suspended || how == report.Interrupted {
		return
	}
	m.dropJob(h, "the delegate's run ended in the middle of the task")
	if how != report.Held {
		for index, seat := range h.Plays {
			if seat.InPlay {
				m.leave(h, index, &gate.LeavePlay{Failed: how != report.Completed})
			}
		}
		h.RolledOut, h.Ran, h.FormerChanges = true, true, h.Changes
	}
	m.withdraw(h)
	h.Active, h.Values, h.Changes = false, nil, nil
}

func (m *Machine) takeNews(h *host, request *gate.Request) {
	h.Play, h.At = request.Play, request.At
	for identity, values := range request.Values {
		if h.Values == nil {
			h.Values = map[string]*gate.Values{}
		}
		if h.Values[identity] == nil {
			h.Values[identity] = &gate.Values{}
		}
		h.Values[identity].Apply(values.AsData())
	}
	if change := request.Change; change != nil {
		if change.Parents != nil {
			change.Host = h.name
		}
		h.Changes = append(h.Changes, *change)
	}
	news := request.Outcome
	if news == nil {
		news = &gate.Outcome{}
	}
	h.Failed = h.Failed || news.Failed
	for name, values := range news.For {
		if to := m.hosts[m.standIn(name)]; m.plays[min(request.Play, len(m.plays)-1)].factTargets.has[to] {
			if m.markChanged(to).Given == nil {
				to.Given = &gate.Values{}
			}
			to.Given.Apply(values.AsData())
		}
	}
	if member := m.lockstepMember(h, request.Play); member != nil && request.Outcome != nil {
		if !member.Task.Once {
			news.ForAll = nil
		}
		member.Take(&gate.Request{Outcome: news})
		request.Outcome = nil
	}
	// These are asked from within a task, which so has not ended.
	if request.Peer == "" && request.Delegate == nil && request.Change == nil {
		m.finishOnce(h, news)
		h.Throttle = ""
	}
}
