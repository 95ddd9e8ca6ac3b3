package standing

import (
	"slices"

	"krikri/controller/gates/keeper"
)

// cast is a list of hosts from the plan, with the live members of each pool in its place.
type cast struct {
	hosts []*runner
	has   map[*runner]bool
	// pooled is set if the list names a pool.
	pooled bool
}

// playCast is who may do what in one play.
type playCast struct {
	hosts, delegates, given cast
	// askers is its hosts, and the one for localhost if the play is for that too.
	askers []*runner
	// changers is the hosts that can change the inventory before it.
	changers []*runner
	// allCalled is set once each of its admitted hosts has been in a batch.
	allCalled bool
}

// enrol resolves the plan's names against a roster, unless it is the last step's.
func (m *machine) enrol(roster *keeper.Roster) {
	if roster == m.roster {
		return
	}
	m.roster, m.admitted, m.casts = roster, nil, nil
	for _, h := range m.hosts {
		if h.listed, h.admitted, h.wave, h.blocker = false, false, 0, nil; h.queue != nil {
			m.unfile(h)
		}
	}
	for name, wave := range roster.Wave {
		h := m.host(name)
		h.listed, h.wave = true, wave
	}
	for _, name := range roster.Admitted {
		m.host(name).admitted, m.admitted = true, append(m.admitted, m.host(name))
	}
	var changers []*runner
	for _, p := range m.plan.Plays {
		c := playCast{hosts: m.expand(p.Hosts), delegates: m.expand(p.Delegates), given: m.expand(p.Given), changers: changers}
		if c.askers = c.hosts.hosts; p.Local && m.plan.Localhost != "" {
			c.askers = append(slices.Clip(c.askers), m.host(m.plan.Localhost))
		}
		if p.Changes {
			changers = slices.Concat(changers, c.askers)
		}
		m.casts = append(m.casts, c)
	}
}

func (m *machine) expand(names []string) cast {
	c := cast{has: map[*runner]bool{}}
	for _, name := range names {
		members, isPool := m.roster.Pools[name]
		if c.pooled = c.pooled || isPool; !isPool {
			members = []string{name}
		}
		for _, member := range members {
			h := m.host(member)
			c.hosts, c.has[h] = append(c.hosts, h), true
		}
	}
	return c
}

// hostsOf returns the hosts that run a play, in order.
func (m *machine) hostsOf(index int) []*runner {
	p, candidates := &m.plan.Plays[index], &m.casts[index].hosts
	if !p.Gates.Dynamic || m.plan.Graph == nil {
		return candidates.hosts
	}
	return remember(&m.pass.matched, index, func() (hosts []*runner) {
		graph := m.plan.Graph.Replace(m.roster.Pools)
		for _, change := range m.changesFor(nil) {
			change.ApplyTo(graph)
		}
		matched, _, _ := graph.Match(p.Pattern)
		for _, name := range Arrange(matched, p.Order) {
			if h := m.hosts[name]; candidates.has[h] {
				hosts = append(hosts, h)
			}
		}
		return hosts
	})
}

func namesOf(hosts []*runner) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.name
	}
	return names
}
