package standing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"krikri/controller/gates"

	"krikri/protocol/gate"
	"krikri/protocol/wire"
)

// The state is stored in parts: one for each host, and the common one.
var (
	commonFormat = wire.Format{Name: "gate-state", Version: 1}
	hostFormat   = wire.Format{Name: "gate-host", Version: 1}
)

// common is the state that is about no one host. It does not grow with the fleet,
// but for the hosts that fail.
type common struct {
	Plays       map[int]*playState  `cbor:"2,keyasint,omitempty"`
	Once        map[string]*runOnce `cbor:"3,keyasint,omitempty"`
	Delegations uint64              `cbor:"4,keyasint,omitempty"` // how many delegations there have been
}

// record is what is stored of a host: its current or last run, and its seats.
type record struct {
	Run    string `cbor:"1,keyasint,omitempty"`
	Active bool   `cbor:"2,keyasint,omitempty"`
	// RolledOut is set once its part in the rollout is over: it has ended a run, or
	// was given up as absent.
	RolledOut bool `cbor:"3,keyasint,omitempty"`
	Failed    bool `cbor:"4,keyasint,omitempty"` // it has failed in this run
	// Play and At say how far the run has come.
	Play int           `cbor:"5,keyasint,omitempty"`
	At   gate.Position `cbor:"6,keyasint,omitempty"`
	// Asked is the request that it waits at, since when.
	Asked        *gate.Request      `cbor:"7,keyasint,omitempty"`
	Since        time.Time          `cbor:"8,keyasint,omitzero"`
	Conversation gates.Conversation `cbor:"9,keyasint,omitempty"`
	// Once and Throttle name the task that it has been let into, if that is one of those.
	Once     string `cbor:"10,keyasint,omitempty"`
	Throttle string `cbor:"11,keyasint,omitempty"`
	// Values holds what this run has shared, by identity, and Given what
	// delegate_facts has given the host.
	Values map[string]*gate.Values `cbor:"12,keyasint,omitempty"`
	Given  *gate.Values            `cbor:"13,keyasint,omitempty"`
	// Changes holds this run's changes to the inventory, and Former those of the last that ended.
	Changes       []gate.InventoryChange `cbor:"14,keyasint,omitempty"`
	FormerChanges []gate.InventoryChange `cbor:"15,keyasint,omitempty"`
	// LaterRun is set if the run is not the host's first.
	LaterRun bool         `cbor:"16,keyasint,omitempty"`
	Ran      bool         `cbor:"17,keyasint,omitempty"` // it has ended a run
	Plays    []playRecord `cbor:"18,keyasint,omitempty"` // one for each play
}

// playRecord is a host's standing in a play whose hosts take turns.
type playRecord struct {
	// Called is set once it has been put in a batch, and Holds while it is in the play.
	Called bool `cbor:"1,keyasint,omitempty"`
	InPlay bool `cbor:"2,keyasint,omitempty"`
	// Member is set while its batch is the current one, in which it comes at Place.
	Member *gates.Member `cbor:"3,keyasint,omitempty"`
	Place  int           `cbor:"4,keyasint,omitempty"`
	Batch  int           `cbor:"5,keyasint,omitempty"` // the index of that in which it was called
}

// host is a host in memory. Whoever changes its record calls machine.touch.
type host struct {
	record
	name string
	// From the roster: whether it is in the release, in which wave, and whether that is open.
	listed, admitted bool
	wave             int
	// changed is set until its record is stored, and unfiled until it is in the right queue.
	changed, unfiled bool
	queue            *queue
	filed            time.Time // its Since when it was put there
	// The rest spares work, and may be lost: when it is known to have called, the
	// key of the task that it waits at, and the host that it was last found to wait for.
	seen    time.Time
	task    string
	blocker *host
}

// inBatch reports whether the host is in a play's current batch, and has not left.
func (h *host) inBatch(index int) bool {
	member := h.Plays[index].Member
	return member != nil && member.Phase != gates.Left
}

func byName(a, b *host) int { return cmp.Compare(a.name, b.name) }

func (m *Machine) host(name string) *host {
	h := m.hosts[name]
	if h == nil {
		h = &host{name: name, record: record{Plays: make([]playRecord, len(m.plan.Plays))}}
		m.hosts[name] = h
	}
	return h
}

// markChanged has a host's record stored with this step.
func (m *Machine) markChanged(h *host) *host {
	if m.unfile(h); !h.changed {
		h.changed, m.changed = true, append(m.changed, h)
	}
	return h
}

// Load implements Gates.
func (m *Machine) Load(parts Parts) error {
	if part, changed := parts[""]; changed {
		if err := m.loadCommon(part); err != nil {
			return err
		}
	}
	grown := map[int]bool{}
	for name, part := range parts {
		if name == "" {
			continue
		}
		h := m.host(name)
		former := h.Plays
		h.record, h.task, h.blocker = record{}, "", nil
		if err := hostFormat.Unmarshal(part, &h.record); err != nil {
			return err
		} else if len(h.Plays) != len(former) {
			return fmt.Errorf("the state of %s is not of this release", name)
		}
		for index, t := range m.Plays {
			grown[index] = t.reseat(h, &h.Plays[index], former[index]) || grown[index]
		}
		m.unfile(h)
	}
	for index, t := range m.Plays {
		if grown[index] {
			slices.SortFunc(t.batchHosts, func(a, b *host) int { return a.Plays[index].Place - b.Plays[index].Place })
			t.Batch.Members = make([]*gates.Member, len(t.batchHosts))
			for i, h := range t.batchHosts {
				t.Batch.Members[i] = h.Plays[index].Member
			}
		}
	}
	return nil
}

// loadCommon keeps what leads to the hosts. Those of a batch that has begun since
// are among the parts, since each was changed by being called.
func (m *Machine) loadCommon(part []byte) error {
	former := m.Plays
	m.common, m.storedCommon = newCommon(), part
	if err := commonFormat.Unmarshal(part, &m.common); err != nil {
		return err
	}
	for index, t := range m.Plays {
		was := cmp.Or(former[index], newTurns())
		if t.inPlay = was.inPlay; t.Batch != nil && was.Batch != nil && t.Number == was.Number {
			t.batchHosts, t.Batch.Members = was.batchHosts, was.Batch.Members
		}
	}
	return nil
}

// reseat takes in a seat that has been loaded, and reports whether it is new to the batch.
func (t *playState) reseat(h *host, loaded *playRecord, former playRecord) (added bool) {
	if delete(t.inPlay, h); loaded.InPlay {
		t.inPlay[h] = true
	}
	switch {
	case loaded.Member == nil || t.Batch == nil:
		return false
	case former.Member != nil: // a host is in one batch only
		*former.Member, loaded.Member = *loaded.Member, former.Member
		return false
	}
	t.batchHosts = append(t.batchHosts, h)
	return true
}

func newCommon() common { return common{Plays: map[int]*playState{}, Once: map[string]*runOnce{}} }

// save returns the parts that the step has changed.
func (m *Machine) save() (parts Parts, err error) {
	parts = Parts{}
	for _, h := range m.changed {
		if parts[h.name], err = hostFormat.Marshal(&h.record); err != nil {
			return nil, err
		}
		h.changed = false
	}
	m.changed = m.changed[:0]
	part, err := commonFormat.Marshal(m.common)
	if !slices.Equal(part, m.storedCommon) {
		parts[""], m.storedCommon = part, part
	}
	return parts, err
}
