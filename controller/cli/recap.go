package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"krikri/controller/connect"
	"krikri/controller/operator"
	"krikri/internal/command"
	"krikri/internal/console"
	"krikri/internal/harmless"
	"krikri/protocol/event"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

func recapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recap [PATTERN]", Args: command.Args(0, 1),
		Short: "Show each host's latest run, what failed, and who has not reported",
		Long:  "Show each host's latest run, what failed, and who has not reported.\nGiven one host's name, first replay its run as Ansible prints it, with secrets masked.",
	}
	number := cmd.Flags().Uint64("release", 0, "show the runs of the release with this `NUMBER`")
	cmd.Flags().Bool("exit-code", false, "exit with 2 if a host failed, and 4 if one is unreachable, held, rebooting, silent or has not reported")
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		pattern := optional(args, "")
		recap, err := c.Recap(ctx, pattern, *number)
		if err == nil && !isSet(cmd, "json") {
			err = replay(cmd, c, recap, pattern)
		}
		if err := present(cmd, recap, err, printRecap); err != nil || !isSet(cmd, "exit-code") {
			return err
		}
		return command.ExitWith(exitCodeOf(recap.Hosts, operator.Missed, operator.Silent, operator.Pending, operator.Waiting, operator.Rebooting, operator.Unenrolled))
	})
	return cmd
}

// replay prints the stored events of one host's runs.
func replay(cmd *cobra.Command, c *connect.Controller, recap *operator.Recap, host string) error {
	// The events are a host's word: they neither steer the terminal, nor name files to read here.
	out := harmless.Writer{To: cmd.OutOrStdout()}
	for _, standing := range recap.Hosts {
		if standing.Host != host || standing.Run == nil {
			continue
		}
		body, err := c.RunBody(cmd.Context(), host, standing.Run.ID)
		if err != nil {
			return err
		}
		say(cmd, "%s ran release %d of %s at %s.", host, standing.Run.Release, title(standing.Assignment, standing.Mode), stamp(standing.Run.Started))
		screen := console.New(console.Options{Out: out, Err: out, Source: func(string) (string, bool) { return "", false }})
		screen.NoColour = true
		events, err := report.Events(body)
		for _, e := range events {
			screen.Event(host, e)
		}
		if err != nil {
			warn(cmd, "%s", harmless.Line(err.Error()))
		}
	}
	return nil
}

func printRecap(cmd *cobra.Command, recap *operator.Recap) {
	if len(recap.Hosts) == 0 {
		say(cmd, "There is no host to show.")
		return
	}
	label := labeller(recap.Hosts)
	stats := map[string]event.Stats{}
	for _, standing := range recap.Hosts {
		if standing.Run != nil {
			stats[label(standing)] = standing.Run.Stats
		}
	}
	consoleOf(cmd).Recap(stats)
	for _, failure := range recap.Failures {
		if failure.Task == "" {
			say(cmd, "DID NOT COMPLETE")
		} else if failure.Origin.IsZero() {
			say(cmd, "FAILED [%s]", failure.Task)
		} else {
			say(cmd, "FAILED [%s] at %s", failure.Task, failure.Origin)
		}
		say(cmd, "  on %s\n  %s\n", someOf(failure.Hosts), strings.ReplaceAll(strings.TrimSpace(failure.Message), "\n", "\n  "))
	}
	for _, r := range recap.Releases {
		if r.Halted != "" {
			say(cmd, "Release %d of %s is halted: %s", r.Number, title(r.Assignment, r.Mode), harmless.Line(r.Halted))
		}
	}
	var remarks []string
	hosts := map[string][]string{}
	for _, standing := range recap.Hosts {
		if remark := remarkOn(standing); remark != "" {
			if hosts[remark] == nil {
				remarks = append(remarks, remark)
			}
			hosts[remark] = append(hosts[remark], standing.Host)
		}
	}
	for _, remark := range remarks {
		say(cmd, "%s: %s", remark, someOf(hosts[remark]))
	}
}

// labeller names a line of the recap by its host, and by its assignment too where
// the host alone would mislead.
func labeller(standings []operator.Standing) func(operator.Standing) string {
	runs := map[string]int{}
	for _, standing := range standings {
		if standing.Run != nil {
			runs[standing.Host]++
		}
	}
	return func(s operator.Standing) string {
		if runs[s.Host] > 1 || s.Mode == release.Audit {
			return s.Host + " " + title(s.Assignment, s.Mode)
		}
		return s.Host
	}
}

// remarkOn says what a host's line of the recap does not.
func remarkOn(s operator.Standing) string {
	state := words(s.State)
	if s.Reason != "" && s.State != operator.Held {
		state = harmless.Line(s.Reason)
	}
	switch {
	case s.State == operator.Unassigned:
		return "Nothing assigned"
	case !s.Reported():
		return fmt.Sprintf("No report on release %d of %s (%s)", s.Release, title(s.Assignment, s.Mode), state)
	case s.State == operator.Disabled:
		return "Not running (" + state + ")"
	case s.State == operator.Silent || s.State == operator.Revoked || s.State == operator.Stale || s.State == operator.Rebooting:
		return "Now " + words(s.State)
	}
	return ""
}
