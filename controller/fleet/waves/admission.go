// Package waves decides which hosts may take a release, and when the next
// wave opens. It is a pure state machine: it knows no clock, store or network.
package waves

import (
	"fmt"
	"time"

	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Rollout is the state of one release's admission.
type Rollout struct {
	Terms    release.Terms
	Waves    int // how many there are, at least one
	Open     int // the last wave that is open, from zero
	OpenedAt time.Time
	Halted   string // why nobody is admitted, and nothing runs
	// WaveFailed tells that the open wave caused the halt.
	WaveFailed bool
}

// Member is what is known of one host of the open wave.
type Member struct {
	Host     string
	Admitted bool
	State    report.State // of its latest run of the release; empty for none
	Seen     time.Time
}

// Admits reports whether a host of the given wave may take the release now.
// An admission is for good.
func (r Rollout) Admits(wave int, now time.Time) bool {
	inWindow := !now.Before(r.Terms.NotBefore) && !r.Closed(now)
	return inWindow && r.Halted == "" && wave <= r.Open
}

// Closed reports whether the time for taking the release is over.
func (r Rollout) Closed(now time.Time) bool {
	past := func(limit time.Time) bool { return !limit.IsZero() && now.After(limit) }
	return past(r.Terms.NotAfter) || past(r.Terms.Expires)
}

// Staging reports whether a wave is still to be opened.
func (r Rollout) Staging() bool { return r.Open < r.Waves-1 }

// Halt stops admissions and runs. The first reason stands.
func (r Rollout) Halt(reason string) Rollout {
	if r.Halted == "" {
		r.Halted = reason
	}
	return r
}

// Resume ends a halt. After a failed wave it opens the next; otherwise the open
// wave gets its full time again.
func (r Rollout) Resume(now time.Time) Rollout {
	if r.Halted == "" {
		return r
	}
	if r.WaveFailed {
		r.Open++
	}
	r.Halted = ""
	r.WaveFailed = false
	r.OpenedAt = now
	return r
}

// Step judges the open wave, given its members. It opens at most one more, and
// the caller then steps again. wake is when time alone may change the answer.
//
// A wave fails with its first failed host, with a host that took the release and
// fell silent, or when none of its hosts came. Other absent hosts are passed over.
func (r Rollout) Step(wave []Member, now time.Time) (next Rollout, wake time.Time) {
	switch {
	case r.Halted != "" || r.Closed(now):
		return r, time.Time{}
	case now.Before(r.Terms.NotBefore):
		return r, r.Terms.NotBefore
	case !r.Staging():
		return r, time.Time{}
	}
	start := later(r.OpenedAt, r.Terms.NotBefore)
	completed := 0
	for _, member := range wave {
		deadline := start.Add(r.Terms.WaitFor)
		switch {
		case member.State == report.Completed:
			completed++
			continue
		case member.State == report.Failed || member.State == report.Unreachable || member.State == report.Refused:
			return r.fail("%s %s", member.Host, verb(member.State)), time.Time{}
		case member.Admitted:
			deadline = later(start, member.Seen).Add(r.Terms.WaitFor)
			if !now.Before(deadline) {
				return r.fail("%s took the release and has been silent for %s", member.Host, r.Terms.WaitFor), time.Time{}
			}
		}
		earliest := wake.IsZero() || deadline.Before(wake)
		if earliest && now.Before(deadline) {
			wake = deadline
		}
	}
	switch {
	case !wake.IsZero():
		return r, wake
	case completed == 0 && len(wave) > 0:
		return r.fail("none of its hosts came within %s", r.Terms.WaitFor), time.Time{}
	}
	r.Open++
	r.OpenedAt = now
	return r, now
}

func (r Rollout) fail(format string, args ...any) Rollout {
	r.Halted = fmt.Sprintf("wave %d of %d failed: ", r.Open+1, r.Waves) + fmt.Sprintf(format, args...)
	r.WaveFailed = true
	return r
}

func verb(state report.State) string {
	switch state {
	case report.Refused:
		return "refused the release"
	case report.Unreachable:
		return "was unreachable"
	}
	return "failed"
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
