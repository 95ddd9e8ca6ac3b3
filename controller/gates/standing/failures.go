package standing

import (
	"fmt"
	"slices"
	"strings"

	"krikri/controller/gates"
)

// A recentFailure counts against a play's limit until as many hosts as make a batch have
// gone through the play. Passes is how many are still to do so.
type recentFailure struct {
	Host   string `cbor:"1,keyasint,omitempty"`
	Passes int    `cbor:"2,keyasint,omitempty"`
}

// A blame lists the hosts whose failures halt the release. They may try again, and the halt
// ends when no more of them than Tolerated are left.
type blame struct {
	Hosts     []string `cbor:"1,keyasint,omitempty"`
	Tolerated int      `cbor:"2,keyasint,omitempty"`
}

func (b *blame) has(h *host) bool { return b != nil && slices.Contains(b.Hosts, h.name) }

func (b *blame) isOverLimit() bool { return b != nil && len(b.Hosts) > b.Tolerated }

// failureLimit halts the release when more hosts fail in a play than ansible-playbook would let.
type failureLimit struct{ batches }

const (
	tooManyFailed = "more hosts failed than max_fail_percentage allows"
	allFailed     = "every host failed"
	failedFatally = "a task failed under any_errors_fatal or run_once"
)

// judgeBatch halts the release if too many hosts of the rollout's batch have failed, and
// reports whether that batch has ended.
func (f failureLimit) judgeBatch() (ended bool) {
	p := f.state()
	out, over := p.Batch.CountOut(), p.Batch.Over()
	tooMany := p.Batch.Tolerated >= 0 && out > p.Batch.Tolerated
	switch {
	case tooMany && (over || !p.Lockstep):
		f.haltAtBatch(tooManyFailed, p.Batch.Tolerated)
		return true
	case over && out > 0 && out >= p.Entered:
		f.haltAtBatch(allFailed, out-1)
	}
	return over
}

func (f failureLimit) haltAtBatch(why string, tolerated int) {
	p := f.state()
	var failed, causes []string
	for _, h := range p.batchHosts {
		part := h.Plays[f.index]
		if !part.Member.Out() {
			continue
		}
		failed = append(failed, h.name)
		if !part.Dragged {
			causes = append(causes, h.name)
		}
		if part.Dragged || part.Fatal {
			tolerated = 0
		}
	}
	reason := fmt.Sprintf("in batch %d of play %q, %s: %s", p.Number+1, f.planned().Name, why, strings.Join(failed, ", "))
	f.halt(reason, causes, tolerated)
}

// halt halts the release for the failures of some hosts. A halt with another cause stays as it is.
func (f failureLimit) halt(reason string, causes []string, tolerated int) {
	if (halts{f.m}).isStopped() {
		return
	}
	if !f.m.halted() {
		f.m.out.Halt = reason
	}
	p := f.state()
	if p.Blame == nil {
		p.Blame = &blame{Tolerated: tolerated}
	}
	p.Blame.Tolerated = min(p.Blame.Tolerated, tolerated)
	p.Blame.Hosts = slices.Compact(slices.Sorted(slices.Values(append(p.Blame.Hosts, causes...))))
	halts{f.m}.tellRetries()
}

// notePass notes how a host's pass through the play has ended. A host that was broken before
// makes nothing worse by failing again, so that does not count.
func (f failureLimit) notePass(h *host, failed bool) {
	p := f.state()
	part := &h.Plays[f.index]
	wasBroken := part.Broken
	part.Broken = failed && !part.Dragged
	part.Accepted = part.Accepted && wasBroken && part.Broken
	if !failed {
		f.forgive(h)
	}
	if wasBroken || h.inBatch(f.index) || !f.planned().Gates.Leases {
		return
	}
	if failed {
		p.Recent = append(p.Recent, recentFailure{Host: h.name, Passes: f.size()})
		f.judgeFailure(h)
	}
	for i := range p.Recent {
		p.Recent[i].Passes--
	}
	p.Recent = slices.DeleteFunc(p.Recent, func(recent recentFailure) bool { return recent.Passes <= 0 })
}

func (f failureLimit) forgive(h *host) {
	p := f.state()
	p.Recent = slices.DeleteFunc(p.Recent, func(recent recentFailure) bool { return recent.Host == h.name })
	if p.Blame.has(h) {
		p.Blame.Hosts = slices.DeleteFunc(p.Blame.Hosts, func(name string) bool { return name == h.name })
	}
}

// judgeFailure counts a new failure outside the rollout's batches. Hosts then come in any
// order, so the limit holds for the host's written batch and for the last hosts that came.
func (f failureLimit) judgeFailure(h *host) {
	p := f.state()
	var recent []string
	for _, failure := range p.Recent {
		recent = append(recent, failure.Host)
	}
	batch := f.written().of(h)
	broken := namesOf(slices.DeleteFunc(slices.Clone(batch), func(other *host) bool { return !other.Plays[f.index].Broken }))
	halt := func(why string, causes []string, tolerated int) {
		f.halt(fmt.Sprintf("in play %q, %s: %s", f.planned().Name, why, strings.Join(causes, ", ")), causes, tolerated)
	}
	why := tooManyFailed
	if f.planned().MaxFail < 0 {
		why = "every host of a batch failed"
	}
	switch {
	case len(recent) > f.tolerated(f.size()):
		halt(why, recent, f.tolerated(f.size()))
	case len(broken) > f.tolerated(len(batch)):
		halt(why, broken, f.tolerated(len(batch)))
	case p.Blame != nil:
		halt(why, []string{h.name}, p.Blame.Tolerated)
	}
	if h.Plays[f.index].Fatal {
		halt(failedFatally, []string{h.name}, 0)
	}
}

// tolerated returns how many hosts of a batch may fail without ending the playbook.
func (f failureLimit) tolerated(size int) int {
	if f.planned().MaxFail < 0 {
		return size - 1
	}
	return min(size-1, gates.Tolerated(f.planned().MaxFail, size))
}
