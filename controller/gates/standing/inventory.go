package standing

import (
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
	if !slices.ContainsFunc(m.plan.Plays, func(p PlannedPlay) bool { return p.Changes }) {
		return nil
	}
	return remember(&m.pass.changes, at.key(), func() (changes []gate.InventoryChange) {
		for _, h := range m.lineup.admitted {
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

// changesOf returns the changes of a host's current run, and those of its last that this
// one has yet to come to.
func (m *Machine) changesOf(h *host) []gate.InventoryChange {
	former := h.FormerChanges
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
	isPast := func(change gate.InventoryChange) bool { return change.Moment.Compare(now) < 0 }
	return slices.Concat(h.Changes, slices.DeleteFunc(slices.Clone(former), isPast))
}
