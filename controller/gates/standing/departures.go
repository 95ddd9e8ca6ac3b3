package standing

import (
	"slices"

	"krikri/protocol/gate"
)

// departures tells which hosts have failed, or have left a play before its end.
type departures struct{ *Machine }

// outAt lists the hosts of a play that have left it, or failed, before a place.
func (m departures) outAt(at place) []string {
	return remember(&m.pass.out, at.key(), func() (names []string) {
		for _, h := range m.hostsOf(at.Play) {
			if m.isOut(h, at) {
				names = append(names, h.name)
			}
		}
		return names
	})
}

// isOut judges a host by its current run if that has come to a place, and else by its latest.
func (m departures) isOut(h *host, at place) bool {
	exits := h.FormerExits
	switch {
	case m.firstPlace(h, 0).compare(at) >= 0:
		return false
	case h.Active && m.nextPlace(h).compare(at) >= 0:
		exits = h.Exits
	case !h.HasEndedRun:
		// A host that was given up is like an unreachable one, unless it has been well before.
		return h.RolledOut && !h.Active && !m.in.Hosts.WasWell(h.name)
	}
	return m.hasLeft(h, exits, at)
}

// hasLeft reports whether a host with some exits is out of the play at a place.
func (m departures) hasLeft(h *host, exits []gate.Exit, at place) bool {
	exit := m.exitBefore(h, exits, at)
	return exit.Failed || (exit.Moment.At != nil && exit.Moment.Play == at.Play)
}

// exitBefore returns the last of a host's exits before a place, or the zero value. A failure
// does not count once another host has cleared it in an earlier play than the place's.
func (m departures) exitBefore(h *host, exits []gate.Exit, at place) gate.Exit {
	for _, exit := range slices.Backward(exits) {
		left := m.placeOf(h, exit.Moment)
		if left.compare(at) < 0 {
			exit.Failed = exit.Failed && !m.isCleared(h, left, at.Play)
			return exit
		}
	}
	return gate.Exit{}
}

// isCleared reports whether meta: clear_host_errors has run for a host after it failed, and before a play.
func (m departures) isCleared(h *host, failed place, before int) bool {
	for _, once := range m.Once {
		if once.Result == nil || !once.Result.ClearErrors || once.Moment.Play >= before || !m.runs(h, once.Moment.Play) {
			continue
		}
		if failed.compare(place{once.Moment, once.Batch}) < 0 {
			return true
		}
	}
	return false
}
