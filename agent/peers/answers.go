package peers

import (
	"slices"

	"krikri/agent/peers/delegation"
	"krikri/internal/control"
	"krikri/internal/diag"
)

// publishedAnswers hands out what the publisher has answered. If that has performed a query
// several times for the place that asks, each item and each round of a loop takes its own.
type publishedAnswers struct {
	byKey map[string][]*control.Answer
	turns map[placedQuery]*turn
}

type placedQuery struct {
	key    string
	in, at diag.Pos
}

// A turn says which of a place's answers is next. A template that is rendered again for
// the same item gets the same ones again.
type turn struct {
	// asker and rendering are those that have asked last.
	asker     delegation.Asker
	rendering int
	// first is the index of that asker's first answer, and end is past its last.
	first, next, end int
}

// take returns the answer to a query, or nil. asker may be nil.
func (p *publishedAnswers) take(q control.Query, asker delegation.Asker) *control.Answer {
	place := placedQuery{key: q.Key(), at: q.At}
	answers := q.Fitting(p.byKey[place.key])
	if asker != nil && len(answers) > 1 {
		place.in = asker.Task().Origin
		answers = preferring(answers, func(a *control.Answer) bool { return a.For == asker.Host() })
		answers = preferring(answers, func(a *control.Answer) bool { return a.In == place.in }, isForAnyTask)
		answers = preferring(answers, func(a *control.Answer) bool { return a.At == q.At })
	}
	if len(answers) == 0 {
		return nil
	}
	if p.turns[place] == nil {
		p.turns[place] = &turn{}
	}
	answer := answers[p.turns[place].take(asker, q.Rendering)%len(answers)]
	if answer.Varies {
		return nil
	}
	return answer
}

func isForAnyTask(a *control.Answer) bool { return a.In == diag.Pos{} }

func (t *turn) take(asker delegation.Asker, rendering int) (index int) {
	if asker != t.asker {
		t.first = t.end
	}
	if asker != t.asker || rendering != t.rendering {
		t.next = t.first
	}
	t.asker = asker
	t.rendering = rendering
	index = t.next
	t.next++
	t.end = max(t.end, t.next)
	return index
}

// preferring returns the answers that pass the first test that any passes, or else the first answer.
func preferring(answers []*control.Answer, tests ...func(*control.Answer) bool) []*control.Answer {
	for _, passes := range tests {
		preferred := slices.DeleteFunc(slices.Clone(answers), func(a *control.Answer) bool { return !passes(a) })
		if len(preferred) > 0 {
			return preferred
		}
	}
	return answers[:1]
}
