// Package cli is the command line of krikri-agent.
package cli

import (
	"github.com/spf13/cobra"

	"krikri/agent/cycle"
	"krikri/internal/terminal/command"
)

// New returns the program's commands. version is empty unless a packager set it.
func New(runner cycle.Runner, version string) *cobra.Command {
	agent := &cycle.Agent{Runner: runner, Version: command.Version(version)}
	root := &cobra.Command{
		Use: "krikri-agent", Version: agent.Version,
		Short: "Pull this host's share of the fleet's playbooks, apply it and report",
	}
	root.PersistentFlags().StringVar(&agent.Dir, "state-dir", command.DefaultStateDir("krikri-agent"), "keep the identity, releases and reports in `DIR`")
	command.Settings{File: "/etc/krikri/agent.yaml", Flags: []string{"state-dir", "interval", "drop-dir", "run-timeout"}}.Attach(root)
	settle := root.PersistentPreRunE
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := settle(cmd, args); err != nil {
			return err
		}
		if agent.RunTimeout < 0 {
			return command.Usage(cmd, "cannot use a negative --run-timeout")
		}
		agent.Out = cmd.OutOrStdout()
		agent.Err = cmd.ErrOrStderr()
		agent.Dir, err = command.Absolute("state-dir", agent.Dir)
		return err
	}
	root.AddCommand(
		enrollCommand(agent), runCommand(agent), watchCommand(agent), temporaryCommand(agent),
		applyCommand(agent), exportCommand(agent), statusCommand(agent), disableCommand(agent), enableCommand(agent),
		handlersCommand(agent), onceCommand(agent), logCommand(agent),
	)
	return root
}

// runFlags adds the flags of a command that runs releases.
func runFlags(cmd *cobra.Command, agent *cycle.Agent) {
	cmd.Flags().CountVarP(&agent.Verbosity, "verbose", "v", "show more; up to -vvv")
	cmd.Flags().BoolVarP(&agent.Quiet, "quiet", "q", false, "print one line a run, which never holds a secret, in place of Ansible's output")
	timeoutFlag(cmd, agent)
}

func timeoutFlag(cmd *cobra.Command, agent *cycle.Agent) {
	cmd.Flags().DurationVar(&agent.RunTimeout, "run-timeout", cycle.DefaultRunTimeout, "fail a run that takes longer, after its rescue and always tasks")
}
