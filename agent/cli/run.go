package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/terminal/command"
)

func run(cmd *cobra.Command, agent *cycle.Agent) error {
	code, err := agent.Run(cmd.Context())
	if err != nil {
		return err
	}
	return command.ExitWith(code)
}

func runCommand(agent *cycle.Agent) *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Args: command.Args(0, 0),
		Short: "Pull, apply, report and exit",
		Long: "Pull, apply, report and exit, with ansible-playbook's output and exit codes.\n" +
			"With the controller away it runs the cached release, and reports later.",
	}
	timer := cmd.Flags().Bool("timer", false, "be quiet, and do nothing if the host is not enrolled or another run is under way")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		agent.Quiet = agent.Quiet || *timer
		agent.Impatient = *timer
		err := run(cmd, agent)
		if *timer && (errors.Is(err, cycle.ErrNotEnrolled) || errors.Is(err, cycle.ErrBusy)) {
			return nil
		}
		return err
	}
	runFlags(cmd, agent)
	return cmd
}

func enrollCommand(agent *cycle.Agent) *cobra.Command {
	var options cycle.EnrollOptions
	var thenRun bool
	cmd := &cobra.Command{
		Use: "enroll TOKEN", Args: command.Args(1, 1),
		Short: "Join a fleet",
		Long:  "Join a fleet with a token from krikri-controller token. Give - to read it from standard input.",
	}
	cmd.Flags().StringVar(&options.Name, "name", "", "the `NAME` to take in a pool (default this machine's host name)")
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace the identity that this host has")
	cmd.Flags().DurationVar(&options.Patience, "wait-for", 3*time.Second, "how long to try a controller that does not answer")
	cmd.Flags().BoolVar(&thenRun, "run", false, "then run at once")
	runFlags(cmd, agent)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !thenRun && (agent.Quiet || agent.Verbosity > 0 || cmd.Flags().Changed("run-timeout")) {
			return command.Usage(cmd, "cannot use --verbose, --quiet or --run-timeout without --run")
		}
		token := args[0]
		if token == "-" {
			line, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 64<<10))
			if err != nil {
				return fmt.Errorf("cannot read the token: %w", err)
			}
			token = string(line)
		}
		credential, err := agent.Enroll(cmd.Context(), token, options)
		if err != nil {
			return err
		}
		if credential.Pool != "" {
			fmt.Fprintf(agent.Out, "Enrolled as %s, in pool %s.\n", credential.Host, credential.Pool)
		} else {
			fmt.Fprintf(agent.Out, "Enrolled as %s.\n", credential.Host)
		}
		if thenRun {
			return run(cmd, agent)
		}
		return nil
	}
	return cmd
}

func watchCommand(agent *cycle.Agent) *cobra.Command {
	var options cycle.WatchOptions
	cmd := &cobra.Command{
		Use: "watch", Args: command.Args(0, 0),
		Short: "Stay up, and run when there is news",
		Long: "Stay up. Run at once when there is a new release, a play, an exec or a parcel, and otherwise at every interval.\n" +
			"SIGTERM stops the current run in order. SIGUSR1 lets it finish first.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Interval < time.Second {
				return command.Usage(cmd, "cannot use an --interval of under a second")
			}
			agent.Quiet = true
			options.DropDir = cmp.Or(options.DropDir, filepath.Join(agent.Dir, "drop"))
			finish, stop := signal.NotifyContext(cmd.Context(), syscall.SIGUSR1)
			defer stop()
			options.Finish = finish
			return agent.Watch(cmd.Context(), options)
		},
	}
	cmd.Flags().DurationVar(&options.Interval, "interval", 5*time.Minute, "the time between runs when there is no news")
	cmd.Flags().StringVar(&options.DropDir, "drop-dir", "", "apply the parcels that appear in `DIR` (default drop in the state folder)")
	timeoutFlag(cmd, agent)
	return cmd
}
