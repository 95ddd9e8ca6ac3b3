package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"krikri/controller/publish"
	"krikri/controller/server"
)

// addPlaybookFlags adds ansible-playbook's flags to publish.
func addPlaybookFlags(*cobra.Command) {}

// compileForPublish compiles the playbooks in args, and prints the notes on them.
// It sets Content.Check for --check. The caller applies --name.
func compileForPublish(*cobra.Command, []string) (*publish.Content, error) {
	return nil, errors.New("cannot publish: this build has no compiler")
}

// liveCommands returns play and exec. Each takes addLiveFlags, and opens its
// session with liveOptions.
func liveCommands() []*cobra.Command { return nil }

// hooks returns how the server reaches into compiled plays.
func hooks() server.Hooks { return server.Hooks{} }
