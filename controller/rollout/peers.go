package rollout

import (
	"cmp"
	"maps"
	"slices"

	"krikri/internal/hosts"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// standIn returns the host whose agent acts for an inventory name.
func (m *machine) standIn(name string) string {
	if hosts.IsLocalhost(name) {
		return cmp.Or(m.plan.Localhost, name)
	}
	return name
}

// awaits reports whether a host must still wait for any of others.
func (m *machine) awaits(name string, others []string) bool {
	waits := false
	for _, other := range others {
		waits = m.awaited(name, other, false) || waits
	}
	return waits
}

// awaited reports whether a host must wait for another to come as far as it has,
// or with beyond, further. Only a rollout waits, and never for a later batch or wave.
func (m *machine) awaited(name, other string, beyond bool) bool {
	me := m.host(name)
	wave, inRelease := m.in.Wave[other]
	if other == name || me.Veteran || m.in.SkipGates || m.halted() || !inRelease || wave > m.in.Wave[name] || !m.admitted[other] {
		return false
	}
	h := m.host(other)
	order := cmp.Or(cmp.Compare(h.Play, me.Play), h.At.Compare(me.At))
	if h.Settled || (h.Active && (order > 0 || (order == 0 && !beyond))) {
		return false
	}
	comes := false
	for index, p := range m.plan.Plays[:min(me.Play+1, len(m.plan.Plays))] {
		runs := slices.Contains(m.expand(p.Hosts), other)
		if t := m.Plays[index]; runs && index == me.Play && t != nil && t.Holders[name] && !t.Called[other] {
			return false
		}
		comes = comes || runs || (p.Local && other == m.plan.Localhost)
	}
	if comes && m.absent(other, me.Since) {
		h.Settled, m.moved = true, true
	}
	return comes && !h.Settled
}

// changers lists the hosts that can change the inventory before a play.
func (m *machine) changers(index int) (names []string) {
	for _, p := range m.plan.Plays[:index] {
		if p.Changes {
			if names = append(names, m.expand(p.Hosts)...); p.Local {
				names = append(names, m.plan.Localhost)
			}
		}
	}
	return names
}

// changesFor returns what the other hosts have last done to the inventory, in inventory order.
func (m *machine) changesFor(name string) (changes []gate.Change) {
	for _, other := range m.in.Admitted {
		if h := m.Hosts[other]; h != nil && other != name {
			if len(h.Changes) < len(h.Former) {
				changes = append(changes, h.Former...)
			}
			changes = append(changes, h.Changes...)
		}
	}
	return changes
}

// decidePeer answers a read of hostvars, with every peer that need not be waited for.
func (m *machine) decidePeer(name string, asked *gate.Request) {
	if m.awaited(name, m.standIn(asked.Peer), false) {
		return
	}
	veteran := m.host(name).Veteran
	reply := &gate.Reply{Peers: gate.Peers{asked.Peer: m.peer(asked.Peer, veteran)}}
	for _, other := range slices.Sorted(maps.Keys(m.in.Wave)) {
		if h := m.host(other); other != name && reply.Peers[other] == nil && (veteran || h.Settled) {
			reply.Peers[other] = m.peer(other, veteran)
		}
	}
	m.answer(name, reply)
}

// peer returns what a host has shared: in its run of the rollout, or else in the
// last that it reported. Facts that it has not gathered anew are its last known.
func (m *machine) peer(name string, final bool) *gate.Peer {
	agent, identity := m.standIn(name), name
	if agent != name {
		identity = play.Localhost
	}
	stored := func(data []byte, identity string) *gate.Values {
		var values map[string]*gate.Values
		_ = gate.SharedFormat.Unmarshal(data, &values) // what cannot be read counts as never sent
		return values[identity]
	}
	values, h := &gate.Values{}, m.Hosts[agent]
	if h == nil {
		h = &runner{}
	}
	if agent == name {
		values.Apply(stored(m.in.Peers.Facts(agent), ""))
	}
	values.Apply(stored(m.in.Peers.Shared(agent), identity))
	if h.Active && !h.Ran && !final {
		values.Included, values.Set = nil, nil
	}
	values.Apply(h.Given)
	if !h.Ran || !final {
		values.Apply(h.Values[identity])
	}
	return &gate.Peer{Values: values.Shared(m.plan.Sharing).AsData(), Final: final || (h.Settled && !h.Active)}
}
