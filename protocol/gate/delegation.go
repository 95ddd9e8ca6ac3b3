package gate

import (
	"time"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Delegation asks another host, the delegate, to run one attempt at a task for the
// sender, the requester. It only names the task: the delegate renders the arguments
// from its own copy of the release. Reply.Served answers it.
type Delegation struct {
	// ID and From are set by the controller, whatever the requester has sent.
	ID   uint64 `cbor:"1,keyasint,omitempty"`
	From string `cbor:"2,keyasint,omitempty"`
	To   string `cbor:"3,keyasint,omitempty"`
	Play int    `cbor:"4,keyasint,omitempty"`
	Task int    `cbor:"5,keyasint,omitempty"`
	// Scopes lists the includes, roles and blocks that led to the task, as the executor encodes them.
	Scopes []byte `cbor:"6,keyasint,omitempty"`
	// Item holds the loop's variables, and Values those facts and results of the
	// requester that the task reads.
	Item   *value.Dict `cbor:"7,keyasint,omitempty"`
	Values *Values     `cbor:"8,keyasint,omitempty"`
	View   *View       `cbor:"9,keyasint,omitempty"`
	// Transfer, if set, asks for a piece of the task's file in place of running it.
	Transfer *Transfer `cbor:"10,keyasint,omitempty"`
	// AsLocalhost is set if the requester acts as the control machine.
	AsLocalhost bool `cbor:"11,keyasint,omitempty"`
	// Inventory and Units are added by the controller for a temporary agent. They are
	// the requester's variables, and what has been compiled since the run began.
	Inventory *value.Dict `cbor:"12,keyasint,omitempty"`
	Units     *play.Units `cbor:"13,keyasint,omitempty"`
	// Grant is added with them if the requester is an enrolled host, which is not
	// trusted. It bounds the variables that the requester may send.
	Grant *play.Grant `cbor:"14,keyasint,omitempty"`
	// LoopValues holds what the loop's earlier items have set.
	LoopValues *Values `cbor:"15,keyasint,omitempty"`
	// Root is the folder of the requester's release, with which paths in items begin.
	Root string `cbor:"16,keyasint,omitempty"`
	// Query, if set, asks the control machine for an answer in place of running the task.
	Query *control.Query `cbor:"17,keyasint,omitempty"`
	// Answers holds what the control machine has told the requester on its way to the task.
	Answers []*SignedAnswer `cbor:"18,keyasint,omitempty"`
	// TakesFetched is set if the file of a fetch is to come back with the result.
	TakesFetched bool `cbor:"19,keyasint,omitempty"`
	// Grouped holds what group_by has done to the requester, which the delegate may not have heard.
	Grouped []InventoryChange `cbor:"20,keyasint,omitempty"`
	// Changes is added by standing gates. It holds all that has been done to the inventory before the task.
	Changes []InventoryChange `cbor:"30,keyasint,omitempty"`
	// Localhost holds those values of the requester's own localhost that the task reads.
	Localhost *Values `cbor:"31,keyasint,omitempty"`
	// Draws lets the delegate evaluate the task with the requester's chance and time.
	Draws Draws `cbor:"32,keyasint,omitzero"`
	// TimeLeft is how long the requester waits for the result, unless it is zero.
	TimeLeft time.Duration `cbor:"40,keyasint,omitempty"`
}

// Draws holds what chance and the clock gave to a task's loop, and to its other keywords at one item.
type Draws struct {
	Loop py.Draw `cbor:"1,keyasint,omitzero"`
	Task py.Draw `cbor:"2,keyasint,omitzero"`
}

// NeedsControlMachine reports whether the delegation is a query or a transfer, which only a
// task that has Transfers may send.
func (d *Delegation) NeedsControlMachine() bool { return d.Query != nil || d.Transfer != nil }

// Transfer moves one piece of a file between a host and the one that stands for
// the control machine.
type Transfer struct {
	Offset int64  `cbor:"1,keyasint,omitempty"`
	Data   []byte `cbor:"2,keyasint,omitempty"`
	Last   bool   `cbor:"3,keyasint,omitempty"`
	// Path says which of the task's sources is wanted, and Have is the digest of the archive
	// that the requester makes of its own copy. No data comes if that is the same.
	Path string `cbor:"4,keyasint,omitempty"`
	Have []byte `cbor:"5,keyasint,omitempty"`
	// Signature comes with the last piece of a source; see SignSource.
	Signature []byte `cbor:"6,keyasint,omitempty"`
}

// DelegationResult is the delegate's answer to the Delegation of the same ID.
type DelegationResult struct {
	ID     uint64         `cbor:"1,keyasint,omitempty"`
	Result *module.Result `cbor:"2,keyasint,omitempty"`
	Err    *diag.Error    `cbor:"3,keyasint,omitempty"`
	// Secret is set if the task touched a secret on the delegate.
	Secret bool `cbor:"4,keyasint,omitempty"`
	// Unreachable says why the delegate did not answer, if it did not.
	Unreachable string    `cbor:"5,keyasint,omitempty"`
	Transfer    *Transfer `cbor:"6,keyasint,omitempty"`
	// Answers has the answer to a Query, and may have those to the queries that follow it.
	Answers []*SignedAnswer `cbor:"7,keyasint,omitempty"`
	// Secrets holds the pieces of Result and Err that the delegate knows to be secret. NamesAllSecrets
	// is set if the task's own secrets show nowhere else in what explains a failure.
	Secrets         []string `cbor:"8,keyasint,omitempty"`
	NamesAllSecrets bool     `cbor:"9,keyasint,omitempty"`
}

// MaxSecretPieces bounds the Secrets of a DelegationResult.
const MaxSecretPieces = 256
