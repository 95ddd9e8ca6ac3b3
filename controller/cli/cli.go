// Package cli is the command line of krikri-controller.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/cli/vaultcli"
	"krikri/controller/gates/relay"
	"krikri/internal/diag"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/console"
	"krikri/protocol/release"
)

// New returns the program's commands. version is empty unless a packager set it.
func New(version string) *cobra.Command {
	root := &cobra.Command{
		Use: "krikri-controller", Version: command.Version(version),
		Short: "Publish Ansible playbooks for agents to pull, and see how the fleet stands",
	}
	flags := root.PersistentFlags()
	flags.String("state-dir", command.DefaultStateDir("krikri-controller"), "the `DIR` with the controller's keys and store")
	flags.String("database", "", "keep the store in the PostgreSQL database at this `URL`, which the state folder then remembers")
	flags.String("token-file", "", "reach a controller over HTTPS with the operator token in this `FILE` (or set KRIKRI_OPERATOR_TOKEN)")
	command.Settings{File: "/etc/krikri/controller.yaml", Flags: []string{
		"state-dir", "token-file", "signing-key", "listen", "url", "database", "webhook", "web-cert", "web-key",
		"keep-runs", "keep-runs-for", "keep-runs-size", "keep-releases", "keep-audit-for", "keep-members-for",
	}}.Attach(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Running playbooks:", append([]*cobra.Command{publishCommand()}, liveCommands(root.Version)...)},
		{"Keeping secrets:", []*cobra.Command{vaultcli.New()}},
		{"Seeing the fleet:", []*cobra.Command{recapCommand(), hostsCommand(), historyCommand(), releasesCommand(), showCommand(), activityLogCommand(), webCommand()}},
		{"Steering it:", []*cobra.Command{haltCommand(), resumeCommand(), rollbackCommand(), retireCommand(), disableCommand(), enableCommand(), handlersCommand()}},
		{"Air-gapped hosts:", []*cobra.Command{exportCommand(), importCommand()}},
		{"Running the controller:", []*cobra.Command{serveCommand(), tokenCommand(), revokeCommand(), operatorCommand(), rotateCommand(), backupCommand(), restoreCommand(), moveStoreCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// textFlag returns a flag's value, or "" if the command has no such flag.
func textFlag(cmd *cobra.Command, name string) string {
	if flag := cmd.Flags().Lookup(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

func addSigningKeyFlag(cmd *cobra.Command) {
	cmd.Flags().String("signing-key", "", "sign with the key in this `FILE` (default keys/signing.key in the state folder)")
}

func addWaitForFlag(cmd *cobra.Command) {
	cmd.Flags().Duration("wait-for", release.DefaultWaitFor, "how long to wait for an absent host")
}

func waitFor(cmd *cobra.Command) (time.Duration, error) {
	span, err := cmd.Flags().GetDuration("wait-for")
	if err == nil && span <= 0 {
		err = command.Usage(cmd, "cannot wait --wait-for %s: give a time such as 90s or 15m", span)
	}
	return span, err
}

// connectOptions returns the controller that the command line means.
func connectOptions(cmd *cobra.Command) (options connect.Options, err error) {
	options = connect.Options{Token: os.Getenv("KRIKRI_OPERATOR_TOKEN"), SigningKey: textFlag(cmd, "signing-key"), Database: textFlag(cmd, "database")}
	// The variable goes before a file that only the settings name, and the flag before both.
	path := textFlag(cmd, "token-file")
	fileComesFirst := options.Token == "" || cmd.Flags().Changed("token-file")
	if path != "" && fileComesFirst {
		data, err := os.ReadFile(path)
		if err != nil {
			return options, fmt.Errorf("cannot read the operator token: %w", err)
		}
		options.Token = strings.TrimSpace(string(data))
		if options.Token == "" {
			return options, fmt.Errorf("cannot read the operator token: %q is empty", path)
		}
	}
	options.StateDir, err = command.Absolute("state-dir", textFlag(cmd, "state-dir"))
	return options, err
}

// addLiveFlags adds the flags that liveOptions reads.
func addLiveFlags(cmd *cobra.Command) {
	addSigningKeyFlag(cmd)
	addWaitForFlag(cmd)
}

// liveOptions returns the session that the command line of play or exec means.
func liveOptions(cmd *cobra.Command) (relay.Options, error) {
	options, err := connectOptions(cmd)
	if err != nil {
		return relay.Options{}, err
	}
	span, err := waitFor(cmd)
	if span == release.DefaultWaitFor && !cmd.Flags().Changed("wait-for") {
		span = 0
	}
	return relay.Options{StateDir: options.StateDir, Token: options.Token, SigningKey: options.SigningKey, Database: options.Database, WaitFor: span}, err
}

// operation is the body of a command that calls the operator API.
type operation func(ctx context.Context, c *connect.Controller, args []string) error

// connected runs an operation on a controller that exists.
func connected(run operation) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error { return withController(cmd, args, false, run) }
}

// withController runs an operation. With create, an empty state folder is set up.
func withController(cmd *cobra.Command, args []string, create bool, run operation) error {
	options, err := connectOptions(cmd)
	if err != nil {
		return err
	}
	c, err := connect.Open(options, create)
	if err != nil {
		return err
	}
	if err := run(cmd.Context(), c, args); err != nil {
		_ = c.Close() // the first error is the one to tell
		return err
	}
	return c.Close()
}

func consoleOf(cmd *cobra.Command) *console.Console {
	return console.New(console.Options{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()})
}

func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
}

func warn(cmd *cobra.Command, format string, args ...any) {
	consoleOf(cmd).Warn(diag.Errorf(diag.Pos{}, format, args...))
}

// localOnly refuses an operator token, for a command that works on the state folder itself.
func localOnly(cmd *cobra.Command) (dir string, err error) {
	if cmd.Flags().Changed("token-file") {
		return "", errors.New("cannot use --token-file here: " + cmd.CommandPath() + " works on the state folder, on the controller's machine")
	}
	return command.Absolute("state-dir", textFlag(cmd, "state-dir"))
}

// family returns a command that only holds others.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(members...)
	return cmd
}

func listFlag(cmd *cobra.Command, name string) []string {
	list, _ := cmd.Flags().GetStringArray(name)
	return list
}

func isSet(cmd *cobra.Command, name string) bool { return textFlag(cmd, name) == "true" }
