package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/terminal/command"
)

func onceCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{
		Use: "once", Args: cobra.NoArgs, Short: "Settle a --once release that is held because its record is lost",
		Long: "A --once release is held if it may have run, and the record of that run is lost. status lists it under its NAME.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "run NAME", Args: command.Args(1, 1), Short: "Have the next run start it from the beginning",
			RunE: settleOnce(agent, false, "The next run is to start %s anew. krikri-agent run starts one.\n"),
		},
		&cobra.Command{
			Use: "skip NAME", Args: command.Args(1, 1), Short: "Count it as applied, and do not run it",
			RunE: settleOnce(agent, true, "%s counts as applied.\n"),
		},
	)
	return cmd
}

// settleOnce returns a command's action. done is printed with the assignment's name.
func settleOnce(agent *cycle.Agent, skip bool, done string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := agent.SettleOnce(cmd.Context(), args[0], skip); err != nil {
			return err
		}
		fmt.Fprintf(agent.Out, done, args[0])
		return nil
	}
}
