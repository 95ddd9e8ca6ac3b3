package standing

import (
	"time"

	"krikri/protocol/gate"
	"krikri/protocol/report"
)

// Input is one thing that has happened: a host's request, the end of a run, an
// operator's resume, or only the passing of time.
type Input struct {
	// Host and Run name the run or service that asks, or the run that has ended. A host's next run has another Run.
	Host, Run string
	// Body is an encoded gate.Request. The caller gives each request exactly once.
	Body []byte
	// Ended is set when the run's report has come. A run that was interrupted or
	// suspended may yet go on, under the same Run.
	Ended report.State
	// Resumed is set when an operator has resumed the release.
	Resumed bool
	// Stopped is set when an operator has halted the release.
	Stopped bool
	// Gone is set when Host will not go on with this release, so that its leases are free.
	Gone bool

	// Release is the release's number.
	Release uint64
	Now     time.Time
	*Roster
	// WaitFor is how long an absent host is waited for.
	WaitFor time.Duration
	Halted  bool
	// Replaced is set once there is a newer release under the same name.
	Replaced bool
	// SkipGates is set for a release that is to wait for nobody, as in rollback --now.
	SkipGates bool
	Hosts     HostStore
}

// Roster says who takes part in a release. A caller never changes a roster that it
// has given to a step; it makes a new one.
type Roster struct {
	// Admitted names the hosts of the waves that are open, in inventory order,
	// with each pool replaced by its live members.
	Admitted []string
	// Wave gives the wave of each host of the release, open or not, from zero.
	Wave map[string]int
	// Pools lists the live members of each pool of the release.
	Pools map[string][]string
}

// HostStore reads what is known of hosts from outside this release.
type HostStore interface {
	// Shared returns a host's gate.Histories under this assignment, or nil. PutShared
	// replaces them, within the step's transaction.
	Shared(host string) []byte
	PutShared(host string, histories []byte)
	// WasWell reports whether a host has run this assignment, and its latest run has not failed.
	WasWell(host string) bool
	// HasRun reports whether a host has run this assignment at all.
	HasRun(host string) bool
	// LastChanges returns, by host, the Changes of its history. NoteChanges is called before any differ.
	LastChanges() map[string][]gate.InventoryChange
	NoteChanges()
	// WhyAway says why a host cannot come however long it is waited for, or returns "".
	WhyAway(host string) string
	// HasNewer reports whether a host has been assigned a newer release under the same name.
	HasNewer(host string) bool
	// HasTakenNewer reports whether it has been admitted to one.
	HasTakenNewer(host string) bool
	// LeasesElsewhere lists the leases that hosts hold in other releases under the same name.
	LeasesElsewhere() []Lease
	// HaltedTwin returns a release with the same content, as after a rollback, that failures halt. It may be 0.
	HaltedTwin() uint64
	// Facts returns what a host last sent of its facts, or nil.
	Facts(host string) []byte
	// Seen returns when a host, or its service, last called. A run calls every ten seconds.
	Seen(host string) time.Time
}

// A Lease lets a host be in a play with serial, whose hosts are Pattern.
type Lease struct {
	Host    string
	Release uint64
	Pattern string
	// IsHeld is set if the host's run was held in the middle of the play.
	IsHeld bool
}

// A LeaseChange says that a host has taken or freed the lease of a play.
type LeaseChange struct {
	Host    string
	Play    int
	Pattern string
	Taken   bool
}

// Output is what follows from an Input.
type Output struct {
	// Changed holds the parts of the state that the caller must store.
	Changed Parts
	// Replies answer the requests at which hosts wait.
	Replies []Reply
	// Halt is the reason to halt the release, if there is one.
	Halt string
	// Retries, unless nil, names all hosts that may run although their failures halt the
	// release. Recovered is set when their success has ended that halt.
	Retries   *[]string
	Recovered bool
	// Leases lists, in order, the leases that were taken and freed.
	Leases []LeaseChange
	// Dismiss names the services that are no longer wanted. Summon, which counts after
	// it, names the runs and services that are, as by a delegation.
	Dismiss, Summon []string
	// WakeAt is when to step next if nothing else happens. It replaces the former time.
	WakeAt time.Time
}

// Reply is an encoded gate.Reply for a host that waits.
type Reply struct {
	Host string
	Body []byte
}

// Parts holds encoded state, under the name of the host that it is about. The state
// that is about no host is under the empty name.
type Parts map[string][]byte

// Refusal is the error for a request that has changed nothing. Its host is told why.
type Refusal struct{ error }

// PlayBatches says how one play parts the hosts of a rollout: the batches that it has
// called, and then those that it will call if the hosts stay as they are.
type PlayBatches struct {
	Play  string
	Hosts [][]string
	// Past is how many batches are over, and Running is set if the next is under way.
	Past    int
	Running bool
}
