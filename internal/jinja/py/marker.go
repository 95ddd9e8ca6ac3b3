// Package py is the part of Python that templates stand on: operators,
// comparison, iteration, formatting, and the calling convention of filters,
// tests and methods. Error messages are Python's.
package py

import (
	"krikri/internal/diag"
	"krikri/internal/value"
)

// Marker stands for a value that could not be had: one that is undefined, or
// whose computation failed. It travels like any value and fails where it is used.
//
// Code that meets a marker need not know it. Asking for its type, truth or text
// trips its wire, and the evaluator then discards the operation's result.
type Marker struct {
	// Err is the failure, and nil for a value that is merely undefined.
	Err *diag.Error
	// Name is what is undefined, and Owner the type that lacks it if it is an
	// attribute. Msg, if set, says so in place of the usual words.
	Name, Owner, Msg string
	// Source is the template in which the marker arose.
	Source value.String
	// OfHost tells that the marker is a variable in hostvars, which listing them does not use.
	OfHost bool
	Wire   *Wire
}

// Wire remembers the first marker that was used.
type Wire struct{ tripped *Marker }

// Take returns the marker that tripped the wire, or nil, and resets it.
func (w *Wire) Take() *Marker {
	m := w.tripped
	if m != nil {
		w.tripped = nil
	}
	return m
}

// Reset forgets any trip since Take returned m, which may be nil.
func (w *Wire) Reset(m *Marker) { w.tripped = m }

func (m *Marker) trip() {
	if m.Wire.tripped == nil {
		m.Wire.tripped = m
	}
}

// Type trips the wire.
func (m *Marker) Type() string { m.trip(); return "UndefinedMarker" }

// Truth trips the wire.
func (m *Marker) Truth() bool { m.trip(); return false }

// Repr trips the wire.
func (m *Marker) Repr() string { m.trip(); return "Undefined" }

func (m *Marker) Error() string {
	switch {
	case m.Err != nil:
		return m.Err.Error()
	case m.Msg != "":
		return m.Msg
	case m.Owner != "":
		return "object of type '" + m.Owner + "' has no attribute " + value.Repr(value.Str(m.Name))
	}
	return "'" + m.Name + "' is undefined"
}

// Diag returns the error that using the marker gives.
func (m *Marker) Diag() *diag.Error {
	if m.Err != nil {
		failure := *m.Err
		return &failure
	}
	return &diag.Error{Kind: diag.Undefined, Msg: m.Error(), Origin: value.OriginOf(m.Source), Subject: m.Source.Text}
}

// IsMarker reports whether v is undefined or has failed.
func IsMarker(v value.Value) bool {
	_, ok := v.(*Marker)
	return ok
}

// IsUndefined reports whether v is undefined, as opposed to present or failed.
func IsUndefined(v value.Value) bool {
	m, ok := v.(*Marker)
	return ok && m.Err == nil
}

// FirstMarker returns the first of values that is a marker, or nil.
func FirstMarker(values ...value.Value) *Marker {
	for _, v := range values {
		if m, ok := v.(*Marker); ok {
			return m
		}
	}
	return nil
}
