package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/agent/spool"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/console"
	"krikri/protocol/event"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

func logCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{
		Use: "log [NAME]", Args: command.Args(0, 1), Short: "Show this host's latest runs, with nothing masked",
		Long: fmt.Sprintf("Show the latest run of each assignment, or of the one called NAME, as Ansible prints it. Unlike a report, it shows secrets. "+
			"The host keeps the last %d runs that changed something or failed, and each assignment's last other one.", spool.MaxLogged),
	}
	last := cmd.Flags().Int("last", 0, "show the last `N` runs that are kept")
	verbosity := cmd.Flags().CountP("verbose", "v", "show the results that the run has kept of changes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("last") && *last < 1 {
			return command.Usage(cmd, "cannot show the --last %d runs: give a number from 1", *last)
		}
		host, runs, err := agent.Log()
		if err != nil {
			return err
		}
		if len(args) > 0 {
			runs = slices.DeleteFunc(runs, func(run *spool.LoggedRun) bool {
				return run.Slot != release.SlotOf(args[0], release.Enforce) && run.Slot != release.SlotOf(args[0], release.Audit)
			})
		}
		switch {
		case len(runs) == 0 && len(args) > 0:
			return fmt.Errorf("cannot find a run of %q on this host; krikri-agent status lists its assignments", args[0])
		case len(runs) == 0:
			fmt.Fprintln(agent.Out, "This host has kept no run yet.")
		}
		for _, run := range latestRuns(runs, *last) {
			if err := printRun(agent.Out, host, run, *verbosity); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// latestRuns returns the last few of some runs or, if count is zero, the last of each slot.
func latestRuns(runs []*spool.LoggedRun, count int) []*spool.LoggedRun {
	if count > 0 {
		return runs[max(0, len(runs)-count):]
	}
	latest := map[release.Slot]*spool.LoggedRun{}
	for _, run := range runs {
		latest[run.Slot] = run
	}
	return slices.DeleteFunc(runs, func(run *spool.LoggedRun) bool { return latest[run.Slot] != run })
}

func printRun(out io.Writer, host string, run *spool.LoggedRun, verbosity int) error {
	r := run.Report
	events, err := report.Events(r.Body)
	if err != nil {
		return fmt.Errorf("cannot read the run of %s: %w", run.Slot, err)
	}
	name := string(run.Slot)
	if run.Slot == release.LiveSlot {
		name = "play"
	}
	// The publisher's files are not on this host.
	noSource := func(string) (string, bool) { return "", false }
	c := console.New(console.Options{Out: out, Err: out, Display: event.Display{Verbosity: verbosity}, Source: noSource})
	c.Line(fmt.Sprintf("%s, release %d, started %s: %s", name, r.Sequence, r.Started.Local().Format(time.RFC3339), cmp.Or(r.Reason, string(r.State))))
	for _, e := range events {
		c.Event(host, e)
	}
	c.Recap(map[string]event.Stats{host: r.Stats})
	return nil
}
