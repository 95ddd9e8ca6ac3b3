package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
)

func statusCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Args: command.Args(0, 0), Short: "Show this host's identity, releases and latest runs"}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(*cobra.Command, []string) error {
		status, err := agent.Status()
		if err != nil {
			return err
		}
		if *asJSON {
			return command.PrintJSON(agent.Out, status)
		}
		printStatus(agent.Out, status)
		return nil
	}
	return cmd
}

func printStatus(out io.Writer, status *cycle.Status) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(out, "%-12s%s\n", label+":", fmt.Sprintf(format, args...))
	}
	line("Host", "%s", status.Host)
	if status.Pool != "" {
		line("Pool", "%s", status.Pool)
	}
	line("Controller", "%s (fleet %s)", cmp.Or(status.Controller, "none, air-gapped"), status.Fleet)
	switch {
	case status.Revoked:
		line("State", "revoked")
	case status.Disabled != nil:
		line("State", "%s", status.Disabled)
	case status.Running:
		line("State", "running")
	default:
		line("State", "idle")
	}
	line("Reports", "%d to be delivered", status.Spooled)
	if len(status.Assignments) == 0 {
		fmt.Fprintln(out, "\nNothing is assigned.")
	}
	for _, a := range status.Assignments {
		fmt.Fprintf(out, "\n%s: release %d (%s)\n", a.Name, a.Release, a.Mode)
		if a.Halted != "" {
			fmt.Fprintf(out, "  halted: %s\n", a.Halted)
		}
		if a.Held != "" {
			fmt.Fprintf(out, "  held: %s\n", a.Held)
		}
		if a.Stale {
			fmt.Fprintln(out, "  stale: the release has expired")
		}
		if !a.WindowClosed.IsZero() {
			fmt.Fprintf(out, "  window closed: this host has not applied the release since %s\n", a.WindowClosed.Local().Format(time.RFC3339))
		}
		if run := a.LastRun; run != nil {
			text := fmt.Sprintf("  last run: release %d %s at %s, ok=%d changed=%d failed=%d %s",
				run.Release, run.State, run.Ended.Local().Format(time.RFC3339), run.Stats.OK, run.Stats.Changed, run.Stats.Failed, run.Reason)
			fmt.Fprintln(out, strings.TrimRight(text, " "))
		}
		for _, handler := range a.PendingHandlers {
			fmt.Fprintf(out, "  pending: %s\n", handler)
		}
	}
}

const maxReason = 1000

func disableCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{
		Use: "disable REASON", Args: command.Args(1, 1),
		Short: "Stop this host from running anything",
		Long:  "Stop this host from running anything. A run that is under way goes on. The controller shows who disabled the host, and why.",
	}
	span := cmd.Flags().Duration("for", 0, "enable the host again after this long, such as 2h")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(args[0]) == "" || len(args[0]) > maxReason {
			return command.Usage(cmd, "cannot disable the host without a reason of up to %d bytes", maxReason)
		}
		disabled := &api.Disabled{Reason: args[0], By: command.User() + " (on the host)"}
		if cmd.Flags().Changed("for") && *span <= 0 {
			return command.Usage(cmd, "cannot disable the host --for %s: give a time such as 2h", *span)
		}
		if err := agent.Disable(disabled, *span); err != nil {
			return err
		}
		fmt.Fprintf(agent.Out, "This host is %s\n", disabled)
		return nil
	}
	return cmd
}

func enableCommand(agent *cycle.Agent) *cobra.Command {
	return &cobra.Command{
		Use: "enable", Args: command.Args(0, 0), Short: "Undo disable",
		RunE: func(*cobra.Command, []string) error {
			if err := agent.Enable(); err != nil {
				return err
			}
			if status, err := agent.Status(); err == nil && status.Disabled != nil {
				fmt.Fprintf(agent.Out, "On the controller, this host is still %s\n", status.Disabled)
			} else {
				fmt.Fprintln(agent.Out, "This host is enabled.")
			}
			return nil
		},
	}
}
