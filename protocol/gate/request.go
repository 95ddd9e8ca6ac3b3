package gate

import (
	"time"

	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/wire"
)

// RequestFormat is the format of a Request.
var RequestFormat = wire.Format{Name: "gate-request", Version: 1}

// Request tells what has happened since the last one, and asks at most one thing.
type Request struct {
	// Play and At say how far the host has come.
	Play int
	At   Position
	News
	// Served is the result of the task that the last reply told the host to serve.
	// Question is then the one that the host still waits to have answered.
	Served *DelegationResult
	// Question is nil if the host has only news to give.
	Question Question
	// ForRequester names the host whose task asks the question, if a delegate asks while it
	// serves. It is not sent, since the controller knows.
	ForRequester string
}

// Moment returns how far the host has come.
func (r *Request) Moment() Moment { return Moment{Play: r.Play, At: r.At} }

// News is what has happened on a host since its last request.
type News struct {
	// Events and Stats are sent under play only.
	Events []event.Event `cbor:"3,keyasint,omitempty"`
	Stats  *event.Stats  `cbor:"4,keyasint,omitempty"`
	// Values holds the changes to what peers can read. It is keyed by identity: the
	// host's own name, or localhost if it has acted as the control machine.
	Values  map[string]*Values `cbor:"5,keyasint,omitempty"`
	Outcome *Outcome           `cbor:"6,keyasint,omitempty"`
	// Steps takes the place of Values and Outcome.For where hosts are not in step.
	Steps []Step `cbor:"30,keyasint,omitempty"`
	// Exits says where the host has left a play before its end.
	Exits []Exit `cbor:"31,keyasint,omitempty"`
}

// Outcome says what the last task means for other hosts.
type Outcome struct {
	// Fatal is set if the task failed in a way that fails the other hosts too.
	Fatal bool `cbor:"1,keyasint,omitempty"`
	// Failed is set once the host has failed with no rescue in reach.
	Failed bool `cbor:"2,keyasint,omitempty"`
	// ForAll is what a task that ran once for the whole batch does to its other hosts.
	ForAll *Effect `cbor:"3,keyasint,omitempty"`
	// For holds what delegate_facts has set on other hosts, by host.
	For map[string]*Values `cbor:"4,keyasint,omitempty"`
	// Totals holds what set_stats adds.
	Totals []Total `cbor:"5,keyasint,omitempty"`
}

// Effect is something that one host's task does to another host.
type Effect struct {
	Values      *Values `cbor:"1,keyasint,omitempty"`
	ClearErrors bool    `cbor:"2,keyasint,omitempty"`
	EndBatch    bool    `cbor:"3,keyasint,omitempty"`
	EndPlay     bool    `cbor:"4,keyasint,omitempty"`
	// Fail fails the task that the host has skipped, as it failed for the host that ran it.
	Fail bool `cbor:"5,keyasint,omitempty"`
	// OnLocalhost is set if Values are for localhost, for which the host stands.
	OnLocalhost bool `cbor:"6,keyasint,omitempty"`
	// Change is the latest change that the host knows a run_once task to have made, in this run or an earlier one.
	Change *OnceChange `cbor:"7,keyasint,omitempty"`
}

// OnceChange is one time that a run_once task has changed something.
type OnceChange struct {
	ID      string    `cbor:"1,keyasint,omitempty"`
	Made    time.Time `cbor:"2,keyasint,omitzero"`
	Release uint64    `cbor:"3,keyasint,omitempty"`
	// Result is what the task registered then, if that is known. For a change that the effect's
	// own run has made, In names the variable of the effect that holds it.
	Result value.Box `cbor:"4,keyasint,omitzero"`
	In     string    `cbor:"5,keyasint,omitempty"`
	// Number counts the task's changes. Earlier holds the last change of each item of its loop that this one has left alone.
	Number  uint64        `cbor:"6,keyasint,omitempty"`
	Earlier []ChangedItem `cbor:"7,keyasint,omitempty"`
	// Batch stands for the hosts that the change was made for, if their play has serial.
	Batch string `cbor:"8,keyasint,omitempty"`
}

// A ChangedItem is the result of one item of a run_once loop, in the change of some Number.
type ChangedItem struct {
	Number uint64    `cbor:"1,keyasint,omitempty"`
	Result value.Box `cbor:"2,keyasint,omitzero"`
}

// Follows reports whether a change is a later one than another. Either may be nil.
func (c *OnceChange) Follows(other *OnceChange) bool {
	switch {
	case c == nil || other == nil:
		return c != nil
	case c.ID == other.ID:
		return false
	}
	// A change that has just been made is the latest, whatever the hosts' clocks say.
	return c.In != "" || c.Made.After(other.Made)
}

// Apart returns a change as it can stand without the effect that has these values.
func (c *OnceChange) Apart(values *Values) *OnceChange {
	if c == nil || c.In == "" {
		return c
	}
	apart := *c
	apart.In = ""
	if values != nil {
		apart.Result.Value, _ = values.Set.Get(c.In)
	}
	return &apart
}

// Total is one call of set_stats.
type Total struct {
	Data    *value.Dict `cbor:"1,keyasint,omitempty"`
	PerHost bool        `cbor:"2,keyasint,omitempty"`
	Replace bool        `cbor:"3,keyasint,omitempty"`
}
