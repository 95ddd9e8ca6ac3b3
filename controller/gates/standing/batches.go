package standing

import (
	"fmt"
	"slices"
	"strings"

	"krikri/controller/gates"
	"krikri/protocol/gate"
)

// batches takes the hosts of one play of a machine through it, batch by batch.
type batches struct {
	m     *Machine
	index int
}

func (b batches) planned() *PlannedPlay { return &b.m.plan.Plays[b.index] }

// state returns the play's state, which begins to exist when it is first wanted.
func (b batches) state() *playState {
	p := b.m.Plays[b.index]
	if p == nil {
		p = newPlayState()
		b.m.Plays[b.index] = p
		b.m.progressed = true
	}
	return p
}

// inUse reports whether the play goes by batches at all.
func (b batches) inUse() bool {
	planned := b.planned().Gates
	return (planned.Batches || planned.Lockstep) && !b.m.in.SkipGates
}

// size returns the size of the current batch, or of the next if there is none.
func (b batches) size() int {
	return gates.BatchSize(b.planned().Serial, b.state().Number, max(1, len(b.m.hostsOf(b.index))))
}

// enter gives a host a lease.
func (b batches) enter(h *host) {
	p := b.state()
	part := &h.Plays[b.index]
	if h.inBatch(b.index) && !part.InPlay {
		p.Entered++
	}
	b.m.markChanged(h)
	part.InPlay = true
	p.inPlay[h] = true
}

func (b batches) freeLease(h *host) {
	b.m.markChanged(h)
	h.Plays[b.index].InPlay = false
	delete(b.state().inPlay, h)
}

// leave notes how a host's part in the play has ended, and frees its lease.
func (b batches) leave(h *host, how *gate.LeavePlay) {
	p := b.state()
	failed := how.Failed || how.Unreachable
	if part := h.Plays[b.index]; part.InPlay && h.inBatch(b.index) {
		part.Member.Leave(how)
		if failed {
			p.Out = append(p.Out, h.name)
		}
	}
	h.Failed = h.Failed || failed
	b.freeLease(h)
}

// viewFor returns the play's hosts as one that enters is to see them. Lists that the
// release has already are left out, since they may name the whole fleet.
func (b batches) viewFor(h *host) *gate.View {
	p := b.state()
	all := b.m.hostsOf(b.index)
	view := &gate.View{}
	if b.planned().Gates.Dynamic || b.m.lineup.plays[b.index].hosts.pooled {
		view.All = namesOf(all)
	}
	switch {
	case h.inBatch(b.index):
		view.Out = p.Out
		if len(p.batchHosts) != len(all) {
			view.Batch = namesOf(p.batchHosts)
		}
	case b.planned().Gates.Leases:
		view.Batch = b.formerBatchOf(h)
	}
	return view
}

// formerBatchOf names the hosts that were called together with one in the rollout.
func (b batches) formerBatchOf(h *host) (names []string) {
	part := h.Plays[b.index]
	if !part.Called {
		return []string{h.name}
	}
	for _, other := range b.m.hostsOf(b.index) {
		if own := other.Plays[b.index]; own.Called && own.Batch == part.Batch {
			names = append(names, other.name)
		}
	}
	return names
}

// advance moves the current batch on, and calls the next when that one has ended.
func (b batches) advance() {
	p := b.state()
	if p.Batch != nil {
		b.passOverAbsent()
		if p.Lockstep && !b.m.in.Halted {
			b.keepInStep()
		}
		if !b.judge() {
			return
		}
		b.endBatch()
	}
	if b.mayCall() {
		b.callBatch()
	}
}

// mayCall reports whether a batch may be called. The rollouts of earlier plays that go by
// batches must be over, and the hosts of a dynamic play must be known.
func (b batches) mayCall() bool {
	if !b.inUse() || b.m.halted() {
		return false
	}
	for index := range b.index {
		earlier := batches{b.m, index}
		if earlier.inUse() && (earlier.state().Batch != nil || len(earlier.uncalled()) > 0) {
			return false
		}
	}
	return !b.planned().Gates.Dynamic || b.hostsAreKnown()
}

// hostsAreKnown reports whether some host waits to enter the play, and need not wait for
// any more changes to the inventory.
func (b batches) hostsAreKnown() bool {
	b.m.queues.file()
	q := b.m.queues.byCause[cause{}]
	if q == nil {
		return false
	}
	return slices.ContainsFunc(q.entries, func(e entry) bool {
		return e.host.waitsToEnter(b.index) && !b.m.awaitsAny(e.host, b.m.lineup.plays[b.index].changers)
	})
}

// uncalled lists the play's admitted hosts that have been in no batch. Those that have
// failed or are absent fill their places too, so that the batches stay as they are written.
func (b batches) uncalled() (hosts []*host) {
	lineup := &b.m.lineup.plays[b.index]
	if lineup.allCalled {
		return nil
	}
	for _, h := range b.m.hostsOf(b.index) {
		if h.admitted && !h.Plays[b.index].Called {
			hosts = append(hosts, h)
		}
	}
	lineup.allCalled = len(hosts) == 0 && !b.planned().Gates.Dynamic
	return hosts
}

// callBatch makes a batch of the next uncalled hosts of the earliest wave that has any.
func (b batches) callBatch() {
	waiting := b.uncalled()
	if len(waiting) == 0 {
		return
	}
	wave := slices.MinFunc(waiting, func(a, b *host) int { return a.wave - b.wave }).wave
	waiting = slices.DeleteFunc(waiting, func(h *host) bool { return h.wave != wave })
	p := b.state()
	p.batchHosts = slices.Clone(waiting[:min(len(waiting), b.size())])
	p.Batch = gates.NewBatch(namesOf(p.batchHosts))
	p.Batch.Tolerated = gates.Tolerated(b.planned().MaxFail, len(p.batchHosts))
	p.Lockstep = b.planned().Gates.Lockstep
	p.Entered = 0
	for place, h := range p.batchHosts {
		b.m.markChanged(h)
		part := &h.Plays[b.index]
		part.Called = true
		part.Batch = p.Number
		part.Member = p.Batch.Members[place]
		part.Place = place
	}
	b.m.progressed = true
}

// judge halts the release if too many hosts of the current batch have failed, and reports
// whether that batch has ended.
func (b batches) judge() (ended bool) {
	p := b.state()
	out, over := p.Batch.CountOut(), p.Batch.Over()
	tooMany := p.Batch.Tolerated >= 0 && out > p.Batch.Tolerated
	switch {
	case tooMany && (over || !p.Lockstep):
		b.halt("more hosts failed than max_fail_percentage allows")
		return true
	case over && out > 0 && out >= p.Entered:
		b.halt("every host failed")
	}
	return over
}

func (b batches) halt(why string) {
	if b.m.out.Halt != "" {
		return
	}
	p := b.state()
	var failed []string
	for _, member := range p.Batch.Members {
		if member.Out() {
			failed = append(failed, member.Host)
		}
	}
	b.m.out.Halt = fmt.Sprintf("in batch %d of play %q, %s: %s", p.Number+1, b.planned().Name, why, strings.Join(failed, ", "))
}

func (b batches) endBatch() {
	p := b.state()
	for _, h := range p.batchHosts {
		b.m.markChanged(h)
		h.Plays[b.index].Member = nil
		h.Plays[b.index].Place = 0
	}
	p.Batch = nil
	p.batchHosts = nil
	p.Number++
	b.m.progressed = true
}

// passOverAbsent takes the members that will not come out of the batch. They catch up
// later, by lease.
func (b batches) passOverAbsent() {
	p := b.state()
	if len(p.batchHosts) == 0 {
		return
	}
	// Until the batch is late, only a change to a host's record can put that host out.
	watched := b.m.changed
	wave := p.batchHosts[0].wave
	if b.m.patience.overdue(b.m.waitingSince(wave)) {
		watched = p.batchHosts
	}
	absent := func(h *host) bool { return b.m.isAbsent(h, wave) }
	for _, h := range watched {
		if !h.inBatch(b.index) {
			continue
		}
		part := h.Plays[b.index]
		switch {
		case part.InPlay && p.Lockstep && absent(h):
			part.Member.Lose(true)
		case part.InPlay:
			continue
		case h.RolledOut || h.Failed:
			part.Member.Phase = gates.Left
		case !b.m.in.Halted && absent(h):
			h.RolledOut = true
			part.Member.Phase = gates.Left
		default:
			continue
		}
		b.m.markChanged(h)
		b.m.progressed = true
	}
}

// keepInStep passes on what a batch in lockstep can decide now.
func (b batches) keepInStep() {
	p := b.state()
	// While some member is at work, the batch changes only the members that it answers.
	if !p.Batch.AtWork() || p.Batch.Stopping {
		for _, h := range p.batchHosts {
			b.m.markChanged(h)
		}
	}
	for _, answer := range p.Batch.Settle().Answers {
		h := b.m.host(answer.Host)
		member := h.Plays[b.index].Member
		reply := answer.Reply
		switch {
		case reply.Verdict == gate.EndRun:
			reply = hold("more hosts of its batch failed than max_fail_percentage allows")
			reply.Fails = true
			member.Phase = gates.Left
			b.freeLease(h)
		case member.Phase == gates.Running && member.Task.Once:
			at := b.m.placeOf(h, gate.Moment{Play: b.index, At: member.At})
			h.Once = b.m.onceKey(at, member.Task)
			b.m.Once[h.Once] = &runOnce{Leader: h.name, Running: true, Batch: p.Number, Moment: at.Moment, Run: h.Run}
			if b.m.plan.Marked {
				b.m.Once[h.Once].Batch = at.batch
			}
		case reply.Verdict == gate.Skip:
			reply.Changes = b.m.changesUnasked()
		}
		b.m.answer(h, reply)
	}
}
