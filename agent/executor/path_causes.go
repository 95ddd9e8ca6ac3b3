package executor

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"krikri/internal/value"
	"krikri/protocol/module"
)

const placeholderCure = `A file of the project that gives "No such device or address" is one that the release withholds, ` +
	`such as a file that git ignores. If the task makes that file, remove it where you publish. If it reads it, publish with --include.`

// addPathCause adds the likely cause to a module's failure, if that lies in where the project is.
func (a *actionRun) addPathCause(call *module.Call, answer *module.Result) {
	if !answer.Failed || answer.Cause != "" || call.NoLog {
		return
	}
	machine := a.run.fleet.Control
	switch {
	case a.link.local || machine.ShowsCopy:
		if machine.Tree.Checkout && hasOpenedSocket(answer) {
			answer.Set("msg", value.Str(value.Text(get(answer.Fields, "msg"))+". "+placeholderCure))
		}
	case !a.Secret():
		for _, path := range machine.ProjectPathsIn(moduleArguments(call)) {
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				answer.Cause = path + " is a path of the control machine, and this host has nothing there. " +
					"Send the file with copy or script, or publish with --localhost each, so that each host has the project."
				return
			}
		}
	}
}

// hasOpenedSocket reports whether a result tells of the error that opening a placeholder gives.
func hasOpenedSocket(answer *module.Result) bool {
	for _, field := range []string{"stderr", "stdout", "msg"} {
		if strings.Contains(strings.ToLower(value.Text(get(answer.Fields, field))), syscall.ENXIO.Error()) {
			return true
		}
	}
	return false
}
