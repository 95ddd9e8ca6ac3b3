package standing

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"krikri/protocol/gate"
)

// A place is a moment of one host's run, in the order in which ansible-playbook would
// come to it: play by play, within a play batch by batch, and then task by task.
type place struct {
	gate.Moment
	batch int
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.Play, other.Play), cmp.Compare(p.batch, other.batch), p.At.Compare(other.At))
}

// key is the same for places that are equal.
func (p place) key() string { return fmt.Sprint(p.Play, p.batch, p.At) }

// uncalledBatch stands for the batch of a host that has been put in none.
const uncalledBatch = math.MaxInt32

// batchOf returns the batch in which a host runs a play. It is that of the rollout, in later runs too.
func (m *Machine) batchOf(h *host, index int) int {
	switch {
	case index >= len(m.plan.Plays) || !m.plan.Plays[index].Gates.Leases || m.in.SkipGates:
		return 0
	case !h.Plays[index].Called:
		return uncalledBatch
	}
	return h.Plays[index].Written
}

func (m *Machine) placeOf(h *host, moment gate.Moment) place {
	return place{moment, m.batchOf(h, moment.Play)}
}

// placeNow returns the place of a host's latest request.
func (m *Machine) placeNow(h *host) place { return m.placeOf(h, gate.Moment{Play: h.Play, At: h.At}) }

// firstPlace returns where a host's run starts to act, from a play on.
func (m *Machine) firstPlace(h *host, from int) place {
	for from < len(m.plan.Plays) && !m.runs(h, from) {
		from++
	}
	return m.placeOf(h, gate.Moment{Play: from})
}

// nextPlace returns the earliest place at which a host's run can still act. For a host that
// is in no run, that is where its next one starts.
func (m *Machine) nextPlace(h *host) place {
	switch {
	case !h.Active:
		return m.firstPlace(h, 0)
	case h.Play < len(m.plan.Plays) && m.runs(h, h.Play):
		return m.placeNow(h)
	}
	return m.firstPlace(h, h.Play)
}

// isAwaited reports whether a host must wait for another to come as far as it has, or with
// beyond, further. Only the rollout waits, and never for a later batch or wave.
func (m *Machine) isAwaited(h, other *host, beyond bool) bool {
	if other == h || h.LaterRun || m.in.SkipGates || m.halted() {
		return false
	}
	if !other.admitted || other.wave > h.wave || other.RolledOut {
		return false
	}
	lead := m.nextPlace(other).compare(m.placeNow(h))
	return (lead < 0 || (lead == 0 && beyond)) && !m.willNotCome(other)
}

// willNotCome reports whether a host that is in no run of this release cannot be expected to
// begin one: it is disabled or revoked, or will take a newer release instead.
func (m *Machine) willNotCome(h *host) bool {
	return !h.Active && remember(&m.pass.willNotCome, h, func() bool {
		return (m.in.Replaced && m.plan.Marked && m.in.Hosts.HasNewer(h.name)) || m.in.Hosts.WhyAway(h.name) != ""
	})
}

// awaits is isAwaited, but gives the other host up as absent if it has been waited for long enough.
func (m *Machine) awaits(h, other *host, beyond bool) bool {
	if !m.isAwaited(h, other, beyond) {
		return false
	}
	if m.isAbsent(other, h.wave) {
		m.markChanged(other)
		other.RolledOut = true
		m.progressed = true
		return false
	}
	return true
}

// awaitsAny reports whether a host must still wait for any of others to come as far as it has.
func (m *Machine) awaitsAny(h *host, others []*host) bool {
	return !h.LaterRun && h.waitsFor(others, func(other *host) bool { return m.awaits(h, other, false) })
}

// isAbsent reports whether the hosts of a wave have waited long enough for one. They have
// one deadline for all, though a host that has asked since then has its own.
func (m *Machine) isAbsent(h *host, wave int) bool {
	return m.patience.absent(h, slices.MaxFunc([]time.Time{m.waitingSince(wave), h.Since}, time.Time.Compare))
}

func (m *Machine) waitingSince(wave int) time.Time {
	return remember(&m.WaitingSince, wave, func() time.Time { return m.in.Now })
}

// renewDeadline starts a wave's time for absent hosts when its first host begins, or anew
// when one begins after that time has run out.
func (m *Machine) renewDeadline(wave int) {
	if since, isSet := m.WaitingSince[wave]; isSet && !m.in.Now.Before(since.Add(m.in.WaitFor)) {
		delete(m.WaitingSince, wave)
	}
	m.waitingSince(wave)
}
