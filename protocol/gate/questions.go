package gate

import (
	"krikri/internal/diag"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// A Question is what a host asks at a gate. It is a pointer to one of Begin,
// EnterPlay, RunTask, RankIncludes, ReadPeer, CatchUp, Delegation, InventoryChange,
// Load, Prompt, LeavePlay, Finish, Attend, Withdraw and Abort.
type Question interface {
	encode(into *encodedRequest)
}

// Asks reports whether a request's question is a Q. A nil request asks nothing.
func Asks[Q Question](r *Request) bool {
	if r == nil {
		return false
	}
	_, is := r.Question.(Q)
	return is
}

// Begin says that a standing run starts. The reply has what the host must know of
// the fleet before its first play.
type Begin struct{}

// EnterPlay asks whether the host may start the request's play. Under play it asks
// which play is next, and Reply.Play says.
type EnterPlay struct {
	// NeedsLease is set if the host may not enter without an answer.
	NeedsLease bool
}

// RunTask asks whether the host may run the task at the request's position. At End
// it asks whether the host may leave the play.
type RunTask struct {
	// Once lets one host run the task for all.
	Once     bool `cbor:"1,keyasint,omitempty"`
	Throttle int  `cbor:"2,keyasint,omitempty"`
	// Each gives every host a banner of its own, as some meta tasks do.
	Each bool `cbor:"3,keyasint,omitempty"`
	// Task is the task's ID, which unlike its position is the same in every run.
	Task int `cbor:"4,keyasint,omitempty"`
	// Ended is set at the play's end if meta: end_host brought the host there.
	Ended bool `cbor:"5,keyasint,omitempty"`
	// MayFollow is set if run_once is a template, so that another host's value may count.
	MayFollow bool `cbor:"6,keyasint,omitempty"`
	// ByNature is set if Once is the action's own way, as for pause, and the task has no run_once.
	ByNature bool `cbor:"20,keyasint,omitempty"`
	// IsHandler is set with Once for a handler, which must run after the changes of each wave.
	IsHandler bool `cbor:"21,keyasint,omitempty"`
	// Known is the latest change that the host knows the task to have made, as in a former release.
	Known *OnceChange `cbor:"22,keyasint,omitempty"`
}

// RankIncludes asks in which order to run what an include brought in, so that hosts
// which include the same thing run it together. Reply.Ranks answers it.
type RankIncludes struct {
	// Keys has one entry for each thing included. Equal keys stand for the same thing.
	Keys []string `cbor:"1,keyasint,omitempty"`
	// Told has what the console prints for each key. It is sent under play only.
	Told []*event.Included `cbor:"2,keyasint,omitempty"`
}

// ReadPeer asks what another host has shared. Reply.Peers answers it.
type ReadPeer struct {
	Host string
}

// CatchUp asks what other hosts have done before the request's moment. In the rollout, the
// answer comes once they have come that far.
type CatchUp struct {
	// Since is the moment of the run's last CatchUp. Reply.Effects holds what has been done to
	// the host from then on, in the plays of ActedOnIn.
	Since     Moment `cbor:"1,keyasint,omitzero"`
	ActedOnIn []int  `cbor:"2,keyasint,omitempty"`
	// Wants says what else the answer is to hold, or to wait for.
	Wants play.Ties `cbor:"3,keyasint,omitempty"`
}

// Withdraw says that the host no longer waits for the answer to its last question, because its
// deadline has passed. A task that it has delegated is not to start any more.
type Withdraw struct{}

// Attend says that a host is there to serve delegations, though it does not run the release.
// The reply comes once no other host may still delegate to it.
type Attend struct {
	// Cannot says why the host cannot serve, if it cannot.
	Cannot string `cbor:"1,keyasint,omitempty"`
	// Leaves says that the host goes now. The request has the result of its last task, if it had one.
	Leaves bool `cbor:"2,keyasint,omitempty"`
}

// Load asks the compiler for what a task names. Only a temporary agent may ask it.
// Reply.Loaded answers it.
type Load struct {
	// Task is the ID of an include, and Name is the file or role that it has come to.
	Task int       `cbor:"1,keyasint,omitempty"`
	Name string    `cbor:"2,keyasint,omitempty"`
	From play.From `cbor:"3,keyasint,omitempty"`
	// Vars names a variables file, and Vaulted a file whose plain text is wanted.
	Vars    string `cbor:"4,keyasint,omitempty"`
	Vaulted string `cbor:"5,keyasint,omitempty"`
}

// LeavePlay says how the host's part in a play has ended.
type LeavePlay struct {
	Failed      bool `cbor:"1,keyasint,omitempty"`
	Unreachable bool `cbor:"2,keyasint,omitempty"`
	// IsUnproven is set if the host has not failed, and has not passed the task at which it last did.
	IsUnproven bool `cbor:"3,keyasint,omitempty"`
}

// Finish says that a standing run has no play left. The reply comes once no other
// host may still delegate to it.
type Finish struct{}

// Abort ends a run of play for all hosts, because of a fault in the project.
type Abort struct {
	Err *diag.Error
}
