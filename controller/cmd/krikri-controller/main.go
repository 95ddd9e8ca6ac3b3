// Command krikri-controller publishes Ansible playbooks, and serves them to agents.
package main

import (
	"os"

	"krikri/controller/cli"
	"krikri/internal/terminal/command"
)

// version is set by the packager, with -ldflags "-X main.version=...".
var version string

func main() { os.Exit(command.Main(cli.New(version))) }
