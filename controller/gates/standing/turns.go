package standing

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/controller/gates"

	"krikri/protocol/gate"
)

// playState is the state of a play whose hosts take turns. Each host's own is in its seat.
type playState struct {
	// Batch is the rollout's current batch, the one of index Number, which began at Since.
	Batch    *gates.Batch `cbor:"1,keyasint,omitzero"`
	Number   int          `cbor:"2,keyasint,omitempty"`
	Since    time.Time    `cbor:"3,keyasint,omitzero"`
	Lockstep bool         `cbor:"4,keyasint,omitempty"`
	// Entered counts the hosts of the batch that came, and Out lists those of the rollout that failed.
	Entered int      `cbor:"7,keyasint,omitempty"`
	Out     []string `cbor:"8,keyasint,omitempty"`

	// batchHosts goes with the batch's members, and holders is the hosts in the play now.
	batchHosts []*host
	inPlay     map[*host]bool
}

func newTurns() *playState { return &playState{inPlay: map[*host]bool{}} }

func (m *Machine) playState(index int) *playState {
	t := m.Plays[index]
	if t == nil {
		t = newTurns()
		m.Plays[index], m.progressed = t, true
	}
	return t
}

func (m *Machine) setInPlay(h *host, index int, holds bool) {
	if m.markChanged(h).Plays[index].InPlay = holds; holds {
		m.playState(index).inPlay[h] = true
	} else {
		delete(m.playState(index).inPlay, h)
	}
}

func (m *Machine) batched(index int) bool {
	planned := &m.plan.Plays[index].Gates
	return (planned.Batches || planned.Lockstep) && !m.in.SkipGates
}

// lockstepMember returns a host's place in a batch that keeps in step, or nil.
func (m *Machine) lockstepMember(h *host, index int) *gates.Member {
	if index < len(h.Plays) && h.Plays[index].InPlay && h.inBatch(index) && m.Plays[index].Lockstep {
		return h.Plays[index].Member
	}
	return nil
}

// uncalled lists the admitted hosts of a play that have been in no batch. Those that
// have failed or are absent fill their places too, so that batches stay as written.
func (m *Machine) uncalled(index int) (hosts []*host) {
	if m.plays[index].allCalled {
		return nil
	}
	for _, h := range m.hostsOf(index) {
		if h.admitted && !h.Plays[index].Called {
			hosts = append(hosts, h)
		}
	}
	m.plays[index].allCalled = len(hosts) == 0 && !m.plan.Plays[index].Gates.Dynamic
	return hosts
}

// opened reports whether a play's first batch may be called: the rollouts of the
// plays before it that go by batches are over.
func (m *Machine) opened(index int) bool {
	for earlier := range index {
		if m.batched(earlier) && (m.playState(earlier).Batch != nil || len(m.uncalled(earlier)) > 0) {
			return false
		}
	}
	return true
}

// advance judges a play's current batch, and calls the next.
func (m *Machine) advance(index int) {
	t, p := m.playState(index), &m.plan.Plays[index]
	if t.Batch != nil && !m.judgeBatch(index, t) {
		return
	}
	if !m.batched(index) || m.halted() || !m.opened(index) || (p.Gates.Dynamic && !m.someoneEnters(index)) {
		return
	}
	waiting := m.uncalled(index)
	if len(waiting) == 0 {
		return
	}
	wave := slices.MinFunc(waiting, func(a, b *host) int { return a.wave - b.wave }).wave
	waiting = slices.DeleteFunc(waiting, func(h *host) bool { return h.wave != wave })
	t.batchHosts = slices.Clone(waiting[:min(len(waiting), m.size(index))])
	t.Batch, t.Since, t.Lockstep, t.Entered, m.progressed = gates.NewBatch(namesOf(t.batchHosts)), m.in.Now, p.Gates.Lockstep, 0, true
	t.Batch.Tolerated = gates.Tolerated(p.MaxFail, len(t.batchHosts))
	for place, h := range t.batchHosts {
		seat := &m.markChanged(h).Plays[index]
		seat.Called, seat.Member, seat.Place, seat.Batch = true, t.Batch.Members[place], place, t.Number
	}
}

// judgeBatch moves the current batch on, and reports whether it has ended.
func (m *Machine) judgeBatch(index int, t *playState) bool {
	if m.watchBatch(index, t); t.Lockstep && !m.in.Halted {
		m.stepBatch(index, t)
	}
	lost := 0
	for _, member := range t.Batch.Members {
		if member.Phase == gates.Left && (member.Failed || member.Unreachable) {
			lost++
		}
	}
	switch over := t.Batch.Over(); {
	case t.Batch.Tolerated >= 0 && lost > t.Batch.Tolerated && (over || !t.Lockstep):
		m.haltAt(index, t, "more hosts failed than max_fail_percentage allows")
	case over && lost > 0 && lost >= t.Entered:
		m.haltAt(index, t, "every host failed")
	case !over:
		return false
	}
	for _, h := range t.batchHosts {
		seat := &m.markChanged(h).Plays[index]
		seat.Member, seat.Place = nil, 0
	}
	t.Batch, t.batchHosts, t.Number, m.progressed = nil, nil, t.Number+1, true
	return true
}

// someoneEnters reports whether a host waits at a dynamic play whose hosts are by now known.
func (m *Machine) someoneEnters(index int) bool {
	m.file()
	q := m.queues[cause{}]
	return q != nil && slices.ContainsFunc(q.places, func(p place) bool { return p.host.enters(index) && !m.awaits(p.host, m.plays[index].changers) })
}

func (h *host) enters(index int) bool {
	return h.Asked != nil && h.Asked.Enter && h.Asked.Play == index
}

func (m *Machine) size(index int) int {
	return gates.BatchSize(m.plan.Plays[index].Serial, m.playState(index).Number, max(1, len(m.hostsOf(index))))
}

func (m *Machine) haltAt(index int, t *playState, why string) {
	var failed []string
	for _, member := range t.Batch.Members {
		if member.Failed || member.Unreachable {
			failed = append(failed, member.Host)
		}
	}
	if m.out.Halt == "" {
		m.out.Halt = fmt.Sprintf("in batch %d of play %q, %s: %s", t.Number+1, m.plan.Plays[index].Name, why, strings.Join(failed, ", "))
	}
}

// watchBatch passes over the members that will not come. They catch up by lease.
func (m *Machine) watchBatch(index int, t *playState) {
	// Until the batch is late, only a change to a host can put it out.
	watched := m.changed
	if m.overdue(t.Since) {
		watched = t.batchHosts
	}
	absent := func(h *host) bool { return m.absent(h, t.Since) }
	for _, h := range watched {
		member := h.Plays[index].Member
		switch {
		case !h.inBatch(index):
			continue
		case h.Plays[index].InPlay:
			if !t.Lockstep || !absent(h) {
				continue
			}
			member.Unreachable, member.Outcome = true, &gate.Outcome{Fatal: true}
		case h.RolledOut || h.Failed:
		case m.in.Halted || !absent(h):
			continue
		default:
			h.RolledOut = true
		}
		member.Phase, m.progressed = gates.Left, true
		m.markChanged(h)
	}
}

func (m *Machine) stepBatch(index int, t *playState) {
	// While a host is busy, a batch changes only the members that it answers.
	whole := t.Batch.Count(gates.Busy, gates.Running, gates.Queued) == 0 || t.Batch.Stopping
	progress := t.Batch.Settle()
	if whole {
		for _, h := range t.batchHosts {
			m.markChanged(h)
		}
	}
	for _, answer := range progress.Answers {
		h := m.host(answer.Host)
		switch member := h.Plays[index].Member; {
		case answer.Reply.Verdict == gate.EndRun:
			answer.Reply = &gate.Reply{Verdict: gate.Hold, Reason: "more hosts of its batch failed than max_fail_percentage allows"}
			member.Phase = gates.Left
			m.setInPlay(h, index, false)
		case member.Phase == gates.Running && member.Task.Once:
			h.Once = onceKey(index, member.At, member.Task)
			m.Once[h.Once] = &runOnce{Leader: answer.Host, Running: true, Batch: t.Number}
		case answer.Reply.Verdict == gate.Skip:
			answer.Reply.Changes = m.changesFor(h)
		}
		m.answer(h, answer.Reply)
	}
}

func (m *Machine) leave(h *host, index int, how *gate.LeavePlay) {
	t, failed := m.playState(index), how.Failed || how.Unreachable
	if seat := h.Plays[index]; seat.InPlay && h.inBatch(index) {
		if seat.Member.Take(&gate.Request{Leave: how}); failed {
			t.Out = append(t.Out, h.name)
		}
	}
	h.Failed = h.Failed || failed
	m.setInPlay(h, index, false)
}

// resume takes back the turns of hosts that have stopped, as an operator has asked.
func (m *Machine) resume() {
	for index, t := range m.Plays {
		t.Since = m.in.Now
		for h := range t.inPlay {
			if h.Active && !m.silent(h) {
				continue
			}
			if m.setInPlay(h, index, false); h.Plays[index].Member != nil {
				h.Plays[index].Member.Phase = gates.Left
				t.Entered--
			}
		}
	}
}
