package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/terminal/command"
)

func applyCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply FILE", Args: command.Args(1, 1), Short: "Verify a parcel of releases, and run them",
		Long: "Verify a parcel from krikri-controller export, and run its releases. Later runs go on converging on them.",
		RunE: func(cmd *cobra.Command, args []string) error {
			bar := command.NewProgress(agent.Err, "Verifying")
			code, err := agent.Apply(cmd.Context(), args[0], func(done, total int64) {
				bar.Update(done, total)
				if done == total {
					bar.Done()
				}
			})
			if err != nil {
				bar.Done()
				return err
			}
			return command.ExitWith(code)
		},
	}
	runFlags(cmd, agent)
	return cmd
}

func exportCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{Use: "export -o FILE", Args: command.Args(0, 0), Short: "Write the undelivered reports as a parcel, for krikri-controller import"}
	path := command.OutputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		n, err := agent.Export(*path)
		if err == nil {
			fmt.Fprintf(agent.Out, "Wrote %s; reports: %d.\n", *path, n)
		}
		return err
	}
	return cmd
}
