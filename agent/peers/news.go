package peers

import (
	"krikri/agent/vars"
	"krikri/protocol/gate"
)

// News gathers what has happened on the host, until the next question takes it along.
type News struct {
	trust trust
	// values holds the changes to the values of the agent's identities.
	values vars.Changes
	// outcome is nil until a task means something for other hosts.
	outcome *gate.Outcome
}

// NoteValues notes a change to the values of one of the agent's identities.
func (n *News) NoteValues(identity string, change *gate.Values) {
	if n.trust.sharesValues() {
		n.values.Add(identity, change)
	}
}

// NoteTaskFailed notes that a task has failed, or could not reach its host. fatal is set
// if that fails the other hosts too.
func (n *News) NoteTaskFailed(fatal bool) { n.openOutcome().Fatal = fatal }

// NoteHostFailed notes that the host has failed with no rescue in reach.
func (n *News) NoteHostFailed() { n.openOutcome().Failed = true }

// NoteForAll notes what a task that ran once for the whole batch does to its other hosts.
func (n *News) NoteForAll(effect *gate.Effect) { n.openOutcome().ForAll = effect }

func (n *News) noteFacts(host string, values *gate.Values) {
	outcome := n.openOutcome()
	facts := vars.Changes(outcome.For)
	facts.Add(host, values)
	outcome.For = facts
}

func (n *News) noteTotal(total gate.Total) {
	outcome := n.openOutcome()
	outcome.Totals = append(outcome.Totals, total)
}

func (n *News) openOutcome() *gate.Outcome {
	if n.outcome == nil {
		n.outcome = &gate.Outcome{}
	}
	return n.outcome
}

func (n *News) hasOutcome() bool { return n.outcome != nil }

// take returns the news, cut to what other hosts may read, and forgets it.
func (n *News) take() gate.News {
	news := gate.News{Values: n.values, Outcome: n.outcome}
	n.values = nil
	n.outcome = nil
	for identity, change := range news.Values {
		news.Values[identity] = n.trust.forPeers(identity, change)
	}
	return news
}
