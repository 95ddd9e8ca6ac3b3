package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/event"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func recapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recap [PATTERN]", Args: command.Args(0, 1),
		Short: "Show each host's latest run, what failed, and who has not reported",
		Long: "Show each host's latest run, what failed, and who has not reported. PATTERN names hosts or groups.\n" +
			"Given one host's name, first replay its run as Ansible prints it, with times and terminals, and with secrets masked.",
		Example: "  krikri-controller recap web --exit-code\n  krikri-controller recap --release site --follow\n  krikri-controller recap web1",
	}
	flags := cmd.Flags()
	flags.String("release", "", "show the runs of one `RELEASE`: a number, or an assignment's name for its newest")
	flags.String("run", "", "replay the host's run with this `ID`, which history gives, instead of its latest")
	flags.BoolP("follow", "f", false, "go on to print what changes; with --release, until its rollout is over")
	flags.Bool("exit-code", false, "exit with 2 if a host failed, and 4 if one is unreachable, held, stale, rebooting, silent or has not reported")
	addJSONFlag(cmd)
	cmd.SuggestFor = []string{"status"}
	cmd.MarkFlagsMutuallyExclusive("run", "release")
	cmd.MarkFlagsMutuallyExclusive("run", "follow")
	cmd.RunE = connected(func(_ context.Context, c *connect.Controller, args []string) error {
		return runRecap(cmd, c, optional(args, ""))
	})
	return cmd
}

func runRecap(cmd *cobra.Command, c *connect.Controller, pattern string) (err error) {
	which := textFlag(cmd, "release")
	run := textFlag(cmd, "run")
	following := isSet(cmd, "follow")
	var recap *operator.Recap
	switch {
	case run != "" && pattern == "":
		return command.Usage(cmd, "cannot find a --run without its host: the form is recap HOST --run ID")
	case following && which == "" && isSet(cmd, "exit-code"):
		return command.Usage(cmd, "cannot give an --exit-code while following the fleet, which never ends: add --release")
	case run != "":
		recap, err = recapOfRun(cmd, c, pattern, run)
	default:
		recap, err = c.Recap(cmd.Context(), pattern, which)
	}
	if err != nil {
		return err
	}
	// Followed as JSON, the output is a line for each change and nothing else.
	asLines := following && isSet(cmd, "json")
	if !asLines {
		err = replayRuns(cmd, c, recap, pattern)
		if err := present(cmd, recap, err, printRecap); err != nil {
			return err
		}
	}
	if following {
		recap, err = follow(cmd, c, pattern, which, recap)
		if err != nil {
			return err
		}
		if !asLines {
			printTotals(cmd, recap)
		}
	}
	if !isSet(cmd, "exit-code") {
		return nil
	}
	return command.ExitWith(exitCodeOf(recap.Hosts,
		operator.Missed, operator.WindowClosed, operator.Silent, operator.Stale,
		operator.Pending, operator.Waiting, operator.Rebooting, operator.Unenrolled))
}

func printRecap(cmd *cobra.Command, recap *operator.Recap) {
	if len(recap.Hosts) == 0 {
		say(cmd, "There is no host to show. To enrol one, see krikri-controller token --help.")
		return
	}
	label := labeller(recap.Hosts)
	stats := map[string]event.Stats{}
	for _, standing := range recap.Hosts {
		if standing.Run != nil {
			stats[label(standing)] = standing.Run.Stats
		}
	}
	if len(stats) > 0 {
		consoleOf(cmd).Recap(stats)
	}
	for _, failure := range recap.Failures {
		printFailure(cmd, failure)
	}
	printPendingHandlers(cmd, recap.Hosts)
	printDrift(cmd, recap.Drift)
	printStages(cmd, recap.Stages)
	for _, r := range recap.Releases {
		printHalt(cmd, r)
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
	if len(recap.Hosts) > 1 {
		printTotals(cmd, recap)
	}
}

func printFailure(cmd *cobra.Command, failure operator.Failure) {
	heading := "FAILED " + taskAt(failure.Task, failure.Origin)
	hosts := someOf(failure.Hosts)
	if failure.Task == "" {
		heading = "DID NOT COMPLETE"
	}
	if hosts != strings.Join(failure.Hosts, ", ") {
		hosts += " (hosts --cause " + failure.ID + " lists them)"
	}
	message := strings.ReplaceAll(strings.TrimSpace(failure.Message), "\n", "\n  ")
	if !failure.Fault.IsZero() {
		message += "\n  in " + failure.Fault.String()
	}
	if failure.Varies {
		message += "\n  (That is the message of " + failure.Hosts[0] + "; names and numbers differ by host.)"
	}
	say(cmd, "%s\n  on %s\n  %s\n", heading, hosts, message)
}

func printHalt(cmd *cobra.Command, r operator.Release) {
	if r.Halted != "" {
		say(cmd, "Release %d of %s is halted: %s", r.Number, wording.Title(r.Assignment, r.Mode), harmless.Line(r.Halted))
		say(cmd, "krikri-controller resume %d lets it go on.", r.Number)
	}
}

// printStages tells of each wave if there are several, and of each play's current batch.
func printStages(cmd *cobra.Command, stages []operator.Stage) {
	last := map[string]int{}
	for _, stage := range stages {
		last[stage.Play] = stage.Number
	}
	for _, stage := range stages {
		if stage.Play == "" && last[""] > 1 {
			say(cmd, "Wave %d (%s): %s", stage.Number, stage.Phase, totalsOf(stage.Totals))
		} else if stage.Play != "" && stage.Phase == operator.Current {
			say(cmd, "Batch %d of %d of the play %q: %s", stage.Number, last[stage.Play], stage.Play, someOf(stage.Hosts))
		}
	}
}

func printTotals(cmd *cobra.Command, recap *operator.Recap) {
	totals := map[operator.State]int{}
	for _, standing := range recap.Hosts {
		totals[standing.State]++
	}
	say(cmd, "In all: %s.", totalsOf(totals))
}

func totalsOf(totals map[operator.State]int) string {
	var parts []string
	for _, state := range slices.Backward(operator.States()) {
		if n := totals[state]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", state.Words()))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no host")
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
			return s.Host + " " + wording.Title(s.Assignment, s.Mode)
		}
		return s.Host
	}
}

// remarkOn says what a host's line of the recap does not.
func remarkOn(s operator.Standing) string {
	state := s.State.Words()
	if s.Reason != "" && s.State != operator.Held {
		state = harmless.Line(s.Reason)
	}
	switch {
	case s.State == operator.Unassigned:
		return "Nothing assigned"
	case !s.Reported():
		return fmt.Sprintf("No report on release %d of %s (%s)", s.Release, wording.Title(s.Assignment, s.Mode), state)
	case s.State == operator.Disabled || s.State == operator.WindowClosed:
		return "Not running (" + state + ")"
	case s.State == operator.Silent || s.State == operator.Revoked || s.State == operator.Stale || s.State == operator.Rebooting:
		return "Now " + s.State.Words()
	}
	return ""
}
