// Command krikri-agent pulls a host's releases, applies them and reports. It also
// starts itself as the plugin process that runs modules.
package main

import (
	"os"

	"krikri/agent/cli"
	"krikri/agent/cycle"
	"krikri/agent/plugins"
	"krikri/agent/runner"
	"krikri/internal/terminal/command"
	"krikri/modules"
)

// version is set by the packager, with -ldflags "-X main.version=...".
var version string

func main() {
	if len(os.Args) == 2 && os.Args[1] == "plugin" {
		modules.Serve()
	}
	if len(os.Args) == 3 && os.Args[1] == plugins.LimitedCommand {
		plugins.ExecLimited(os.Args[2])
	}
	process := &runner.Process{}
	jobs := cycle.Runner{
		Run: process.Run, Prepare: process.Prepare, Together: runner.Together, Serve: runner.Serve,
		Saved: runner.Saved, Pending: runner.Pending, Facts: runner.Facts,
	}
	os.Exit(command.Main(cli.New(jobs, version)))
}
