package sdk

import (
	"os"
	"path/filepath"

	"krikri/protocol/plugin"
)

// Serve makes this process a plugin that offers some modules. It is all that a
// plugin's main function has to call, and it never returns.
func Serve(modules ...*Module) {
	// Started by a descriptor, the process would be named after its number.
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	runner := NewRunner(append(modules[:len(modules):len(modules)], startJobModule())...)
	if os.Getenv(jobVariable) != "" {
		os.Exit(runJob(runner))
	}
	sweepTemp()
	plugin.Serve(runner)
}
