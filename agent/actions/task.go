package actions

import (
	"context"
	"fmt"
	"io"
	"time"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Action runs one try of a task.
type Action func(ctx context.Context, t *Task) (*module.Result, error)

// Task is what an action knows of its task.
type Task struct {
	// Call is the task as a module would get it. An action may change it.
	module.Call
	// Unread is set if nothing will look at the result's fields, unless the task fails.
	Unread bool
	// Compiled is the task as its author wrote it. Role is its role, or nil.
	Compiled *play.Task
	Role     *play.Role
	// Host is the task's inventory_hostname.
	Host string
	// Delegate is the host that runs the task, if that is another.
	Delegate string
	Files    control.Search
	// Copies holds the path of each source that has been brought to this host for the
	// task, by the name that the task gives it.
	Copies map[string]string
	// Python is the interpreter that the configuration names, if it names one.
	Python string
	// MergeHashes is set under hash_behaviour=merge.
	MergeHashes bool
	// Config holds the settings of ansible.cfg, by the names that the config lookup takes.
	Config *value.Dict
	// Library finds the modules that are files.
	Library *python.Library
	// Helper runs action plugins, and Login is what only they need to know.
	Helper *helper.Helper
	Login  Login
	// Templates evaluates templates and conditions with the task's variables.
	Templates *jinja.Context
	Run       Run
	Play      Play

	// Notes is filled in by the action.
	Notes Notes
}

// Notes is what an action tells the executor besides its result.
type Notes struct {
	// Verbose has the console show the result's fields at any verbosity.
	Verbose bool
	// AlwaysShown names a field that the console shows even if it hides others of that name.
	AlwaysShown string
	// HoldsSecrets is set if the result has secret values that carry their own marks.
	HoldsSecrets bool
	// OpenedVault is set if it has the variables of a file that is vaulted as a whole, and so is not shown.
	OpenedVault bool
	// Cacheable has the result's variables stored as facts too.
	Cacheable bool
	// OwnFailure is set if a failure counts as the action's, though a module ran.
	OwnFailure bool
}

// Streams is the files that an action exchanges with its module, by name.
// Either function may be nil.
type Streams struct {
	Open   func(name string) (io.ReadCloser, error)
	Create func(name string) (io.WriteCloser, error)
}

// Run is what an action may ask for its own task.
type Run interface {
	// Module runs a module as the task's user.
	Module(ctx context.Context, call *module.Call, streams Streams) (*module.Result, error)
	// Ends reports whether an error of Module ends the task or the run, so that no action may go on after it.
	Ends(err error) bool
	// Job prepares a call that is to run in the background and change nothing.
	Job(call *module.Call, limit time.Duration) (*Job, error)
	// Defaults returns args laid over the module_defaults for another module.
	Defaults(module string, args *value.Dict) (*value.Dict, error)
	// Var returns a variable, rendered. Facts are those of the host that the task
	// runs on, which under delegate_to is the delegate.
	Var(name string) (v value.Value, defined bool, err error)
	// Template renders the template file at path as the template module does.
	// options holds those of the module's arguments that shape the rendering.
	Template(path string, options *value.Dict) (string, error)
	// UsedSecret marks the task's result as secret, with no word of what the secret is. Secret reports whether it is marked.
	UsedSecret()
	Secret() bool
	// JobKey returns the key of a background job's result, or nil if this agent keeps no keys.
	JobKey(salt string) *module.JobKey
	// Warn adds a warning to the task's result.
	Warn(msg string)
	// Reboots returns the run's record of reboots, as this task sees it.
	Reboots() Reboots
}

// Play is what an action may do to the play around its task.
type Play interface {
	// Emit shows something while the task still runs.
	Emit(e event.Event)
	// WarnTemplateErrors explains the notes that a lenient rendering left in its text.
	WarnTemplateErrors(problems []*diag.Error, secret bool)
	// LoadVars returns the variables of a file of the project, or of the host.
	LoadVars(path string) (*value.Dict, error)
	// ChangeInventory reports whether the change has changed anything.
	ChangeInventory(ctx context.Context, change gate.InventoryChange) (bool, error)
	// Pause has the operator's terminal hold the task of an ID, if there is a terminal.
	Pause(task int, pause gate.Pause) (*gate.Typed, error)
	// AddTotal counts a call of set_stats.
	AddTotal(total gate.Total)
}

// UnreachableError is a failure to reach the host that a task is for.
type UnreachableError struct{ Reason string }

func (u *UnreachableError) Error() string { return "Task failed: " + u.Reason }

func (t *Task) traits() catalog.Traits { return catalog.Of(t.Module) }

// sendsSource reports whether the task's source is a file of the control machine.
func (t *Task) sendsSource() bool {
	return t.traits().SendsSource(catalog.Rendered(t.Args)) == catalog.Yes
}

// findSource returns the path at which to read a file that the task names.
func (t *Task) findSource(name string) (string, error) {
	if path, isCopied := t.Copies[name]; isCopied {
		return path, nil
	}
	return t.FindSource(name)
}

// legacyCall returns the task's call, under the name that Ansible's action gives its module.
func (t *Task) legacyCall() *module.Call {
	call := t.Call
	call.Written = fqcn.Legacy + fqcn.Short(call.Module)
	return &call
}

// refusef returns the failed result with which an action refuses its arguments.
func refusef(format string, args ...any) (*module.Result, error) {
	return module.Fail(fmt.Sprintf(format, args...)), nil
}

// failf returns the error for arguments that an action cannot start on.
func failf(format string, args ...any) error { return diag.Errorf(diag.Pos{}, format, args...) }

// get returns an entry of a dict, or None.
func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}

// getText returns an entry as text. One that is missing or None is empty.
func getText(d *value.Dict, key string) string {
	v := get(d, key)
	if value.IsNone(v) {
		return ""
	}
	return value.Text(v)
}

// without returns a copy of args that lacks the given names.
func without(args *value.Dict, names ...string) *value.Dict {
	rest := args.Clone()
	for _, name := range names {
		rest.Delete(name)
	}
	return rest
}

// Sleep waits for d. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
