package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/callbacks"
	"krikri/controller/cli/connect"
	"krikri/controller/factcache"
	"krikri/controller/project"
	"krikri/internal/diag"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/exitcode"
	"krikri/internal/terminal/harmless"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/operator"
	"krikri/protocol/report"
)

func addCallbackFlag(cmd *cobra.Command) {
	cmd.Flags().Duration("callback-timeout", 2*time.Minute, "go on without the callback plugins in Python if one call of them takes this long")
}

func openCallbacks(ctx context.Context, cmd *cobra.Command, p *project.Project, mode callbacks.Mode) (*callbacks.Dispatcher, error) {
	options := callbacks.Options{Mode: mode, OneLine: isSet(cmd, "one-line"), PlaybookDir: textFlag(cmd, "playbook-dir")}
	options.Timeout, _ = cmd.Flags().GetDuration("callback-timeout")
	if options.Timeout <= 0 {
		return nil, command.Usage(cmd, "cannot use --callback-timeout %s: give a time such as 5m", options.Timeout)
	}
	return callbacks.Open(ctx, p, options)
}

// noteUnusedPlugins says which of a project's callback and cache plugins publish does without.
func noteUnusedPlugins(cmd *cobra.Command, p *project.Project) {
	if callbacks.ReplacesConsole(p) {
		p.Console.Warn(diag.Errorf(diag.Pos{}, "Only play and exec print as the '%s' callback does.", p.Config.StdoutCallback))
	}
	if !isSet(cmd, "wait") && callbacks.Configured(p) {
		p.Console.Line("note: the project's callback plugins are told nothing of this release. With --wait they hear of each host's first run.")
	}
	if factcache.IsKept(p.Config) {
		p.Console.Line("note: publish neither reads nor writes the '" + p.Config.CachePlugin + "' fact cache. Hosts see the facts that their peers last reported.")
	}
}

// reportedRuns returns, for callbacks, the runs of the hosts that have had one or should have.
func reportedRuns(cmd *cobra.Command, c *connect.Controller, standings []operator.Standing) (runs []callbacks.Run) {
	for _, standing := range standings {
		run := callbacks.Run{Host: standing.Host}
		if standing.Reported() {
			run.Stats = standing.Run.Stats
			run.Events = reportedEvents(cmd, c, standing)
		}
		addUnrecordedFailure(&run, standing)
		if len(run.Events) > 0 || run.Stats != (event.Stats{}) {
			runs = append(runs, run)
		}
	}
	return runs
}

// reportedEvents returns as many events of a host's run as can be read.
func reportedEvents(cmd *cobra.Command, c *connect.Controller, standing operator.Standing) []event.Event {
	if standing.Run.ID == "" {
		return nil
	}
	var events []event.Event
	body, err := c.RunBody(cmd.Context(), standing.Host, standing.Run.ID)
	if err == nil {
		events, err = report.Events(body)
	}
	if err != nil {
		warn(cmd, "cannot tell the callback plugins of all tasks of %s: %s", standing.Host, harmless.Line(err.Error()))
	}
	return events
}

// addUnrecordedFailure gives a result to a host that fails the command with no task to show for it,
// as one does that never came. A callback would otherwise announce a success.
func addUnrecordedFailure(run *callbacks.Run, standing operator.Standing) {
	code := exitCodeOf([]operator.Standing{standing}, operator.Missed)
	isRecorded := len(run.Events) > 0 && run.Stats.Failed+run.Stats.Unreachable > 0
	if code == 0 || isRecorded {
		return
	}
	reason := standing.Reason
	if standing.Reported() {
		reason = cmp.Or(reason, standing.Run.Reason)
	}
	result := &event.Result{Fields: value.NewDict().Set("msg", value.Str(cmp.Or(reason, standing.State.Words())))}
	if code == exitcode.Failed {
		result.Status = event.Failed
		run.Stats.Failed = max(run.Stats.Failed, 1)
	} else {
		result.Status = event.Unreachable
		result.Fields.Set("unreachable", value.Bool(true))
		run.Stats.Unreachable = max(run.Stats.Unreachable, 1)
	}
	run.Events = append(run.Events, event.Event{Task: &event.Task{Name: "Waiting for the agents"}}, event.Event{Result: result})
}
