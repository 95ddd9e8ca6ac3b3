package executor

import (
	"strings"
	"unicode/utf8"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

// A result is the end of a task or of one item.
type result struct {
	// Fields is the result as register stores it.
	Fields *value.Dict `cbor:"1,keyasint,omitempty"`
	Error  *diag.Error `cbor:"2,keyasint,omitempty"`
	Secret bool        `cbor:"3,keyasint,omitempty"`
	NoLog  bool        `cbor:"4,keyasint,omitempty"`
	// Ignored is set if its failure, or its being unreachable, is to be ignored.
	Ignored    bool        `cbor:"5,keyasint,omitempty"`
	Notify     []string    `cbor:"6,keyasint,omitempty"`
	Gifts      []gift      `cbor:"7,keyasint,omitempty"`
	Inclusions []inclusion `cbor:"8,keyasint,omitempty"`

	verbose, showDiff, looped bool
	delegate                  string
}

// A gift is values for a host. An empty name is the task's own host.
type gift struct {
	To     string       `cbor:"1,keyasint,omitempty"`
	Values *gate.Values `cbor:"2,keyasint,omitempty"`
}

func newResult() *result { return &result{Fields: value.NewDict()} }

func (r *result) set(key string, v value.Value) *result {
	r.Fields.Set(key, v)
	return r
}

func (r *result) is(flag string) bool { return value.Truth(get(r.Fields, flag)) }

// mark returns v, which was computed along with r, as secret as r is.
func (r *result) mark(v value.Value) value.Value {
	if r.Secret {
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

func skipped(reasonKey, reason string) *result {
	return newResult().set("changed", value.Bool(false)).set("skipped", value.Bool(true)).set(reasonKey, value.Str(reason))
}

// raised returns the result of an error that left the task without one.
func (a *attempt) raised(err error) *result {
	failure := diag.Wrap(err, a.task.Origin, "Task failed.")
	return failed(failure.Error(), failure)
}

// refused is raised for an error of an action's own, whose message stands alone.
func (a *attempt) refused(err error) *result {
	r := a.raised(err)
	if cause := diag.From(err); cause.Origin.IsZero() && cause.Subject == "" {
		r.set("msg", value.Str(cause.Error()))
	}
	return r
}

func failed(msg string, explanation *diag.Error) *result {
	r := newResult().set("failed", value.Bool(true)).set("exception", value.Str("(traceback unavailable)")).
		set("msg", value.Str(msg)).set("changed", value.Bool(false))
	r.Error = explanation
	return r
}

func unreachable(msg string) *result {
	return newResult().set("unreachable", value.Bool(true)).set("msg", value.Str(msg)).set("changed", value.Bool(false))
}

// interrupted returns the result of a task that a crash cut short.
func (a *attempt) interrupted() *result {
	return a.finish(a.raised(diag.Errorf(diag.Pos{}, "the agent stopped in the middle of this task, so it is not known how far it came")))
}

// fromModule lays out what a module or action answered.
func (a *attempt) fromModule(answer *module.Result) *result {
	r := newResult().set("changed", value.Bool(answer.Changed))
	r.Fields.Update(answer.Fields)
	if answer.Skipped {
		r.set("skipped", value.Bool(true))
	}
	for _, stream := range []string{"stdout", "stderr"} {
		if text, ok := get(r.Fields, stream).(value.String); ok && !a.traits.Inside && !r.Fields.Has(stream+"_lines") {
			r.set(stream+"_lines", value.Strings(splitLines(text.Text)))
		}
	}
	if answer.Invocation != nil {
		r.set("invocation", value.NewDict().Set("module_args", answer.Invocation))
	}
	if !r.is("unreachable") && (!answer.Skipped || a.called || a.traits.Inside) {
		r.set("failed", value.Bool(answer.Failed))
	}
	warnings := append(a.warnings, answer.Warnings...) //nolint:gocritic // a.warnings is reset below
	a.warnings = nil
	for _, warning := range warnings {
		a.e.notice(event.Warning, &diag.Error{Msg: warning}, a.secret())
	}
	if len(warnings) > 0 {
		r.set("warnings", value.Strings(warnings))
	}
	for _, d := range answer.Deprecations {
		a.e.notice(event.Deprecation, &diag.Error{Msg: strings.TrimSpace(deprecationText(d) + " " + d.Help)}, false)
	}
	if answer.Failed && a.failedModule != nil && !a.traits.Direct && value.Equal(get(a.failedModule.Fields, "msg"), get(answer.Fields, "msg")) {
		shown := get(r.Fields, "msg")
		if said, ok := a.moduleSaid.(value.String); ok && answer == a.failedModule {
			r.set("msg", value.Str(strings.TrimPrefix(said.Text, module.ExceptionPrefix)))
			defer r.set("msg", shown)
		}
		a.explain(r, "Module failed.", answer.Cause)
	} else if answer.Failed {
		a.explain(r, "Action failed.", answer.Cause)
	}
	return r
}

func deprecationText(d module.Deprecation) string {
	from := "ansible-core"
	if d.Collection != "" && d.Collection != "ansible.builtin" {
		from = "collection '" + d.Collection + "'"
	}
	when := " version " + d.Version
	if d.Version == "" {
		when = " in a future release"
	}
	return strings.TrimSuffix(strings.TrimSpace(d.Msg), ".") + ". This feature will be removed from " + from + when + "."
}

// explain gives a failed result its error block.
func (a *attempt) explain(r *result, who, detail string) {
	msg, given := r.Fields.Get("msg")
	cause := &diag.Error{Msg: value.Text(msg)}
	if given = given && value.Truth(msg); !given {
		cause.Msg = "Unknown error."
	}
	if detail != "" {
		cause.Cause = &diag.Error{Msg: detail}
	}
	r.Error = diag.Wrap(diag.Wrap(cause, diag.Pos{}, "%s", who), a.task.Origin, "Task failed.")
	r.set("exception", value.Str("(traceback unavailable)"))
	if !r.Fields.Has("msg") {
		r.set("msg", value.Str(r.Error.Error()))
	}
}

// splitLines is Python's str.splitlines.
func splitLines(text string) []string {
	lines := []string{}
	for text != "" {
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size++
		}
		lines, text = append(lines, text[:end]), text[end+size:]
	}
	return lines
}

// gathers reports whether the task gathers facts, which no verbosity shows.
func (a *attempt) gathers() bool {
	return a.module == catalog.Builtin+"setup" || a.module == catalog.Builtin+"gather_facts"
}
