// Package event describes what happens in a run. The executor emits events, and
// the console, the spooled report and the recap are all views of them.
package event

import (
	"time"

	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/value"
)

// Event is one happening on one host. Exactly one of its pointers is set.
type Event struct {
	Play     *Play     `cbor:"1,keyasint,omitempty"`
	Task     *Task     `cbor:"2,keyasint,omitempty"`
	Item     *Result   `cbor:"3,keyasint,omitempty"` // one item of a loop ended
	Result   *Result   `cbor:"4,keyasint,omitempty"` // the task ended
	Retry    *Retry    `cbor:"5,keyasint,omitempty"`
	Included *Included `cbor:"6,keyasint,omitempty"`
	Notice   *Notice   `cbor:"7,keyasint,omitempty"`
	Async    *Async    `cbor:"8,keyasint,omitempty"`
	Terminal *Terminal `cbor:"9,keyasint,omitempty"`
}

// Sink receives a host's events in order.
type Sink interface {
	Emit(Event)
}

// Play is the start of a play, or of one of its batches.
type Play struct {
	Name    string   `cbor:"1,keyasint,omitempty"`
	Origin  diag.Pos `cbor:"2,keyasint,omitzero"`
	NoHosts bool     `cbor:"3,keyasint,omitempty"` // its pattern matched no host
	Check   bool     `cbor:"4,keyasint,omitempty"`
	Free    bool     `cbor:"5,keyasint,omitempty"` // its hosts do not keep in step
	Index   int      `cbor:"6,keyasint,omitempty"` // its place in the playbook
}

// Task is the start of a task or handler.
type Task struct {
	Name    string   `cbor:"1,keyasint,omitempty"` // rendered, with its role
	Action  string   `cbor:"2,keyasint,omitempty"`
	Origin  diag.Pos `cbor:"3,keyasint,omitzero"`
	Handler bool     `cbor:"4,keyasint,omitempty"`
	Check   bool     `cbor:"5,keyasint,omitempty"`
	// Unrendered is the name as written, set when rendering it used a secret.
	Unrendered string `cbor:"6,keyasint,omitempty"`
	// Meta is set for a meta task, whose banner prints even when results are hidden.
	Meta bool `cbor:"7,keyasint,omitempty"`
	// Details is nil unless the operator's callbacks need it. It is never stored.
	Details *TaskDetails `cbor:"20,keyasint,omitempty"`
}

// TaskDetails is what callbacks can ask of a task beyond its banner.
type TaskDetails struct {
	// Name is rendered, and lacks the role. It is empty if the task has none.
	Name   string `cbor:"1,keyasint,omitempty"`
	Module string `cbor:"2,keyasint,omitempty"` // the full name
	// Args and Loop are as written, without their secrets. A task with no_log has no Args.
	Args  *value.Dict `cbor:"3,keyasint,omitempty"`
	Loop  value.Box   `cbor:"4,keyasint,omitzero"`
	Tags  []string    `cbor:"5,keyasint,omitempty"`
	NoLog bool        `cbor:"6,keyasint,omitempty"`

	Role           string `cbor:"7,keyasint,omitempty"`
	RoleCollection string `cbor:"8,keyasint,omitempty"`
	RolePath       string `cbor:"9,keyasint,omitempty"`
}

// Status is how a task or item ended.
type Status uint8

// The statuses. Their numbers are stored.
const (
	OK Status = iota
	Changed
	Skipped
	Failed
	Unreachable
)

// Result is the end of the current task, or of one of its items.
type Result struct {
	Status Status `cbor:"1,keyasint,omitempty"`
	// Fields is the result as the console shows it.
	Fields *value.Dict `cbor:"2,keyasint,omitempty"`
	// Error explains a failure.
	Error    *diag.Error `cbor:"3,keyasint,omitempty"`
	Label    string      `cbor:"4,keyasint,omitempty"` // an item's
	Delegate string      `cbor:"5,keyasint,omitempty"`
	// Diff is what the module gave for --diff, if the task ran in diff mode.
	Diff     value.Box     `cbor:"6,keyasint,omitzero"`
	Ignored  bool          `cbor:"7,keyasint,omitempty"`
	Rescued  bool          `cbor:"8,keyasint,omitempty"`
	Looped   bool          `cbor:"9,keyasint,omitempty"`  // each item has had an event of its own
	Verbose  bool          `cbor:"10,keyasint,omitempty"` // show Fields at any verbosity, as debug does
	Silent   bool          `cbor:"11,keyasint,omitempty"` // no status line, as for an include
	NoLog    bool          `cbor:"12,keyasint,omitempty"` // Fields is already censored
	Secret   bool          `cbor:"13,keyasint,omitempty"` // the task used a secret
	Duration time.Duration `cbor:"14,keyasint,omitempty"`
	// Whole is the result as callbacks get it, but for a loop's results, which have had events
	// of their own. It is nil unless the operator's callbacks need it, and is never stored.
	Whole *value.Dict `cbor:"20,keyasint,omitempty"`
	// Used is what a task that used a secret has made of it, or nil. It stays in the agent.
	Used *masking.Used `cbor:"-"`
}

// Retry is an attempt that did not meet the task's until condition.
type Retry struct {
	Left int `cbor:"1,keyasint,omitempty"`
	// Fields is the attempt's result, if it is to be shown.
	Fields *value.Dict `cbor:"2,keyasint,omitempty"`
	Secret bool        `cbor:"3,keyasint,omitempty"`
	// Whole is as in Result.
	Whole *value.Dict `cbor:"20,keyasint,omitempty"`
}

// Included is a task file or role brought in at run time.
type Included struct {
	Name   string `cbor:"1,keyasint,omitempty"`
	Label  string `cbor:"2,keyasint,omitempty"`
	Looped bool   `cbor:"3,keyasint,omitempty"`
	Secret bool   `cbor:"4,keyasint,omitempty"`
}

// Level is the kind of a notice.
type Level uint8

// The levels. Their numbers are stored.
const (
	Info Level = iota
	Warning
	Deprecation
	Error
	Banner
)

// Notice is a message that is no task's result.
type Notice struct {
	Level   Level       `cbor:"1,keyasint,omitempty"`
	Message *diag.Error `cbor:"2,keyasint,omitempty"`
	Secret  bool        `cbor:"3,keyasint,omitempty"`
}

// Async is one look at a background job.
type Async struct {
	Job      string `cbor:"1,keyasint,omitempty"`
	Finished bool   `cbor:"2,keyasint,omitempty"`
	Failed   bool   `cbor:"3,keyasint,omitempty"`
}

// Terminal is output that the current task's command wrote to its terminal.
type Terminal struct {
	Output []byte `cbor:"1,keyasint,omitempty"`
	Secret bool   `cbor:"2,keyasint,omitempty"`
}

// Stats is one host's line of the PLAY RECAP.
type Stats struct {
	OK          int `cbor:"1,keyasint,omitempty" json:"ok"`
	Changed     int `cbor:"2,keyasint,omitempty" json:"changed"`
	Unreachable int `cbor:"3,keyasint,omitempty" json:"unreachable"`
	Failed      int `cbor:"4,keyasint,omitempty" json:"failed"`
	Skipped     int `cbor:"5,keyasint,omitempty" json:"skipped"`
	Rescued     int `cbor:"6,keyasint,omitempty" json:"rescued"`
	Ignored     int `cbor:"7,keyasint,omitempty" json:"ignored"`
}

// Add counts other into s.
func (s *Stats) Add(other Stats) {
	s.OK += other.OK
	s.Changed += other.Changed
	s.Unreachable += other.Unreachable
	s.Failed += other.Failed
	s.Skipped += other.Skipped
	s.Rescued += other.Rescued
	s.Ignored += other.Ignored
}
