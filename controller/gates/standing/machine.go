package standing

import (
	"fmt"
	"maps"
	"slices"

	"krikri/protocol/gate"
)

// Machine is the gates of one release. It is not safe for concurrent use.
type Machine struct {
	state
	lineup lineup

	// The remaining fields belong to the current step.
	in       Input
	out      Output
	patience patience
	pass     pass
	// elsewhere holds the leases of the assignment's other releases, once they have been read.
	elsewhere *[]Lease
	// progressed is set whenever something is decided, which may let more be decided.
	progressed bool
}

// pass holds what is worked out once for all the hosts that wait. It can go out of
// date only by a decision, and then another pass follows.
type pass struct {
	// matched holds the hosts of each dynamic play, and entrances what holds for entering each play.
	matched   map[int][]*host
	entrances map[int]*entrance
	// out and changes hold who has left a play, and what has been done to the inventory, before each place.
	out     map[string][]string
	changes map[string][]gate.InventoryChange
	// throttled counts the hosts that are in each throttled task.
	throttled map[string]int
	// willNotCome holds the answers of the method of that name.
	willNotCome map[*host]bool
	// promoting keeps hosts that elect each other from doing so for ever.
	promoting bool
}

// remember returns the value of a key, and works it out only if the map lacks it.
func remember[K comparable, V any](known *map[K]V, key K, work func() V) V {
	if value, found := (*known)[key]; found {
		return value
	}
	value := work()
	if *known == nil {
		*known = map[K]V{}
	}
	(*known)[key] = value
	return value
}

// Open returns the gates of a release as they are before any step.
func Open(encodedPlan []byte) (*Machine, error) {
	plan := &Plan{}
	if err := PlanFormat.Unmarshal(encodedPlan, plan); err != nil {
		return nil, err
	}
	return &Machine{state: newState(plan)}, nil
}

// Step takes in one thing that has happened, and decides all that follows from it.
// The caller must drop the machine if it cannot store the output, and after any error
// but a Refusal.
func (m *Machine) Step(in Input) (Output, error) {
	m.begin(in)
	switch {
	case in.Body != nil:
		if err := m.receive(m.host(in.Host), in.Body); err != nil {
			return Output{}, Refusal{err}
		}
	case in.Ended != "" && m.host(in.Host).Run == in.Run:
		m.endRun(m.host(in.Host), in.Ended)
	case in.Resumed:
		m.WaitingSince = nil
		halts{m}.resume()
		m.freeLeases(func(h *host) bool { return !h.Active || m.patience.stalled(h) })
	case in.Stopped:
		halts{m}.dropBlame()
	case in.Gone:
		m.freeLeases(func(h *host) bool { return h.name == in.Host })
	}
	m.progressed = true
	for m.progressed {
		m.progressed = false
		m.pass = pass{}
		m.decide()
	}
	m.sendReplies()
	var err error
	m.out.Changed, err = m.save()
	m.out.WakeAt = m.patience.wakeAt
	return m.out, err
}

// begin makes an input that of the current step.
func (m *Machine) begin(in Input) {
	m.in = in
	m.out = Output{}
	m.elsewhere = nil
	m.pass = pass{}
	m.patience = patience{now: in.Now, waitFor: in.WaitFor, store: in.Hosts}
	m.useRoster(in.Roster)
	m.queues.file()
}

// sendReplies gives each host that waits its next task or its answer, if there is one.
func (m *Machine) sendReplies() {
	queue := delegates{m}
	// A delegate can become ready for a task by what other hosts do.
	for h := range m.queues.busy {
		if h.Conversation.Open && slices.ContainsFunc(h.Conversation.Delegations, func(d *gate.Delegation) bool { return queue.isReadyFor(h, d) }) {
			m.markChanged(h)
		}
	}
	slices.SortFunc(m.changed, byName)
	for _, h := range m.changed {
		reply := h.Conversation.NextIf(func(d *gate.Delegation) bool { return queue.isReadyFor(h, d) })
		if reply == nil {
			continue
		}
		// A requester may have joined its pool since the delegate began.
		if reply.Serve != nil && len(m.lineup.roster.Pools) > 0 {
			reply.Members = m.lineup.roster.Pools
		}
		m.out.send(h, reply)
		if h.isService() && reply.Serve == nil {
			services{m}.end(h)
		}
	}
}

func (out *Output) send(h *host, reply *gate.Reply) {
	body, err := gate.ReplyFormat.Marshal(reply)
	if err != nil {
		body, _ = gate.ReplyFormat.Marshal(gate.Reply{Verdict: gate.Hold, Reason: err.Error()})
	}
	out.Replies = append(out.Replies, Reply{Host: h.name, Body: body})
}

// answer ends a host's wait.
func (m *Machine) answer(h *host, reply *gate.Reply) {
	m.markChanged(h)
	h.Asked = nil
	h.Conversation.Answer = reply
	m.progressed = true
}

// hold returns the reply that stops a host at its gate.
func hold(format string, args ...any) *gate.Reply {
	return &gate.Reply{Verdict: gate.Hold, Reason: fmt.Sprintf(format, args...)}
}

func (m *Machine) halted() bool { return m.in.Halted || m.out.Halt != "" }

// decide answers whoever can be answered now.
func (m *Machine) decide() {
	for index := range m.plan.Plays {
		if m.Plays[index] != nil {
			batches{m, index}.advance()
		}
	}
	m.queues.file()
	for _, h := range slices.SortedFunc(maps.Keys(m.queues.busy), byName) {
		delegates{m}.giveUpIfAbsent(h)
	}
	for _, q := range m.queues.oldestFirst() {
		for _, e := range q.entries {
			m.decideFor(e.host)
			if e.host.Asked != nil && q.cause != (cause{}) {
				break
			}
		}
	}
	// A host that brings its lease from another release need not wait for the head of its queue.
	if m.elsewhere != nil {
		for _, lease := range *m.elsewhere {
			m.decideFor(m.host(lease.Host))
		}
	}
}

// decideFor answers a host, if it waits and can be answered now.
func (m *Machine) decideFor(h *host) {
	if h.Asked == nil {
		return
	}
	if reply := m.replyTo(h); reply != nil {
		m.answer(h, reply)
	}
}

// replyTo decides the question at which a host waits. It returns nil, as do the methods
// that it calls, while the host must go on waiting.
func (m *Machine) replyTo(h *host) *gate.Reply {
	index := h.Asked.Play
	if (halts{m}).holds(h) {
		return hold("the release is halted")
	}
	switch question := h.Asked.Question.(type) {
	case *gate.Begin:
		return m.replyToBegin(h)
	case *gate.EnterPlay:
		return m.replyToEnter(h, index)
	case *gate.ReadPeer:
		return peerValues{m}.reply(h, question.Host)
	case *gate.CatchUp:
		return m.replyToCatchUp(h, question)
	case *gate.InventoryChange:
		return m.replyToChange(h, question)
	case *gate.Finish:
		return delegates{m}.replyToFinish(h)
	case *gate.Delegation:
		// The delegate's result is the answer.
		return nil
	case *gate.RankIncludes:
		if m.lockstepMember(h, index) != nil {
			// The batch answers its members.
			return nil
		}
	case *gate.RunTask:
		if m.lockstepMember(h, index) != nil {
			return nil
		}
		if question.Once {
			return onceTasks{m}.replyToOnce(h, question)
		}
		return m.replyToThrottle(h, question)
	}
	return &gate.Reply{}
}
