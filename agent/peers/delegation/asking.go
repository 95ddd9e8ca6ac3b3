package delegation

import (
	"context"
	"slices"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Asker is what a run is evaluating when it puts a query to the control machine: a task, at
// one item if it has a loop, or the play itself. Two that are equal are the same evaluation.
type Asker interface {
	Task() *play.Task
	// Host returns the inventory host whose task it is.
	Host() string
	// Request describes the evaluation to the control machine.
	Request() *Request
}

// answerLog holds the answers that a requester has had from a live control machine.
type answerLog struct {
	entries []loggedAnswer
	// current holds the answers about files that still count, by the key of their query.
	// They hold for one try of one evaluation, until anything acts on the control machine.
	current map[string]*control.Answer
	asker   Asker
	latest  *gate.Values
}

// A loggedAnswer is an answer that another machine needs, to come the same way as the requester.
type loggedAnswer struct {
	signed *gate.SignedAnswer
	acts   bool
	asker  Asker
	task   *play.Task
	// forItem is set if it was asked for one item of a loop.
	forItem bool
}

// begin drops what does not count for a request, which asker has made.
func (l *answerLog) begin(asker Asker, request *Request) {
	if l.asker != asker || l.latest != request.Latest {
		l.current = map[string]*control.Answer{}
	}
	l.asker = asker
	l.latest = request.Latest
	l.entries = slices.DeleteFunc(l.entries, func(e loggedAnswer) bool {
		belongsToLoop := e.task == request.Task && !e.forItem
		return e.asker != asker && !belongsToLoop && e.task.Include == nil && e.task != request.Play.Root
	})
}

// add logs an answer, in place of an earlier one of the same task to the same query.
func (l *answerLog) add(entry loggedAnswer) {
	l.entries = slices.DeleteFunc(l.entries, func(e loggedAnswer) bool { return e.task == entry.task && e.signed.Key == entry.signed.Key })
	l.entries = append(l.entries, entry)
}

// along returns the answers that lie on the way to a request's task. The control machine
// needs only those whose queries act, as it can look at its files again.
func (l *answerLog) along(request *Request, onlyActs bool) (answers []*gate.SignedAnswer) {
	for _, e := range l.entries {
		isAround := slices.ContainsFunc(request.Ancestors, func(a Ancestor) bool { return a.Task == e.task })
		if (e.task == request.Task || isAround) && (e.acts || !onlyActs) {
			answers = append(answers, e.signed)
		}
	}
	return answers
}

// Ask puts a query to the control machine, which must be live and another than this one.
func (r *Requester) Ask(ctx context.Context, asker Asker, q control.Query) *control.Answer {
	request := asker.Request()
	log := &r.answers
	log.begin(asker, request)
	key := q.Key()
	if answer := log.current[key]; answer != nil {
		return answer
	}
	served, err := r.carry(ctx, request, play.Localhost, func(d *gate.Delegation) { d.Query = &q })
	if err != nil {
		refusal := control.Withheld("cannot ask the control machine for this %s: %v", q.Kind, err)
		refusal.Err.Help = diag.From(err).Help
		return refusal
	}
	if q.Kind.Acts() {
		clear(log.current)
	}
	var asked *control.Answer
	for _, signed := range served.Answers {
		answer, err := signed.Open(r.Release.Share.Control.PublicKey, r.Release.Host)
		if err != nil {
			return control.Withheld("%v", err)
		}
		log.add(loggedAnswer{signed: signed, acts: q.Kind.Acts(), asker: asker, task: request.Task, forItem: request.Item != nil})
		if !q.Kind.Acts() {
			log.current[signed.Key] = answer
		}
		if signed.Key == key {
			asked = answer
		}
	}
	if asked == nil {
		return control.Withheld("the control machine gave no answer for this %s", q.Kind)
	}
	return asked
}
