package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/replay"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/operator"
)

// replayRuns replays the runs of a recap that are one host's: on the console, or for
// --json into the recap.
func replayRuns(cmd *cobra.Command, c *connect.Controller, recap *operator.Recap, host string) error {
	for _, standing := range recap.Hosts {
		if standing.Host != host || standing.Run == nil {
			continue
		}
		run := operator.PastRun{Run: *standing.Run, Assignment: standing.Assignment, Mode: standing.Mode}
		body, err := c.RunBody(cmd.Context(), host, run.ID)
		if err != nil {
			return err
		}
		if isSet(cmd, "json") {
			recap.Replays = append(recap.Replays, replay.Of(host, run, body))
			continue
		}
		say(cmd, "%s ran release %d of %s at %s, in %s.", host, run.Release, wording.Title(run.Assignment, run.Mode), wording.Stamp(run.Started), wording.Span(run.Took()))
		if len(body) == 0 {
			say(cmd, "No task of that run is on record.")
		}
		if err := replay.Print(cmd.OutOrStdout(), host, body); err != nil {
			warn(cmd, "%s", harmless.Line(err.Error()))
		}
	}
	return nil
}

// recapOfRun returns the recap that a host would have if one of its past runs were its latest.
func recapOfRun(cmd *cobra.Command, c *connect.Controller, host, id string) (*operator.Recap, error) {
	history, err := c.History(cmd.Context(), host)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(history.Runs, func(run operator.PastRun) bool { return run.ID == id })
	if at < 0 {
		return nil, fmt.Errorf("cannot find run %q of host %q; see krikri-controller history %s", id, host, host)
	}
	run := history.Runs[at]
	hosts := []operator.Standing{{
		Host: host, Assignment: run.Assignment, Mode: run.Mode, Release: run.Release, State: run.Outcome(), Reason: run.Reason, Admitted: true, Run: &run.Run,
	}}
	return &operator.Recap{
		Hosts: hosts, Failures: operator.Failures(hosts), Totals: map[operator.State]int{run.Outcome(): 1}, Releases: []operator.Release{}, Drift: []operator.Drift{},
	}, nil
}
