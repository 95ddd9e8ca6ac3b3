package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/system/durable"
	"krikri/internal/terminal/command"
)

// stopWithin is how long a temporary agent's runs have to stop in order.
const stopWithin = 5 * time.Second

// temporaryCommand is what play starts for the hosts on its own machine. Standard
// input gives their identities, and its end says that play has gone.
func temporaryCommand(agent *cycle.Agent) *cobra.Command {
	var endingsFD int
	cmd := &cobra.Command{
		Use: "temporary", Hidden: true, Args: command.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The folder is removed whole at the end, so it must be one made for this.
			if entries, err := os.ReadDir(agent.Dir); err != nil || len(entries) != 1 || entries[0].Name() != "stderr" {
				return command.Usage(cmd, "cannot be run by hand: krikri-controller play starts it")
			}
			defer durable.RemoveAll(agent.Dir) //nolint:errcheck // play tries too
			if endingsFD == 0 {
				return errors.New("the krikri-controller on this machine is older than krikri-agent; upgrade it")
			}
			syscall.CloseOnExec(endingsFD)
			endings := os.NewFile(uintptr(endingsFD), "endings")

			ctx, stop := context.WithCancelCause(cmd.Context())
			defer stop(nil)
			done := make(chan error, 1)
			go func() { done <- agent.Temporary(ctx, bufio.NewReader(cmd.InOrStdin()), endings, stop) }()
			<-ctx.Done()
			select {
			case err := <-done:
				return err
			case <-time.After(stopWithin):
				return errors.New("the run did not stop in time")
			}
		},
	}
	cmd.Flags().IntVar(&endingsFD, "endings-fd", 0, "tell this `DESCRIPTOR` of each host whose run is over")
	return cmd
}
