// Package keeper is the joint between the server, which stores and routes the
// Link exchanges of standing runs, and the pure machine that decides them.
package keeper

import (
	"time"

	"krikri/protocol/report"
)

// Gatekeeper makes the gates of a release from its plan, as they are before any step.
type Gatekeeper interface {
	Open(plan []byte) (Gates, error)
}

// Gates is the state of one release's gates in memory. The store has it too, as
// Parts, so a step costs what it changes and not what the fleet measures.
type Gates interface {
	// Load takes in the parts that other steps than its own have stored.
	Load(Parts) error
	// Step's output is stored in one transaction; if that fails, the Gates are
	// dropped. They are after an error too, unless it is a Refusal.
	Step(Input) (Output, error)
}

// Parts holds state by the host that it is about, and under "" that about none.
type Parts map[string][]byte

// Refusal is the error for a request that has changed nothing. Its host is told.
type Refusal struct{ error }

// Refuse makes err a Refusal.
func Refuse(err error) error { return Refusal{err} }

// Roster says who takes part in a release. It is never changed, only replaced.
type Roster struct {
	// Admitted names the hosts of the waves that are open, in inventory order,
	// with each pool replaced by its live members.
	Admitted []string
	// Wave gives the wave of each host of the release, open or not, from zero.
	Wave map[string]int
	// Pools lists the live members of each pool of the release.
	Pools map[string][]string
}

// Input is one thing that happened.
type Input struct {
	// Host and Run are empty for a tick. A host's next run has another Run.
	Host, Run string
	Lane      int
	// Body is a request, given exactly once. It is nil for a tick.
	Body []byte
	// Ended is set when the report of Host's Run has come. A run that was
	// Interrupted may yet be taken up again, under the same Run.
	Ended report.State
	Now   time.Time
	*Roster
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
	// Facts is what a host last sent of its facts, or nil.
	Facts(host string) []byte
	// Seen is when a host last called. A run calls every ten seconds.
	Seen(host string) time.Time
}

// Output is what follows from an Input.
type Output struct {
	Changed Parts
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

// Batcher is Gates that can tell of their batches.
type Batcher interface {
	// Serial reports, from the plan alone, whether any play has serial.
	Serial() bool
	// Batches returns those of each such play. The Gates are not stepped afterwards.
	Batches(*Roster) []Batches
}

// Batches is how one play parts the hosts of a rollout: the batches that it has
// called, and then those that it will call if the hosts stay as they are.
type Batches struct {
	Play    string
	Hosts   [][]string
	Past    int  // how many are over
	Running bool // the next is under way
}
