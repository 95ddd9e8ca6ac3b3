// Package module is the contract between the agent and a plugin process: one
// Go interface on both sides of the gRPC connection.
package module

import (
	"context"
	"errors"
	"io"

	"krikri/internal/ansible/become"
	"krikri/internal/value"
)

// ErrUnknown is the error, perhaps wrapped, for a module that a runner does not have.
var ErrUnknown = errors.New("no such module")

// LostError is the error of a call whose process has ended in the middle of it. The module may
// have made its change.
type LostError string

func (e LostError) Error() string { return string(e) }

// ExceptionPrefix starts the message of a failure that its module did not word itself.
const ExceptionPrefix = "Task failed: Module failed: "

// Runner runs modules.
type Runner interface {
	// Run runs one module to its end. A module that fails, also for bad
	// arguments, returns a Result with Failed set. An error means that there is
	// no result: the module is unknown, the plugin died, or ctx ended.
	Run(ctx context.Context, call *Call, host Host) (*Result, error)
}

// Call asks for one run of a module.
type Call struct {
	Module string      `cbor:"1,keyasint"`           // the full name, such as ansible.builtin.copy
	Args   *value.Dict `cbor:"2,keyasint,omitempty"` // rendered; free-form text is under _raw_params
	// Written is the module's name as messages quote it: as the task spelled it,
	// or ansible.legacy.NAME when an action calls it.
	Written   string   `cbor:"3,keyasint,omitempty"`
	Check     bool     `cbor:"4,keyasint,omitempty"`
	Diff      bool     `cbor:"5,keyasint,omitempty"`
	NoLog     bool     `cbor:"6,keyasint,omitempty"`
	Verbosity int      `cbor:"7,keyasint,omitempty"`
	Env       []string `cbor:"8,keyasint,omitempty"` // the environment keyword, as NAME=value
	// Dir is the working folder. Empty means the user's home, as after a login.
	Dir string `cbor:"9,keyasint,omitempty"`
	// Address is the host's address when its connection is not local. Then raw
	// and script run on a terminal, as they did over SSH.
	Address string `cbor:"10,keyasint,omitempty"`
	// Vendored lists the URLs of which the release has a copy. Host.Open gives each by that name.
	Vendored []string `cbor:"20,keyasint,omitempty"`
	// Program is the plugin that has the module, or nil for the agent's own. It stays in the agent.
	Program *Program `cbor:"-"`
	// Become is the way to the user whom the module runs as. It stays in the agent.
	Become become.Way `cbor:"-"`
	// AsLogin has the module run without become, and InForeground without async. An action
	// plugin decides both for each of its calls. They stay in the agent.
	AsLogin      bool `cbor:"-"`
	InForeground bool `cbor:"-"`
	// NoInvocation is set if nothing will read the result's Invocation, so it may be left out.
	NoInvocation bool `cbor:"11,keyasint,omitempty"`
	// NoFields is set if nothing will read its Fields, unless it fails or they hold facts.
	NoFields bool `cbor:"12,keyasint,omitempty"`
	// JobKey is set for a background job whose result is to be sealed, and to read such a result.
	JobKey *JobKey `cbor:"13,keyasint,omitempty"`
}

// PythonVariable holds the play's ansible_python_interpreter, in a Call's Env.
const PythonVariable = "KRIKRI_PYTHON"

// Host is what a running module may ask of the agent.
type Host interface {
	// Open streams a file that the task's action offered under name.
	Open(name string) (io.ReadCloser, error)
	// Create streams a file to the action, which expects one under name. The
	// file is complete once Close returns nil.
	Create(name string) (io.WriteCloser, error)
	// WillChange announces the module's first change. It returns once the agent
	// has made the task's position durable; after an error, change nothing.
	WillChange() error
	// Transcript adds a terminal's output to the run's log.
	Transcript(output []byte)
}

// Supervisor is a Host that ends a module's commands if the module's own process dies.
type Supervisor interface {
	// Supervise names a process group that the module waits for, until release is called.
	Supervise(group int) (release func())
}

// Result is what a module or an action answers.
type Result struct {
	Changed bool `cbor:"1,keyasint,omitempty"`
	Failed  bool `cbor:"2,keyasint,omitempty"`
	Skipped bool `cbor:"3,keyasint,omitempty"`
	// Fields holds the other keys that register stores, in order: msg, rc, diff,
	// ansible_facts and the module's own.
	Fields *value.Dict `cbor:"4,keyasint,omitempty"`
	// Invocation holds the arguments after validation, with defaults, and with
	// no_log parameters masked.
	Invocation   *value.Dict   `cbor:"5,keyasint,omitempty"`
	Warnings     []string      `cbor:"6,keyasint,omitempty"`
	Deprecations []Deprecation `cbor:"7,keyasint,omitempty"`
	// Cause is the detail that follows msg in a failure's error block.
	Cause string `cbor:"8,keyasint,omitempty"`
}

// Deprecation warns of something that a later Ansible drops.
type Deprecation struct {
	Msg        string `cbor:"1,keyasint,omitempty"`
	Version    string `cbor:"2,keyasint,omitempty"`
	Collection string `cbor:"3,keyasint,omitempty"` // empty for ansible-core
	Help       string `cbor:"4,keyasint,omitempty"` // what to do instead
	Date       string `cbor:"5,keyasint,omitempty"` // set in place of Version
}

// Set gives a field a value and returns r.
func (r *Result) Set(key string, v value.Value) *Result {
	if r.Fields == nil {
		r.Fields = value.NewDict()
	}
	r.Fields.Set(key, v)
	return r
}

// Fail returns a failed result with a message.
func Fail(msg string) *Result { return (&Result{Failed: true}).Set("msg", value.Str(msg)) }
