package executor

import (
	"strings"

	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A result is the end of a task or of one item. Those of a loop's items are saved.
type result struct {
	// Fields is the result as register stores it.
	Fields *value.Dict `cbor:"1,keyasint,omitempty"`
	// Error explains a failure.
	Error  *diag.Error `cbor:"2,keyasint,omitempty"`
	Secret bool        `cbor:"3,keyasint,omitempty"`
	NoLog  bool        `cbor:"4,keyasint,omitempty"`
	// Ignored is set if its failure, or its being unreachable, is to be ignored.
	Ignored    bool        `cbor:"5,keyasint,omitempty"`
	Notify     []string    `cbor:"6,keyasint,omitempty"`
	Updates    []update    `cbor:"7,keyasint,omitempty"`
	Inclusions []inclusion `cbor:"8,keyasint,omitempty"`
	// Excused is set if the retries have run out while failed_when was false. The fields
	// then say that the task has failed, but it counts as one that has not.
	Excused bool `cbor:"9,keyasint,omitempty"`

	// The rest is for the console alone.
	verbose, showDiff, looped bool
	delegate                  string
	// shown is set if the debugger has emitted the result already.
	shown bool
	// used is what the task has made of secrets. It is nil if that is not known.
	used *masking.Used
}

// An update is facts or variables that a task sets on a host.
type update struct {
	// Host is empty for the task's own host.
	Host   string       `cbor:"1,keyasint,omitempty"`
	Values *gate.Values `cbor:"2,keyasint,omitempty"`
}

// noTraceback is what a failed result has in place of Python's traceback.
const noTraceback = "(traceback unavailable)"

func newResult() *result { return &result{Fields: value.NewDict()} }

func (r *result) set(key string, v value.Value) *result {
	r.Fields.Set(key, v)
	return r
}

func (r *result) setFlag(key string, flag bool) *result { return r.set(key, value.Bool(flag)) }

func (r *result) setText(key, text string) *result { return r.set(key, value.Str(text)) }

func (r *result) is(flag string) bool { return value.Truth(get(r.Fields, flag)) }

// hasFailed reports whether the result counts as a failure.
func (r *result) hasFailed() bool { return r.is("failed") && !r.Excused }

// fail makes the result a failure, whatever failed_when has said.
func (r *result) fail() *result {
	r.Excused = false
	return r.setFlag("failed", true)
}

// mark returns v, which was computed along with r, as secret as r is.
func (r *result) mark(v value.Value) value.Value {
	if r.Secret || r.NoLog {
		return value.MarkSecret(v)
	}
	return v
}

// stored returns the result as a variable holds it.
func (r *result) stored() value.Value {
	fields := r.Fields.Clone()
	fields.Delete("invocation")
	return r.mark(fields)
}

// explain gives a failed result its error block. blame says whose failure it is, and detail may be empty.
func (r *result) explain(task *play.Task, blame, detail string) {
	cause := &diag.Error{Msg: "Unknown error."}
	if msg := get(r.Fields, "msg"); value.Truth(msg) {
		cause.Msg = value.Text(msg)
	}
	if detail != "" {
		cause.Cause = &diag.Error{Msg: detail}
	}
	r.Error = diag.Wrap(diag.Wrap(cause, diag.Pos{}, "%s", blame), task.Origin, "Task failed.")
	r.setText("exception", noTraceback)
	if !r.Fields.Has("msg") {
		r.setText("msg", r.Error.Error())
	}
}

func skipped(reasonKey, reason string) *result {
	return newResult().setFlag("changed", false).setFlag("skipped", true).setText(reasonKey, reason)
}

func unreachable(msg string) *result {
	return newResult().setFlag("unreachable", true).setText("msg", msg).setFlag("changed", false)
}

func failed(explanation *diag.Error) *result {
	r := newResult().
		setFlag("failed", true).
		setText("exception", noTraceback).
		setText("msg", withCure(explanation)).
		setFlag("changed", false)
	r.Error = explanation
	return r
}

// withCure returns an error's message. If something was withheld, that ends with what to do
// about it, because a report keeps only the message.
func withCure(err *diag.Error) string {
	for cause := err; cause != nil; cause = cause.Cause {
		if cause.Kind == diag.Withheld && cause.Help != "" {
			return strings.TrimRight(err.Error(), ". ") + ". " + strings.ReplaceAll(cause.Help, "\n", " ")
		}
	}
	return err.Error()
}

// raised returns the result of an error that has left a task without one.
func raised(task *play.Task, err error) *result {
	return failed(diag.Wrap(err, task.Origin, "Task failed."))
}

// raisedByAction is raised for an action's error, whose message stands alone unless it has a place.
func raisedByAction(task *play.Task, err error) *result {
	r := raised(task, err)
	if cause := diag.From(err); cause.Origin.IsZero() && cause.Subject == "" {
		r.setText("msg", withCure(cause))
	}
	return r
}
