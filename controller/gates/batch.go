package gates

import (
	"slices"

	"krikri/protocol/gate"
)

// Batch keeps the hosts of one batch in step, as Ansible's linear strategy does:
// once none is busy, those that have come least far run their task together.
// It is plain data, and decides nothing but by its methods.
type Batch struct {
	Members []*Member `cbor:"-"` // in running order; each is stored with its host
	// Free lets each host go at its own pace, and Pinned makes one keep its fork
	// until it has left.
	Free   bool `cbor:"2,keyasint,omitempty"`
	Pinned bool `cbor:"3,keyasint,omitempty"`
	Forks  int  `cbor:"4,keyasint,omitempty"` // zero for no limit
	// Tolerated is how many hosts may fail, or negative for any number.
	Tolerated int `cbor:"5,keyasint,omitempty"`
	// Aborted is set once more have failed, and EndedPlay by meta: end_play.
	Aborted   bool `cbor:"6,keyasint,omitempty"`
	EndedPlay bool `cbor:"7,keyasint,omitempty"`
	// Stopping ends every host at its next gate.
	Stopping bool `cbor:"9,keyasint,omitempty"`
}

// Phase is what a member of a batch is doing.
type Phase uint8

// The phases. Their numbers are stored.
const (
	Busy      Phase = iota // between gates, or not yet there
	Running                // in a task that it was let into
	Waiting                // at a gate
	Queued                 // chosen for the task, and waiting for a fork
	Following              // another host runs the task for it
	Ranking                // it has included something
	Left
)

// Member is one host of a batch.
type Member struct {
	Host        string         `cbor:"1,keyasint,omitempty"`
	Phase       Phase          `cbor:"2,keyasint,omitempty"`
	At          gate.Position  `cbor:"3,keyasint,omitempty"`
	Task        gate.RunTask   `cbor:"4,keyasint,omitzero"`
	Keys        []string       `cbor:"5,keyasint,omitempty"`
	Outcome     *gate.Outcome  `cbor:"6,keyasint,omitempty"` // of the task just run, until acted on
	Effects     []*gate.Effect `cbor:"7,keyasint,omitempty"` // for its next reply
	Failed      bool           `cbor:"8,keyasint,omitempty"`
	Unreachable bool           `cbor:"9,keyasint,omitempty"` // unreachable
}

// Answer is a reply for a host that waits.
type Answer struct {
	Host  string
	Reply *gate.Reply
}

// Progress is what Settle decided.
type Progress struct {
	Answers []Answer
	// Round lists the hosts of a task that has just been started.
	Round []string
	// Ranked is set if the answers are to Rank requests.
	Ranked bool
}

// NewBatch returns a batch whose hosts have yet to reach their first gate.
func NewBatch(hosts []string) *Batch {
	b := &Batch{Tolerated: -1}
	for _, host := range hosts {
		b.Members = append(b.Members, &Member{Host: host})
	}
	return b
}

// Over reports whether every host has left.
func (b *Batch) Over() bool { return b.Count(Left) == len(b.Members) }

// Count returns how many members are in any of the phases.
func (b *Batch) Count(phases ...Phase) int {
	n := 0
	for _, m := range b.Members {
		if slices.Contains(phases, m.Phase) {
			n++
		}
	}
	return n
}

// Take notes a request of a member.
func (m *Member) Take(request *gate.Request) {
	if report := request.Outcome; report != nil {
		m.Outcome, m.Failed = report, m.Failed || report.Failed
	}
	switch {
	case request.Step != nil:
		m.Phase, m.At, m.Task = Waiting, request.At, *request.Step
	case request.Rank != nil:
		m.Phase, m.Keys = Ranking, request.Rank.Keys
	case request.Leave != nil:
		m.Phase, m.Failed, m.Unreachable = Left, request.Leave.Failed, request.Leave.Unreachable
	}
}

func (p *Progress) answer(m *Member, phase Phase, reply *gate.Reply) {
	reply.Effects, m.Effects, m.Phase = m.Effects, nil, phase
	p.Answers = append(p.Answers, Answer{m.Host, reply})
}

// Settle makes every decision that can be made now.
func (b *Batch) Settle() Progress {
	var p Progress
	if b.Free {
		b.settleFree(&p)
		return p
	}
	if b.startQueued(&p); b.Count(Busy, Running, Queued) > 0 {
		return p
	}
	if b.Count(Ranking) > 0 {
		b.rank(&p)
		return p
	}
	if b.conclude(&p); len(p.Answers) == 0 {
		b.beginRound(&p)
	}
	return p
}

func (b *Batch) limit(step gate.RunTask) int {
	limit := len(b.Members)
	for _, n := range []int{b.Forks, step.Throttle} {
		if n > 0 {
			limit = min(limit, n)
		}
	}
	return limit
}

func (b *Batch) startQueued(p *Progress) {
	running := b.Count(Running)
	for _, m := range b.Members {
		switch {
		case m.Phase != Queued:
		case b.Stopping:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.EndRun})
		case running < b.limit(m.Task):
			p.answer(m, Running, &gate.Reply{})
			running++
		}
	}
}

// rank numbers what the hosts included in the order first seen. A host that
// includes the same thing twice gets two numbers.
func (b *Batch) rank(p *Progress) {
	type occurrence struct {
		key string
		nth int
	}
	ranks := map[occurrence]int{}
	for _, m := range b.Members {
		if m.Phase != Ranking {
			continue
		}
		reply, seen := &gate.Reply{}, map[string]int{}
		for _, key := range m.Keys {
			seen[key]++
			o := occurrence{key, seen[key]}
			if _, known := ranks[o]; !known {
				ranks[o] = len(ranks)
			}
			reply.Ranks = append(reply.Ranks, ranks[o])
		}
		m.Keys = nil
		p.answer(m, Busy, reply)
	}
	p.Ranked = true
}

// conclude acts on what the last task means for the other hosts.
func (b *Batch) conclude(p *Progress) {
	fatal, ended, lost := false, false, 0
	culprits := map[string]bool{}
	for _, m := range b.Members {
		if m.Outcome != nil && m.Outcome.Fatal {
			fatal, culprits[m.Host] = true, true
		}
		if m.Outcome != nil && m.Outcome.ForAll != nil {
			ended = b.spread(m, m.Outcome.ForAll) || ended
		}
		m.Outcome = nil
	}
	for _, m := range b.Members {
		// A host counts as failed once its always tasks are done.
		if m.Failed && (m.Phase == Left || m.At.Compare(gate.End()) == 0) {
			lost++
		}
	}
	b.Aborted = b.Aborted || (b.Tolerated >= 0 && lost > b.Tolerated)
	for _, m := range b.Members {
		switch {
		case m.Phase != Waiting && m.Phase != Following:
		case b.Aborted || b.Stopping:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.EndRun})
		case ended:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.EndPlay})
		case m.Phase == Following:
			m.Effects = append(m.Effects, &gate.Effect{Fail: fatal})
			p.answer(m, Busy, &gate.Reply{Verdict: gate.Skip})
		case fatal && !culprits[m.Host]:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.Fail})
		}
	}
}

// spread hands one host's order to the others, and reports whether it ends the batch.
func (b *Batch) spread(from *Member, order *gate.Effect) bool {
	for _, m := range b.Members {
		if m != from && m.Phase != Left {
			m.Effects = append(m.Effects, order)
		}
		if order.ClearErrors {
			m.Failed, m.Unreachable = false, false
		}
	}
	b.EndedPlay = b.EndedPlay || order.EndPlay
	return order.EndBatch || order.EndPlay
}

func (b *Batch) beginRound(p *Progress) {
	var first *Member
	for _, m := range b.Members {
		if m.Phase == Waiting && (first == nil || m.At.Compare(first.At) < 0) {
			first = m
		}
	}
	for _, m := range b.Members {
		switch {
		case m.Phase != Waiting || m.At.Compare(first.At) != 0:
		case m != first && first.Task.Once && (m.Task.Once || m.Task.MayFollow):
			m.Phase = Following
		default:
			m.Phase = Queued
			p.Round = append(p.Round, m.Host)
		}
	}
	b.startQueued(p)
}

func (b *Batch) settleFree(p *Progress) {
	for _, m := range b.Members {
		if report := m.Outcome; report != nil && report.ForAll != nil && b.spread(m, report.ForAll) {
			b.Stopping = true
		}
		if m.Outcome = nil; m.Phase == Ranking {
			reply := &gate.Reply{}
			for i := range m.Keys {
				reply.Ranks = append(reply.Ranks, i)
			}
			p.Ranked = true
			p.answer(m, Busy, reply)
		}
	}
	for i, m := range b.Members {
		switch {
		case m.Phase != Waiting:
		case b.Stopping:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.EndPlay})
		case b.hasRoom(i):
			p.answer(m, Running, &gate.Reply{})
		}
	}
}

// hasRoom reports whether a fork and the task's throttle let member i run.
func (b *Batch) hasRoom(i int) bool {
	me := b.Members[i]
	forks, same := 0, 0
	for j, m := range b.Members {
		if b.Pinned && j < i && m.Phase != Left || !b.Pinned && m.Phase == Running {
			forks++
		}
		if m.Phase == Running && m.Task.Task == me.Task.Task {
			same++
		}
	}
	return (b.Forks == 0 || forks < b.Forks) && (me.Task.Throttle <= 0 || same < me.Task.Throttle)
}
