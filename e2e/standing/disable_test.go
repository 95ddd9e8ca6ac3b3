package standing

import (
	"context"
	"io"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/protocol/api"
)

// A skewedHost is the agent of h1 within this process, with a clock and an uptime that the test sets.
type skewedHost struct {
	site
	agent        *cycle.Agent
	skew, uptime time.Duration
	runs         int
}

func newSkewedHost(t *testing.T, skew time.Duration) *skewedHost {
	s := newSite(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [ping: ]}", "h1")
	s.publish().Expect(0)
	h := &skewedHost{site: s, skew: skew}
	h.agent = &cycle.Agent{Dir: s.State("h1"), Out: io.Discard, Err: io.Discard}
	h.agent.Now = func() time.Time { return time.Now().Add(h.skew) }
	h.agent.Uptime = func() time.Duration { return h.uptime }
	h.agent.Runner.Run = func(context.Context, job.Job) job.Outcome {
		h.runs++
		return job.Outcome{State: job.Completed}
	}
	h.wantRunsAfterWaking(1)
	return h
}

func (h *skewedHost) wantRunsAfterWaking(want int) {
	h.t.Helper()
	if _, err := h.agent.Run(h.t.Context()); err != nil || h.runs != want {
		h.t.Fatalf("the host has run %d times, want %d; the error is %v", h.runs, want, err)
	}
}

func TestTheControllersDisableDoesNotRestOnTheHostsClock(t *testing.T) {
	for _, skew := range []time.Duration{5 * time.Hour, -5 * time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			h := newSkewedHost(t, skew)

			h.Controller("disable", "h1", "--for", "2h").Expect(0)

			h.wantRunsAfterWaking(1)
			h.Server.Kill()
			h.uptime = time.Hour
			h.wantRunsAfterWaking(1)
			h.uptime = 2 * time.Hour
			h.wantRunsAfterWaking(2)
		})
	}
}

func TestTheHostsOwnDisableDoesNotRestOnItsClock(t *testing.T) {
	h := newSkewedHost(t, 0)
	if err := h.agent.Disable(&api.Disabled{Reason: "swapping disks"}, 2*time.Hour); err != nil {
		t.Fatal(err)
	}

	for _, skew := range []time.Duration{5 * time.Hour, -5 * time.Hour} {
		h.skew = skew
		h.wantRunsAfterWaking(1)
		h.Controller("hosts", "--state", "disabled").Expect(0, "h1", "swapping disks")
	}

	h.uptime = 2 * time.Hour
	h.wantRunsAfterWaking(2)
}
