package standing

import (
	"slices"

	"krikri/protocol/gate"
)

// halts decides whom a halt stops, and when one that failures have caused is over.
type halts struct{ *Machine }

func (m halts) anyBlame(holds func(*blame) bool) bool {
	for _, p := range m.Plays {
		if p.Blame != nil && holds(p.Blame) {
			return true
		}
	}
	return false
}

// isStopped reports whether the release is halted by an operator or its waves, and not by failures in a play.
func (m halts) isStopped() bool {
	return m.halted() && !m.anyBlame(func(*blame) bool { return true })
}

// tellRetries has the hosts whose failures halt the release offered it all the same.
func (m halts) tellRetries() {
	var names []string
	for _, p := range m.Plays {
		if p.Blame != nil {
			names = append(names, p.Blame.Hosts...)
		}
	}
	slices.Sort(names)
	m.out.Retries = &names
}

func (m halts) isBlamed(h *host) bool { return m.anyBlame(func(b *blame) bool { return b.has(h) }) }

// holds reports whether a halt stops a host at its gate. After failures in a play, a host
// that holds a lease finishes its play, so that it is not left half done.
func (m halts) holds(h *host) bool {
	isAtTask := gate.Asks[*gate.RunTask](h.Asked)
	switch {
	case !m.halted() || (!isAtTask && !gate.Asks[*gate.EnterPlay](h.Asked)):
		return false
	case m.isStopped():
		return true
	case isAtTask && h.Plays[h.Asked.Play].InPlay:
		return false
	}
	return !h.Retries || (!m.isBlamed(h) && m.anyBlame((*blame).isOverLimit))
}

// endRetry ends the halt if enough of the hosts that caused it have passed their play.
func (m halts) endRetry() {
	if !m.halted() || m.isStopped() {
		return
	}
	if m.anyBlame((*blame).isOverLimit) {
		m.tellRetries()
		return
	}
	m.dropBlame()
	m.out.Recovered = true
}

// dropBlame lets no host try again, and no success end a halt.
func (m halts) dropBlame() {
	for _, p := range m.Plays {
		p.Blame = nil
	}
	m.tellRetries()
}

// resume forgets the failures that an operator has accepted.
func (m halts) resume() {
	m.dropBlame()
	for _, p := range m.Plays {
		p.Recent = nil
	}
	for _, h := range m.hosts {
		for i := range h.Plays {
			if h.Plays[i].Broken {
				m.markChanged(h)
				h.Plays[i].Accepted = true
			}
		}
	}
}
