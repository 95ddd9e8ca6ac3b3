package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"krikri/controller/keeper"
	"krikri/protocol/gate"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

var stateFormat = wire.Format{Name: "gate-state", Version: 1}

// Keeper decides the gates of standing releases. It implements keeper.Gatekeeper.
//
// A host's first run of a release is part of the rollout, in which gates make it
// wait for its peers. In later runs it waits only for a lease or a delegate.
type Keeper struct{}

// state is all that is stored of one release's gates.
type state struct {
	Hosts map[string]*runner `cbor:"1,keyasint,omitempty"`
	Plays map[int]*turns     `cbor:"2,keyasint,omitempty"`
	Once  map[string]*once   `cbor:"3,keyasint,omitempty"`
	Jobs  uint64             `cbor:"4,keyasint,omitempty"` // how many delegations there have been
}

// runner is one host's current or last run.
type runner struct {
	Run    string `cbor:"1,keyasint,omitempty"`
	Active bool   `cbor:"2,keyasint,omitempty"`
	// Settled is set once its part in the rollout is over: it has ended a run, or
	// was given up as absent.
	Settled bool `cbor:"3,keyasint,omitempty"`
	Lost    bool `cbor:"4,keyasint,omitempty"` // it has failed in this run
	// Play and At say how far the run has come.
	Play int           `cbor:"5,keyasint,omitempty"`
	At   gate.Position `cbor:"6,keyasint,omitempty"`
	// Asked is the request that it waits at, since when.
	Asked *gate.Request `cbor:"7,keyasint,omitempty"`
	Since time.Time     `cbor:"8,keyasint,omitzero"`
	Line  Line          `cbor:"9,keyasint,omitzero"`
	// Once and Throttle name the task that it has been let into, if that is one of those.
	Once     string `cbor:"10,keyasint,omitempty"`
	Throttle string `cbor:"11,keyasint,omitempty"`
	// Values holds what this run has shared, by identity, and Given what
	// delegate_facts has given the host.
	Values map[string]*gate.Values `cbor:"12,keyasint,omitempty"`
	Given  *gate.Values            `cbor:"13,keyasint,omitempty"`
	// Changes holds this run's changes to the inventory, and Former those of the last that ended.
	Changes []gate.Change `cbor:"14,keyasint,omitempty"`
	Former  []gate.Change `cbor:"15,keyasint,omitempty"`
	// Veteran is set if the run is not the host's first.
	Veteran bool `cbor:"16,keyasint,omitempty"`
	Ran     bool `cbor:"17,keyasint,omitempty"` // it has ended a run
}

// machine is one step in progress.
type machine struct {
	state
	plan     *Plan
	in       keeper.Input
	out      keeper.Output
	admitted map[string]bool
	// moved is set whenever something is decided, which may let more be.
	moved bool
}

// Step implements keeper.Gatekeeper.
func (Keeper) Step(stored, plan []byte, in keeper.Input) (keeper.Output, error) {
	m := &machine{plan: &Plan{}, in: in, state: state{Hosts: map[string]*runner{}, Plays: map[int]*turns{}, Once: map[string]*once{}}}
	m.admitted = map[string]bool{}
	for _, name := range in.Admitted {
		m.admitted[name] = true
	}
	err := PlanFormat.Unmarshal(plan, m.plan)
	if err == nil && stored != nil {
		err = stateFormat.Unmarshal(stored, &m.state)
	}
	if err != nil {
		return m.out, err
	}
	switch {
	case in.Body != nil:
		err = m.receive(in.Host, in.Body)
	case in.Ended != "" && m.host(in.Host).Run == in.Run:
		m.end(in.Host, in.Ended)
	case in.Resumed:
		m.resume()
	}
	if err != nil {
		return m.out, err
	}
	for m.moved = true; m.moved; {
		m.moved = false
		m.decide()
	}
	for _, name := range m.names() {
		if reply := m.Hosts[name].Line.Next(); reply != nil {
			m.send(name, reply)
		}
	}
	m.out.State, err = stateFormat.Marshal(m.state)
	return m.out, err
}

func (m *machine) names() []string { return slices.Sorted(maps.Keys(m.Hosts)) }

func (m *machine) host(name string) *runner {
	if m.Hosts[name] == nil {
		m.Hosts[name] = &runner{}
	}
	return m.Hosts[name]
}

func (m *machine) send(name string, reply *gate.Reply) {
	body, err := gate.ReplyFormat.Marshal(reply)
	if err != nil {
		body, _ = gate.ReplyFormat.Marshal(gate.Reply{Verdict: gate.Hold, Reason: err.Error()})
	}
	m.out.Replies = append(m.out.Replies, keeper.Reply{Host: name, Body: body})
}

// answer ends a host's wait.
func (m *machine) answer(name string, reply *gate.Reply) {
	h := m.host(name)
	h.Asked, h.Line.Answer, m.moved = nil, reply, true
}

func (m *machine) hold(name, format string, args ...any) {
	m.answer(name, &gate.Reply{Verdict: gate.Hold, Reason: fmt.Sprintf(format, args...)})
}

// overdue reports whether WaitFor has passed since a time, and otherwise asks to
// be woken when it has.
func (m *machine) overdue(since time.Time) bool {
	deadline := since.Add(m.in.WaitFor)
	if m.in.Now.Before(deadline) && (m.out.WakeAt.IsZero() || deadline.Before(m.out.WakeAt)) {
		m.out.WakeAt = deadline
	}
	return !m.in.Now.Before(deadline)
}

// absent reports whether a host that has been wanted since a time is not to be
// waited for any longer. One that is in a run is waited for while it calls.
func (m *machine) absent(name string, since time.Time) bool {
	if seen := m.in.Peers.Seen(name); m.host(name).Active && seen.After(since) {
		since = seen
	}
	return m.overdue(since)
}

func (m *machine) receive(name string, body []byte) error {
	request := &gate.Request{}
	if err := gate.RequestFormat.Unmarshal(body, request); err != nil {
		return err
	}
	if m.in.Lane != 0 || request.Play < 0 || request.Play > len(m.plan.Plays) || (request.Play == len(m.plan.Plays) && !request.Finish) {
		return errors.New("it names no play of the release")
	}
	h := m.host(name)
	if h.Run != m.in.Run || request.Begin && request.Served == nil {
		m.begin(name)
	}
	h.Active = true
	if request.Served != nil {
		if job := h.Line.Served(request.Served); job != nil {
			m.returnJob(job, request.Served)
		}
		h.Since = m.in.Now
		return nil
	}
	// What a host asks while it serves another's task says nothing of its own run.
	if h.Line.Serving && request.Peer != "" {
		m.send(name, &gate.Reply{Peers: gate.Peers{request.Peer: m.peer(request.Peer, false)}})
		return nil
	}
	m.dropJob(name, "the delegate was restarted in the middle of the task")
	if err := m.authorise(name, request); err != nil {
		return err
	}
	m.takeNews(name, request)
	h.Line.Open, h.Line.Answer, h.Since = true, nil, m.in.Now
	h.Asked = &gate.Request{Play: request.Play, At: request.At, Begin: request.Begin, Enter: request.Enter, Step: request.Step,
		Rank: request.Rank, Peer: request.Peer, Change: request.Change, Finish: request.Finish}
	switch member := m.lockstepMember(name, request.Play); {
	case request.Leave != nil:
		m.leave(name, request.Play, request.Leave)
		m.answer(name, &gate.Reply{})
	case request.Delegate != nil:
		h.Asked.Delegate = &gate.Delegation{To: request.Delegate.To}
		m.delegate(name, request)
	case member != nil && (request.Step != nil || request.Rank != nil):
		member.Take(request)
	}
	return nil
}

// authorise refuses a request about a play that is not the host's.
func (m *machine) authorise(name string, request *gate.Request) error {
	if request.Begin || request.Finish {
		return nil
	}
	p := m.plan.Plays[request.Play]
	if !slices.Contains(m.expand(p.Hosts), name) && !m.inPool(name, p.Hosts) && (!p.Local || (m.plan.Localhost != "" && m.plan.Localhost != name)) {
		return fmt.Errorf("%s is not a host of play %d", name, request.Play+1)
	}
	if request.Change != nil && !p.Changes {
		return fmt.Errorf("play %d does not change the inventory", request.Play+1)
	}
	return nil
}

func (m *machine) inPool(name string, hosts []string) bool {
	_, listed := m.in.Wave[name]
	return !listed && slices.ContainsFunc(hosts, func(host string) bool { return m.in.Pools[host] != nil })
}

// begin notes a new run, which takes the place of the host's last.
func (m *machine) begin(name string) {
	h := m.host(name)
	m.dropJob(name, "the delegate was restarted in the middle of the task")
	m.withdraw(name)
	*h = runner{Run: m.in.Run, Settled: h.Settled, Ran: h.Ran, Veteran: h.Settled, Given: h.Given, Former: h.Former, Line: Line{Jobs: h.Line.Jobs}}
}

// withdraw takes back what a run that is gone had asked for or been let into.
func (m *machine) withdraw(name string) {
	h := m.host(name)
	for _, other := range m.Hosts {
		for i, job := range slices.Backward(other.Line.Jobs) {
			if job.From == name && (i > 0 || !other.Line.Serving) {
				other.Line.Jobs = slices.Delete(other.Line.Jobs, i, i+1)
			}
		}
	}
	if o := m.Once[h.Once]; o != nil && o.Running {
		m.finishOnce(name, &gate.Report{Fatal: true})
	}
	for _, t := range m.Plays {
		if member := t.member(name); member != nil && t.Lockstep && t.Holders[name] && member.Phase != Left {
			member.Phase, member.Gone, member.Report = Left, true, &gate.Report{Fatal: true}
		}
	}
	h.Asked, h.Throttle, h.Line.Open, h.Line.Answer = nil, "", false, nil
}

// end notes a run's report. One that was held or interrupted keeps its leases.
func (m *machine) end(name string, how report.State) {
	h := m.host(name)
	if how == report.Suspended || how == report.Interrupted {
		return
	}
	m.dropJob(name, "the delegate's run ended in the middle of the task")
	if how != report.Held {
		for index, t := range m.Plays {
			if t.Holders[name] {
				m.leave(name, index, &gate.Leave{Failed: how != report.Completed})
			}
		}
		h.Settled, h.Ran, h.Former = true, true, h.Changes
	}
	m.withdraw(name)
	h.Active, h.Values, h.Changes = false, nil, nil
}

func (m *machine) takeNews(name string, request *gate.Request) {
	h := m.host(name)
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
			change.Host = name
		}
		h.Changes = append(h.Changes, *change)
	}
	news := request.Report
	if news == nil {
		news = &gate.Report{}
	}
	h.Lost = h.Lost || news.Lost
	for to, values := range news.For {
		if to = m.standIn(to); slices.Contains(m.expand(m.plan.Plays[min(request.Play, len(m.plan.Plays)-1)].Given), to) {
			if m.host(to).Given == nil {
				m.host(to).Given = &gate.Values{}
			}
			m.host(to).Given.Apply(values.AsData())
		}
	}
	if member := m.lockstepMember(name, request.Play); member != nil && request.Report != nil {
		if !member.Step.Once {
			news.ForAll = nil
		}
		member.Take(&gate.Request{Report: news})
		request.Report = nil
	}
	// These are asked from within a task, which so has not ended.
	if request.Peer == "" && request.Delegate == nil && request.Change == nil {
		m.finishOnce(name, news)
		h.Throttle = ""
	}
}

// decide answers whoever can be answered now.
func (m *machine) decide() {
	for _, index := range slices.Sorted(maps.Keys(m.Plays)) {
		m.advance(index)
	}
	for _, name := range m.names() {
		m.watchJobs(name)
		asked := m.Hosts[name].Asked
		switch {
		case asked == nil || asked.Delegate != nil:
		case asked.Begin:
			reply := &gate.Reply{Members: m.in.Pools, Changes: m.changesFor(name)}
			if given := m.Hosts[name].Given; given != nil {
				reply.Orders = []*gate.Order{{Values: given}}
			}
			m.answer(name, reply)
		case asked.Finish:
			if !m.needed(name) {
				m.answer(name, &gate.Reply{})
			}
		case asked.Peer != "":
			m.decidePeer(name, asked)
		case asked.Change != nil:
			if asked.Change.Parents == nil || !m.awaits(name, m.expand(m.plan.Plays[asked.Play].Hosts)) {
				m.answer(name, &gate.Reply{Changes: m.changesFor(name)})
			}
		case m.halted() && (asked.Enter || asked.Step != nil):
			m.hold(name, "the release is halted")
		case asked.Enter:
			m.decideEnter(name, asked.Play)
		case m.lockstepMember(name, asked.Play) != nil && (asked.Step != nil || asked.Rank != nil):
		case asked.Step != nil:
			m.decideStep(name, asked)
		default:
			m.answer(name, &gate.Reply{})
		}
	}
}

func (m *machine) halted() bool { return m.in.Halted || m.out.Halt != "" }

// expand puts the live members of each pool in its place.
func (m *machine) expand(hosts []string) (names []string) {
	for _, host := range hosts {
		if members, isPool := m.in.Pools[host]; isPool {
			names = append(names, members...)
		} else {
			names = append(names, host)
		}
	}
	return names
}
