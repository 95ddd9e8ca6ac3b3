package standing

import (
	"slices"

	"krikri/controller/gates"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// lineup is the plan's lists of hosts, resolved against a roster.
type lineup struct {
	roster *Roster
	// admitted holds the hosts of the open waves, in inventory order.
	admitted []*host
	plays    []playHosts
	// poolOf holds the pool of each member. It is nil until it is needed.
	poolOf map[string]string
}

// playHosts says who may do what in one play.
type playHosts struct {
	hosts, delegates, factTargets hostSet
	// requesters is the play's hosts, and the one that stands for localhost if the play is for that too.
	requesters []*host
	// changers is the hosts that can change the inventory in an earlier play.
	changers []*host
	// allCalled is set once each of the play's admitted hosts has been in a batch.
	allCalled bool
	// written is nil until it is first wanted.
	written *writtenBatches
}

// writtenBatches is a play's hosts as its serial keyword parts them, whatever their waves are.
type writtenBatches struct {
	batches [][]*host
	number  map[*host]int
}

func newWrittenBatches(hosts []*host, serial []string) *writtenBatches {
	w := &writtenBatches{batches: gates.Batches(hosts, serial), number: map[*host]int{}}
	for number, batch := range w.batches {
		for _, h := range batch {
			w.number[h] = number
		}
	}
	return w
}

// of returns a host's batch. A member of a pool that is too new for the roster is alone.
func (w *writtenBatches) of(h *host) []*host {
	if number, found := w.number[h]; found {
		return w.batches[number]
	}
	return []*host{h}
}

// hostSet is a list of hosts from the plan, with the live members of each pool in its place.
type hostSet struct {
	list []*host
	has  map[*host]bool
	// pooled is set if the plan's list names a pool.
	pooled bool
}

// useRoster makes the lineup for a roster, unless that is the last step's.
func (m *Machine) useRoster(roster *Roster) {
	if roster == m.lineup.roster {
		return
	}
	m.lineup = lineup{roster: roster}
	for _, h := range m.hosts {
		h.listed = false
		h.admitted = false
		h.wave = 0
		h.blocker = nil
		if h.queue != nil {
			m.queues.unfile(h)
		}
	}
	for name, wave := range roster.Wave {
		h := m.host(name)
		h.listed = true
		h.wave = wave
	}
	for rank, name := range roster.Admitted {
		h := m.host(name)
		h.rank = rank
		h.admitted = true
		m.lineup.admitted = append(m.lineup.admitted, h)
	}
	var changers []*host
	for _, planned := range m.plan.Plays {
		p := playHosts{
			hosts:       m.resolve(planned.Hosts),
			delegates:   m.resolve(planned.Delegates),
			factTargets: m.resolve(planned.FactTargets),
			changers:    changers,
		}
		p.requesters = p.hosts.list
		if planned.Local && m.plan.Localhost != "" {
			p.requesters = append(slices.Clip(p.requesters), m.host(m.plan.Localhost))
		}
		if planned.Changes {
			changers = slices.Concat(changers, p.requesters)
		}
		m.lineup.plays = append(m.lineup.plays, p)
	}
}

func (m *Machine) resolve(names []string) hostSet {
	set := hostSet{has: map[*host]bool{}}
	for _, name := range names {
		members, isPool := m.lineup.roster.Pools[name]
		if isPool {
			set.pooled = true
		} else {
			members = []string{name}
		}
		for _, member := range members {
			h := m.host(member)
			set.list = append(set.list, h)
			set.has[h] = true
		}
	}
	return set
}

// hostsOf returns the hosts that run a play, in order.
func (m *Machine) hostsOf(index int) []*host {
	planned := &m.plan.Plays[index]
	candidates := &m.lineup.plays[index].hosts
	if !planned.Gates.Dynamic || m.plan.Graph == nil {
		return candidates.list
	}
	return remember(&m.pass.matched, index, func() (hosts []*host) {
		graph := m.plan.Graph.Replace(m.lineup.roster.Pools)
		for _, change := range m.changesBefore(place{Moment: gate.Moment{Play: index}}) {
			change.ApplyTo(graph)
		}
		matched, _, _ := graph.Match(planned.Pattern)
		for _, name := range play.Arrange(matched, planned.Order) {
			if h := m.hosts[name]; candidates.has[h] {
				hosts = append(hosts, h)
			}
		}
		return hosts
	})
}

// runs reports whether a host may run a play, as itself or as localhost.
func (m *Machine) runs(h *host, index int) bool {
	return m.lineup.plays[index].hosts.has[h] || (m.plan.Plays[index].Local && h.name == m.plan.Localhost)
}
