package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// pause waits before the next look at a recap. One that takes longer, as a large fleet's does, is asked for less often.
func pause(ctx context.Context, asked time.Time, least time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(max(least, min(5*time.Since(asked), 2*time.Second))):
		return nil
	}
}

// follower tells what changes from one recap to the next. It asks anew each time, so any
// controller of the fleet may answer, and a restart loses nothing.
type follower struct {
	cmd        *cobra.Command
	controller *connect.Controller
	pattern    string
	known      map[standingKey]operator.Standing
	halted     map[uint64]string
}

type standingKey struct {
	host string
	slot release.Slot
}

// follow goes on from a recap until it is interrupted; or for one release, until nothing more
// is to be expected of its hosts. It returns the last recap.
func follow(cmd *cobra.Command, c *connect.Controller, pattern, which string, recap *operator.Recap) (*operator.Recap, error) {
	ctx := cmd.Context()
	f := &follower{cmd: cmd, controller: c, pattern: pattern, known: map[standingKey]operator.Standing{}, halted: map[uint64]string{}}
	var rollout *watcher
	if which != "" {
		rollout = newWatcher(recap.Releases[0])
		which = fmt.Sprint(recap.Releases[0].Number)
	}
	// Text has begun with the whole recap, and JSON begins with a line for each host.
	silently := !isSet(cmd, "json")
	asked := time.Now()
	for {
		if err := f.tell(recap, silently); err != nil {
			return nil, err
		}
		silently = false
		if rollout != nil {
			if _, awaited := rollout.observe(recap, time.Now()); len(awaited) == 0 {
				return recap, nil
			}
		}
		if err := pause(ctx, asked, time.Second/2); err != nil {
			return nil, err
		}
		asked = time.Now()
		away := false
		err := api.Retry(ctx, release.DefaultWaitFor, func() (err error) {
			recap, err = c.Recap(ctx, pattern, which)
			if api.Transient(err) && !away {
				away = true
				warn(cmd, "%v; trying again.", err)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
}

func (f *follower) tell(recap *operator.Recap, silently bool) error {
	for _, s := range recap.Hosts {
		key := standingKey{s.Host, release.SlotOf(s.Assignment, s.Mode)}
		former, known := f.known[key]
		f.known[key] = s
		ran := hasRunSince(former, s)
		moved := !known || former.State != s.State || former.Release != s.Release
		// In a fleet, a run that again changes nothing is not worth a line. For one host, each run is.
		routine := s.State == operator.Converged && s.Host != f.pattern
		notableRun := ran && !routine
		worthTelling := moved || notableRun
		if silently || !worthTelling {
			continue
		}
		if err := f.tellOf(s, ran); err != nil {
			return err
		}
	}
	for _, r := range recap.Releases {
		if r.Halted != f.halted[r.Number] && !silently && !isSet(f.cmd, "json") {
			if r.Halted == "" {
				say(f.cmd, "Release %d of %s goes on.", r.Number, wording.Title(r.Assignment, r.Mode))
			}
			printHalt(f.cmd, r)
		}
		f.halted[r.Number] = r.Halted
	}
	return nil
}

// hasRunSince reports whether a host has a new run, or has gone on with its last.
func hasRunSince(former, now operator.Standing) bool {
	if now.Run == nil {
		return false
	}
	return former.Run == nil || former.Run.ID != now.Run.ID || former.Run.State != now.Run.State
}

func (f *follower) tellOf(s operator.Standing, ran bool) error {
	if isSet(f.cmd, "json") {
		return json.NewEncoder(f.cmd.OutOrStdout()).Encode(s)
	}
	if ran {
		if err := replayRuns(f.cmd, f.controller, &operator.Recap{Hosts: []operator.Standing{s}}, f.pattern); err != nil {
			return err
		}
	}
	line := fmt.Sprintf("%s %s: %s", time.Now().Format(time.TimeOnly), s.Host, s.State.Words())
	if s.Release != 0 {
		line += fmt.Sprintf(", release %d of %s", s.Release, wording.Title(s.Assignment, s.Mode))
	}
	if ran && s.Reported() {
		line += fmt.Sprintf("; ok=%d changed=%d failed=%d", s.Run.Stats.OK, s.Run.Stats.Changed, s.Run.Stats.Failed)
		if at := slices.IndexFunc(s.Run.Failures, func(task report.Task) bool { return task.Name != "" }); at >= 0 {
			task := s.Run.Failures[at]
			line += "; " + taskAt(task.Name, task.Origin) + ": " + task.Message
			if !task.Fault.IsZero() {
				line += ", in " + task.Fault.String()
			}
		}
	}
	if s.Reason != "" {
		line += "; " + s.Reason
	}
	say(f.cmd, "%s", harmless.Line(line))
	return nil
}
