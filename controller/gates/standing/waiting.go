package standing

import (
	"slices"

	"krikri/protocol/gate"
)

// Awaited names the hosts for which an input's host waits at its gate. It changes nothing that is stored.
func (m *Machine) Awaited(in Input) (names []string) {
	h := m.hosts[in.Host]
	if h == nil || h.Asked == nil {
		return nil
	}
	m.begin(in)
	if d, delegates := h.Asked.Question.(*gate.Delegation); delegates {
		return []string{m.plan.agentFor(d.To)}
	}
	seen := map[*host]bool{h: true}
	for _, other := range (waiting{m}).awaited(h) {
		if !seen[other] {
			seen[other] = true
			names = append(names, other.name)
		}
	}
	return names
}

// waiting works out whom a host waits for.
type waiting struct{ *Machine }

func (m waiting) awaited(h *host) []*host {
	index := h.Asked.Play
	switch question := h.Asked.Question.(type) {
	case *gate.ReadPeer:
		others := []*host{m.hosts[m.plan.agentFor(question.Host)]}
		for earlier := range peerValues(m).playsUntil(h) {
			if peerValues(m).givesTo(earlier, question.Host) {
				others = append(others, m.lineup.plays[earlier].requesters...)
			}
		}
		return m.behind(h, slices.DeleteFunc(others, func(other *host) bool { return other == nil }))
	case *gate.CatchUp:
		return m.behind(h, slices.Concat(m.awaitedFor(h, question)...))
	case *gate.InventoryChange:
		return m.behind(h, m.lineup.plays[index].hosts.list)
	case *gate.EnterPlay:
		others := append(m.behind(h, m.lineup.plays[index].changers), m.goingFirst(index)...)
		for _, lease := range m.leasesElsewhere(index) {
			others = append(others, m.host(lease.Host))
		}
		return others
	case *gate.RunTask, *gate.RankIncludes:
		return m.atTask(h)
	case *gate.Finish:
		return m.expectedBy(h)
	}
	return nil
}

// behind returns those of others that must come as far as a host.
func (m waiting) behind(h *host, others []*host) []*host {
	return slices.DeleteFunc(slices.Clone(others), func(other *host) bool { return !m.isAwaited(h, other, false) })
}

// goingFirst returns the hosts that are in a play, or in the current batch of it or of an earlier one.
func (m waiting) goingFirst(index int) (hosts []*host) {
	for i := range index + 1 {
		p := m.Plays[i]
		if p == nil {
			continue
		}
		for _, h := range m.lineup.plays[i].hosts.list {
			if h.inBatch(i) || (i == index && p.inPlay[h]) {
				hosts = append(hosts, h)
			}
		}
	}
	return hosts
}

func (m waiting) atTask(h *host) []*host {
	index := h.Asked.Play
	if m.lockstepMember(h, index) != nil {
		return slices.DeleteFunc(m.goingFirst(index), func(other *host) bool { return other.Asked != nil })
	}
	if once := m.Once[h.taskKey]; once != nil && once.Running {
		return []*host{m.host(once.Leader)}
	}
	for _, other := range m.lineup.plays[index].hosts.list {
		isThrottling := other.Throttle != "" && other.Throttle == h.taskKey
		if isThrottling || (m.Once[h.taskKey] != nil && m.isAwaited(h, other, true)) {
			return []*host{other}
		}
	}
	return nil
}

// expectedBy returns the hosts that may still delegate to one that has no play left.
func (m waiting) expectedBy(h *host) (hosts []*host) {
	for index, p := range m.lineup.plays {
		if !p.delegates.has[h] {
			continue
		}
		for _, other := range p.requesters {
			if (other.Active && other.Play <= index) || (!other.Active && other.admitted && !other.RolledOut) {
				hosts = append(hosts, other)
			}
		}
	}
	return hosts
}
