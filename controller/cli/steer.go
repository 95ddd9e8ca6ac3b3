package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/controller/publish"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

const whichRelease = "\nRELEASE is a number, or an assignment's name if that fits only one release. With only one assignment it may be left out."

func haltCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "halt [RELEASE]", Args: command.Args(0, 1), Short: "Stop a release",
		Long: "Stop a release: no further host is admitted, no host repeats it, and runs stop at their next gate." + whichRelease,
	}
	reason := cmd.Flags().String("reason", "", "the `TEXT` to show with the halt")
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		r, err := c.Halt(ctx, optional(args, operator.Latest), *reason)
		if err == nil {
			say(cmd, "Release %d of %s is halted.", r.Number, wording.Title(r.Assignment, r.Mode))
		}
		return err
	})
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume [RELEASE]", Args: command.Args(0, 1), Short: "Let a halted release go on",
		Long: "Let a halted release go on. After a failed wave, the next one opens." + whichRelease,
	}
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		r, err := c.Resume(ctx, optional(args, operator.Latest))
		if err != nil {
			return err
		}
		if r.Halted != "" {
			return fmt.Errorf("release %d halted again at once: %s", r.Number, r.Halted)
		}
		say(cmd, "Release %d of %s goes on.", r.Number, wording.Title(r.Assignment, r.Mode))
		return nil
	})
	return cmd
}

func rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback [RELEASE]", Args: command.Args(0, 1), Short: "Put a release's hosts back on their former one",
		Long: "Halt a release, and publish to each of its hosts, under a new number, the last release before it that was not halted." + whichRelease,
	}
	to := cmd.Flags().Uint64("to", 0, "go back to the release with this `NUMBER`")
	cmd.Flags().Bool("now", false, "skip the gates, so that no host waits for another")
	cmd.Flags().Bool("rerun-once", false, "go back also to a release that was published with --once, which runs it again")
	cmd.Flags().Bool("wait", false, "wait for every host's first run, and print the recap")
	addSigningKeyFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		publisher, err := publisherOf(ctx, c)
		if err != nil {
			return err
		}
		former, err := c.Former(ctx, optional(args, operator.Latest), *to)
		if err != nil {
			return err
		}
		options := publish.RollbackOptions{SkipGates: isSet(cmd, "now"), RerunOnce: isSet(cmd, "rerun-once")}
		published, err := publisher.Rollback(ctx, former, options)
		if err != nil && len(published) > 0 {
			return fmt.Errorf("only %d of %d groups of hosts were rolled back; see krikri-controller releases: %w", len(published), len(former.Publications), err)
		}
		if err != nil {
			return err
		}
		if len(former.Without) > 0 {
			warn(cmd, "These have no such release to go back to, or have a newer one, and stay as they are: %s.", someOf(former.Without))
		}
		return announce(cmd, c, nil, published...)
	})
	return cmd
}

func disableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "disable PATTERN [REASON]", Args: command.Args(1, 2), Short: "Stop hosts from running anything",
		Long: "Stop hosts from running anything, from their next call on. A run that is under way goes on.",
	}
	span := cmd.Flags().Duration("for", 0, "enable them again after this long, such as 2h")
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		disabled := &api.Disabled{Reason: strings.TrimSpace(optional(args[1:], "no reason given"))}
		if cmd.Flags().Changed("for") {
			disabled.Until = time.Now().Add(*span).UTC()
			if *span <= 0 {
				return command.Usage(cmd, "cannot disable hosts --for %s: give a time such as 2h", *span)
			}
		}
		affected, err := c.Disable(ctx, operator.Selection{Pattern: args[0], Disabled: disabled})
		if err != nil {
			return err
		}
		if len(affected.Hosts) == 0 {
			return fmt.Errorf("cannot disable %q: it is a pool with no members", args[0])
		}
		say(cmd, "Disabled %s.", someOf(affected.Hosts))
		return nil
	})
	return cmd
}

func enableCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "enable PATTERN", Args: command.Args(1, 1), Short: "Undo disable"}
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		affected, err := c.Enable(ctx, operator.Selection{Pattern: args[0]})
		if err != nil {
			return err
		}
		if len(affected.Hosts) == 0 {
			say(cmd, "None of those hosts was disabled from here. One that was disabled on the host is enabled there, with krikri-agent enable.")
		} else {
			say(cmd, "Enabled %s.", someOf(affected.Hosts))
		}
		return nil
	})
	return cmd
}
