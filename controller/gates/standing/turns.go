package standing

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/protocol/gate"
)

// turns is the state of a play whose hosts take turns. Each host's own is in its seat.
type turns struct {
	// Batch is the rollout's current batch, the one of index Number, which began at Since.
	Batch    *Batch    `cbor:"1,keyasint,omitzero"`
	Number   int       `cbor:"2,keyasint,omitempty"`
	Since    time.Time `cbor:"3,keyasint,omitzero"`
	Lockstep bool      `cbor:"4,keyasint,omitempty"`
	// Entered counts the hosts of the batch that came, and Out lists those of the rollout that failed.
	Entered int      `cbor:"7,keyasint,omitempty"`
	Out     []string `cbor:"8,keyasint,omitempty"`

	// seated goes with the batch's members, and holders is the hosts in the play now.
	seated  []*runner
	holders map[*runner]bool
}

func newTurns() *turns { return &turns{holders: map[*runner]bool{}} }

func (m *machine) turns(index int) *turns {
	t := m.Plays[index]
	if t == nil {
		t = newTurns()
		m.Plays[index], m.moved = t, true
	}
	return t
}

func (m *machine) setHolds(h *runner, index int, holds bool) {
	if m.touch(h).Seats[index].Holds = holds; holds {
		m.turns(index).holders[h] = true
	} else {
		delete(m.turns(index).holders, h)
	}
}

func (m *machine) batched(index int) bool {
	gates := &m.plan.Plays[index].Gates
	return (gates.Batches || gates.Lockstep) && !m.in.SkipGates
}

// lockstepMember returns a host's place in a batch that keeps in step, or nil.
func (m *machine) lockstepMember(h *runner, index int) *Member {
	if index < len(h.Seats) && h.Seats[index].Holds && h.inBatch(index) && m.Plays[index].Lockstep {
		return h.Seats[index].Member
	}
	return nil
}

// uncalled lists the admitted hosts of a play that have been in no batch. Those that
// have failed or are absent fill their places too, so that batches stay as written.
func (m *machine) uncalled(index int) (hosts []*runner) {
	if m.casts[index].allCalled {
		return nil
	}
	for _, h := range m.hostsOf(index) {
		if h.admitted && !h.Seats[index].Called {
			hosts = append(hosts, h)
		}
	}
	m.casts[index].allCalled = len(hosts) == 0 && !m.plan.Plays[index].Gates.Dynamic
	return hosts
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
	t, p := m.turns(index), &m.plan.Plays[index]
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
	wave := slices.MinFunc(waiting, func(a, b *runner) int { return a.wave - b.wave }).wave
	waiting = slices.DeleteFunc(waiting, func(h *runner) bool { return h.wave != wave })
	t.seated = slices.Clone(waiting[:min(len(waiting), m.size(index))])
	t.Batch, t.Since, t.Lockstep, t.Entered, m.moved = NewBatch(namesOf(t.seated)), m.in.Now, p.Gates.Lockstep, 0, true
	t.Batch.Tolerated = Tolerated(p.MaxFail, len(t.seated))
	for place, h := range t.seated {
		seat := &m.touch(h).Seats[index]
		seat.Called, seat.Member, seat.Place, seat.Batch = true, t.Batch.Members[place], place, t.Number
	}
}

// judgeBatch moves the current batch on, and reports whether it has ended.
func (m *machine) judgeBatch(index int, t *turns) bool {
	if m.watchBatch(index, t); t.Lockstep && !m.in.Halted {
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
		m.haltAt(index, t, "more hosts failed than max_fail_percentage allows")
	case over && lost > 0 && lost >= t.Entered:
		m.haltAt(index, t, "every host failed")
	case !over:
		return false
	}
	for _, h := range t.seated {
		seat := &m.touch(h).Seats[index]
		seat.Member, seat.Place = nil, 0
	}
	t.Batch, t.seated, t.Number, m.moved = nil, nil, t.Number+1, true
	return true
}

// someoneEnters reports whether a host waits at a dynamic play whose hosts are by now known.
func (m *machine) someoneEnters(index int) bool {
	m.file()
	q := m.queues[cause{}]
	return q != nil && slices.ContainsFunc(q.places, func(p place) bool { return p.host.enters(index) && !m.awaits(p.host, m.casts[index].changers) })
}

func (h *runner) enters(index int) bool {
	return h.Asked != nil && h.Asked.Enter && h.Asked.Play == index
}

func (m *machine) size(index int) int {
	return BatchSize(m.plan.Plays[index].Serial, m.turns(index).Number, max(1, len(m.hostsOf(index))))
}

func (m *machine) haltAt(index int, t *turns, why string) {
	var failed []string
	for _, member := range t.Batch.Members {
		if member.Lost || member.Gone {
			failed = append(failed, member.Host)
		}
	}
	if m.out.Halt == "" {
		m.out.Halt = fmt.Sprintf("in batch %d of play %q, %s: %s", t.Number+1, m.plan.Plays[index].Name, why, strings.Join(failed, ", "))
	}
}

// watchBatch passes over the members that will not come. They catch up by lease.
func (m *machine) watchBatch(index int, t *turns) {
	// Until the batch is late, only a change to a host can put it out.
	watched := m.dirty
	if m.overdue(t.Since) {
		watched = t.seated
	}
	absent := func(h *runner) bool { return m.absent(h, t.Since) }
	for _, h := range watched {
		member := h.Seats[index].Member
		switch {
		case !h.inBatch(index):
			continue
		case h.Seats[index].Holds:
			if !t.Lockstep || !absent(h) {
				continue
			}
			member.Gone, member.Report = true, &gate.Report{Fatal: true}
		case h.Settled || h.Lost:
		case m.in.Halted || !absent(h):
			continue
		default:
			h.Settled = true
		}
		member.Phase, m.moved = Left, true
		m.touch(h)
	}
}

func (m *machine) stepBatch(index int, t *turns) {
	// While a host is busy, a batch changes only the members that it answers.
	whole := t.Batch.count(Busy, Running, Queued) == 0 || t.Batch.Stopping
	progress := t.Batch.Settle()
	if whole {
		for _, h := range t.seated {
			m.touch(h)
		}
	}
	for _, answer := range progress.Answers {
		h := m.host(answer.Host)
		switch member := h.Seats[index].Member; {
		case answer.Reply.Verdict == gate.Done:
			answer.Reply = &gate.Reply{Verdict: gate.Hold, Reason: "more hosts of its batch failed than max_fail_percentage allows"}
			member.Phase = Left
			m.setHolds(h, index, false)
		case member.Phase == Running && member.Step.Once:
			h.Once = onceKey(index, member.At, member.Step)
			m.Once[h.Once] = &once{Leader: answer.Host, Running: true, Batch: t.Number}
		case answer.Reply.Verdict == gate.Pass:
			answer.Reply.Changes = m.changesFor(h)
		}
		m.answer(h, answer.Reply)
	}
}

func (m *machine) leave(h *runner, index int, how *gate.Leave) {
	t, failed := m.turns(index), how.Failed || how.Unreachable
	if seat := h.Seats[index]; seat.Holds && h.inBatch(index) {
		if seat.Member.Take(&gate.Request{Leave: how}); failed {
			t.Out = append(t.Out, h.name)
		}
	}
	h.Lost = h.Lost || failed
	m.setHolds(h, index, false)
}

// resume takes back the turns of hosts that have stopped, as an operator has asked.
func (m *machine) resume() {
	for index, t := range m.Plays {
		t.Since = m.in.Now
		for h := range t.holders {
			if h.Active && !m.silent(h) {
				continue
			}
			if m.setHolds(h, index, false); h.Seats[index].Member != nil {
				h.Seats[index].Member.Phase = Left
				t.Entered--
			}
		}
	}
}
