package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"krikri/controller/keeper"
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
	Plays map[int]*turns   `cbor:"2,keyasint,omitempty"`
	Once  map[string]*once `cbor:"3,keyasint,omitempty"`
	Jobs  uint64           `cbor:"4,keyasint,omitempty"` // how many delegations there have been
}

// record is what is stored of a host: its current or last run, and its seats.
type record struct {
	Run    string `cbor:"1,keyasint,omitempty"`
	Active bool   `cbor:"2,keyasint,omitempty"`
	// Settled is set once its part in the rollout is over: it has ended a run, or
	// was given up as absent.
	Settled bool `cbor:"3,keyasint,omitempty"`
	Lost    bool `cbor:"4,keyasint,omitempty"` // it has failed in this run
	// Play and At say how far the run has come.
	Play int           `cbor:"5,keyasint,omitempty"`
	At   gate.Position `cbor:"6,keyasint,omitempty"`
	// Asked is the request that it waits at, since when.
	Asked *gate.Request `cbor:"7,keyasint,omitempty"`
	Since time.Time     `cbor:"8,keyasint,omitzero"`
	Line  Line          `cbor:"9,keyasint,omitempty"`
	// Once and Throttle name the task that it has been let into, if that is one of those.
	Once     string `cbor:"10,keyasint,omitempty"`
	Throttle string `cbor:"11,keyasint,omitempty"`
	// Values holds what this run has shared, by identity, and Given what
	// delegate_facts has given the host.
	Values map[string]*gate.Values `cbor:"12,keyasint,omitempty"`
	Given  *gate.Values            `cbor:"13,keyasint,omitempty"`
	// Changes holds this run's changes to the inventory, and Former those of the last that ended.
	Changes []gate.Change `cbor:"14,keyasint,omitempty"`
	Former  []gate.Change `cbor:"15,keyasint,omitempty"`
	// Veteran is set if the run is not the host's first.
	Veteran bool   `cbor:"16,keyasint,omitempty"`
	Ran     bool   `cbor:"17,keyasint,omitempty"` // it has ended a run
	Seats   []seat `cbor:"18,keyasint,omitempty"` // one for each play
}

// seat is a host's standing in a play whose hosts take turns.
type seat struct {
	// Called is set once it has been put in a batch, and Holds while it is in the play.
	Called bool `cbor:"1,keyasint,omitempty"`
	Holds  bool `cbor:"2,keyasint,omitempty"`
	// Member is set while its batch is the current one, in which it comes at Place.
	Member *Member `cbor:"3,keyasint,omitempty"`
	Place  int     `cbor:"4,keyasint,omitempty"`
	Batch  int     `cbor:"5,keyasint,omitempty"` // the index of that in which it was called
}

// runner is a host in memory. Whoever changes its record calls machine.touch.
type runner struct {
	record
	name string
	// From the roster: whether it is in the release, in which wave, and whether that is open.
	listed, admitted bool
	wave             int
	dirty, pending   bool
	// The rest spares work, and may be lost: when it is known to have called, the
	// key of the task that it waits at, and the host that it was last found to wait for.
	seen    time.Time
	task    string
	blocker *runner
}

// inBatch reports whether the host is in a play's current batch, and has not left.
func (h *runner) inBatch(index int) bool {
	member := h.Seats[index].Member
	return member != nil && member.Phase != Left
}

// waits reports whether a step may have something to decide for the host.
func (h *runner) waits() bool { return h.Asked != nil || len(h.Line.Jobs) > 0 || h.Throttle != "" }

func byName(a, b *runner) int { return cmp.Compare(a.name, b.name) }

func (m *machine) host(name string) *runner {
	h := m.hosts[name]
	if h == nil {
		h = &runner{name: name, record: record{Seats: make([]seat, len(m.plan.Plays))}}
		m.hosts[name] = h
	}
	return h
}

// touch has a host's record stored with this step.
func (m *machine) touch(h *runner) *runner {
	if !h.dirty {
		h.dirty, m.dirty = true, append(m.dirty, h)
	}
	return h
}

// attend has the steps look at a host, for as long as it waits.
func (m *machine) attend(h *runner) {
	if !h.pending {
		at, _ := slices.BinarySearchFunc(m.pending, h, byName)
		h.pending, m.pending = true, slices.Insert(m.pending, at, h)
	}
}

// Load implements keeper.Gates.
func (m *machine) Load(parts keeper.Parts) error {
	for name, part := range parts {
		if name == "" {
			m.common, m.storedCommon = newCommon(), part
			if err := commonFormat.Unmarshal(part, &m.common); err != nil {
				return err
			}
			continue
		}
		h := m.host(name)
		h.record, h.task, h.blocker = record{}, "", nil
		if err := hostFormat.Unmarshal(part, &h.record); err != nil {
			return err
		} else if len(h.Seats) != len(m.plan.Plays) {
			return fmt.Errorf("the state of %s is not of this release", name)
		}
	}
	m.gather()
	return nil
}

func newCommon() common { return common{Plays: map[int]*turns{}, Once: map[string]*once{}} }

// gather makes anew, from the hosts' records, the lists that lead to them.
func (m *machine) gather() {
	for _, t := range m.Plays {
		t.seated, t.holders = nil, map[*runner]bool{}
	}
	var fresh []*runner
	for _, h := range m.hosts {
		if h.waits() && !h.pending {
			h.pending, fresh = true, append(fresh, h)
		}
		for index, seat := range h.Seats {
			if seat.Holds {
				m.turns(index).holders[h] = true
			}
			if seat.Member != nil {
				m.turns(index).seated = append(m.turns(index).seated, h)
			}
		}
	}
	if len(fresh) > 0 {
		m.pending = append(m.pending, fresh...)
		slices.SortFunc(m.pending, byName)
	}
	for index, t := range m.Plays {
		if t.Batch == nil {
			continue
		}
		slices.SortFunc(t.seated, func(a, b *runner) int { return a.Seats[index].Place - b.Seats[index].Place })
		t.Batch.Members = nil
		for _, h := range t.seated {
			t.Batch.Members = append(t.Batch.Members, h.Seats[index].Member)
		}
	}
}

// save returns the parts that the step has changed.
func (m *machine) save() (parts keeper.Parts, err error) {
	parts = keeper.Parts{}
	for _, h := range m.dirty {
		if parts[h.name], err = hostFormat.Marshal(&h.record); err != nil {
			return nil, err
		}
		h.dirty = false
	}
	m.dirty = m.dirty[:0]
	m.pending = slices.DeleteFunc(m.pending, func(h *runner) bool { h.pending = h.waits(); return !h.pending })
	part, err := commonFormat.Marshal(m.common)
	if !slices.Equal(part, m.storedCommon) {
		parts[""], m.storedCommon = part, part
	}
	return parts, err
}
