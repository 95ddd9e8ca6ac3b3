package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/callbacks"
	"krikri/controller/cli/connect"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/report"
)

// watcher follows one release until nothing more is to be expected of its hosts.
type watcher struct {
	release operator.Release
	// settled holds each host's first run, which its repeats would otherwise replace.
	settled map[string]operator.Standing
	opened  map[int]time.Time // when each wave was first seen to be open
}

func newWatcher(r operator.Release) *watcher {
	return &watcher{release: r, settled: map[string]operator.Standing{}, opened: map[int]time.Time{}}
}

// observe takes a recap of the release. It returns the hosts that have just
// settled, and those that are awaited.
func (w *watcher) observe(recap *operator.Recap, now time.Time) (fresh []operator.Standing, awaited []string) {
	if len(recap.Releases) > 0 {
		w.release = recap.Releases[0]
	}
	for wave := len(w.opened) + 1; wave <= w.release.Wave && !now.Before(w.release.NotBefore); wave++ {
		w.opened[wave] = now
	}
	for _, standing := range recap.Hosts {
		if _, done := w.settled[standing.Host]; done {
			continue
		}
		if standing, done := w.judge(standing, now); done {
			w.settled[standing.Host] = standing
			fresh = append(fresh, standing)
		} else {
			awaited = append(awaited, standing.Host)
		}
	}
	return fresh, awaited
}

// judge reports whether a host has settled. One that is given up gets a run that says so.
func (w *watcher) judge(s operator.Standing, now time.Time) (operator.Standing, bool) {
	r := w.release
	patience := time.Duration(r.WaitFor * float64(time.Second))
	overdue := func(since time.Time) bool { return !since.IsZero() && now.Sub(since) >= patience }
	giveUp := func(reason string) (operator.Standing, bool) {
		s.State = operator.Unreachable
		s.Run = &operator.Run{Release: s.Release, State: report.Unreachable, Reason: reason}
		s.Run.Stats.Unreachable = 1
		return s, true
	}
	switch {
	case s.Reported() && s.Run.State != report.Suspended:
		return s, true
	case s.Superseded:
		s.State = operator.Missed
		s.Reason = "it has been given a newer release"
		return s, true
	case slices.Contains([]operator.State{operator.Revoked, operator.Disabled, operator.Offline, operator.Missed}, s.State):
		return s, true
	case !s.Admitted && r.Halted != "":
		s.State = operator.Held
		s.Reason = ""
		return s, true
	case s.Admitted && overdue(s.LastSeen):
		return giveUp(fmt.Sprintf("it took the release, and has been silent for %s", patience))
	case overdue(r.NotAfter) || overdue(r.Expires):
		s.State = operator.Missed
		return s, true
	case !s.Admitted && overdue(w.opened[s.Wave]) && s.State == operator.Unenrolled:
		return giveUp("it is not enrolled")
	case !s.Admitted && overdue(w.opened[s.Wave]):
		return giveUp(fmt.Sprintf("its agent did not call within %s", patience))
	}
	return s, false
}

// await prints each host's first run as it comes, then the recap of them all. It then tells
// the callbacks of those runs, unless told is nil.
func await(cmd *cobra.Command, c *connect.Controller, told *callbacks.Dispatcher, releases []operator.Release) error {
	if fleet, err := c.Fleet(cmd.Context()); err == nil && !fleet.Serving {
		warn(cmd, "krikri-controller serve is not running, so no host can pull the release until it is started.")
	}
	recap := &operator.Recap{}
	var problem error
	for _, r := range releases {
		w := newWatcher(r)
		if problem == nil {
			problem = w.follow(cmd, c)
		}
		recap.Releases = append(recap.Releases, w.release)
		for _, host := range slices.Sorted(maps.Keys(w.settled)) {
			recap.Hosts = append(recap.Hosts, w.settled[host])
		}
	}
	recap.Failures = operator.Failures(recap.Hosts)
	printRecap(cmd, recap)
	if problem != nil {
		say(cmd, "\nThe rollout goes on. To stop it, use krikri-controller halt.")
		return problem
	}
	if told != nil && told.HasCallbacks() {
		told.Replay(reportedRuns(cmd, c, recap.Hosts))
	}
	return command.ExitWith(exitCodeOf(recap.Hosts, operator.Missed))
}

const remindEvery = 15 * time.Second

func (w *watcher) follow(cmd *cobra.Command, c *connect.Controller) error {
	ctx := cmd.Context()
	wave := 0
	remind := time.Now().Add(2 * time.Second)
	for {
		asked := time.Now()
		var recap *operator.Recap
		err := api.Retry(ctx, time.Duration(w.release.WaitFor*float64(time.Second)), func() (err error) {
			recap, err = c.Recap(ctx, "", fmt.Sprint(w.release.Number))
			return err
		})
		if err != nil {
			return err
		}
		fresh, awaited := w.observe(recap, time.Now())
		for i, standing := range fresh {
			say(cmd, "[%d/%d] %s: %s", len(w.settled)-len(fresh)+i+1, len(w.settled)+len(awaited), standing.Host, standing.State)
		}
		switch r := w.release; {
		case len(awaited) == 0:
			return nil
		case r.Waves > 1 && r.Wave != wave:
			wave = r.Wave
			say(cmd, "Wave %d of %d is open.", r.Wave, r.Waves)
		case time.Now().After(remind):
			remind = time.Now().Add(remindEvery)
			say(cmd, "Waiting for %s.", someOf(awaited))
		}
		if err := pause(ctx, asked, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// exitCodeOf is ansible-playbook's code for these hosts. A host that is held, or in
// one of the states of amiss, gives 4; unless a failure, its likely cause, gives 2.
func exitCodeOf(standings []operator.Standing, amiss ...operator.State) int {
	var unreachable, failed, held int
	for _, s := range standings {
		switch {
		case s.State == operator.Unreachable:
			unreachable = exitcode.Unreachable
		case s.State == operator.Failed || s.State == operator.Refused || s.State == operator.Interrupted:
			failed = exitcode.Failed
		case s.State == operator.Held || slices.Contains(amiss, s.State):
			held = exitcode.Unreachable
		}
	}
	return cmp.Or(unreachable, failed, held)
}
