package sdk

import (
	"fmt"

	"krikri/internal/value"
)

// Result is a module's answer. The zero value says that nothing changed.
//
// If its path field, or else its dest field, names a file, the result gains
// that file's uid, gid, owner, group, mode, state and size, as in Ansible.
type Result struct {
	Changed bool
	Skipped bool
	fields  Dict
	bare    bool
}

// Changed returns a result that tells whether the host changed, or would.
func Changed(changed bool) *Result { return &Result{Changed: changed} }

// Set gives a field what ValueOf makes of v, and returns r.
func (r *Result) Set(key string, v any) *Result {
	r.fields.Set(key, ValueOf(v))
	return r
}

// Msgf sets the msg field and returns r.
func (r *Result) Msgf(format string, args ...any) *Result {
	return r.Set("msg", fmt.Sprintf(format, args...))
}

// Update sets every field that dict has, and returns r.
func (r *Result) Update(dict *Dict) *Result {
	r.fields.Update(dict)
	return r
}

// Bare keeps r from gaining the description of the file that it names, and returns r.
func (r *Result) Bare() *Result {
	r.bare = true
	return r
}

// Fields returns the fields, which the caller may change.
func (r *Result) Fields() *Dict { return &r.fields }

// Failf returns a failure that keeps r's fields, and whether it changed the host.
func (r *Result) Failf(format string, args ...any) *Failure {
	return &Failure{Msg: fmt.Sprintf(format, args...), Result: r}
}

// Failure is an error that becomes a failed result with exactly its message.
type Failure struct {
	Msg string
	// Cause follows Msg on the console, and is no part of the registered result.
	Cause  error
	Result *Result // never nil
}

// Failf returns a failure with no field but its message.
func Failf(format string, args ...any) *Failure { return new(Result).Failf(format, args...) }

// With adds a field and returns f.
func (f *Failure) With(key string, v any) *Failure {
	f.Result.Set(key, v)
	return f
}

// Because sets the cause and returns f.
func (f *Failure) Because(cause error) *Failure {
	f.Cause = cause
	return f
}

func (f *Failure) Error() string { return f.Msg }
func (f *Failure) Unwrap() error { return f.Cause }

// TextDiff returns a diff between two texts, for a result's diff field.
func TextDiff(beforeHeader, before, afterHeader, after string) *Dict {
	return DictOf("before", before, "after", after, "before_header", beforeHeader, "after_header", afterHeader)
}

// NoteChange records in a diff that one property changes. diff may be nil.
func NoteChange(diff *Dict, property string, before, after any) {
	if diff == nil {
		return
	}
	note := func(side string, v any) {
		held, _ := diff.Get(side)
		dict, ok := held.(*Dict)
		if !ok {
			dict = value.NewDict()
			diff.Set(side, dict)
		}
		dict.Set(property, ValueOf(v))
	}
	note("before", before)
	note("after", after)
}
