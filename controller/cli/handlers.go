package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
)

func handlersCommand() *cobra.Command {
	cmd := family("handlers", "Have hosts' pending handlers run, or drop them",
		&cobra.Command{
			Use: "run PATTERN [HANDLER]", Args: command.Args(1, 2), Short: "Have pending handlers run in each host's next run, whatever they wait for",
			RunE: decideHandlers(false, "The next run is to run the pending handlers of %s."),
		},
		&cobra.Command{
			Use: "drop PATTERN [HANDLER]", Args: command.Args(1, 2), Short: "Have hosts forget pending handlers, and not run them",
			RunE: decideHandlers(true, "The pending handlers of %s are dropped when each next calls."),
		},
	)
	cmd.Long = "A handler is pending if it was notified, and a failure or a kill kept it from running. recap lists them.\n" +
		"Without a HANDLER, a command is for all that the hosts have told of so far."
	return cmd
}

// decideHandlers returns a command's action. done is printed with the hosts.
func decideHandlers(drop bool, done string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return withController(cmd, args, false, func(ctx context.Context, c *connect.Controller, args []string) error {
			affected, err := c.DecideHandlers(ctx, operator.Selection{Pattern: args[0], Handler: optional(args[1:], "")}, drop)
			if err != nil {
				return err
			}
			if len(affected.Hosts) == 0 {
				return errors.New("cannot find such a pending handler on those hosts; krikri-controller recap lists them")
			}
			say(cmd, done, someOf(affected.Hosts))
			return nil
		})
	}
}

// printPendingHandlers tells of each pending handler once, with the hosts that have it.
func printPendingHandlers(cmd *cobra.Command, standings []operator.Standing) {
	var headings []string
	hosts := map[string][]string{}
	for _, s := range standings {
		for _, handler := range s.PendingHandlers {
			heading := "PENDING in " + wording.Title(s.Assignment, s.Mode) + ": " + handler.String()
			known := hosts[heading]
			if known == nil {
				headings = append(headings, heading)
			}
			if known == nil || known[len(known)-1] != s.Host {
				hosts[heading] = append(known, s.Host)
			}
		}
	}
	for _, heading := range headings {
		say(cmd, "%s\n  on %s\n", heading, someOf(hosts[heading]))
	}
	if len(headings) > 0 {
		say(cmd, "To have pending handlers run, or to drop them, see krikri-controller handlers --help.")
	}
}
