package gates

import (
	"cmp"
	"slices"

	"krikri/protocol/gate"
)

// Batch keeps the hosts of one batch in step, as Ansible's linear strategy does:
// once none is busy, those that have come least far run their task together.
type Batch struct {
	// Members is in running order. Standing gates store each member with its host.
	Members []*Member `cbor:"-"`
	// Free lets each host go at its own pace. Pinned then makes a host keep its fork
	// until it has left.
	Free   bool `cbor:"2,keyasint,omitempty"`
	Pinned bool `cbor:"3,keyasint,omitempty"`
	// Forks is how many members may run at once, or zero for any number.
	Forks int `cbor:"4,keyasint,omitempty"`
	// LocalForks is the same for the members that are Local.
	LocalForks int `cbor:"-"`
	// Tolerated is how many members may fail, or negative for any number.
	Tolerated int `cbor:"5,keyasint,omitempty"`
	// Aborted is set once more members have failed than are tolerated.
	Aborted bool `cbor:"6,keyasint,omitempty"`
	// EndedPlay is set by meta: end_play.
	EndedPlay bool `cbor:"7,keyasint,omitempty"`
	// Stopping ends every member at its next gate.
	Stopping bool `cbor:"9,keyasint,omitempty"`
}

// Answer is a reply for a member that waits.
type Answer struct {
	Host  string
	Reply *gate.Reply
}

// Progress is what one call of Settle has decided.
type Progress struct {
	Answers []Answer
	// Round lists the hosts of a task that has just begun for the batch.
	Round []string
	// Ranked is set if the answers are to RankIncludes.
	Ranked bool
}

// answer gives a member its reply, with the effects that it has yet to hear of.
func (p *Progress) answer(m *Member, next Phase, reply *gate.Reply) {
	reply.Effects = m.Effects
	m.Effects = nil
	m.Phase = next
	p.Answers = append(p.Answers, Answer{m.Host, reply})
}

// NewBatch returns a batch whose hosts have yet to reach their first gate.
func NewBatch(hosts []string) *Batch {
	b := &Batch{Tolerated: -1}
	for _, host := range hosts {
		b.Members = append(b.Members, &Member{Host: host})
	}
	return b
}

// Over reports whether every member has left.
func (b *Batch) Over() bool { return b.count(Left) == len(b.Members) }

// AtWork reports whether some member has yet to come to its next gate.
func (b *Batch) AtWork() bool { return b.count(Busy, Running, Queued) > 0 }

// CountOut returns how many members have left as failed or unreachable.
func (b *Batch) CountOut() (n int) {
	for _, m := range b.Members {
		if m.Phase == Left && m.Out() {
			n++
		}
	}
	return n
}

func (b *Batch) count(phases ...Phase) (n int) {
	for _, m := range b.Members {
		if slices.Contains(phases, m.Phase) {
			n++
		}
	}
	return n
}

// Settle makes every decision that can be made now.
func (b *Batch) Settle() Progress {
	var p Progress
	if b.Free {
		b.settleFree(&p)
		return p
	}
	b.startQueued(&p)
	if b.AtWork() {
		return p
	}
	if b.count(Ranking) > 0 {
		b.rank(&p)
		return p
	}
	b.endRound(&p)
	if len(p.Answers) == 0 {
		b.beginRound(&p)
	}
	return p
}

// limit returns how many members may run a task at once.
func (b *Batch) limit(task gate.RunTask) int {
	limit := len(b.Members)
	for _, n := range []int{b.Forks, task.Throttle} {
		if n > 0 {
			limit = min(limit, n)
		}
	}
	return limit
}

// localRoom returns how many more Local members may start a task.
func (b *Batch) localRoom() int {
	room := cmp.Or(b.LocalForks, len(b.Members))
	for _, m := range b.Members {
		if m.Local && m.Phase == Running {
			room--
		}
	}
	return room
}

func (b *Batch) startQueued(p *Progress) {
	running := b.count(Running)
	localRoom := b.localRoom()
	for _, m := range b.Members {
		switch {
		case m.Phase != Queued:
		case b.Stopping:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.EndRun})
		case m.Local && localRoom <= 0:
		case running < b.limit(m.Task):
			p.answer(m, Running, &gate.Reply{})
			running++
			if m.Local {
				localRoom--
			}
		}
	}
}

// rank numbers what the members have included, in the order first seen. A member that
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
		reply := &gate.Reply{}
		seen := map[string]int{}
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

// endRound acts on what the last task means for the other members.
func (b *Batch) endRound(p *Progress) {
	failedFatally, ended := b.takeOutcomes()
	fatal := len(failedFatally) > 0
	if b.Tolerated >= 0 && b.countFailed() > b.Tolerated {
		b.Aborted = true
	}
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
		case fatal && !failedFatally[m]:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.Fail})
		}
	}
}

// takeOutcomes spreads the members' effects. It returns the members whose failure
// fails the others, and whether an effect ends the batch.
func (b *Batch) takeOutcomes() (failedFatally map[*Member]bool, ended bool) {
	failedFatally = map[*Member]bool{}
	for _, m := range b.Members {
		if m.Outcome != nil && m.Outcome.Fatal {
			failedFatally[m] = true
		}
		if b.spreadOutcome(m) {
			ended = true
		}
	}
	return failedFatally, ended
}

// countFailed counts the members that have failed and are done with their always tasks.
func (b *Batch) countFailed() (n int) {
	for _, m := range b.Members {
		if m.Failed && (m.Phase == Left || m.At.IsEnd()) {
			n++
		}
	}
	return n
}

// spreadOutcome hands the effect of a member's last task, if it has one, to the others.
// It reports whether that ends the batch.
func (b *Batch) spreadOutcome(from *Member) (ends bool) {
	outcome := from.Outcome
	from.Outcome = nil
	if outcome == nil || outcome.ForAll == nil {
		return false
	}
	effect := outcome.ForAll
	for _, m := range b.Members {
		if m != from && m.Phase != Left {
			m.Effects = append(m.Effects, effect)
		}
		if effect.ClearErrors {
			m.Failed = false
			m.Unreachable = false
		}
	}
	b.EndedPlay = b.EndedPlay || effect.EndPlay
	return effect.EndBatch || effect.EndPlay
}

// beginRound starts the task of the members that have come least far.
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
