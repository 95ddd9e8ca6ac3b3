// Package diag describes errors and warnings that point at a place in a
// project. They are plain data, so they cross processes and are stored whole.
package diag

import (
	"errors"
	"fmt"
	"strings"
)

// Pos is a place in a file on the publishing machine. Line and Col count from
// one, and are zero when unknown. A File in angle brackets, such as
// "<CLI option '-e'>", describes a source that is no file.
type Pos struct {
	File string `cbor:"1,keyasint,omitempty" json:"file,omitempty"`
	Line int    `cbor:"2,keyasint,omitempty" json:"line,omitempty"`
	Col  int    `cbor:"3,keyasint,omitempty" json:"column,omitempty"`
}

// IsZero reports whether the place is unknown.
func (p Pos) IsZero() bool { return p.File == "" }

func (p Pos) String() string {
	switch {
	case p.File == "":
		return "<unknown>"
	case p.Line == 0:
		return p.File
	case p.Col == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// Kind tells apart the errors that callers treat differently.
type Kind uint8

// The kinds of error. Their numbers are stored.
const (
	General    Kind = iota
	Parse           // a file of the project is malformed
	Undefined       // a template used an undefined value
	NotFound        // a file is in none of the places searched
	Withheld        // it exists in the project, but this host was not given it
	Usage           // the command line is wrong
	Deprecated      // a warning of something that a later Ansible drops
)

// Error is a message with its place, advice and cause. Warnings use it too.
type Error struct {
	Kind   Kind   `cbor:"1,keyasint,omitempty"`
	Msg    string `cbor:"2,keyasint,omitempty"`
	Origin Pos    `cbor:"3,keyasint,omitzero"`
	// Subject is the offending text, shown when Origin has no lines to quote.
	Subject string `cbor:"4,keyasint,omitempty"`
	Help    string `cbor:"5,keyasint,omitempty"`
	Cause   *Error `cbor:"6,keyasint,omitempty"`
}

// Errorf returns a general error at a place.
func Errorf(at Pos, format string, args ...any) *Error {
	return &Error{Msg: fmt.Sprintf(format, args...), Origin: at}
}

// Wrap returns an error at a place, of the same kind as its cause.
func Wrap(cause error, at Pos, format string, args ...any) *Error {
	e := Errorf(at, format, args...)
	if e.Cause = From(cause); e.Cause != nil {
		e.Kind = e.Cause.Kind
	}
	return e
}

// From returns err as an *Error, or nil for nil. Text that another error
// wrapped around an *Error is kept.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	var e *Error
	if !errors.As(err, &e) {
		return &Error{Msg: err.Error()}
	}
	text, inner := err.Error(), e.Error()
	if text == inner {
		return e
	}
	return &Error{Kind: e.Kind, Msg: strings.TrimSuffix(text, ": "+inner), Cause: e}
}

// Is reports whether err is an *Error of the given kind.
func Is(err error, kind Kind) bool {
	var e *Error
	return errors.As(err, &e) && e.Kind == kind
}

// Of sets the kind and returns e.
func (e *Error) Of(kind Kind) *Error {
	e.Kind = kind
	return e
}

// WithHelp sets the advice and returns e.
func (e *Error) WithHelp(format string, args ...any) *Error {
	e.Help = fmt.Sprintf(format, args...)
	return e
}

// Error joins the messages of the whole chain, without places or advice.
func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Msg
	}
	return Join(e.Msg, e.Cause.Error())
}

func (e *Error) Unwrap() error {
	if e.Cause == nil {
		return nil
	}
	return e.Cause
}

// Join appends a cause to a message, unless the message already ends with it.
func Join(msg, cause string) string {
	switch {
	case msg == "":
		return cause
	case strings.HasSuffix(msg, cause):
		return msg
	}
	return strings.TrimRight(msg, ". ") + ": " + cause
}
