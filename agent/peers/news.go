package peers

import (
	"slices"

	"krikri/agent/vars"
	"krikri/protocol/gate"
)

// News gathers what has happened on the host, until the next question takes it along.
type News struct {
	trust trust
	// withMoments is set if peers are not in step with this host, and so must be told when
	// each thing happened. Changes then go into steps, and otherwise into values.
	withMoments bool
	values      vars.Changes
	steps       []gate.Step
	exits       []gate.Exit
	// all holds every change of the run, if keepsAll is set. That is for a standing release with no moments.
	keepsAll bool
	all      vars.Changes
	// outcome is nil until a task means something for other hosts.
	outcome *gate.Outcome

	// now is the moment of the current task. The steps from index open on can still be added to.
	now  gate.Moment
	open int
}

// moveTo notes that the run has come to a task. isSeen is set if a peer can look at the
// host's values between the former task and this one.
func (n *News) moveTo(now gate.Moment, isSeen bool) {
	n.now = now
	if isSeen {
		n.open = len(n.steps)
	}
}

// NoteValues notes a change to the values of one of the agent's identities.
func (n *News) NoteValues(identity string, change *gate.Values) {
	switch {
	case !n.trust.sharesValues():
	case n.withMoments:
		n.addStep(identity, false, n.trust.forPeers(change))
	default:
		n.values.Add(identity, change)
		if n.keepsAll {
			n.all.Add(identity, change)
		}
	}
}

func (n *News) addStep(host string, given bool, change *gate.Values) {
	if change.IsEmpty() {
		return
	}
	fits := func(step gate.Step) bool { return step.Of == host && step.Given == given }
	at := slices.IndexFunc(n.steps[n.open:], fits)
	if at < 0 {
		at = len(n.steps) - n.open
		n.steps = append(n.steps, gate.Step{Moment: n.now, Of: host, Given: given, Values: &gate.Values{}})
	}
	n.steps[n.open+at].Values.Apply(change)
}

// NoteSkipped notes that the run has skipped a task that sets some variables.
func (n *News) NoteSkipped(identity string, names []string) {
	if n.withMoments && len(names) > 0 {
		n.steps = append(n.steps, gate.Step{Moment: n.now, Of: identity, Values: &gate.Values{}, Skipped: names})
	}
}

// NoteRestored notes values that an earlier process of the run has stored.
func (n *News) NoteRestored(identity string, values *gate.Values) {
	if n.keepsAll && n.trust.sharesValues() {
		n.all.Add(identity, values)
	}
}

// NoteTaskFailed notes that a task has failed, or could not reach its host. fatal is set
// if that fails the other hosts too.
func (n *News) NoteTaskFailed(fatal bool) { n.openOutcome().Fatal = fatal }

// NoteHostFailed notes that the host has failed with no rescue in reach.
func (n *News) NoteHostFailed() { n.openOutcome().Failed = true }

// NoteExit notes that the current task was the host's last of a play that had more.
func (n *News) NoteExit(failed bool) {
	if n.withMoments {
		n.exits = append(n.exits, gate.Exit{Moment: n.now, Failed: failed})
	}
}

// NoteForAll notes what a task that ran once for the whole batch does to its other hosts.
func (n *News) NoteForAll(effect *gate.Effect) { n.openOutcome().ForAll = effect }

// noteFacts notes what delegate_facts has set on another host.
func (n *News) noteFacts(host string, values *gate.Values) {
	if n.withMoments {
		n.addStep(host, true, values)
		return
	}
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

// unsent returns the news as it is.
func (n *News) unsent() gate.News {
	return gate.News{Values: n.values, Outcome: n.outcome, Steps: n.steps, Exits: n.exits}
}

// replace makes news the unsent one.
func (n *News) replace(news gate.News) {
	n.values = news.Values
	n.outcome = news.Outcome
	n.steps = news.Steps
	n.exits = news.Exits
	n.open = len(n.steps)
}

// take returns the news, cut to what other hosts may read, and forgets it.
func (n *News) take() gate.News {
	news := n.unsent()
	n.replace(gate.News{})
	for identity, change := range news.Values {
		news.Values[identity] = n.trust.forPeers(change)
	}
	return news
}

// keepSteps takes back steps that have reached no controller.
func (n *News) keepSteps(steps []gate.Step) {
	n.steps = slices.Concat(steps, n.steps)
	n.open += len(steps)
}
