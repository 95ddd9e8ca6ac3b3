// Package api is the HTTPS API between an agent and its controller, and the
// parts of it that operators use too: tokens, errors and the pinned connection.
package api

import (
	"crypto/ed25519"
	"time"

	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// The agent's routes.
const (
	RouteEnroll   = "/v1/enroll"
	RouteRenew    = "/v1/agent/renew"
	RouteOrders   = "/v1/agent/orders"
	RouteReleases = "/v1/agent/releases/" // and a release's number
	RouteBlobs    = "/v1/agent/blobs"
	RouteReports  = "/v1/agent/reports"
	RouteShared   = "/v1/agent/shared"
	RouteAlive    = "/v1/agent/alive"
	RouteLink     = "/v1/agent/link"
	RouteServices = "/v1/agent/services"
	RouteAwaited  = "/v1/agent/awaited"
)

// The limits of the agent's routes.
const (
	MaxSmall    = 1 << 20  // a body with no limit of its own
	MaxShared   = 32 << 20 // values for peers, and facts at enrolment
	MaxExchange = 64 << 20 // a Link's request or reply
	MaxFetch    = 4096     // blobs in one request
	MaxReason   = 1000     // bytes in the reason for halting a release or disabling a host
	// LongPoll is how long the server holds a request that has no answer yet.
	LongPoll = 25 * time.Second
	// Heartbeat is how often a run says that it is alive.
	Heartbeat = 10 * time.Second
)

// HostKey is the public half of the key with which a host proves who it is.
type HostKey [ed25519.PublicKeySize]byte

// Enrolment asks for a certificate, in return for a token's secret.
type Enrolment struct {
	Secret  seal.Key       `cbor:"1,keyasint"`
	Name    string         `cbor:"2,keyasint,omitempty"` // for a pool's token
	Key     HostKey        `cbor:"3,keyasint"`
	SealKey seal.PublicKey `cbor:"4,keyasint"`
	Facts   []byte         `cbor:"5,keyasint,omitempty"`
	Copies  *Copies        `cbor:"6,keyasint,omitempty"`
}

// Format frames an enrolment.
func (*Enrolment) Format() wire.Format { return wire.Format{Name: "enrolment", Version: 1} }

// Credential answers an enrolment or a renewal.
type Credential struct {
	Fleet       string `cbor:"1,keyasint"`
	Host        string `cbor:"2,keyasint"`
	Pool        string `cbor:"3,keyasint,omitempty"`
	Certificate []byte `cbor:"4,keyasint"`
}

// Format frames a credential.
func (*Credential) Format() wire.Format { return wire.Format{Name: "credential", Version: 1} }

// Identity is all that makes a machine a host of a fleet. It is secret.
type Identity struct {
	Credential Credential        `cbor:"1,keyasint"`
	URL        string            `cbor:"2,keyasint,omitempty"` // empty for a host that never connects
	Pin        Pin               `cbor:"3,keyasint"`
	Signer     release.VerifyKey `cbor:"4,keyasint"`
	Seed       seal.Key          `cbor:"5,keyasint"` // of the host's Ed25519 key
	SealKey    seal.PrivateKey   `cbor:"6,keyasint"`
	// Controllers is the last Orders.URL that the host has taken up.
	Controllers string `cbor:"7,keyasint,omitempty"`
}

// Format frames an identity.
func (*Identity) Format() wire.Format { return wire.Format{Name: "identity", Version: 1} }

// PrivateKey returns the key with which the host proves who it is.
func (i *Identity) PrivateKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(i.Seed[:]) }

// PublicKey returns the other half of PrivateKey.
func (i *Identity) PublicKey() HostKey { return HostKey(i.PrivateKey()[ed25519.SeedSize:]) }

// Disabled says why a host runs nothing.
type Disabled struct {
	Reason string    `cbor:"1,keyasint" json:"reason"`
	By     string    `cbor:"2,keyasint,omitempty" json:"by,omitempty"`
	Until  time.Time `cbor:"3,keyasint,omitzero" json:"until,omitzero"`
}

// Format frames a host's own record of being disabled.
func (*Disabled) Format() wire.Format { return wire.Format{Name: "disabled", Version: 1} }

// At returns d if it is in force at the given time, else nil.
func (d *Disabled) At(now time.Time) *Disabled {
	if d == nil {
		return nil
	}
	if expired := !d.Until.IsZero() && !now.Before(d.Until); expired {
		return nil
	}
	return d
}

func (d *Disabled) String() string {
	text := "disabled"
	if d.By != "" {
		text += " by " + d.By
	}
	if !d.Until.IsZero() {
		text += " until " + d.Until.Local().Format(time.RFC3339)
	}
	return text + ": " + d.Reason
}

// CheckIn asks for orders, and tells how the host is.
type CheckIn struct {
	// Known is the Tag of the orders that the host has. While they stand, the
	// answer is 204: at once, or with Wait after LongPoll.
	Known    string    `cbor:"1,keyasint,omitempty"`
	Wait     bool      `cbor:"2,keyasint,omitempty"`
	Version  string    `cbor:"3,keyasint,omitempty"`
	Clock    time.Time `cbor:"4,keyasint,omitzero"`
	BootID   string    `cbor:"5,keyasint,omitempty"`
	Disabled *Disabled `cbor:"6,keyasint,omitempty"` // on the host itself
	Copies   *Copies   `cbor:"7,keyasint,omitempty"`
	// PendingHandlers holds those of each slot that has some.
	PendingHandlers map[release.Slot][]PendingHandler `cbor:"20,keyasint,omitempty"`
	// Retired holds all that the host's orders have ever said to be retired.
	Retired Retirements `cbor:"30,keyasint,omitempty"`
}

// Format frames a check-in.
func (*CheckIn) Format() wire.Format { return wire.Format{Name: "check-in", Version: 1} }

// Orders is all that a host is to run. They are not signed, so they can stop a
// release or point at one, and no more.
type Orders struct {
	Tag      string    `cbor:"1,keyasint,omitempty"`
	Offers   []Offer   `cbor:"2,keyasint,omitempty"` // standing releases, one a slot
	Live     []uint64  `cbor:"3,keyasint,omitempty"`
	Disabled *Disabled `cbor:"4,keyasint,omitempty"`
	// Successions leads to the current signing key.
	Successions []release.Signed `cbor:"5,keyasint,omitempty"`
	// URL lists the fleet's controllers, if an operator has named them.
	URL string `cbor:"6,keyasint,omitempty"`
	// MayServe is set if the host is a delegate in any release, and so must ask for Services.
	MayServe bool `cbor:"20,keyasint,omitempty"`
	// Retired holds the releases that the host is never to run again, whatever later orders say.
	Retired Retirements `cbor:"30,keyasint,omitempty"`
	// Clock is the controller's time, if Disabled is set. It is no part of the Tag.
	Clock time.Time `cbor:"40,keyasint,omitzero"`
}

// Format frames orders.
func (*Orders) Format() wire.Format { return wire.Format{Name: "orders", Version: 1} }

// Offer is the release that a host is to have in one slot.
type Offer struct {
	Slot     release.Slot `cbor:"1,keyasint"`
	Sequence uint64       `cbor:"2,keyasint"`
	Halted   string       `cbor:"3,keyasint,omitempty"` // why it may not run
	// Summons rises whenever another host waits for this one to run it.
	Summons int64 `cbor:"4,keyasint,omitempty"`
	// Decisions holds those about the slot's pending handlers that the host has yet to follow.
	Decisions HandlerDecisions `cbor:"20,keyasint,omitempty"`
	// HasRun is set for a --once release of which this machine has reported a run.
	HasRun bool `cbor:"30,keyasint,omitempty"`
}

// Services lists the releases whose delegations a host is to serve, apart from any run of its
// own. The host asks with the list that it knows, and with Wait is answered when that changes.
type Services struct {
	Wanted []Service `cbor:"1,keyasint,omitempty"`
	Wait   bool      `cbor:"2,keyasint,omitempty"`
}

// Format frames a list of services.
func (*Services) Format() wire.Format { return wire.Format{Name: "services", Version: 1} }

// Service is one release that a host is to serve. Summons rises each time that it is called on.
type Service struct {
	Slot     release.Slot `cbor:"1,keyasint"`
	Sequence uint64       `cbor:"2,keyasint"`
	Summons  int64        `cbor:"3,keyasint,omitempty"`
}

// Awaited answers an Alive that asks for whom its run waits.
type Awaited struct {
	// Hosts names the first few, and More counts the rest.
	Hosts []string `cbor:"1,keyasint,omitempty"`
	More  int      `cbor:"2,keyasint,omitempty"`
}

// Format frames such an answer.
func (*Awaited) Format() wire.Format { return wire.Format{Name: "awaited", Version: 1} }

// Delivery is one host's manifest, with what it takes to open it.
type Delivery struct {
	Manifest release.Signed `cbor:"1,keyasint"`
	Key      []byte         `cbor:"2,keyasint"`           // of the envelope, wrapped to the host
	Listings [][]byte       `cbor:"3,keyasint,omitempty"` // sealed, in the manifest's order
}

// Format frames a delivery.
func (*Delivery) Format() wire.Format { return wire.Format{Name: "delivery", Version: 1} }

// Fetch asks for blobs of a release. The answer is their bytes, end to end.
type Fetch struct {
	Sequence uint64        `cbor:"1,keyasint"`
	Blobs    []seal.Digest `cbor:"2,keyasint"`
	// Offset is how much of the first the host has, from a download that was cut off.
	Offset int64 `cbor:"3,keyasint,omitempty"`
}

// Format frames a fetch.
func (*Fetch) Format() wire.Format { return wire.Format{Name: "fetch", Version: 1} }

// OwnFacts is the Sequence under which a host sends its facts, which are of no release.
const OwnFacts = 0

// Shared is a host's values for its peers.
type Shared struct {
	Sequence uint64 `cbor:"1,keyasint"`
	Values   []byte `cbor:"2,keyasint"`
}

// Format frames shared values.
func (*Shared) Format() wire.Format { return wire.Format{Name: "shared", Version: 1} }

// Alive says that a run goes on, or with Suspended that it is about to fall silent.
type Alive struct {
	Sequence  uint64 `cbor:"1,keyasint"`
	Run       string `cbor:"2,keyasint"`
	Suspended bool   `cbor:"3,keyasint,omitempty"`
}

// Format frames a heartbeat.
func (*Alive) Format() wire.Format { return wire.Format{Name: "alive", Version: 1} }

// Exchange is one request of a Link. It is sent again until it is answered with
// 200 and the reply's bytes; 204 means "not yet".
type Exchange struct {
	Sequence uint64 `cbor:"1,keyasint"`
	Run      string `cbor:"2,keyasint"`
	// Key 3 stays unused: released controllers give it a meaning, and need it to be absent.

	// Number rises with each request of a run.
	Number int64  `cbor:"4,keyasint"`
	Body   []byte `cbor:"5,keyasint"`
	// Serves is set if the conversation is that of a Service.
	Serves bool `cbor:"6,keyasint,omitempty"`
}

// Format frames an exchange.
func (*Exchange) Format() wire.Format { return wire.Format{Name: "exchange", Version: 1} }
