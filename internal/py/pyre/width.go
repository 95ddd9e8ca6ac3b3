package pyre

import "slices"

// A width is how many characters a part of a pattern matches, or varying. Python takes
// only a fixed one in a look-behind.
type width int

const varying width = -1

func (w width) plus(other width) width {
	if w == varying || other == varying {
		return varying
	}
	return w + other
}

// A measure follows the width of one group while it is read.
type measure struct {
	// last is that of the latest item, and before that of the items before it in its alternative.
	before, last width
	// alternatives holds those of the alternatives that have ended.
	alternatives []width
}

func (m *measure) add(item width) {
	m.before = m.before.plus(m.last)
	m.last = item
}

// repeat takes the latest item a number of times.
func (m *measure) repeat(times width) {
	switch {
	case m.last == 0:
	case times == varying || m.last == varying:
		m.last = varying
	default:
		m.last *= times
	}
}

func (m *measure) endAlternative() {
	*m = measure{alternatives: append(m.alternatives, m.before.plus(m.last))}
}

// end returns the width of the whole group.
func (m *measure) end() width {
	m.endAlternative()
	if slices.Min(m.alternatives) != slices.Max(m.alternatives) {
		return varying
	}
	return m.alternatives[0]
}
