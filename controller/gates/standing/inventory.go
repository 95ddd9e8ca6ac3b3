package standing

import (
	"maps"
	"slices"

	"krikri/protocol/gate"
)

// replyToChange answers add_host and group_by. Where no later task asks for the groups,
// group_by waits until all hosts of the play have come that far, so that they are whole.
func (m *Machine) replyToChange(h *host, change *gate.InventoryChange) *gate.Reply {
	if !m.plan.Marked && change.IsGroupBy() && m.awaitsAny(h, m.lineup.plays[h.Asked.Play].hosts.list) {
		return nil
	}
	return &gate.Reply{Changes: m.changesUnasked()}
}

// changesUnasked returns the changes to the inventory that a host is told without asking.
// Those are none if it asks wherever it reads them.
func (m *Machine) changesUnasked() []gate.InventoryChange {
	if m.plan.Marked {
		return nil
	}
	return m.changesBefore(place{Moment: gate.Moment{Play: len(m.plan.Plays)}})
}

// changesBefore returns what the hosts have done to the inventory before a place, in order.
func (m *Machine) changesBefore(at place) []gate.InventoryChange {
	if !m.plan.changesInventory() {
		return nil
	}
	return remember(&m.pass.changes, at.key(), func() (changes []gate.InventoryChange) {
		for _, h := range m.changers() {
			for _, change := range m.changesOf(h) {
				if !m.plan.Marked || m.placeOf(h, change.Moment).compare(at) < 0 {
					changes = append(changes, change)
				}
			}
		}
		slices.SortStableFunc(changes, func(a, b gate.InventoryChange) int { return a.Moment.Compare(b.Moment) })
		return changes
	})
}

// changesFor is changesBefore as one agent may know them, when it acts for a host.
func changesFor(m *Machine, agent, host string, at place) []gate.InventoryChange {
	if !m.plan.GuardsSecrets {
		return m.changesBefore(at)
	}
	return gate.ChangesForReader(m.changesBefore(at), m.plan.SecretReaders, m.inventoryName(agent), agent, host, m.inventoryName(host))
}

// changers lists the hosts whose changes count: the admitted ones, and those that a wave or the
// limit holds back and that have made any in another release.
func (m *Machine) changers() []*host {
	if !m.plan.Marked || (!m.plan.Limited && len(m.lineup.admitted) == len(m.lineup.roster.Wave)) {
		return m.lineup.admitted
	}
	changers := slices.Clone(m.lineup.admitted)
	for _, name := range slices.Sorted(maps.Keys(m.in.Hosts.LastChanges())) {
		if h := m.host(name); !h.admitted && (h.listed || m.plan.Limited) {
			changers = append(changers, h)
		}
	}
	return changers
}

// inheritedChanges returns what a host last did to the inventory under any release, as if it had
// done so in this one. That is at the same moment, or else in the first play that can.
func (m *Machine) inheritedChanges(h *host) (changes []gate.InventoryChange) {
	mayChangeIn := func(index int) bool {
		return m.hasPlay(index) && m.plan.Plays[index].Changes && (!h.listed || m.runs(h, index))
	}
	first := 0
	for m.hasPlay(first) && !mayChangeIn(first) {
		first++
	}
	if !m.hasPlay(first) {
		return nil
	}
	for _, change := range m.in.Hosts.LastChanges()[h.name] {
		if !mayChangeIn(change.Moment.Play) {
			change.Moment = gate.Moment{Play: first}
		}
		changes = append(changes, change)
	}
	return changes
}

// changesOf returns the changes of a host's current run, and those of its last that this
// one has yet to come to, or has failed before.
func (m *Machine) changesOf(h *host) []gate.InventoryChange {
	former := h.FormerChanges
	if !h.HasEndedRun && m.plan.Marked {
		former = m.inheritedChanges(h)
	}
	if !h.Active {
		return former
	}
	if !m.plan.Marked {
		// Until a run has made as many changes as the last one, those of the last still count.
		if len(h.Changes) >= len(former) {
			return h.Changes
		}
		return slices.Concat(former, h.Changes)
	}
	now := gate.Moment{Play: h.Play, At: h.At}
	if exit := (departures{m}).exitBefore(h, h.Exits, m.placeNow(h)); exit.Failed {
		now = exit.Moment
	}
	isPast := func(change gate.InventoryChange) bool { return change.Moment.Compare(now) < 0 }
	return slices.Concat(h.Changes, slices.DeleteFunc(slices.Clone(former), isPast))
}
