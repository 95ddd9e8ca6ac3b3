// Package actions holds the half of a task that runs in the agent, before or in
// place of a module: finding a source file, rendering a template, choosing a
// package manager.
package actions

import (
	"context"
	"fmt"
	"io"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/module"
)

// Action runs one attempt at a task. A failure that Ansible's action returns is
// a failed result; one that it raises is an error, which is never retried.
type Action func(ctx context.Context, t *Task) (*module.Result, error)

// Task is what an action knows of its task.
type Task struct {
	// Call is the task as a module would get it. An action may change it.
	module.Call
	// Unread is what NoFields may be in a call whose result is the task's, as it is.
	Unread bool
	Origin diag.Pos
	Host   string // inventory_hostname
	// Delegate is the host that runs the task, if that is another.
	Delegate string
	Files    project.Search
	// Python is the interpreter that the configuration names, if it names one.
	Python string
	Run    Run
}

// Streams is the files that an action exchanges with its module, by name.
// Either function may be nil.
type Streams struct {
	Open   func(name string) (io.ReadCloser, error)
	Create func(name string) (io.WriteCloser, error)
}

// Run is what an action may ask of the run that it is part of.
type Run interface {
	// Module runs a module as the task's user.
	Module(ctx context.Context, call *module.Call, streams Streams) (*module.Result, error)
	// Defaults returns args laid over the module_defaults for another module.
	Defaults(module string, args *value.Dict) (*value.Dict, error)
	// Var returns a variable, rendered. Facts are those of the host that the task
	// runs on, which under delegate_to is the delegate.
	Var(name string) (v value.Value, defined bool, err error)
	// Template renders the template file at path as the template module does.
	// options holds those of the module's arguments that shape the rendering.
	Template(path string, options *value.Dict) (string, error)
	// UsedSecret marks the task's result as secret.
	UsedSecret()
	// Warn shows a warning, once in a run.
	Warn(msg string)
}

// refusef is an action's verdict on its arguments.
func refusef(format string, args ...any) (*module.Result, error) {
	return module.Fail(fmt.Sprintf(format, args...)), nil
}

// failf is the error for arguments that an action cannot start on.
func failf(format string, args ...any) error { return diag.Errorf(diag.Pos{}, format, args...) }

// legacy returns the task's call, under the name that Ansible's action gives its module.
func legacy(t *Task) *module.Call {
	call := t.Call
	call.Written = "ansible.legacy." + call.Module[strings.LastIndexByte(call.Module, '.')+1:]
	return &call
}
