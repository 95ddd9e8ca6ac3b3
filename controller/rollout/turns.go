package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"krikri/protocol/gate"
)

// turns is the state of a play whose hosts take turns.
type turns struct {
	// Batch is the rollout's current batch, the one of index Number, which began at Since.
	Batch    *Batch    `cbor:"1,keyasint,omitempty"`
	Number   int       `cbor:"2,keyasint,omitempty"`
	Since    time.Time `cbor:"3,keyasint,omitzero"`
	Lockstep bool      `cbor:"4,keyasint,omitempty"`
	// Called holds the hosts that have been put in a batch, and Holders those in the play now.
	Called  map[string]bool `cbor:"5,keyasint,omitempty"`
	Holders map[string]bool `cbor:"6,keyasint,omitempty"`
	// Entered counts the hosts of the batch that came, and Out lists those of the rollout that failed.
	Entered int      `cbor:"7,keyasint,omitempty"`
	Out     []string `cbor:"8,keyasint,omitempty"`
}

func (t *turns) member(name string) *Member {
	if t == nil || t.Batch == nil {
		return nil
	}
	return t.Batch.Member(name)
}

func (m *machine) turns(index int) *turns {
	if m.Plays[index] == nil {
		m.Plays[index], m.moved = &turns{}, true
	}
	t := m.Plays[index]
	if t.Called == nil {
		t.Called = map[string]bool{}
	}
	if t.Holders == nil {
		t.Holders = map[string]bool{}
	}
	return t
}

func (m *machine) batched(index int) bool {
	gates := m.plan.Plays[index].Gates
	return (gates.Batches || gates.Lockstep) && !m.in.SkipGates
}

// lockstepMember returns a host's place in a batch that keeps in step, or nil.
func (m *machine) lockstepMember(name string, index int) *Member {
	t := m.Plays[index]
	if member := t.member(name); member != nil && t.Lockstep && t.Holders[name] && member.Phase != Left {
		return member
	}
	return nil
}

// hostsOf returns the hosts that run a play, in order.
func (m *machine) hostsOf(index int) []string {
	p := m.plan.Plays[index]
	hosts := m.expand(p.Hosts)
	if !p.Gates.Dynamic || m.plan.Graph == nil {
		return hosts
	}
	graph := m.plan.Graph.Replace(m.in.Pools)
	for _, change := range m.changesFor("") {
		change.ApplyTo(graph)
	}
	matched, _, _ := graph.Match(p.Pattern)
	return Arrange(slices.DeleteFunc(matched, func(name string) bool { return !slices.Contains(hosts, name) }), p.Order)
}

// uncalled lists the admitted hosts of a play that have been in no batch. Those that
// have failed or are absent fill their places too, so that batches stay as written.
func (m *machine) uncalled(index int) []string {
	t := m.turns(index)
	return slices.DeleteFunc(m.hostsOf(index), func(name string) bool {
		return t.Called[name] || !m.admitted[name]
	})
}

// opened reports whether a play's first batch may be called: the rollouts of the
// plays before it that go by batches are over.
func (m *machine) opened(index int) bool {
	for earlier := range index {
		if m.batched(earlier) && (m.turns(earlier).Batch != nil || len(m.uncalled(earlier)) > 0) {
			return false
		}
	}
	return true
}

// advance judges a play's current batch, and calls the next.
func (m *machine) advance(index int) {
	t, p := m.turns(index), m.plan.Plays[index]
	if t.Batch != nil {
		m.watchBatch(t)
		if t.Lockstep && !m.in.Halted {
			m.stepBatch(index, t)
		}
		lost := 0
		for _, member := range t.Batch.Members {
			if member.Phase == Left && (member.Lost || member.Gone) {
				lost++
			}
		}
		switch over := t.Batch.Over(); {
		case t.Batch.Tolerated >= 0 && lost > t.Batch.Tolerated && (over || !t.Lockstep):
			m.haltAt(p, t, "more hosts failed than max_fail_percentage allows")
		case over && lost > 0 && lost >= t.Entered:
			m.haltAt(p, t, "every host failed")
		case !over:
			return
		}
		t.Batch, t.Number, m.moved = nil, t.Number+1, true
	}
	if !m.batched(index) || m.halted() || !m.opened(index) || (p.Gates.Dynamic && !m.someoneEnters(index)) {
		return
	}
	waiting := m.uncalled(index)
	if len(waiting) == 0 {
		return
	}
	wave := m.in.Wave[slices.MinFunc(waiting, func(a, b string) int { return m.in.Wave[a] - m.in.Wave[b] })]
	waiting = slices.DeleteFunc(waiting, func(name string) bool { return m.in.Wave[name] != wave })
	waiting = waiting[:min(len(waiting), m.size(index))]
	t.Batch, t.Since, t.Lockstep, t.Entered, m.moved = NewBatch(waiting), m.in.Now, p.Gates.Lockstep, 0, true
	t.Batch.Tolerated = Tolerated(p.MaxFail, len(waiting))
	for _, name := range waiting {
		t.Called[name] = true
	}
}

// someoneEnters reports whether a host waits at a dynamic play whose hosts are by now known.
func (m *machine) someoneEnters(index int) bool {
	return slices.ContainsFunc(m.names(), func(name string) bool {
		asked := m.Hosts[name].Asked
		return asked != nil && asked.Enter && asked.Play == index && !m.awaits(name, m.changers(index))
	})
}

func (m *machine) size(index int) int {
	return BatchSize(m.plan.Plays[index].Serial, m.turns(index).Number, max(1, len(m.hostsOf(index))))
}

func (m *machine) haltAt(p PlannedPlay, t *turns, why string) {
	var failed []string
	for _, member := range t.Batch.Members {
		if member.Lost || member.Gone {
			failed = append(failed, member.Host)
		}
	}
	if m.out.Halt == "" {
		m.out.Halt = fmt.Sprintf("in batch %d of play %q, %s: %s", t.Number+1, p.Name, why, strings.Join(failed, ", "))
	}
}

// watchBatch passes over the members that will not come. They catch up by lease.
func (m *machine) watchBatch(t *turns) {
	for _, member := range t.Batch.Members {
		h := m.host(member.Host)
		switch {
		case member.Phase == Left:
		case t.Holders[member.Host]:
			if t.Lockstep && m.absent(member.Host, t.Since) {
				member.Phase, member.Gone, member.Report, m.moved = Left, true, &gate.Report{Fatal: true}, true
			}
		case h.Settled || h.Lost:
			member.Phase, m.moved = Left, true
		case !m.in.Halted && m.absent(member.Host, t.Since):
			member.Phase, h.Settled, m.moved = Left, true, true
		}
	}
}

func (m *machine) stepBatch(index int, t *turns) {
	progress := t.Batch.Settle()
	for _, answer := range progress.Answers {
		h, member := m.host(answer.Host), t.Batch.Member(answer.Host)
		switch {
		case answer.Reply.Verdict == gate.Done:
			answer.Reply = &gate.Reply{Verdict: gate.Hold, Reason: "more hosts of its batch failed than max_fail_percentage allows"}
			member.Phase = Left
			delete(t.Holders, answer.Host)
		case member.Phase == Running && member.Step.Once:
			h.Once = onceKey(index, member.At, member.Step)
			m.Once[h.Once] = &once{Leader: answer.Host, Running: true, Batch: t.Number}
		case answer.Reply.Verdict == gate.Pass:
			answer.Reply.Changes = m.changesFor(answer.Host)
		}
		m.answer(answer.Host, answer.Reply)
	}
}

// decideEnter lets a host into a play: with its batch during the rollout, and
// otherwise when a lease is free.
func (m *machine) decideEnter(name string, index int) {
	p, t, h := m.plan.Plays[index], m.turns(index), m.host(name)
	reply := &gate.Reply{Play: index}
	if p.Gates.Dynamic {
		if m.awaits(name, m.changers(index)) {
			return
		}
		if reply.Changes = m.changesFor(name); !slices.Contains(m.hostsOf(index), name) {
			reply.Verdict = gate.Pass
		}
	}
	if reply.Verdict == gate.Pass || !m.batched(index) {
		m.answer(name, reply)
		return
	}
	member := t.member(name)
	inBatch := member != nil && member.Phase != Left
	early := !inBatch && !h.Settled && !t.Called[name]
	full := p.Gates.Turns && !t.Holders[name] && len(t.Holders) >= m.size(index)
	if early || full || (!inBatch && !t.Holders[name] && p.Gates.Turns && m.batchWaits(index, t)) {
		if silent, play := m.stuck(index); silent != "" {
			m.hold(name, "%s entered the play %q and has not come back; it goes on when that host returns, or after krikri-controller resume", silent, play)
		}
		return
	}
	reply.View = &gate.View{All: m.hostsOf(index), Batch: []string{name}}
	if inBatch {
		reply.Lockstep, reply.View.Batch, reply.View.Out = t.Lockstep, nil, t.Out
		for _, member := range t.Batch.Members {
			reply.View.Batch = append(reply.View.Batch, member.Host)
		}
		if !t.Holders[name] {
			t.Entered++
		}
	} else if !p.Gates.Turns {
		reply.View.Batch = reply.View.All
	}
	t.Holders[name] = true
	m.answer(name, reply)
}

// batchWaits reports whether a member of the rollout's batch waits to enter, and so goes before any lease.
func (m *machine) batchWaits(index int, t *turns) bool {
	return t.Batch != nil && slices.ContainsFunc(t.Batch.Members, func(member *Member) bool {
		asked := m.host(member.Host).Asked
		return member.Phase != Left && (t.Lockstep || asked != nil && asked.Enter && asked.Play == index)
	})
}

// stuck names a host that holds a turn in this play, or an earlier one, and has fallen silent.
func (m *machine) stuck(index int) (host, play string) {
	for i := range index + 1 {
		if m.Plays[i] == nil || (i < index && m.Plays[i].Batch == nil) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(m.Plays[i].Holders)) {
			if m.silent(name) {
				return name, m.plan.Plays[i].Name
			}
		}
	}
	return "", ""
}

// silent reports whether a host has stopped in the middle of what it was let into.
func (m *machine) silent(name string) bool { return m.absent(name, m.host(name).Since) }

func (m *machine) leave(name string, index int, how *gate.Leave) {
	t := m.turns(index)
	if member := t.member(name); member != nil && t.Holders[name] && member.Phase != Left {
		if member.Take(&gate.Request{Leave: how}); how.Failed || how.Unreachable {
			t.Out = append(t.Out, name)
		}
	}
	m.host(name).Lost = m.host(name).Lost || how.Failed || how.Unreachable
	delete(t.Holders, name)
}

// resume takes back the turns of hosts that have stopped, as an operator has asked.
func (m *machine) resume() {
	for _, t := range m.Plays {
		t.Since = m.in.Now
		for name := range t.Holders {
			if h := m.host(name); h.Active && !m.silent(name) {
				continue
			}
			if delete(t.Holders, name); t.member(name) != nil {
				t.member(name).Phase = Left
				t.Entered--
			}
		}
	}
}
