package peers_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"krikri/agent/peers"
	"krikri/e2e/inprocess"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// publishPlay publishes one play for two hosts. See inprocess.OnePlay.
func publishPlay(t *testing.T, keywords string) *inprocess.Published {
	t.Helper()
	const inventory = `
-- inventory --
web1 colour=red ansible_connection=local
web2 colour=blue ansible_connection=local
`
	return inprocess.Publish(t, inprocess.Project{Files: inventory + inprocess.OnePlay(keywords)})
}

// answering returns a controller that gives one reply to each question of the type Q, and
// lets the host go on at all others.
func answering[Q gate.Question](reply *gate.Reply) *inprocess.Link {
	return &inprocess.Link{Answer: func(request *gate.Request) *gate.Reply {
		if gate.Asks[Q](request) {
			return reply
		}
		return nil
	}}
}

// asOperator makes a link lead a live run through the first play, which it enters with the given view.
func asOperator(link *inprocess.Link, view *gate.View) *inprocess.Link {
	answer := link.Answer
	entered := false
	link.Answer = func(request *gate.Request) *gate.Reply {
		switch isEntry := gate.Asks[*gate.EnterPlay](request); {
		case isEntry && entered:
			return &gate.Reply{Verdict: gate.EndRun}
		case isEntry:
			entered = true
			return &gate.Reply{View: view}
		case answer == nil:
			return nil
		}
		return answer(request)
	}
	return link
}

// questionsOf lists the kinds of question that a host has asked, in order.
func questionsOf(link *inprocess.Link) string {
	var kinds []string
	for _, request := range link.Requests() {
		if request.Question != nil {
			kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", request.Question), "*gate."))
		}
	}
	return strings.Join(kinds, " ")
}

// variables returns a dict from pairs of a name and a text. Each text claims to be the
// author's, and so to be a template.
func variables(pairs ...string) *value.Dict {
	dict := value.NewDict()
	for i := 0; i < len(pairs); i += 2 {
		dict.Set(pairs[i], value.Trusted(pairs[i+1], diag.Pos{}))
	}
	return dict
}

// sharedByWeb2 is the reply to a host that reads web2.
func sharedByWeb2(set *value.Dict) *gate.Reply {
	return &gate.Reply{Peers: gate.Peers{"web2": {Values: &gate.Values{Set: set}}}}
}

// ranElsewhere is the reply at a run_once task that has set variables on another host.
func ranElsewhere(set *value.Dict) *gate.Reply {
	return &gate.Reply{Verdict: gate.Skip, Effects: []*gate.Effect{{Values: &gate.Values{Set: set}}}}
}

func wantHeld(t *testing.T, host *inprocess.Host, reason string) {
	t.Helper()
	_, err := host.Try()
	held, isHeld := errors.AsType[*peers.Held](err)
	if !isHeld {
		t.Fatalf("the run was not held, and its error is %v", err)
	}
	inprocess.Contains(t, "the reason", held.Reason, reason)
}

// valuesIn returns what a request tells of web1's values, with moments or without.
func valuesIn(request *gate.Request) *gate.Values {
	values := &gate.Values{}
	values.Apply(request.Values["web1"])
	for _, step := range request.Steps {
		values.Apply(step.Values)
	}
	return values
}
