// Package gate is the conversation by which an agent keeps in step with other
// hosts. The agent asks and the controller answers, for as long as the agent
// must wait. Under play every task is a gate; in a standing state only those
// whose text asks for one.
package gate

import (
	"slices"
	"time"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/module"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// The formats of the two messages.
var (
	RequestFormat = wire.Format{Name: "gate-request", Version: 1}
	ReplyFormat   = wire.Format{Name: "gate-reply", Version: 1}
)

// Request tells what has happened since the last one, and asks at most one thing.
type Request struct {
	// Play and At say how far the host has come.
	Play int      `cbor:"1,keyasint,omitempty"`
	At   Position `cbor:"2,keyasint,omitempty"`
	// Events and Stats are sent under play only.
	Events []event.Event `cbor:"3,keyasint,omitempty"`
	Stats  *event.Stats  `cbor:"4,keyasint,omitempty"`
	// Values holds changes to what peers can read, by identity.
	Values  map[string]*Values `cbor:"5,keyasint,omitempty"`
	Outcome *Outcome           `cbor:"6,keyasint,omitempty"`
	Served  *DelegationResult  `cbor:"7,keyasint,omitempty"`

	Begin    bool             `cbor:"8,keyasint,omitempty"`  // a standing run starts
	Enter    bool             `cbor:"9,keyasint,omitempty"`  // may the host start Play? Under play: which is next?
	Step     *RunTask         `cbor:"10,keyasint,omitempty"` // may it run the task At?
	Rank     *RankIncludes    `cbor:"11,keyasint,omitempty"`
	Leave    *LeavePlay       `cbor:"12,keyasint,omitempty"`
	Peer     string           `cbor:"13,keyasint,omitempty"` // what has this host shared?
	Delegate *Delegation      `cbor:"14,keyasint,omitempty"`
	Load     *Load            `cbor:"15,keyasint,omitempty"`
	Change   *InventoryChange `cbor:"16,keyasint,omitempty"`
	Finish   bool             `cbor:"17,keyasint,omitempty"` // a standing run has no play left
	Abort    *diag.Error      `cbor:"18,keyasint,omitempty"` // this error ends the whole run
	// NeedsTurn marks an Enter that no host may pass without an answer.
	NeedsTurn bool `cbor:"19,keyasint,omitempty"`
}

// RunTask describes the task that a host is about to run.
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
}

// Outcome says what the last step means for other hosts.
type Outcome struct {
	// Fatal is set if it failed in a way that fails the other hosts too.
	Fatal bool `cbor:"1,keyasint,omitempty"`
	// Failed is set once the host has failed with no rescue in reach.
	Failed bool `cbor:"2,keyasint,omitempty"`
	// ForAll is carried out by the other hosts of the batch.
	ForAll *Effect `cbor:"3,keyasint,omitempty"`
	// For holds what delegate_facts gives to other hosts.
	For map[string]*Values `cbor:"4,keyasint,omitempty"`
	// Totals holds what set_stats adds.
	Totals []Total `cbor:"5,keyasint,omitempty"`
}

// Total is one call of set_stats.
type Total struct {
	Data    *value.Dict `cbor:"1,keyasint,omitempty"`
	PerHost bool        `cbor:"2,keyasint,omitempty"`
	Replace bool        `cbor:"3,keyasint,omitempty"`
}

// RankIncludes asks in which order to run what an include brought in, so that hosts
// which include the same thing run it together.
type RankIncludes struct {
	Keys []string          `cbor:"1,keyasint,omitempty"`
	Told []*event.Included `cbor:"2,keyasint,omitempty"` // under play
}

// LeavePlay says how the host's part in a play ended.
type LeavePlay struct {
	Failed      bool `cbor:"1,keyasint,omitempty"`
	Unreachable bool `cbor:"2,keyasint,omitempty"`
}

// Load asks the compiler for what a task names. Only temporary agents may.
type Load struct {
	Task int       `cbor:"1,keyasint,omitempty"` // an include's ID
	Name string    `cbor:"2,keyasint,omitempty"` // its file or role
	From play.From `cbor:"3,keyasint,omitempty"`
	// Vars names a variables file, and Vaulted a file whose plain text is wanted.
	Vars    string `cbor:"4,keyasint,omitempty"`
	Vaulted string `cbor:"5,keyasint,omitempty"`
}

// Loaded answers a Load.
type Loaded struct {
	Units play.Units  `cbor:"1,keyasint,omitzero"`
	Key   string      `cbor:"2,keyasint,omitempty"` // of the unit asked for; empty if there is none
	Text  []byte      `cbor:"3,keyasint,omitempty"`
	Err   *diag.Error `cbor:"4,keyasint,omitempty"`
}

// InventoryChange alters the inventory: add_host, group_by or refresh_inventory.
type InventoryChange struct {
	Host    string      `cbor:"1,keyasint,omitempty"` // empty for the sender
	Groups  []string    `cbor:"2,keyasint,omitempty"`
	Parents []string    `cbor:"3,keyasint,omitempty"`
	Vars    *value.Dict `cbor:"4,keyasint,omitempty"`
	Refresh bool        `cbor:"5,keyasint,omitempty"`
}

// Equal reports whether two changes are the same.
func (c InventoryChange) Equal(other InventoryChange) bool {
	return c.Host == other.Host && slices.Equal(c.Groups, other.Groups) && slices.Equal(c.Parents, other.Parents) &&
		value.Equal(c.Vars.Clone(), other.Vars.Clone())
}

// ApplyTo makes the change to hosts and groups. A loop of groups is left unmade.
func (c InventoryChange) ApplyTo(graph *hosts.Graph) {
	graph.AddHost(c.Host, c.Groups...)
	for _, parent := range c.Parents {
		for _, group := range c.Groups {
			_, _ = graph.AddChild(parent, group)
		}
	}
}

// Delegation asks another host to run one attempt at a task. It names the task,
// and the delegate renders the arguments from its own copy of the release.
type Delegation struct {
	ID   uint64 `cbor:"1,keyasint,omitempty"` // set by the controller
	From string `cbor:"2,keyasint,omitempty"` // set by the controller
	To   string `cbor:"3,keyasint,omitempty"`
	Play int    `cbor:"4,keyasint,omitempty"`
	Task int    `cbor:"5,keyasint,omitempty"`
	// Scopes is the includes, roles and blocks that led to the task.
	Scopes []byte      `cbor:"6,keyasint,omitempty"`
	Item   *value.Dict `cbor:"7,keyasint,omitempty"`
	Values *Values     `cbor:"8,keyasint,omitempty"`
	View   *View       `cbor:"9,keyasint,omitempty"`
	// Transfer, if set, asks for a piece of the task's file in place of running it.
	Transfer *Transfer `cbor:"10,keyasint,omitempty"`
	// AsLocalhost is set if the sender acts as the control machine.
	AsLocalhost bool `cbor:"11,keyasint,omitempty"`
	// For a temporary agent, the controller adds the sender's variables and what
	// has been compiled since the start.
	Inventory *value.Dict `cbor:"12,keyasint,omitempty"`
	Units     *play.Units `cbor:"13,keyasint,omitempty"`
	// Grant is added with them if the sender is an enrolled host, and so is not trusted.
	Grant *play.Grant `cbor:"14,keyasint,omitempty"`
	// LoopValues holds what the loop's earlier items have set.
	LoopValues *Values `cbor:"15,keyasint,omitempty"`
	// Root is the folder of the sender's release, with which paths in items begin.
	Root string `cbor:"16,keyasint,omitempty"`
}

// Transfer moves one piece of a file between a host and the one that stands for
// the control machine.
type Transfer struct {
	Offset int64  `cbor:"1,keyasint,omitempty"`
	Data   []byte `cbor:"2,keyasint,omitempty"`
	Last   bool   `cbor:"3,keyasint,omitempty"`
}

// DelegationResult answers a Delegation.
type DelegationResult struct {
	ID          uint64         `cbor:"1,keyasint,omitempty"`
	Result      *module.Result `cbor:"2,keyasint,omitempty"`
	Err         *diag.Error    `cbor:"3,keyasint,omitempty"`
	Secret      bool           `cbor:"4,keyasint,omitempty"`
	Unreachable string         `cbor:"5,keyasint,omitempty"` // why the delegate did not answer
	Transfer    *Transfer      `cbor:"6,keyasint,omitempty"`
}

// Verdict is what a host that waited is to do.
type Verdict uint8

// The verdicts.
const (
	Go      Verdict = iota
	Skip            // leave this task or play to others
	Fail            // fail where the last task ended, because another host did
	EndPlay         // the play is over for this host, which has not failed
	EndRun          // the run is over
	Hold            // stop here, for Reply.Reason
)

// Reply answers a Request. If Serve is set it is no answer yet: the host does
// that work and asks again, with Request.Served.
type Reply struct {
	Verdict Verdict     `cbor:"1,keyasint,omitempty"`
	Reason  string      `cbor:"2,keyasint,omitempty"`
	Serve   *Delegation `cbor:"3,keyasint,omitempty"`
	Effects []*Effect   `cbor:"4,keyasint,omitempty"`
	View    *View       `cbor:"5,keyasint,omitempty"` // if it changed

	Play int `cbor:"6,keyasint,omitempty"` // the play entered
	// Lockstep makes every task of that play a gate.
	Lockstep bool              `cbor:"7,keyasint,omitempty"`
	Ranks    []int             `cbor:"8,keyasint,omitempty"`
	Peers    Peers             `cbor:"9,keyasint,omitempty"`
	Served   *DelegationResult `cbor:"10,keyasint,omitempty"`
	Loaded   *Loaded           `cbor:"11,keyasint,omitempty"`
	Changed  bool              `cbor:"12,keyasint,omitempty"`
	Changes  []InventoryChange `cbor:"13,keyasint,omitempty"` // what peers have done to the inventory
	// Members lists the live members of each pool.
	Members map[string][]string `cbor:"14,keyasint,omitempty"`
	// Alone tells a host that its batch has no other. Then a Go also holds for the
	// ordinary tasks that it reaches within Leeway.
	Alone bool `cbor:"15,keyasint,omitempty"`
}

// Leeway is too short for anyone to notice that an interrupt takes hold only after it.
const Leeway = 25 * time.Millisecond

// Effect is something that one host's task does to another host.
type Effect struct {
	Values      *Values `cbor:"1,keyasint,omitempty"`
	ClearErrors bool    `cbor:"2,keyasint,omitempty"`
	EndBatch    bool    `cbor:"3,keyasint,omitempty"`
	EndPlay     bool    `cbor:"4,keyasint,omitempty"`
	// Fail fails the task that the host passed on, as it failed for the one who ran it.
	Fail bool `cbor:"5,keyasint,omitempty"`
}

// View is the fleet as a host's variables show it. Unset fields have not changed.
type View struct {
	All   []string     `cbor:"1,keyasint,omitempty"` // ansible_play_hosts_all
	Batch []string     `cbor:"2,keyasint,omitempty"` // a new All is the batch too, unless this is set
	Out   []string     `cbor:"3,keyasint,omitempty"` // those that have failed or ended; a new All empties it
	Graph *hosts.Graph `cbor:"4,keyasint,omitempty"`
	// Inventory is the host's own variables. Only a temporary agent trusts them.
	Inventory *value.Dict `cbor:"5,keyasint,omitempty"`
}

// Peers holds what hosts have shared, by name.
type Peers map[string]*Peer

// Peer is what one host has shared.
type Peer struct {
	Values *Values `cbor:"1,keyasint,omitempty"`
	// Inventory is set where the release does not hold the host's variables.
	Inventory *value.Dict `cbor:"2,keyasint,omitempty"`
	// Temporary is set for a host that has no agent of its own.
	Temporary bool `cbor:"3,keyasint,omitempty"`
	// Final is set if there is no need to ask again in this run.
	Final bool `cbor:"4,keyasint,omitempty"`
}
