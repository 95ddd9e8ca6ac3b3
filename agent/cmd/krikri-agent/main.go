// Command krikri-agent pulls a host's releases, applies them and reports. It also
// starts itself as the plugin process that runs modules.
package main

import (
	"context"
	"os"

	"krikri/agent/cli"
	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/internal/command"
	"krikri/modules"
)

// version is set by the packager, with -ldflags "-X main.version=...".
var version string

func main() {
	if len(os.Args) == 2 && os.Args[1] == "plugin" {
		modules.Serve()
	}
	// Runner also takes Saved and Facts.
	runner := cycle.Runner{Run: func(context.Context, job.Job) job.Outcome {
		return job.Outcome{State: job.Failed, Reason: "this build has no runner", ExitCode: 1}
	}}
	os.Exit(command.Main(cli.New(runner, version)))
}
