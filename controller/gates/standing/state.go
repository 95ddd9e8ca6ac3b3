package standing

import (
	"cmp"
	"fmt"
	"slices"

	"krikri/controller/gates"
	"krikri/protocol/wire"
)

// The state is stored in parts: the common one, and one for each host.
var (
	commonFormat = wire.Format{Name: "gate-state", Version: 1}
	hostFormat   = wire.Format{Name: "gate-host", Version: 1}
)

// state is the stored state of a release's gates in memory, with the queues that index it.
type state struct {
	plan *Plan
	common
	hosts  map[string]*host
	queues queues

	// storedCommon is the common part as it is in the store, and changed holds the hosts
	// whose records differ from those in the store.
	storedCommon []byte
	changed      []*host
}

func newState(plan *Plan) state {
	return state{plan: plan, common: newCommon(), hosts: map[string]*host{}, queues: newQueues(plan)}
}

// host returns the host of a name. One that is new has a blank record.
func (s *state) host(name string) *host {
	h := s.hosts[name]
	if h == nil {
		h = s.newHost(name)
		s.hosts[name] = h
	}
	return h
}

func (s *state) newHost(name string) *host {
	return &host{name: name, record: record{Plays: make([]playRecord, len(s.plan.Plays))}}
}

// markChanged has a host's record stored with this step.
func (s *state) markChanged(h *host) {
	s.queues.unfile(h)
	if !h.changed {
		h.changed = true
		s.changed = append(s.changed, h)
	}
}

// save returns the parts that have changed since the last call.
func (s *state) save() (Parts, error) {
	parts := Parts{}
	for _, h := range s.changed {
		part, err := hostFormat.Marshal(&h.record)
		if err != nil {
			return nil, err
		}
		parts[h.name] = part
		h.changed = false
	}
	s.changed = s.changed[:0]
	part, err := commonFormat.Marshal(s.common)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(part, s.storedCommon) {
		parts[""] = part
		s.storedCommon = part
	}
	return parts, nil
}

// Load takes in the parts that steps of another machine have stored.
func (s *state) Load(parts Parts) error {
	if part, changed := parts[""]; changed {
		if err := s.loadCommon(part); err != nil {
			return err
		}
	}
	grown := map[int]bool{}
	for name, part := range parts {
		if name == "" {
			continue
		}
		if err := s.loadHost(s.host(name), part, grown); err != nil {
			return err
		}
	}
	for index := range grown {
		s.Plays[index].sortBatch(index)
	}
	return nil
}

// loadCommon keeps the links from plays to hosts. If another batch has begun since, its
// hosts are among the loaded parts, because being called has changed each of them.
func (s *state) loadCommon(part []byte) error {
	formerPlays := s.Plays
	s.common = newCommon()
	s.storedCommon = part
	if err := commonFormat.Unmarshal(part, &s.common); err != nil {
		return err
	}
	for index, p := range s.Plays {
		former := cmp.Or(formerPlays[index], newPlayState())
		p.inPlay = former.inPlay
		if p.Batch != nil && former.Batch != nil && p.Number == former.Number {
			p.batchHosts = former.batchHosts
			p.Batch.Members = former.Batch.Members
		}
	}
	return nil
}

// loadHost replaces a host's record. It adds to grown each play whose batch gains the host.
func (s *state) loadHost(h *host, part []byte, grown map[int]bool) error {
	former := h.Plays
	h.record = record{}
	h.taskKey = ""
	h.blocker = nil
	if err := hostFormat.Unmarshal(part, &h.record); err != nil {
		return err
	}
	if len(h.Plays) != len(former) {
		return fmt.Errorf("the state of %s is not of this release", h.name)
	}
	for index, p := range s.Plays {
		if p.link(h, &h.Plays[index], former[index]) {
			grown[index] = true
		}
	}
	s.queues.unfile(h)
	return nil
}

// link joins a host's loaded record to the play, and reports whether the host is new to the batch.
func (p *playState) link(h *host, loaded *playRecord, former playRecord) (added bool) {
	delete(p.inPlay, h)
	if loaded.InPlay {
		p.inPlay[h] = true
	}
	if loaded.Member == nil || p.Batch == nil {
		return false
	}
	// A host is called into one batch only, so a former member is of this same batch,
	// which points to it.
	if former.Member != nil {
		*former.Member = *loaded.Member
		loaded.Member = former.Member
		return false
	}
	p.batchHosts = append(p.batchHosts, h)
	return true
}

// sortBatch puts the batch of the play of an index in running order.
func (p *playState) sortBatch(index int) {
	slices.SortFunc(p.batchHosts, func(a, b *host) int { return a.Plays[index].Place - b.Plays[index].Place })
	p.Batch.Members = make([]*gates.Member, len(p.batchHosts))
	for i, h := range p.batchHosts {
		p.Batch.Members[i] = h.Plays[index].Member
	}
}
