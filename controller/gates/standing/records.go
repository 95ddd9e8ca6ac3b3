package standing

import (
	"cmp"
	"slices"
	"time"

	"krikri/controller/gates"
	"krikri/protocol/gate"
)

// common is the stored state that is about no one host. It does not grow with the
// fleet, but for the hosts that fail.
type common struct {
	// Plays holds the state of each play that a host has asked to enter, by index.
	Plays map[int]*playState `cbor:"2,keyasint,omitempty"`
	// Once holds the state of each run_once task, by its onceKey.
	Once map[string]*runOnce `cbor:"3,keyasint,omitempty"`
	// Delegations is how many delegations there have been.
	Delegations uint64 `cbor:"4,keyasint,omitempty"`
	// WaitingSince holds, by wave, from when absent hosts have been waited for.
	WaitingSince map[int]time.Time `cbor:"5,keyasint,omitempty"`
}

func newCommon() common {
	return common{Plays: map[int]*playState{}, Once: map[string]*runOnce{}}
}

// playState is the state of a play that goes by batches. Each host's part of it is a playRecord.
type playState struct {
	// Batch is the rollout's current batch, if there is one. Number is its index, or
	// that of the next. Since is in stored state of version 1, and decides nothing.
	Batch  *gates.Batch `cbor:"1,keyasint,omitzero"`
	Number int          `cbor:"2,keyasint,omitempty"`
	Since  time.Time    `cbor:"3,keyasint,omitzero"`
	// Lockstep is set if every task is a gate for the hosts of that batch.
	Lockstep bool `cbor:"4,keyasint,omitempty"`
	// Entered counts the hosts of the current batch that have come.
	Entered int `cbor:"7,keyasint,omitempty"`
	// Out lists the hosts that have failed in this play during the rollout.
	Out []string `cbor:"8,keyasint,omitempty"`
	// Recent lists the hosts that have newly failed among the last to go through the play
	// outside the rollout's batches.
	Recent []recentFailure `cbor:"9,keyasint,omitempty"`
	// Blame is set while failures in this play halt the release.
	Blame *blame `cbor:"10,keyasint,omitempty"`

	// batchHosts has the host of each of the batch's members, in the same order. inPlay is
	// the set of hosts that hold a lease. Both are rebuilt from the hosts' records.
	batchHosts []*host
	inPlay     map[*host]bool
}

func newPlayState() *playState { return &playState{inPlay: map[*host]bool{}} }

// runOnce is the state of one run_once task.
type runOnce struct {
	// Leader is the host that runs the task for all, and Running is set while it does.
	Leader  string `cbor:"1,keyasint,omitempty"`
	Running bool   `cbor:"2,keyasint,omitempty"`
	// Result is what the task's latest run does to other hosts, if it has ended one.
	// Batch is the index of the rollout's batch for which it ran.
	Result *gate.Effect `cbor:"3,keyasint,omitempty"`
	Batch  int          `cbor:"4,keyasint,omitempty"`
	// Change is the latest change that any host knows the task to have made.
	Change *gate.OnceChange `cbor:"7,keyasint,omitempty"`
	// Run is the leader's run in which it last began the task.
	Run string `cbor:"6,keyasint,omitempty"`
	// Moment is that of the task.
	Moment gate.Moment `cbor:"5,keyasint,omitzero"`
}

// record is what is stored of a host: its current or last run, and its part in each play.
type record struct {
	Run string `cbor:"1,keyasint,omitempty"`
	// Active is set from the run's first request until its report.
	Active bool `cbor:"2,keyasint,omitempty"`
	// RolledOut is set once the host has ended a run, or has been given up as absent.
	RolledOut bool `cbor:"3,keyasint,omitempty"`
	// Failed is set if the host has failed in this run.
	Failed bool `cbor:"4,keyasint,omitempty"`
	// Play and At say how far the run has come.
	Play int           `cbor:"5,keyasint,omitempty"`
	At   gate.Position `cbor:"6,keyasint,omitempty"`
	// Asked is the request at which the host waits, without its news. Since is when
	// the host last asked or served.
	Asked        *gate.Request      `cbor:"7,keyasint,omitempty"`
	Since        time.Time          `cbor:"8,keyasint,omitzero"`
	Conversation gates.Conversation `cbor:"9,keyasint,omitempty"`
	// Once and Throttle hold the key of the task that the host is running, if that has
	// run_once or throttle.
	Once     string `cbor:"10,keyasint,omitempty"`
	Throttle string `cbor:"11,keyasint,omitempty"`
	// Values has the keys 12 and 13.
	gates.Values
	// Changes holds this run's changes to the inventory, and FormerChanges those of the
	// last run that ended.
	Changes       []gate.InventoryChange `cbor:"14,keyasint,omitempty"`
	FormerChanges []gate.InventoryChange `cbor:"15,keyasint,omitempty"`
	// LaterRun is set if the host was rolled out before this run began.
	LaterRun bool `cbor:"16,keyasint,omitempty"`
	// HasEndedRun is set once the host has ended a run, and so has reported its values.
	HasEndedRun bool `cbor:"17,keyasint,omitempty"`
	// Plays has one entry for each play of the plan.
	Plays []playRecord `cbor:"18,keyasint,omitempty"`

	// Steps holds what the current run has done to the host's own values.
	Steps []gate.Step `cbor:"19,keyasint,omitempty"`
	// Exits says where this run has left plays early, and FormerExits where the last that ended did.
	Exits       []gate.Exit `cbor:"20,keyasint,omitempty"`
	FormerExits []gate.Exit `cbor:"21,keyasint,omitempty"`
	// Gifts holds what other hosts have set on this one, and GivesTo names those on which it has set anything.
	Gifts   []gift   `cbor:"22,keyasint,omitempty"`
	GivesTo []string `cbor:"23,keyasint,omitempty"`
	// Began is when the run began, and Finished when it had no play left.
	Began    time.Time `cbor:"24,keyasint,omitzero"`
	Finished time.Time `cbor:"25,keyasint,omitzero"`
	// Stopped is set from the report of an interruption until the run goes on.
	Stopped bool `cbor:"26,keyasint,omitempty"`
	// MissedDelegate is set once the run has waited for a delegate in vain.
	MissedDelegate bool `cbor:"27,keyasint,omitempty"`
	// Retries is set if the run began while the host's failure halted the release.
	Retries bool `cbor:"28,keyasint,omitempty"`
	// OfLocalhost is, for the control machine, what localhost has set as of this release.
	OfLocalhost *gate.History `cbor:"29,keyasint,omitempty"`
}

// playRecord is a host's part in a play that goes by batches.
type playRecord struct {
	// Called is set once the host has been put in a batch, whose index is Batch. Written is
	// the index of its batch under ansible-playbook, which waves may have cut into several.
	Called  bool `cbor:"1,keyasint,omitempty"`
	Batch   int  `cbor:"5,keyasint,omitempty"`
	Written int  `cbor:"6,keyasint,omitempty"`
	// InPlay is set while the host holds a lease, from entering the play to leaving it.
	InPlay bool `cbor:"2,keyasint,omitempty"`
	// Member is set while the host's batch is the current one. Place is its index there.
	Member *gates.Member `cbor:"3,keyasint,omitempty"`
	Place  int           `cbor:"4,keyasint,omitempty"`
	// Broken is set while the host's latest pass through the play has failed.
	Broken bool `cbor:"7,keyasint,omitempty"`
	// Accepted is set if an operator has resumed the release since it broke.
	Accepted bool `cbor:"20,keyasint,omitempty"`
	// Fatal is set once a task of this pass has failed under any_errors_fatal or run_once,
	// and Dragged once another host's has failed this one.
	Fatal   bool `cbor:"8,keyasint,omitempty"`
	Dragged bool `cbor:"9,keyasint,omitempty"`
}

// host is a host in memory. Whoever changes its record calls state.markChanged.
type host struct {
	record
	name string

	// listed is set if the roster has the host, and admitted if its wave is open.
	listed, admitted bool
	// rank is the host's place in the inventory.
	wave, rank int

	// changed is set until the record has been stored.
	changed bool
	// unfiled is set until the host is in the right queue. filedAt is the Since that it
	// had when it was put there.
	unfiled bool
	queue   *queue
	filedAt time.Time

	// The remaining fields spare work, and may be lost. seen is when the host is known
	// to have called, taskKey is the key of the task at which it waits, and blocker is
	// the host that it was last found to wait for.
	seen    time.Time
	taskKey string
	blocker *host
}

// inBatch reports whether the host is in a play's current batch, and has not left.
func (h *host) inBatch(index int) bool {
	member := h.Plays[index].Member
	return member != nil && member.Phase != gates.Left
}

// waitsToEnter reports whether the host waits to enter a play.
func (h *host) waitsToEnter(index int) bool {
	return gate.Asks[*gate.EnterPlay](h.Asked) && h.Asked.Play == index
}

// waitsAtTask reports whether the host waits at the task of another host's request.
func (h *host) waitsAtTask(other *gate.Request) bool {
	return gate.Asks[*gate.RunTask](h.Asked) && h.Play == other.Play && h.At.Compare(other.At) == 0
}

// waitsFor reports whether any of others keeps the host waiting. It tries first the
// one that last did, so a long wait among many costs little.
func (h *host) waitsFor(others []*host, keepsWaiting func(*host) bool) bool {
	if h.blocker != nil && keepsWaiting(h.blocker) {
		return true
	}
	// Hosts mostly come in order, so the last is the likeliest to keep it waiting long.
	for _, other := range slices.Backward(others) {
		if keepsWaiting(other) {
			h.blocker = other
			return true
		}
	}
	return false
}

func byName(a, b *host) int { return cmp.Compare(a.name, b.name) }

func namesOf(hosts []*host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.name
	}
	return names
}
