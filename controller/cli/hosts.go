package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
)

func hostsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hosts [PATTERN]", Args: command.Args(0, 1), Short: "List hosts and their state, and the tasks that change on every run",
		Example: "  krikri-controller hosts --state failed,silent\n  krikri-controller hosts --group web --fact distribution=Debian --fact 'kernel!=6.12*'",
	}
	var query operator.HostQuery
	flags := cmd.Flags()
	states := flags.StringSlice("state", nil, "only the hosts in one of these `STATES`, such as failed,silent")
	flags.StringSliceVar(&query.Groups, "group", nil, "only the hosts in one of these `GROUPS`")
	flags.StringArrayVar(&query.Facts, "fact", nil, "only the hosts with this fact, as `NAME=VALUE` or NAME!=VALUE; the value may have wildcards")
	flags.BoolVar(&query.Drifting, "drift", false, "only the hosts that some task changes on every run")
	flags.StringVar(&query.Cause, "cause", "", "only the hosts with the failure of this `ID`, which recap gives")
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		for _, text := range *states {
			state, err := operator.ParseState(text)
			if err != nil {
				return command.Usage(cmd, "%v", err)
			}
			query.States = append(query.States, state)
		}
		query.Pattern = optional(args, "")
		list, err := c.Hosts(ctx, query)
		return present(cmd, list, err, printHosts)
	})
	return cmd
}

func printHosts(cmd *cobra.Command, list *operator.Hosts) {
	rows := [][]string{{"HOST", "STATE", "LAST SEEN", "RELEASES", "NOTES"}}
	for _, host := range list.Hosts {
		var releases []string
		for _, standing := range host.Assignments {
			releases = append(releases, fmt.Sprintf("%s %d", wording.Title(standing.Assignment, standing.Mode), standing.Release))
		}
		rows = append(rows, []string{host.Name, host.State.Words(), ago(host.LastSeen), strings.Join(releases, ", "), strings.Join(wording.HostNotes(host), "; ")})
	}
	printTable(cmd, rows)
	if len(list.Drift) > 0 {
		say(cmd, "")
		printDrift(cmd, list.Drift)
	}
}

func printDrift(cmd *cobra.Command, drifts []operator.Drift) {
	for _, drift := range drifts {
		say(cmd, "DRIFT %s\n  changes on every run on %s\n", taskAt(drift.Task, drift.Origin), someOf(drift.Hosts))
	}
}

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history HOST", Args: command.Args(1, 1), Short: "List a host's runs, newest first",
		Long: "List a host's runs, newest first. To replay one, give its id to recap HOST --run.",
	}
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		history, err := c.History(ctx, args[0])
		return present(cmd, history, err, func(cmd *cobra.Command, history *operator.History) {
			rows := [][]string{{"RUN", "STARTED", "RELEASE", "OUTCOME", "TOOK", "OK", "CHANGED", "FAILED"}}
			for _, run := range history.Runs {
				rows = append(rows, []string{
					run.ID, wording.Stamp(run.Started), fmt.Sprintf("%s %d", wording.Title(run.Assignment, run.Mode), run.Release), run.Outcome().Words(),
					wording.Span(run.Took()), strconv.Itoa(run.Stats.OK), strconv.Itoa(run.Stats.Changed), strconv.Itoa(run.Stats.Failed),
				})
			}
			printTable(cmd, rows)
		})
	})
	return cmd
}
