package operator

import (
	"time"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// MaxPublication bounds the manifests of one release, taken together.
const MaxPublication = 1 << 30

// TokenRequest asks for an enrolment token.
type TokenRequest struct {
	Host    string  `json:"host"`
	Pool    bool    `json:"pool,omitempty"`
	Uses    int     `json:"uses,omitempty"`        // of a pool's; 0 is the default
	TTL     float64 `json:"ttl_seconds,omitempty"` // 0 is the default
	Replace bool    `json:"replace,omitempty"`     // it may take over an enrolled name
	Offline bool    `json:"offline,omitempty"`
	URL     string  `json:"url,omitempty"` // instead of the server's own
}

// IssuedToken is an enrolment or operator token. The controller keeps only its digest.
type IssuedToken struct {
	Token   string    `json:"token"`
	Pool    bool      `json:"pool,omitempty"`
	Uses    int       `json:"uses,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Selection names hosts by an Ansible pattern, and what to do with them.
type Selection struct {
	Pattern string `json:"pattern"`
	// Disabled is for the route that disables.
	Disabled *api.Disabled `json:"disabled,omitempty"`
	// Assignment and Audit are for the route that retires.
	Assignment string `json:"assignment,omitempty"`
	Audit      bool   `json:"audit,omitempty"`
	// Handler is for the routes that run or drop pending handlers. Without it they mean all.
	Handler string `json:"handler,omitempty"`
}

// Affected names the hosts that a request changed.
type Affected struct {
	Hosts []string `json:"hosts"`
}

// Halt is the body of a request to halt a release.
type Halt struct {
	Reason string `json:"reason,omitempty"`
}

// Number is a release number that no other publisher will be given.
type Number struct {
	Number uint64 `json:"number"`
	// Oldest holds, by slot, the oldest release that is still in force on some host.
	Oldest map[release.Slot]uint64 `json:"oldest,omitempty"`
}

// Digests lists blobs: those that a publisher has, and in answer those that the
// controller lacks. The latter are then sent, each as a BlobHeader and its bytes.
type Digests struct {
	Blobs []seal.Digest `cbor:"1,keyasint,omitempty"`
}

// Format frames a list of digests.
func (*Digests) Format() wire.Format { return wire.Format{Name: "digests", Version: 1} }

// BlobHeader comes before each blob of an upload, in big-endian binary form.
type BlobHeader struct {
	Digest seal.Digest
	Size   int64
}

// Publication is a signed release, whose blobs the controller already has.
type Publication struct {
	Playbook string `cbor:"1,keyasint,omitempty"`
	// Secret is wrapped to the controller. The envelopes' keys derive from it.
	Secret    []byte    `cbor:"2,keyasint"`
	Plan      []byte    `cbor:"3,keyasint,omitempty"` // sealed
	Shares    []Share   `cbor:"4,keyasint"`
	Listings  []Listing `cbor:"5,keyasint,omitempty"`
	Inventory []string  `cbor:"6,keyasint,omitempty"`
	Waves     string    `cbor:"7,keyasint,omitempty"`
	SkipGates bool      `cbor:"8,keyasint,omitempty"`
	// A rollback Restores the content of one release, and halts the one that it Replaces.
	Restores uint64 `cbor:"9,keyasint,omitempty"`
	Replaces uint64 `cbor:"10,keyasint,omitempty"`
	Session  string `cbor:"11,keyasint,omitempty"` // that leads a live release
	// Delegations says which hosts must not be in a later wave than which.
	Delegations []Delegation `cbor:"12,keyasint,omitempty"`
	Intent      Intent       `cbor:"13,keyasint,omitzero"`
}

// Format frames a publication.
func (*Publication) Format() wire.Format { return wire.Format{Name: "publication", Version: 1} }

// Share is the manifest of one host or pool.
type Share struct {
	Manifest release.Signed `cbor:"1,keyasint"`
	Groups   []string       `cbor:"2,keyasint,omitempty"`
	// OnlyServes is set if the host is not assigned the release, and has it for its delegations alone.
	OnlyServes bool `cbor:"3,keyasint,omitempty"`
	// GoesAhead is set if the host runs the plays for localhost. It joins the first wave, and takes no place in it.
	GoesAhead bool `cbor:"4,keyasint,omitempty"`
	// WaveRank orders the hosts for the waves. Those of one rank go in inventory order.
	WaveRank int `cbor:"5,keyasint,omitempty"`
}

// Delegation names the hosts and pools of a play, and those to which it can delegate.
type Delegation struct {
	Requesters []string `cbor:"1,keyasint,omitempty"`
	Delegates  []string `cbor:"2,keyasint,omitempty"`
}

// Listing tells the controller which blobs the holder of a listing may fetch.
type Listing struct {
	Digest seal.Digest   `cbor:"1,keyasint"`
	Blobs  []seal.Digest `cbor:"2,keyasint,omitempty"`
}

// Published is the answer to a Publication.
type Published struct {
	Release    Release  `json:"release"`
	Unenrolled []string `json:"not_enrolled"`
	// Left names hosts that hold the assignment, and are not in the inventory.
	Left []string `json:"left_inventory"`
	// Withdrawn names the hosts and pools that have lost the assignment, since they are in no play.
	Withdrawn []string `json:"withdrawn"`
}

// Former is what a rollback is to sign again: for each former release, the shares
// of the hosts that go back to it.
type Former struct {
	Publications []Publication `cbor:"1,keyasint"`
	// Without names the hosts that have no release to go back to.
	Without []string `cbor:"2,keyasint,omitempty"`
}

// Format frames the material of a rollback.
func (*Former) Format() wire.Format { return wire.Format{Name: "former", Version: 1} }

// Rotation is every stored manifest; and on its way back the same, signed with
// the key that Succession names.
type Rotation struct {
	Succession release.Signed   `cbor:"1,keyasint,omitzero"`
	Manifests  []release.Signed `cbor:"2,keyasint,omitempty"`
}

// Format frames a rotation.
func (*Rotation) Format() wire.Format { return wire.Format{Name: "rotation", Version: 1} }

// Session names a live session.
type Session struct {
	ID string `json:"id"`
}

// SessionRequest opens a live session. One that takes over from a session that the
// controller has lost names the hosts that were still in it.
type SessionRequest struct {
	Participants []Participant `json:"guests,omitempty"`
}

// Participant is a host that has been invited to a live release.
type Participant struct {
	Host    string `json:"host"`
	Release uint64 `json:"release"`
}

// Departure is why a host of a live session will send nothing more.
type Departure uint8

// The departures. Their numbers are sent.
const (
	Ended    Departure = iota + 1 // its run is over
	Vanished                      // it fell silent
	Absent                        // it never came
)

// Relayed is a request of a host in a live session, or a reply to one, or the
// host's departure.
type Relayed struct {
	Host string `cbor:"1,keyasint"`
	// Key 2 stays unused: released programs give it a meaning, and need it to be absent.

	Number    int64     `cbor:"3,keyasint,omitempty"`
	Body      []byte    `cbor:"4,keyasint,omitempty"`
	Departure Departure `cbor:"5,keyasint,omitempty"`
	Reason    string    `cbor:"6,keyasint,omitempty"`
}

// Relay carries requests to a session, and replies from it.
type Relay struct {
	// Cursor counts the requests that the session has had, these included. It
	// asks for more by sending it back, so that none is lost or given twice.
	Cursor int64     `cbor:"1,keyasint,omitempty"`
	Items  []Relayed `cbor:"2,keyasint,omitempty"`
}

// Format frames a relay.
func (*Relay) Format() wire.Format { return wire.Format{Name: "relay", Version: 1} }
