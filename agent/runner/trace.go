package runner

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/agent/executor"
	"krikri/internal/diag"
)

// traceVariables notes the variables that the run reads, if KRIKRI_TRACE_VARIABLES
// names a folder. The function that it returns writes them to the host's file there.
func (r *run) traceVariables() (write func()) {
	folder := os.Getenv("KRIKRI_TRACE_VARIABLES")
	if folder == "" {
		return func() {}
	}
	lines := map[string]bool{}
	r.config.Trace = func(host, name string, source executor.Source) {
		lines[fmt.Sprintln(host, name, source)] = true
	}
	return func() {
		text := strings.Join(slices.Sorted(maps.Keys(lines)), "")
		if err := os.WriteFile(filepath.Join(folder, r.Host), []byte(text), 0o600); err != nil {
			r.console.Warn(diag.Errorf(diag.Pos{}, "cannot write to the folder that KRIKRI_TRACE_VARIABLES names: %v", err))
		}
	}
}
