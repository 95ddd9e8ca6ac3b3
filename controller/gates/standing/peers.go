package standing

import (
	"cmp"
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// standIn returns the host whose agent acts for an inventory name.
func (m *Machine) standIn(name string) string {
	if hosts.IsLocalhost(name) {
		return cmp.Or(m.plan.Localhost, name)
	}
	return name
}

// waitsFor reports whether any of others keeps a host waiting. It tries first the
// one that last did, so a long wait among many costs little.
func (h *host) waitsFor(others []*host, keeps func(*host) bool) bool {
	if h.blocker != nil && keeps(h.blocker) {
		return true
	}
	// Hosts mostly come in order, so the last is the likeliest to keep it long.
	for _, other := range slices.Backward(others) {
		if keeps(other) {
			h.blocker = other
			return true
		}
	}
	return false
}

// awaits reports whether a host must still wait for any of others.
func (m *Machine) awaits(h *host, others []*host) bool {
	return !h.LaterRun && h.waitsFor(others, func(other *host) bool { return m.awaited(h, other, false) })
}

// awaited reports whether a host must wait for another to come as far as it has,
// or with beyond, further. Only a rollout waits, and never for a later batch or wave.
func (m *Machine) awaited(me, other *host, beyond bool) bool {
	if other == me || me.LaterRun || m.in.SkipGates || m.halted() || !other.admitted || other.wave > me.wave || other.RolledOut {
		return false
	}
	order := cmp.Or(cmp.Compare(other.Play, me.Play), other.At.Compare(me.At))
	if other.Active && (order > 0 || (order == 0 && !beyond)) {
		return false
	}
	comes := false
	for index := range min(me.Play+1, len(m.plays)) {
		runs := m.plays[index].hosts.has[other]
		if runs && index == me.Play && me.Plays[index].InPlay && !other.Plays[index].Called {
			return false
		}
		comes = comes || runs || (m.plan.Plays[index].Local && other.name == m.plan.Localhost)
	}
	if comes && m.absent(other, me.Since) {
		m.markChanged(other).RolledOut, m.progressed = true, true
	}
	return comes && !other.RolledOut
}

// changesFor returns what the other hosts have last done to the inventory, in inventory order.
func (m *Machine) changesFor(me *host) (changes []gate.InventoryChange) {
	if !slices.ContainsFunc(m.plan.Plays, func(p PlannedPlay) bool { return p.Changes }) {
		return nil
	}
	for _, h := range m.admitted {
		if h != me {
			if len(h.Changes) < len(h.FormerChanges) {
				changes = append(changes, h.FormerChanges...)
			}
			changes = append(changes, h.Changes...)
		}
	}
	return changes
}

// readAhead is how many peers an answer looks at beside the one asked for. A loop
// over a group asks for them next.
const readAhead = 32

// decidePeer answers a read of hostvars, and adds those of the next peers that need
// not be waited for.
func (m *Machine) decidePeer(me *host, asked *gate.Request) {
	wanted := m.hosts[m.standIn(asked.Peer)]
	if wanted != nil && m.awaited(me, wanted, false) {
		return
	}
	reply := &gate.Reply{Peers: gate.Peers{asked.Peer: m.peer(asked.Peer, me.LaterRun)}}
	first := slices.Index(m.admitted, wanted) + 1
	for i := range min(readAhead, len(m.admitted)) {
		if h := m.admitted[(first+i)%len(m.admitted)]; h != me && reply.Peers[h.name] == nil && (me.LaterRun || h.RolledOut) {
			reply.Peers[h.name] = m.peer(h.name, me.LaterRun)
		}
	}
	m.answer(me, reply)
}

// peer returns what a host has shared: in its run of the rollout, or else in the
// last that it reported. Facts that it has not gathered anew are its last known.
func (m *Machine) peer(name string, final bool) *gate.Peer {
	agent, identity := m.standIn(name), name
	if agent != name {
		identity = play.Localhost
	}
	stored := func(data []byte, identity string) *gate.Values {
		var values map[string]*gate.Values
		_ = gate.SharedFormat.Unmarshal(data, &values) // what cannot be read counts as never sent
		return values[identity]
	}
	values, h := &gate.Values{}, m.hosts[agent]
	if h == nil {
		h = &host{}
	}
	if agent == name {
		values.Apply(stored(m.in.Hosts.Facts(agent), ""))
	}
	values.Apply(stored(m.in.Hosts.Shared(agent), identity))
	if h.Active && !h.Ran && !final {
		values.Included, values.Set = nil, nil
	}
	values.Apply(h.Given)
	if !h.Ran || !final {
		values.Apply(h.Values[identity])
	}
	return &gate.Peer{Values: values.Shared(m.plan.Sharing).AsData(), Final: final || (h.RolledOut && !h.Active)}
}
