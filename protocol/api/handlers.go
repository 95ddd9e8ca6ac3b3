package api

import (
	"fmt"
	"slices"
)

// HandlerState says why a pending handler has not run.
type HandlerState string

// The states. Their text is stored.
const (
	HandlerDue     HandlerState = "due"     // it runs once a run comes to its flush
	HandlerWaiting HandlerState = "waiting" // a task that failed has yet to pass
	HandlerOrdered HandlerState = "ordered" // an operator has asked for it to run
	HandlerGone    HandlerState = "gone"    // the release no longer has it
	HandlerLost    HandlerState = "lost"    // its record was lost or damaged
)

// The limits of what a host tells of its pending handlers.
const (
	MaxPendingHandlers = 200 // of one assignment
	MaxHandlerText     = 200 // the characters of a name
)

// PendingHandler is a handler that has been notified and has not run. Its texts are as the
// playbook writes them, so they hold no variable's value.
type PendingHandler struct {
	ID string `cbor:"1,keyasint" json:"id"`
	// Name is empty if a record was lost, and it is not known which handlers it held.
	Name  string       `cbor:"2,keyasint,omitempty" json:"handler"`
	Play  string       `cbor:"3,keyasint,omitempty" json:"play,omitempty"`
	State HandlerState `cbor:"4,keyasint" json:"state"`
	// Task is the failed task that it waits for.
	Task string `cbor:"5,keyasint,omitempty" json:"waits_for,omitempty"`
	// Decided is the Number of the last decision that it has followed.
	Decided int64 `cbor:"6,keyasint,omitempty" json:"decided,omitempty"`
}

// String says which handler it is, and why it has not run.
func (h PendingHandler) String() string {
	switch {
	case h.Name == "":
		return "the record of pending handlers was lost or damaged, so some may not have run"
	case h.State == HandlerWaiting:
		return fmt.Sprintf("handler %q waits until the task %q has passed", h.Name, h.Task)
	case h.State == HandlerOrdered:
		return fmt.Sprintf("handler %q is to run at the first flush of its play, as an operator has asked", h.Name)
	case h.State == HandlerGone:
		return fmt.Sprintf("handler %q has not run, and is gone from the release", h.Name)
	case h.State == HandlerLost:
		return fmt.Sprintf("handler %q has not run, and its record was lost or damaged", h.Name)
	}
	return fmt.Sprintf("handler %q runs when a run next comes to its flush", h.Name)
}

// HandlerDecision is an operator's word that one pending handler is to be run or dropped.
type HandlerDecision struct {
	ID   string `cbor:"1,keyasint" json:"id"`
	Drop bool   `cbor:"2,keyasint,omitempty" json:"drop,omitempty"`
	// Number tells it from other decisions about the same handler. A later one has a higher number.
	Number int64 `cbor:"3,keyasint" json:"number"`
}

// HandlerDecisions holds at most one decision for each handler.
type HandlerDecisions []HandlerDecision

// Decide returns a decision for each of some handlers that has a name, or for all if that is empty.
// The entry for handlers that are not known can only be dropped.
func Decide(handlers []PendingHandler, name string, drop bool, number int64) (decisions HandlerDecisions) {
	for _, h := range handlers {
		if (name == "" || h.Name == name) && (drop || h.Name != "") {
			decisions = append(decisions, HandlerDecision{ID: h.ID, Drop: drop, Number: max(number, h.Decided+1)})
		}
	}
	return decisions
}

// About returns the decision that a handler has yet to follow, given the last that it has.
func (d HandlerDecisions) About(id string, decided int64) (decision HandlerDecision, found bool) {
	at := slices.IndexFunc(d, func(other HandlerDecision) bool { return other.ID == id && (other.Drop || other.Number > decided) })
	if at < 0 {
		return decision, false
	}
	return d[at], true
}

// With returns the decisions with later ones in the place of those about the same handlers.
func (d HandlerDecisions) With(later HandlerDecisions) HandlerDecisions {
	isReplaced := func(former HandlerDecision) bool {
		return slices.ContainsFunc(later, func(other HandlerDecision) bool { return other.ID == former.ID })
	}
	return append(slices.DeleteFunc(slices.Clone(d), isReplaced), later...)
}

// OpenFor returns the decisions that some handlers have yet to follow.
func (d HandlerDecisions) OpenFor(handlers []PendingHandler) (open HandlerDecisions) {
	for _, h := range handlers {
		if decision, found := d.About(h.ID, h.Decided); found {
			open = append(open, decision)
		}
	}
	return open
}

// Apply returns some handlers as they are once they have followed the decisions.
func (d HandlerDecisions) Apply(handlers []PendingHandler) (left []PendingHandler) {
	for _, h := range handlers {
		decision, found := d.About(h.ID, h.Decided)
		if found {
			h.State = HandlerOrdered
			h.Task = ""
			h.Decided = decision.Number
		}
		if !decision.Drop {
			left = append(left, h)
		}
	}
	return left
}
