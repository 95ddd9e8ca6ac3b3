package standing

import (
	"slices"

	"krikri/protocol/play"
)

// hostSet is a list of hosts from the plan, with the live members of each pool in its place.
type hostSet struct {
	hosts []*host
	has   map[*host]bool
	// pooled is set if the list names a pool.
	pooled bool
}

// playHosts is who may do what in one play.
type playHosts struct {
	hosts, delegates, factTargets hostSet
	// askers is its hosts, and the one for localhost if the play is for that too.
	askers []*host
	// changers is the hosts that can change the inventory before it.
	changers []*host
	// allCalled is set once each of its admitted hosts has been in a batch.
	allCalled bool
}

// useRoster resolves the plan's names against a roster, unless it is the last step's.
func (m *Machine) useRoster(roster *Roster) {
	if roster == m.roster {
		return
	}
	m.roster, m.admitted, m.plays = roster, nil, nil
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
	var changers []*host
	for _, p := range m.plan.Plays {
		c := playHosts{hosts: m.expand(p.Hosts), delegates: m.expand(p.Delegates), factTargets: m.expand(p.FactTargets), changers: changers}
		if c.askers = c.hosts.hosts; p.Local && m.plan.Localhost != "" {
			c.askers = append(slices.Clip(c.askers), m.host(m.plan.Localhost))
		}
		if p.Changes {
			changers = slices.Concat(changers, c.askers)
		}
		m.plays = append(m.plays, c)
	}
}

func (m *Machine) expand(names []string) hostSet {
	c := hostSet{has: map[*host]bool{}}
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
func (m *Machine) hostsOf(index int) []*host {
	p, candidates := &m.plan.Plays[index], &m.plays[index].hosts
	if !p.Gates.Dynamic || m.plan.Graph == nil {
		return candidates.hosts
	}
	return remember(&m.pass.matched, index, func() (hosts []*host) {
		graph := m.plan.Graph.Replace(m.roster.Pools)
		for _, change := range m.changesFor(nil) {
			change.ApplyTo(graph)
		}
		matched, _, _ := graph.Match(p.Pattern)
		for _, name := range play.Arrange(matched, p.Order) {
			if h := m.hosts[name]; candidates.has[h] {
				hosts = append(hosts, h)
			}
		}
		return hosts
	})
}

func namesOf(hosts []*host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.name
	}
	return names
}
