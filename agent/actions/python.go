package actions

import (
	"context"
	"os"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/module"
)

// namePython tells the module which interpreter the play chose, if it chose one.
func namePython(t *Task) error {
	chosen, defined, err := t.Run.Var(magic.PythonInterpreter)
	if err != nil {
		return err
	}
	if defined && !lacksControlPython(t, chosen) {
		t.Python = value.Text(chosen)
	}
	if t.Python != "" && !strings.HasPrefix(t.Python, "auto") {
		setting := module.PythonVariable + "=" + strings.TrimPrefix(t.Python, "/usr/bin/env ")
		t.Env = append(slices.Clip(t.Env), setting)
	}
	return nil
}

// lacksControlPython reports whether a task with a local connection asks for the control
// machine's Python, on a host that stands in for that machine and has none at that path.
func lacksControlPython(t *Task, chosen value.Value) bool {
	isLocal := t.Address == ""
	controls, _, _ := t.Run.Var(magic.PlaybookPython)
	if !isLocal || !value.Equal(chosen, controls) {
		return false
	}
	_, err := os.Stat(value.Text(chosen))
	return err != nil
}

// withPython runs a module that describes or uses the host's Python.
func withPython(ctx context.Context, t *Task) (*module.Result, error) {
	if err := namePython(t); err != nil {
		return nil, err
	}
	return t.Run.Module(ctx, &t.Call, Streams{})
}
