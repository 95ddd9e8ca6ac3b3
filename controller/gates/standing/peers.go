package standing

import (
	"cmp"
	"slices"

	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// awaitsAny reports whether a host must still wait for any of others to come as far as it has.
func (m *Machine) awaitsAny(h *host, others []*host) bool {
	return !h.LaterRun && h.waitsFor(others, func(other *host) bool { return m.awaits(h, other, false) })
}

// awaits reports whether a host must wait for another to come as far as it has, or with
// beyond, further. Only the rollout waits, and never for a later batch or wave. If the
// other host has been waited for long enough, this gives it up as absent.
func (m *Machine) awaits(h, other *host, beyond bool) bool {
	if other == h || h.LaterRun || m.in.SkipGates || m.halted() {
		return false
	}
	if !other.admitted || other.wave > h.wave || other.RolledOut {
		return false
	}
	lead := cmp.Or(cmp.Compare(other.Play, h.Play), other.At.Compare(h.At))
	if other.Active && (lead > 0 || (lead == 0 && !beyond)) {
		return false
	}
	if !m.comesBy(h, other) {
		return false
	}
	if m.patience.absent(other, h.Since) {
		m.markChanged(other)
		other.RolledOut = true
		m.progressed = true
		return false
	}
	return true
}

// comesBy reports whether another host runs a host's current play or an earlier one, and
// is not kept for a later batch of it.
func (m *Machine) comesBy(h, other *host) bool {
	comes := false
	for index := range min(h.Play+1, len(m.plan.Plays)) {
		inLaterBatch := h.Plays[index].InPlay && m.lineup.plays[index].hosts.has[other] && !other.Plays[index].Called
		if index == h.Play && inLaterBatch {
			return false
		}
		comes = comes || m.runs(other, index)
	}
	return comes
}

// replyToChange answers add_host at once, and group_by when all hosts of the play have
// come that far, so that the groups are whole.
func (m *Machine) replyToChange(h *host, change *gate.InventoryChange) *gate.Reply {
	if change.IsGroupBy() && m.awaitsAny(h, m.lineup.plays[h.Asked.Play].hosts.list) {
		return nil
	}
	return &gate.Reply{Changes: m.changesByOthers(h)}
}

// changesByOthers returns what all hosts but one have last done to the inventory, in
// inventory order. That one may be nil.
func (m *Machine) changesByOthers(except *host) (changes []gate.InventoryChange) {
	if !slices.ContainsFunc(m.plan.Plays, func(p PlannedPlay) bool { return p.Changes }) {
		return nil
	}
	for _, h := range m.lineup.admitted {
		if h == except {
			continue
		}
		// Until a run has made as many changes as the last one, those of the last still count.
		if len(h.Changes) < len(h.FormerChanges) {
			changes = append(changes, h.FormerChanges...)
		}
		changes = append(changes, h.Changes...)
	}
	return changes
}

// readAhead is how many peers an answer looks at beside the one asked for. A loop
// over a group asks for them next.
const readAhead = 32

// replyToReadPeer answers a read of hostvars. It adds the values of the next peers, as
// far as they need not be waited for.
func (m *Machine) replyToReadPeer(h *host, name string) *gate.Reply {
	wanted := m.hosts[m.plan.agentFor(name)]
	if wanted != nil && m.awaits(h, wanted, false) {
		return nil
	}
	peers := gate.Peers{name: m.peer(name, h.LaterRun)}
	admitted := m.lineup.admitted
	first := slices.Index(admitted, wanted) + 1
	for i := range min(readAhead, len(admitted)) {
		next := admitted[(first+i)%len(admitted)]
		if next != h && peers[next.name] == nil && (h.LaterRun || next.RolledOut) {
			peers[next.name] = m.peer(next.name, h.LaterRun)
		}
	}
	return &gate.Reply{Peers: peers}
}

// peer returns what a host has shared. A reader in the rollout sees the host's current
// run. A reader in a later run sees the last run that the host has ended, if there is one.
// Facts that the host has not gathered anew are its last known.
func (m *Machine) peer(name string, forLaterRun bool) *gate.Peer {
	agent := m.plan.agentFor(name)
	h := cmp.Or(m.hosts[agent], &host{})
	identity := name
	reported := &gate.Values{}
	if agent == name {
		reported.Apply(decodeShared(m.in.Hosts.Facts(agent), ""))
	} else {
		identity = play.Localhost
	}
	reported.Apply(decodeShared(m.in.Hosts.Shared(agent), identity))
	if h.Active && !h.HasEndedRun && !forLaterRun {
		// These variables are from an earlier release, and the host is about to set its own.
		reported.Included = nil
		reported.Set = nil
	}
	values := h.Values
	if h.HasEndedRun && forLaterRun {
		values.Own = nil
	}
	return &gate.Peer{
		Values: values.Shared(identity, reported, m.plan.Sharing),
		Final:  forLaterRun || (h.RolledOut && !h.Active),
	}
}

// decodeShared returns one identity's part of stored values. What cannot be read counts as never sent.
func decodeShared(data []byte, identity string) *gate.Values {
	var values map[string]*gate.Values
	_ = gate.SharedFormat.Unmarshal(data, &values)
	return values[identity]
}
