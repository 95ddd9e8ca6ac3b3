package standing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A queue holds hosts that wait for the same thing, in the order in which they came.
// While its first cannot be answered none can, so a step need not look at the rest.
type queue struct {
	cause  cause
	places []place
}

type place struct {
	since time.Time
	host  *host
}

func (p place) compare(other place) int {
	return cmp.Or(p.since.Compare(other.since), cmp.Compare(p.host.name, other.host.name))
}

// cause is all of a host's state that its answer depends on. The zero cause is that
// of hosts which have nothing in common, and each of which must be looked at.
type cause struct {
	subject    string
	play, wave int

	veteran, expected, holds, inBatch bool
}

func (m *Machine) causeOf(h *host) cause {
	asked := h.Asked
	if asked.Begin || asked.Finish || asked.Enter && m.plan.Plays[asked.Play].Gates.Dynamic {
		return cause{}
	}
	seat := h.Plays[asked.Play]
	c := cause{play: asked.Play, wave: h.wave, veteran: h.LaterRun, expected: !h.RolledOut && !seat.Called, holds: seat.InPlay, inBatch: h.inBatch(asked.Play)}
	switch {
	case asked.Peer != "":
		c.subject = fmt.Sprint("peer ", asked.Peer, " ", asked.At)
	case asked.Change != nil:
		c.subject = fmt.Sprint("change ", asked.Change.Parents != nil, asked.At)
	case asked.Enter:
		c.subject = "enter"
	case asked.Step != nil:
		c.subject = fmt.Sprint("step ", *asked.Step, asked.At)
	default:
		c.subject = fmt.Sprint("rank ", asked.Rank != nil)
	}
	return c
}

// unfile has a host put in its place anew, before the next decision.
func (m *Machine) unfile(h *host) {
	if !h.unfiled {
		h.unfiled, m.unfiled = true, append(m.unfiled, h)
	}
}

// file brings the queues up to date with the hosts whose records have changed.
func (m *Machine) file() {
	left, joined := map[*queue]bool{}, map[*queue][]place{}
	for _, h := range m.unfiled {
		var q *queue
		if h.Asked != nil && h.Asked.Delegate == nil {
			c := m.causeOf(h)
			q = remember(&m.queues, c, func() *queue { return &queue{cause: c} })
		}
		if h.unfiled = false; q != h.queue || !h.filed.Equal(h.Since) {
			if h.queue != nil {
				h.queue.remove(place{h.filed, h})
				left[h.queue] = true
			}
			if h.queue, h.filed = q, h.Since; q != nil {
				joined[q] = append(joined[q], place{h.Since, h})
			}
		}
		if delete(m.busy, h); len(h.Conversation.Delegations) > 0 || h.Throttle != "" {
			m.busy[h] = true
		}
	}
	m.unfiled = m.unfiled[:0]
	for q, places := range joined {
		slices.SortFunc(places, place.compare) // so that most are appended
		for _, p := range places {
			at, _ := slices.BinarySearchFunc(q.places, p, place.compare)
			q.places = slices.Insert(q.places, at, p)
		}
	}
	for q := range left {
		if len(q.places) == 0 {
			delete(m.queues, q.cause)
		}
	}
}

func (q *queue) remove(p place) {
	if at, _ := slices.BinarySearchFunc(q.places, p, place.compare); at == 0 {
		q.places = q.places[1:]
	} else {
		q.places = slices.Delete(q.places, at, at+1)
	}
}

// serveQueues answers each queue's hosts until one must wait, the oldest queue first.
func (m *Machine) serveQueues() {
	for _, q := range slices.SortedFunc(maps.Values(m.queues), func(a, b *queue) int { return a.places[0].compare(b.places[0]) }) {
		for _, p := range q.places {
			if m.decideFor(p.host); p.host.Asked != nil && q.cause != (cause{}) {
				break
			}
		}
	}
}
