package delegation

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"krikri/agent/actions"
	"krikri/internal/control"
	"krikri/protocol/gate"
)

// A serving is the state of the delegation that a delegate is at, as far as queries go.
type serving struct {
	// brought holds the answers that the requester has had, by the key of their query.
	brought map[string]*control.Answer
	// search is nil unless the requester wants an answer.
	search *querySearch
	// pastIncludes is set once the chain to the task has been followed.
	pastIncludes bool
	// returnsFetched is set if the requester stores what a fetch reads, which is then in fetched.
	returnsFetched bool
	fetched        *gate.Transfer
}

// A querySearch looks for a requester's query among those that its task makes here.
type querySearch struct {
	key  string
	acts bool
	// answers holds that for the query, and then those about files that the task goes on to ask.
	answers []keyedAnswer
	size    int
	// closed is set once no further answer is to be sent.
	closed bool
}

type keyedAnswer struct {
	key    string
	answer *control.Answer
}

// IsServing reports whether the run is at another host's task.
func (d *Delegate) IsServing() bool { return d.serving != nil }

// IsExploring reports whether that is only to find a query, so that every query must be made.
func (d *Delegate) IsExploring() bool { return d.serving != nil && d.serving.search != nil }

// Answer returns the answer to a query that this run makes. own gives this host's own.
func (d *Delegate) Answer(q control.Query, own func() *control.Answer) *control.Answer {
	s := d.serving
	if s == nil {
		return own()
	}
	key := q.Key()
	search := s.search
	switch {
	case search != nil && len(search.answers) == 0 && key == search.key:
		return search.add(q, own())
	case search != nil && len(search.answers) > 0:
		if q.Kind.Acts() || search.acts {
			search.closed = true
		}
		if search.closed {
			return control.Withheld("the query has been answered")
		}
		return search.add(q, own())
	case s.brought[key] != nil:
		return s.brought[key]
	case search != nil && q.Kind.Acts() && s.pastIncludes:
		// What acts is performed when the requester asks for it, and at no other time.
		return control.Withheld("the requester has not asked for this %s", q.Kind)
	}
	return own()
}

func (s *querySearch) add(q control.Query, answer *control.Answer) *control.Answer {
	sent := control.ForAnother(q, answer)
	key := q.Key()
	s.size += len(sent.Data)
	if len(s.answers) > 0 && s.size > control.MaxAnswer {
		s.closed = true
	} else if !slices.ContainsFunc(s.answers, func(earlier keyedAnswer) bool { return earlier.key == key }) {
		s.answers = append(s.answers, keyedAnswer{key, sent})
	}
	return answer
}

// startServing takes in the answers that a requester has brought.
func (d *Delegate) startServing(request *gate.Delegation) error {
	d.serving = &serving{brought: map[string]*control.Answer{}, returnsFetched: request.TakesFetched}
	if q := request.Query; q != nil {
		own := q.Published(d.Release.Files.Root)
		d.serving.search = &querySearch{key: own.Key(), acts: own.Kind.Acts()}
	}
	settings := d.Release.Share.Control
	if !settings.IsLive() {
		return nil
	}
	for _, signed := range request.Answers {
		answer, err := signed.Open(settings.PublicKey, request.From)
		if err != nil {
			return err
		}
		d.serving.brought[signed.Key] = answer
	}
	return nil
}

// isControlMachine reports whether this host signs the answers of a live control machine.
func (d *Delegate) isControlMachine() bool {
	settings := d.Release.Share.Control
	return settings != nil && settings.PrivateKey != nil
}

// answerQuery evaluates a requester's task, and answers its query if the task comes to that.
func (d *Delegate) answerQuery(ctx context.Context, c *claim, root Scope) ([]*gate.SignedAnswer, error) {
	if !d.isControlMachine() || !d.Policy.AllowsTransfer(c.task) {
		return nil, c.refuse("the release does not make it the control machine of that task")
	}
	search := d.serving.search
	explored, refusal := d.explore(ctx, c, root)
	d.noteIncluded(c.request.From, explored.Variables)
	q := c.request.Query.Published(d.Release.Files.Root)
	if path, isWithin := d.withinSources(q, explored.Sources); len(search.answers) == 0 && isWithin {
		search.add(q, d.Control.Inspect(q.Kind, path))
	}
	if len(search.answers) == 0 {
		if refusal != nil {
			return nil, refusal
		}
		return nil, c.refuse("the task does not come to that %s there, as happens if its terms rest on chance or on the time: give those to set_fact first", q.Kind)
	}

	// The requester knows its query by its own key, which may hold a path of this host.
	search.answers[0].key = c.request.Query.Key()
	var all []*gate.SignedAnswer
	for _, each := range search.answers {
		signed, err := gate.SignAnswer(d.Release.Share.Control.PrivateKey, c.request.From, each.key, each.answer)
		if err != nil {
			return nil, err
		}
		all = append(all, signed)
	}
	return all, nil
}

// explore evaluates all of a task that the requester can have evaluated, and runs nothing.
func (d *Delegate) explore(ctx context.Context, c *claim, root Scope) (actions.Explored, error) {
	if c.task == c.play.Root {
		// To be evaluated at all, the play loads its vars_files.
		root.Evaluate(c.task).ExploreShared()
		return actions.Explored{}, nil
	}
	scope, ok := c.followChain(root)
	if !ok {
		return actions.Explored{}, c.refuse("the release does not lead that host to it")
	}
	d.serving.pastIncludes = true
	task := c.withDraws(scope.Evaluate(c.task))
	if c.task.Loop != nil && c.request.Item == nil {
		task.ExploreOutside()
		task.LoopItems()
		_, _ = task.LoopControl()
		task.WhenHolds()
		return actions.Explored{}, nil
	}
	task, err := c.atItem(task)
	if err != nil {
		return actions.Explored{}, err
	}
	holds := task.WhenHolds()
	task.ExploreOutside()
	if !holds {
		return actions.Explored{}, c.refuse("its when does not hold here").WithHelp(evaluatedAgain)
	}
	return task.ExploreInside(ctx), nil
}

// withinSources returns the path on this host that a query is about, if that lies in one
// of a task's sources.
func (d *Delegate) withinSources(q control.Query, sources []string) (path string, ok bool) {
	if !q.Kind.NamesPath() || q.Details.Len() > 0 || filepath.Clean(q.Text) != q.Text {
		return "", false
	}
	for _, source := range sources {
		rest, found := strings.CutPrefix(q.Text, d.Release.Files.Published(source))
		if found && (rest == "" || rest[0] == '/') {
			return source + rest, true
		}
	}
	return "", false
}
