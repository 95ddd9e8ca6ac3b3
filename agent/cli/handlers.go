package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/terminal/command"
)

func handlersCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{
		Use: "handlers", Args: cobra.NoArgs, Short: "Have pending handlers run, or drop them",
		Long: "A handler is pending if it was notified, and a failure or a kill kept it from running. status lists them.\n" +
			"Without a HANDLER, a command is for all of them.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "run [HANDLER]", Args: command.Args(0, 1), Short: "Have pending handlers run in the next run, whatever they wait for",
			RunE: decideHandlers(agent, false, "Pending handlers that the next run is to run: %d. krikri-agent run starts one.\n"),
		},
		&cobra.Command{
			Use: "drop [HANDLER]", Args: command.Args(0, 1), Short: "Forget pending handlers, and do not run them",
			RunE: decideHandlers(agent, true, "Pending handlers dropped: %d.\n"),
		},
	)
	return cmd
}

// decideHandlers returns a command's action. done is printed with the number of handlers.
func decideHandlers(agent *cycle.Agent, drop bool, done string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		count, err := agent.DecideHandlers(cmd.Context(), strings.Join(args, ""), drop)
		if err != nil {
			return err
		}
		if count == 0 {
			return errors.New("cannot find such a pending handler; krikri-agent status lists them")
		}
		fmt.Fprintf(agent.Out, done, count)
		return nil
	}
}
