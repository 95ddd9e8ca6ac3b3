package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/internal/system/durable"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
	"krikri/protocol/wire"
)

// stopWithin is how long a temporary agent's run has to stop in order.
const stopWithin = 5 * time.Second

// temporaryCommand is what play starts for a host on its own machine. Standard
// input gives the identity, and its end says that play has gone.
func temporaryCommand(agent *cycle.Agent) *cobra.Command {
	return &cobra.Command{
		Use: "temporary", Hidden: true, Args: command.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The folder is removed whole at the end, so it must be one made for this.
			if entries, err := os.ReadDir(agent.Dir); err != nil || len(entries) != 1 || entries[0].Name() != "stderr" {
				return command.Usage(cmd, "cannot be run by hand: krikri-controller play starts it")
			}
			defer durable.RemoveAll(agent.Dir) //nolint:errcheck // play tries too
			input := bufio.NewReader(cmd.InOrStdin())
			identity, err := readIdentity(input)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithCancelCause(cmd.Context())
			defer cancel(nil)
			go func() {
				_, _ = io.Copy(io.Discard, input)
				cancel(job.ErrEnded)
			}()
			done := make(chan error, 1)
			go func() { done <- agent.Temporary(ctx, identity) }()
			select {
			case err := <-done:
				return err
			case <-ctx.Done():
			}
			select {
			case err := <-done:
				return err
			case <-time.After(stopWithin):
				return errors.New("the run did not stop in time")
			}
		},
	}
}

func readIdentity(input *bufio.Reader) (*api.Identity, error) {
	var size uint16
	if _, err := fmt.Fscanln(input, &size); err != nil {
		return nil, fmt.Errorf("cannot read the temporary identity: %w", err)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(input, data); err != nil {
		return nil, fmt.Errorf("cannot read the temporary identity: %w", err)
	}
	var identity api.Identity
	return &identity, wire.Decode(data, &identity)
}
