package standing

import (
	"slices"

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

// size returns the size of the current batch as it is written, or of the next if there is none.
func (b batches) size() int {
	p := b.state()
	number := p.Number
	if len(p.batchHosts) > 0 {
		number = p.batchHosts[0].Plays[b.index].Written
	}
	return max(len(p.batchHosts), gates.BatchSize(b.planned().Serial, number, max(1, len(b.m.hostsOf(b.index)))))
}

// written returns the play's batches as ansible-playbook would make them.
func (b batches) written() *writtenBatches {
	lineup := &b.m.lineup.plays[b.index]
	if lineup.written == nil || b.planned().Gates.Dynamic {
		lineup.written = newWrittenBatches(b.m.hostsOf(b.index), b.planned().Serial)
	}
	return lineup.written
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
	part.Fatal = false
	part.Dragged = false
	p.inPlay[h] = true
	b.tellLease(h, true)
}

func (b batches) freeLease(h *host) {
	b.m.markChanged(h)
	h.Plays[b.index].InPlay = false
	delete(b.state().inPlay, h)
	b.tellLease(h, false)
}

// tellLease has the other releases of the assignment learn that a lease is taken or free.
func (b batches) tellLease(h *host, isTaken bool) {
	if b.planned().Gates.Leases {
		change := LeaseChange{Host: h.name, Play: b.index, Pattern: b.planned().Pattern, Taken: isTaken}
		b.m.out.Leases = append(b.m.out.Leases, change)
	}
}

// leave notes how a host's part in the play has ended, and frees its lease.
func (b batches) leave(h *host, how *gate.LeavePlay) {
	p := b.state()
	failed := how.Failed || how.Unreachable
	part := h.Plays[b.index]
	// A host that has only skipped the task at which it broke is as broken as before.
	isStillBroken := how.IsUnproven && !failed && part.Broken && !part.Accepted
	if part.InPlay && !isStillBroken {
		failureLimit{b}.notePass(h, failed)
	}
	if part.InPlay && h.inBatch(b.index) {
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
	if h.inBatch(b.index) {
		view.Out = p.Out
	}
	if b.planned().Gates.Leases {
		if batch := b.written().of(h); len(batch) != len(all) {
			view.Batch = namesOf(batch)
		}
	}
	return view
}

// advance moves the current batch on, and calls the next when that one has ended.
func (b batches) advance() {
	p := b.state()
	if p.Batch != nil {
		b.passOverAbsent()
		if p.Lockstep && !(halts{b.m}).isStopped() {
			b.keepInStep()
		}
		if !(failureLimit{b}).judgeBatch() {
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

// callBatch makes a batch of the next uncalled hosts of the earliest wave that has any. It
// never joins hosts of two written batches.
func (b batches) callBatch() {
	waiting := b.uncalled()
	if len(waiting) == 0 {
		return
	}
	first := slices.MinFunc(waiting, func(a, b *host) int { return a.wave - b.wave })
	written := b.written()
	p := b.state()
	p.batchHosts = slices.DeleteFunc(slices.Clone(written.of(first)), func(h *host) bool {
		return !h.admitted || h.wave != first.wave || h.Plays[b.index].Called
	})
	p.Batch = gates.NewBatch(namesOf(p.batchHosts))
	p.Batch.Tolerated = gates.Tolerated(b.planned().MaxFail, len(p.batchHosts))
	p.Lockstep = b.planned().Gates.Lockstep
	p.Entered = 0
	for place, h := range p.batchHosts {
		b.m.markChanged(h)
		part := &h.Plays[b.index]
		part.Called = true
		part.Batch = p.Number
		part.Written = written.number[first]
		part.Member = p.Batch.Members[place]
		part.Place = place
	}
	b.m.progressed = true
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

// callOutOfTurn keeps a host that enters ahead of its batch from being called into one.
func (b batches) callOutOfTurn(h *host) {
	part := &h.Plays[b.index]
	if part.Called || h.RolledOut {
		return
	}
	part.Called = true
	part.Batch = b.state().Number
	part.Written = b.written().number[h]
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
	// When failures halt the release, the members in the play finish it, and cannot wait for the rest.
	isShut := p.Lockstep && p.Entered > 0 && b.m.halted() && !(halts{b.m}).isStopped()
	if isShut || b.m.patience.overdue(b.m.waitingSince(wave)) || b.m.in.Replaced {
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
		case isShut || (!b.m.in.Halted && (absent(h) || b.m.willNotCome(h))):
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
		case reply.Verdict == gate.Fail:
			h.Plays[b.index].Dragged = true
		case member.Phase == gates.Running && member.Task.Once:
			b.beginOnce(h, reply)
		case reply.Verdict == gate.Skip:
			reply.Changes = b.m.changesUnasked()
		}
		b.m.answer(h, reply)
	}
}

// beginOnce notes that a member leads a run_once task for the batch. If an earlier wave has
// run the task for the same written batch, all members get that result instead.
func (b batches) beginOnce(leader *host, reply *gate.Reply) {
	p := b.state()
	member := leader.Plays[b.index].Member
	at := b.m.placeOf(leader, gate.Moment{Play: b.index, At: member.At})
	key := onceTasks{b.m}.onceKey(leader, at, member.Task)
	if !b.m.plan.Marked {
		at.batch = p.Number
	}
	once := remember(&b.m.Once, key, func() *runOnce { return &runOnce{} })
	if once.Result != nil && once.Batch == at.batch {
		reply.Verdict = gate.Skip
		reply.Effects = append(reply.Effects, once.effect())
		reply.Changes = b.m.changesUnasked()
		for _, other := range p.Batch.Members {
			if other.Phase == gates.Following {
				other.Effects = append(other.Effects, once.effect())
			}
		}
		return
	}
	leader.Once = key
	*once = runOnce{Leader: leader.name, Running: true, Batch: at.batch, Moment: at.Moment, Run: leader.Run, Change: once.Change}
	if once.Change != nil {
		reply.Effects = append(reply.Effects, &gate.Effect{Change: once.Change})
	}
}
