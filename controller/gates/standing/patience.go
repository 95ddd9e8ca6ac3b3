package standing

import "time"

// patience judges, within one step, whether a host has been waited for long enough.
type patience struct {
	now     time.Time
	waitFor time.Duration
	store   HostStore
	// wakeAt is the earliest time at which one of its answers will change.
	wakeAt time.Time
}

// overdue reports whether waitFor has passed since a time. If it has not, the machine
// asks to be woken when it has.
func (p *patience) overdue(since time.Time) bool {
	deadline := since.Add(p.waitFor)
	if !p.now.Before(deadline) {
		return true
	}
	if p.wakeAt.IsZero() || deadline.Before(p.wakeAt) {
		p.wakeAt = deadline
	}
	return false
}

// away reports whether a host has not called for waitFor. It asks the store only
// when what is known of the host is too old to tell.
func (p *patience) away(h *host) bool {
	if !p.overdue(h.seen) {
		return false
	}
	h.seen = p.store.Seen(h.name)
	return p.overdue(h.seen)
}

// absent reports whether a host that has been wanted since a time is not to be
// waited for any longer. One that is in a run is waited for while it calls.
func (p *patience) absent(h *host, since time.Time) bool {
	return p.overdue(since) && (!h.Active || p.away(h))
}

// stalled reports whether a host has stopped in the middle of what it was let into.
func (p *patience) stalled(h *host) bool { return p.absent(h, h.Since) }
