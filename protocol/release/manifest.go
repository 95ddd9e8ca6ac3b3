// Package release is the format of a release.
//
// Each host or pool has a signed Manifest. It holds a sealed Envelope with the
// host's variables and the keys of its Listings. A listing names one play and its
// files, each a Blob with its own key. Blobs are encrypted, and named by the
// digest of the encrypted bytes, so the signature covers all of a release and the
// server needs no key to check or serve one.
package release

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// Mode is what a release is for.
type Mode string

// The modes. Their text is stored.
const (
	Enforce Mode = "enforce" // a standing state
	Audit   Mode = "audit"   // a standing check, beside the enforced release
	Live    Mode = "live"    // one run, led by play or exec
)

// Everyone is the pool to which every host belongs.
const Everyone = "*"

// Slot is where a release stands on a host: a later one in the same slot
// replaces it. Slots sort in the order in which a host runs them.
type Slot string

// LiveSlot is shared by all live releases.
const LiveSlot Slot = "+live"

const auditSuffix = "+check"

// SlotOf returns the slot of an assignment's releases of one mode.
func SlotOf(assignment string, mode Mode) Slot {
	switch mode {
	case Live:
		return LiveSlot
	case Audit:
		return Slot(assignment + auditSuffix)
	}
	return Slot(assignment)
}

// Valid reports whether s is the slot of a standing release. Such a slot is safe
// as a file name.
func (s Slot) Valid() bool { return CheckAssignment(strings.TrimSuffix(string(s), auditSuffix)) == nil }

var assignmentPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@ -]*$`) })

// CheckAssignment tells whether name can be that of an assignment.
func CheckAssignment(name string) error {
	// The commonest names are told without the pattern, which takes a while to compile.
	plain := name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
	fits := plain || assignmentPattern().MatchString(name)
	if len(name) > 128 || !fits {
		return fmt.Errorf("cannot name an assignment %.140q: use up to 128 letters, digits, spaces and _ . @ -, beginning with a letter or digit", name)
	}
	return nil
}

// CheckHost tells whether name can be that of an enrolled host or a pool.
func CheckHost(name string) error {
	unfit := func(r rune) bool {
		return unicode.IsControl(r) || strings.ContainsRune(" */,\uFFFD", r)
	}
	if name == "" || len(name) > 253 || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("cannot name a host %.260q: use its name in the inventory, of up to 253 bytes, with no space, comma, * or /", name)
	}
	return nil
}

// Terms say when and how a release runs. Zero times are no limit.
type Terms struct {
	Once      bool          `cbor:"1,keyasint,omitempty"`
	Every     time.Duration `cbor:"2,keyasint,omitempty"`
	NotBefore time.Time     `cbor:"3,keyasint,omitzero"` // no run starts before it
	NotAfter  time.Time     `cbor:"4,keyasint,omitzero"` // nor after this
	// Expires stops the release from being accepted. A cached one runs on as stale.
	Expires time.Time `cbor:"5,keyasint,omitzero"`
	// WaitFor is how long a run waits for an absent peer or controller.
	WaitFor time.Duration `cbor:"6,keyasint,omitempty"`
}

// DefaultWaitFor is Terms.WaitFor unless an operator says otherwise.
const DefaultWaitFor = 15 * time.Minute

// Manifest is one host's, or one pool's, part of a release.
type Manifest struct {
	Fleet      string `cbor:"1,keyasint"`
	Host       string `cbor:"2,keyasint"`
	Pool       bool   `cbor:"3,keyasint,omitempty"` // Host names a pool
	Assignment string `cbor:"4,keyasint"`
	Sequence   uint64 `cbor:"5,keyasint"`
	Mode       Mode   `cbor:"6,keyasint"`
	Check      bool   `cbor:"7,keyasint,omitempty"` // a live run in check mode
	Terms      Terms  `cbor:"8,keyasint"`
	Listings   []Ref  `cbor:"9,keyasint,omitempty"`
	Envelope   []byte `cbor:"10,keyasint"`
	// UsesControl is set if the host needs the control machine, or has a task whose connection or
	// become is not plain. An agent that knows only version 1 would run that wrongly, and so must refuse it.
	UsesControl bool `cbor:"11,keyasint,omitempty"`
	// UsesPeers is set if hosts must tell each other the moments of what they do. An agent that
	// does not know of that must refuse the release too.
	UsesPeers bool `cbor:"20,keyasint,omitempty"`
	// Serves is set if the host may serve delegations from this release while it runs another.
	Serves bool `cbor:"21,keyasint,omitempty"`
	// StandsForLocalhost is set if the host is the control machine of others, and Builds if
	// it then has plays for localhost to run.
	StandsForLocalhost bool `cbor:"23,keyasint,omitempty"`
	Builds             bool `cbor:"24,keyasint,omitempty"`
	// OldestServed is the oldest release of the assignment that any host still ran when this
	// one was published. A host that has seen it serves none that is older.
	OldestServed uint64 `cbor:"22,keyasint,omitempty"`
}

// Format frames a manifest.
func (*Manifest) Format() wire.Format { return wire.Format{Name: "manifest", Version: 2} }

// OldestVersion implements wire.Graded.
func (m *Manifest) OldestVersion() int {
	if m.UsesControl || m.UsesPeers {
		return 2
	}
	return 1
}

// Slot returns where the release stands on a host.
func (m *Manifest) Slot() Slot { return SlotOf(m.Assignment, m.Mode) }

// IsFor reports whether the manifest is meant for a host of the given pool, which
// is empty for none. A pool's member chose its own name, so no standing release
// reaches it by that.
func (m *Manifest) IsFor(host, pool string) bool {
	if m.Pool {
		inPool := pool != "" && m.Host == pool
		return inPool || m.Host == Everyone
	}
	reachedByName := pool == "" || m.Mode == Live
	return reachedByName && m.Host == host
}

// Envelope is the secret part of a manifest.
type Envelope struct {
	Share []byte `cbor:"1,keyasint,omitempty"`
	// Listings opens Manifest.Listings, in the same order.
	Listings []Blob `cbor:"2,keyasint,omitempty"`
}

// Format frames an envelope.
func (*Envelope) Format() wire.Format { return wire.Format{Name: "envelope", Version: 1} }

// HostKey returns the key of one host's envelope, given the release's secret.
func HostKey(secret seal.Key, host string) seal.Key { return secret.Derive("envelope", host) }

// PlanKey returns the key of the release's plan of gates, which no host is given.
func PlanKey(secret seal.Key) seal.Key { return secret.Derive("plan", "") }

// Open returns the manifest's envelope.
func (m *Manifest) Open(key seal.Key) (*Envelope, error) {
	plain, err := key.Open(m.Envelope)
	if err != nil {
		return nil, fmt.Errorf("cannot open the envelope of release %d: %w", m.Sequence, err)
	}
	var envelope Envelope
	return &envelope, wire.Decode(plain, &envelope)
}

// HasStoppedRepeating reports whether the window has closed on a release that was to repeat.
func (t Terms) HasStoppedRepeating(now time.Time) bool {
	return !t.Once && !t.NotAfter.IsZero() && now.After(t.NotAfter)
}
