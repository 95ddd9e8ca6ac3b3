package gate

import (
	"time"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// ReplyFormat is the format of a Reply.
var ReplyFormat = wire.Format{Name: "gate-reply", Version: 1}

// Verdict is what a host that waited is to do.
type Verdict uint8

// The verdicts. Their numbers are sent and stored.
const (
	// Go lets the host do what it asked.
	Go Verdict = iota
	// Skip tells the host to leave this task or play to others.
	Skip
	// Fail fails the host where its last task ended, because another host has failed.
	Fail
	// EndPlay ends the play for the host, which has not failed.
	EndPlay
	// EndRun ends the host's run.
	EndRun
	// Hold stops the host at this gate, for Reply.Reason.
	Hold
)

// Reply answers a Request. If Serve is set it is no answer yet: the host runs that
// task and asks again, with Request.Served.
type Reply struct {
	Verdict Verdict     `cbor:"1,keyasint,omitempty"`
	Reason  string      `cbor:"2,keyasint,omitempty"`
	Serve   *Delegation `cbor:"3,keyasint,omitempty"`
	// Effects holds what other hosts' tasks have done to this one.
	Effects []*Effect `cbor:"4,keyasint,omitempty"`
	// View is set if the host's view of the fleet has changed.
	View *View `cbor:"5,keyasint,omitempty"`

	// Play is the play that the host enters. Lockstep makes every task of it a gate.
	Play     int  `cbor:"6,keyasint,omitempty"`
	Lockstep bool `cbor:"7,keyasint,omitempty"`
	// Ranks has a number for each key of a RankIncludes. The lowest runs first.
	Ranks  []int             `cbor:"8,keyasint,omitempty"`
	Peers  Peers             `cbor:"9,keyasint,omitempty"`
	Served *DelegationResult `cbor:"10,keyasint,omitempty"`
	Loaded *Loaded           `cbor:"11,keyasint,omitempty"`
	// Changed is set if the host's InventoryChange has changed anything.
	Changed bool `cbor:"12,keyasint,omitempty"`
	// Changes holds what peers have done to the inventory.
	Changes []InventoryChange `cbor:"13,keyasint,omitempty"`
	// Members lists the live members of each pool.
	Members map[string][]string `cbor:"14,keyasint,omitempty"`
	// Alone tells a host that its batch has no other. Then a Go also holds for the
	// ordinary tasks that it reaches within Leeway.
	Alone bool `cbor:"15,keyasint,omitempty"`
	// Typed answers a Prompt.
	Typed *Typed `cbor:"16,keyasint,omitempty"`

	// Fails is set with Hold if the host counts as failed.
	Fails bool `cbor:"31,keyasint,omitempty"`
	// LaterRun tells a run at its beginning that no other host waits for it.
	LaterRun bool `cbor:"30,keyasint,omitempty"`
}

// Leeway is how long a host that is alone in its batch may go on without asking. It
// is too short for anyone to notice that an interrupt takes hold only after it.
const Leeway = 25 * time.Millisecond

// Loaded answers a Load.
type Loaded struct {
	Units play.Units `cbor:"1,keyasint,omitzero"`
	// Key names the unit that was asked for. It is empty if there is no such unit.
	Key  string      `cbor:"2,keyasint,omitempty"`
	Text []byte      `cbor:"3,keyasint,omitempty"`
	Err  *diag.Error `cbor:"4,keyasint,omitempty"`
}

// View is the fleet as a host's variables show it. Unset fields have not changed.
type View struct {
	// All is ansible_play_hosts_all. When it is set, it is also the batch unless Batch
	// is set, and no host is out unless Out is set.
	All   []string `cbor:"1,keyasint,omitempty"`
	Batch []string `cbor:"2,keyasint,omitempty"`
	// Out lists the hosts that have failed or ended.
	Out   []string     `cbor:"3,keyasint,omitempty"`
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
	// IsWhole is set if Values holds all that the host would have at this place under
	// ansible-playbook, and nothing that is only known from before.
	IsWhole bool `cbor:"5,keyasint,omitempty"`
}
