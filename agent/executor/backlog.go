package executor

import (
	"slices"

	"krikri/protocol/gate"
)

// PendingHandler is a notification whose handlers have not all run.
type PendingHandler struct {
	// Play is the play's name as written, and Index its place in the playbook.
	Play  string `cbor:"1,keyasint,omitempty"`
	Index int    `cbor:"4,keyasint,omitempty"`
	// Flush says at which of the play's own flushes the handler is due at the latest.
	Flush int `cbor:"2,keyasint,omitempty"`
	// Name is the notification. It has been rendered, so it may be secret.
	Name string `cbor:"3,keyasint,omitempty"`
	// Notifier is the task that made the change. The handler is due at the first flush after it.
	Notifier TaskMark `cbor:"5,keyasint,omitzero"`
	// Handler is one that hears the notification, under the name or topic by which it does.
	Handler TaskMark `cbor:"6,keyasint,omitzero"`
	// Failures holds the failures since the change. The handler waits until none is left.
	Failures []Failure `cbor:"7,keyasint,omitempty"`
	// Ran holds the keys of those of the notification's handlers that have run.
	Ran []string `cbor:"8,keyasint,omitempty"`
	// Values holds what tasks had set of the variables that the play's handlers read.
	Values *gate.Values `cbor:"9,keyasint,omitempty"`
	// Gone is set while the release has no handler for the notification.
	Gone bool `cbor:"10,keyasint,omitempty"`
	// Lost is set if the record was lost, so that only an operator can tell whether it may run.
	Lost bool `cbor:"11,keyasint,omitempty"`
	// Ordered is set if an operator has asked for it to run, which it does at the first flush.
	Ordered bool `cbor:"12,keyasint,omitempty"`
	// ID names it for operators, and Decided is the number of the last decision of theirs
	// that it has followed. The executor only hands these on.
	ID      string `cbor:"13,keyasint,omitempty"`
	Decided int64  `cbor:"14,keyasint,omitempty"`
	// Stop is where the run that left it has stopped. It is zero once a later run has come past that.
	Stop Stop `cbor:"16,keyasint,omitzero"`
	// Masked holds, for each of its titles that has a secret, what is shown in its place.
	Masked map[string]string `cbor:"15,keyasint,omitempty"`
}

// waits reports whether the handler must not run yet.
func (h *PendingHandler) waits() bool { return h.Lost || len(h.Failures) > 0 }

// A Failure is a task that has failed its host. It is over once that task has passed.
type Failure struct {
	Task TaskMark `cbor:"1,keyasint,omitzero"`
	// Rescuer is set if Task's failure led into a rescue part, where this one failed in turn.
	// The failure is also over once this one has passed.
	Rescuer TaskMark `cbor:"2,keyasint,omitzero"`
	// Items tells the task from its runs for other items of the includes around it.
	Items string `cbor:"3,keyasint,omitempty"`
}

// Backlog holds the handlers that failed or killed runs have left.
type Backlog interface {
	// Handlers returns a list that the caller may change. What its entries refer to is shared.
	Handlers() []PendingHandler
	Replace(handlers []PendingHandler)
}

// HandlerList is the Backlog of a release that runs again and again.
type HandlerList []PendingHandler

// Handlers implements Backlog.
func (l *HandlerList) Handlers() []PendingHandler { return slices.Clone(*l) }

// Replace implements Backlog.
func (l *HandlerList) Replace(handlers []PendingHandler) { *l = handlers }

// NoBacklog forgets the handlers that a play has left, as ansible-playbook does.
type NoBacklog struct{}

// Handlers implements Backlog.
func (NoBacklog) Handlers() []PendingHandler { return nil }

// Replace implements Backlog.
func (NoBacklog) Replace([]PendingHandler) {}
