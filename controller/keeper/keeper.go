// Package keeper is the joint between the server, which stores and routes the
// Link exchanges of standing runs, and the pure machine that decides them.
package keeper

import (
	"time"

	"krikri/protocol/report"
)

// Gatekeeper decides the gates of one release.
type Gatekeeper interface {
	// Step is given the State of its last Output, nil at first, and the release's
	// plan. Its output is stored in one transaction. After an error nothing is
	// stored, and the host whose request it was is told the error.
	Step(state, plan []byte, in Input) (Output, error)
}

// Input is one thing that happened.
type Input struct {
	// Host and Run are empty for a tick. A host's next run has another Run.
	Host, Run string
	Lane      int
	// Body is a request, given exactly once. It is nil for a tick or a re-poll.
	Body []byte
	// Ended is set when the report of Host's Run has come. A run that was
	// Interrupted may yet be taken up again, under the same Run.
	Ended report.State
	Now   time.Time
	// Admitted names the hosts of the waves that are open, in inventory order,
	// with each pool replaced by its live members.
	Admitted []string
	// Wave gives the wave of each host of the release, open or not, from zero.
	Wave map[string]int
	// Pools lists the live members of each pool of the release.
	Pools map[string][]string
	// WaitFor is how long an absent host is waited for.
	WaitFor           time.Duration
	Halted, SkipGates bool
	Resumed           bool // this tick is an operator's resume
	Peers             Peers
}

// Peers reads what is known of hosts from outside the release's state.
type Peers interface {
	// Shared is the latest Outcome.Shared of a host under this assignment, from
	// any release, or nil.
	Shared(host string) []byte
	// Facts is what a host sent when it enrolled, or nil.
	Facts(host string) []byte
	// Seen is when a host last called. A run calls every ten seconds.
	Seen(host string) time.Time
}

// Output is what follows from an Input.
type Output struct {
	State []byte
	// Replies answer waiting requests. One for a lane with none is dropped.
	Replies []Reply
	Halt    string // the reason to halt the release, if any
	// Summon names hosts whose run is wanted, as by a delegation. One that watches starts it at once.
	Summon []string
	WakeAt time.Time // when to tick next; it replaces the former time
}

// Reply answers the request that waits on one lane of a host.
type Reply struct {
	Host string
	Lane int
	Body []byte
}
