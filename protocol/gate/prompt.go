package gate

import (
	"time"

	"krikri/internal/value"
)

// Prompt asks the person at the terminal of play or exec. A host asks it from within a
// task, and only if its release is Attended. Reply.Typed answers it.
type Prompt struct {
	// Task is the ID of the task that the host is in.
	Task int `cbor:"1,keyasint,omitempty"`
	// One of these is set.
	Pause *Pause `cbor:"2,keyasint,omitempty"`
	Debug *Debug `cbor:"3,keyasint,omitempty"`
}

// Pause is the prompt of a pause task.
type Pause struct {
	// Text is the task's prompt, if it has one.
	Text   string `cbor:"1,keyasint,omitempty"`
	Hidden bool   `cbor:"2,keyasint,omitempty"`
	// Seconds is how long the pause lasts. With zero it lasts until a line is typed.
	Seconds int `cbor:"3,keyasint,omitempty"`
	// Timeout is the time that the task has left, or zero. After it the answer is AbortTask.
	Timeout time.Duration `cbor:"4,keyasint,omitempty"`
}

// Debug opens the debugger on a task whose result has been shown.
type Debug struct {
	Args *value.Dict `cbor:"1,keyasint,omitempty"`
	// Vars holds the task's variables as they are stored, with their templates unrendered.
	Vars   *value.Dict `cbor:"2,keyasint,omitempty"`
	Result *value.Dict `cbor:"3,keyasint,omitempty"`
	// Delegated is set if another agent has run the task. That one takes no edits.
	Delegated bool `cbor:"4,keyasint,omitempty"`
}

// Choice is how a prompt has ended.
type Choice uint8

// The choices. Their numbers are sent.
const (
	// NotAsked leaves the host to do what it does with no terminal.
	NotAsked Choice = iota
	Continue
	// AbortTask fails a pause.
	AbortTask
	// Redo runs the task again, with the edits.
	Redo
	// UpdateTask drops the edits to the task's arguments, renders those anew with the
	// edited variables, and opens the debugger again.
	UpdateTask
)

// Typed answers a Prompt.
type Typed struct {
	Choice Choice `cbor:"1,keyasint,omitempty"`
	// Line is what was typed at a pause.
	Line string `cbor:"2,keyasint,omitempty"`
	// ArgEdits and VarEdits hold, in order, what the debugger has changed.
	ArgEdits []Edit `cbor:"3,keyasint,omitempty"`
	VarEdits []Edit `cbor:"4,keyasint,omitempty"`
}
