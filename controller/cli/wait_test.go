package cli

import (
	"fmt"
	"testing"
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/report"
)

func TestWaitingEndsForEveryKindOfHost(t *testing.T) {
	start := time.Unix(1e9, 0)
	r := operator.Release{Number: 2, Wave: 1, Waves: 2, WaitFor: 60}
	w := newWatcher(r)
	run := func(number uint64, state report.State) *operator.Run {
		return &operator.Run{Release: number, State: state}
	}
	hosts := []operator.Standing{
		{Host: "done", State: operator.Changed, Admitted: true, Run: run(2, report.Completed)},
		{Host: "off", State: operator.Disabled},
		{Host: "moved", State: operator.Pending, Superseded: true},
		{Host: "absent", State: operator.Pending, Wave: 1, Run: run(1, report.Completed)},
		{Host: "rebooting", State: operator.Rebooting, Admitted: true, LastSeen: start.Add(30 * time.Second), Run: run(2, report.Suspended)},
		{Host: "later", State: operator.Waiting, Wave: 2},
	}
	for i := range hosts {
		hosts[i].Release = 2
	}
	for _, step := range []struct {
		after  time.Duration
		halted string
		want   string
	}{
		{0, "", "[done=changed off=disabled moved=missed] [absent rebooting later]"},
		{59 * time.Second, "", "[] [absent rebooting later]"},
		{time.Minute, "", "[absent=unreachable] [rebooting later]"},
		{time.Hour, "", "[rebooting=unreachable] [later]"},
		{time.Hour, "by hand", "[later=held] []"},
	} {
		r.Halted = step.halted
		fresh, awaited := w.observe(&operator.Recap{Hosts: hosts, Releases: []operator.Release{r}}, start.Add(step.after))
		var settled []string
		for _, s := range fresh {
			settled = append(settled, s.Host+"="+string(s.State))
		}
		if got := fmt.Sprint(settled, awaited); got != step.want {
			t.Errorf("after %v: %s, want %s", step.after, got, step.want)
		}
	}
}

func TestExitCodes(t *testing.T) {
	for _, test := range []struct {
		states []operator.State
		want   int
	}{
		{[]operator.State{operator.Changed, operator.Disabled, operator.Offline}, 0},
		{[]operator.State{operator.Held}, 4},
		{[]operator.State{operator.Missed}, 4},
		{[]operator.State{operator.Held, operator.Failed}, 2},
		{[]operator.State{operator.Failed, operator.Unreachable}, 4},
	} {
		var standings []operator.Standing
		for _, state := range test.states {
			standings = append(standings, operator.Standing{State: state})
		}
		if got := exitCodeOf(standings, operator.Missed); got != test.want {
			t.Errorf("%v gives %d, want %d", test.states, got, test.want)
		}
	}
}
