package standing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"krikri/protocol/gate"
)

// queues sorts the waiting hosts by what they wait for. It is derived from their records.
type queues struct {
	plan    *Plan
	byCause map[cause]*queue
	// busy is the set of hosts that have tasks of others to serve, or are in a throttled task.
	busy map[*host]bool
	// unfiled holds the hosts that may be in the wrong queue, since their records have changed.
	unfiled []*host
}

// A queue holds hosts that wait for the same thing, in the order in which they came.
// While its first host cannot be answered none can, so a step need not look at the rest.
type queue struct {
	cause   cause
	entries []entry
}

type entry struct {
	since time.Time
	host  *host
}

func (e entry) compare(other entry) int {
	return cmp.Or(e.since.Compare(other.since), cmp.Compare(e.host.name, other.host.name))
}

// cause is all of a host's state on which its answer depends. The zero cause is that
// of hosts which have nothing in common, so each of them must be looked at.
type cause struct {
	question          string
	play, batch, wave int

	laterRun, expected, inPlay, inBatch, retries bool
}

func newQueues(plan *Plan) queues {
	return queues{plan: plan, byCause: map[cause]*queue{}, busy: map[*host]bool{}}
}

func (qs *queues) causeOf(h *host) cause {
	asked := h.Asked
	var question string
	switch q := asked.Question.(type) {
	case *gate.Begin, *gate.Finish:
		return cause{}
	case *gate.EnterPlay:
		if qs.plan.Plays[asked.Play].Gates.Dynamic {
			return cause{}
		}
		return cause{question: "enter", play: asked.Play, wave: h.wave, laterRun: h.LaterRun}.inPlayOf(h)
	case *gate.ReadPeer:
		question = fmt.Sprint("peer ", q.Host, " ", asked.At)
	case *gate.CatchUp:
		question = fmt.Sprint("catch up ", q.Wants, q.ActedOnIn, asked.At)
	case *gate.InventoryChange:
		question = fmt.Sprint("change ", q.IsGroupBy(), asked.At)
	case *gate.RunTask:
		question = fmt.Sprint("task ", *q, asked.At)
	case *gate.RankIncludes:
		question = "rank"
	default:
		question = "none"
	}
	// A host that has failed asks whether its errors are cleared after its last play too.
	if asked.Play == len(h.Plays) {
		return cause{}
	}
	batch := h.Plays[asked.Play].Written
	return cause{question: question, play: asked.Play, batch: batch, wave: h.wave, laterRun: h.LaterRun}.inPlayOf(h)
}

// inPlayOf returns a cause with a host's part in its play.
func (c cause) inPlayOf(h *host) cause {
	part := h.Plays[c.play]
	c.expected = !h.RolledOut && !part.Called
	c.inPlay = part.InPlay
	c.retries = h.Retries
	c.inBatch = h.inBatch(c.play)
	return c
}

// queueFor returns the queue in which a host belongs. It is nil if the host does not wait,
// or waits for a delegate, whose result will answer it.
func (qs *queues) queueFor(h *host) *queue {
	if h.Asked == nil || gate.Asks[*gate.Delegation](h.Asked) {
		return nil
	}
	c := qs.causeOf(h)
	return remember(&qs.byCause, c, func() *queue { return &queue{cause: c} })
}

// unfile notes that a host must be put in its queue anew, before the next decision.
func (qs *queues) unfile(h *host) {
	if !h.unfiled {
		h.unfiled = true
		qs.unfiled = append(qs.unfiled, h)
	}
}

// file brings the queues up to date with the hosts whose records have changed.
func (qs *queues) file() {
	shrunk := map[*queue]bool{}
	joining := map[*queue][]entry{}
	for _, h := range qs.unfiled {
		h.unfiled = false
		delete(qs.busy, h)
		if len(h.Conversation.Delegations) > 0 || h.Throttle != "" {
			qs.busy[h] = true
		}
		q := qs.queueFor(h)
		if q == h.queue && h.filedAt.Equal(h.Since) {
			continue
		}
		if h.queue != nil {
			h.queue.remove(entry{h.filedAt, h})
			shrunk[h.queue] = true
		}
		h.queue = q
		h.filedAt = h.Since
		if q != nil {
			joining[q] = append(joining[q], entry{h.Since, h})
		}
	}
	qs.unfiled = qs.unfiled[:0]
	for q, entries := range joining {
		q.add(entries)
	}
	for q := range shrunk {
		if len(q.entries) == 0 {
			delete(qs.byCause, q.cause)
		}
	}
}

// oldestFirst returns the queues, ordered by how long their first hosts have waited.
func (qs *queues) oldestFirst() []*queue {
	return slices.SortedFunc(maps.Values(qs.byCause), func(a, b *queue) int { return a.entries[0].compare(b.entries[0]) })
}

func (q *queue) add(entries []entry) {
	// Once they are sorted, most entries go at the end, where inserting costs nothing.
	slices.SortFunc(entries, entry.compare)
	for _, e := range entries {
		at, _ := slices.BinarySearchFunc(q.entries, e, entry.compare)
		q.entries = slices.Insert(q.entries, at, e)
	}
}

func (q *queue) remove(e entry) {
	at, _ := slices.BinarySearchFunc(q.entries, e, entry.compare)
	if at == 0 {
		q.entries = q.entries[1:]
		return
	}
	q.entries = slices.Delete(q.entries, at, at+1)
}
