// Package report describes what an agent tells the controller about a run: a
// summary, and a compressed body of masked events.
package report

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/protocol/event"
	"krikri/protocol/wire"
)

// State is how a run ended.
type State string

// The states. Their text is stored.
const (
	Completed   State = "completed"
	Failed      State = "failed"
	Unreachable State = "unreachable"
	Held        State = "held" // it stopped at a gate that it may not pass
	Interrupted State = "interrupted"
	Suspended   State = "suspended" // saved for a reboot, to be continued as the same run
	Refused     State = "refused"   // the agent did not accept the release
)

// The limits of a report. An agent cuts a report down to them.
const (
	MaxBytes    = 16 << 20 // as sent
	MaxEvents   = 8 << 20  // the body, uncompressed
	MaxFailures = 20
	MaxChanges  = 200
	MaxText     = 4096 // a reason, a message or a task's name
)

// Report is one run. The host is known from the connection or the parcel.
type Report struct {
	Run string `cbor:"1,keyasint"`
	// Number rises with each report of a host, so that their order does not rest
	// on arrival. A suspended run's report is replaced by a higher one.
	Number   int64       `cbor:"2,keyasint"`
	Sequence uint64      `cbor:"3,keyasint"`
	State    State       `cbor:"4,keyasint"`
	Reason   string      `cbor:"5,keyasint,omitempty"`
	Stats    event.Stats `cbor:"6,keyasint"`
	ExitCode int         `cbor:"7,keyasint,omitempty"`
	Started  time.Time   `cbor:"8,keyasint"`
	Ended    time.Time   `cbor:"9,keyasint"`
	Cached   bool        `cbor:"10,keyasint,omitempty"` // it ran with no controller
	Stale    bool        `cbor:"11,keyasint,omitempty"` // the release had expired
	Failures []Task      `cbor:"12,keyasint,omitempty"`
	Changes  []Task      `cbor:"13,keyasint,omitempty"`
	Body     []byte      `cbor:"14,keyasint,omitempty"`
	// Continues is the interrupted run that this one took up, and by whose id the gates know it.
	Continues string `cbor:"15,keyasint,omitempty"`
}

// Task is a task that failed or changed something.
type Task struct {
	Name    string   `cbor:"1,keyasint,omitempty" json:"task"`
	Origin  diag.Pos `cbor:"2,keyasint,omitzero" json:"origin,omitzero"`
	Message string   `cbor:"3,keyasint,omitempty" json:"message,omitempty"`
	// Fault is where the cause of a failure stands, if that is another file than the task's, such as a template.
	Fault diag.Pos `cbor:"4,keyasint,omitzero" json:"fault,omitzero"`
}

// Format frames a report.
func (*Report) Format() wire.Format { return wire.Format{Name: "report", Version: 1} }

// Validate rejects a report that no agent would write.
func (r *Report) Validate() error {
	switch r.State {
	case Completed, Failed, Unreachable, Held, Interrupted, Suspended, Refused:
	default:
		return fmt.Errorf("its state %.40q is unknown", r.State)
	}
	unfit := func(c rune) bool { return c <= '/' || c > 'z' }
	inRange := func(at time.Time) bool { return at.UTC().Year() >= 1 && at.UTC().Year() <= 9999 }
	switch {
	case r.Run == "" || max(len(r.Run), len(r.Continues)) > 64 || strings.ContainsFunc(r.Run, unfit):
		return errors.New("its run id is not 1 to 64 letters and digits")
	case !inRange(r.Started) || !inRange(r.Ended):
		return errors.New("its times are out of range")
	case r.Sequence > 1<<62:
		return errors.New("its release number is out of range")
	case len(r.Failures) > MaxFailures || len(r.Changes) > MaxChanges:
		return errors.New("it lists too many tasks")
	}
	longest := len(r.Reason)
	for _, tasks := range [][]Task{r.Failures, r.Changes} {
		for _, task := range tasks {
			longest = max(longest, len(task.Name), len(task.Message), len(task.Origin.File), len(task.Fault.File))
		}
	}
	if longest > MaxText {
		return fmt.Errorf("it has a text of over %d bytes", MaxText)
	}
	return nil
}
