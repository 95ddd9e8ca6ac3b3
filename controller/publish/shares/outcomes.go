package shares

import (
	"fmt"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
)

// checkOutcome refuses a call that is sure to be made and cannot be answered, and notes one that may be.
func (b controlPlanner) checkOutcome(t trial) error {
	call, found := t.call, t.outcome
	at := call.Task.Origin
	what := "this path"
	if call.Name != "" {
		what = "the " + call.Name + " lookup"
	}
	switch {
	case found.refusal != nil:
		return found.refusal
	case !found.Complete && !b.live:
		return diag.Errorf(at, "cannot answer %s at publish: it has over %d combinations of values", what, jinja.MaxWorlds).
			WithHelp("Publish with --localhost HOST or --localhost each, so that it is answered in each run.")
	case found.Missing && len(found.Paths) == 0 && call.Purpose == needs.ForSource && call.Sure:
		return diag.Errorf(at, "cannot publish the source of this task: it lies outside the project, and this machine does not have it").
			WithHelp("If it is a file of each host, set remote_src, or publish with --localhost each.")
	case call.Purpose == needs.ForLooking:
		if slices.ContainsFunc(found.answers, isOfExisting) {
			noter(b).note("a task on localhost looks at a file of this machine, so it fails on a host that lacks the same file, unless you publish with --localhost", at)
		}
	case found.varies && !found.actsOnHost:
		noter(b).note(what+" gives another answer each time, and only a run can tell how many it takes, so it fails on a host that reaches it, unless you publish with --localhost", at)
	case found.unknown == "" || found.answered || len(found.Paths) > 0 || b.live:
	case found.actsOnHost:
		noter(b).note(what+" rests on facts or results, so it acts on each host", at)
	case call.Sure:
		return control.Unanswerable(found.unknown, at)
	default:
		noter(b).note(what+" rests on facts or results, so it fails on a host that reaches it, unless you publish with --localhost", at)
	}
	return nil
}

func isOfExisting(each keyedAnswer) bool { return each.answer.Entry != nil }

// give adds what a trial has found to the shares of the hosts that make its call.
func (b controlPlanner) give(t trial) {
	plan := &b.controlPlan
	found := t.outcome
	asks := len(found.answers) > 0 || (found.unknown != "" && !found.actsOnHost)
	for _, host := range b.askers(t) {
		plan.used[host] = plan.used[host] || asks
		for _, each := range found.answers {
			plan.add(host, each)
		}
		for _, path := range found.read {
			b.send(host, path)
		}
		for _, path := range found.Paths {
			if t.call.Purpose == needs.ForSource || t.planned.Play.Units.VarsFiles[path] == nil {
				b.send(host, path)
			}
		}
	}
}

func (plan *controlPlan) add(host string, each keyedAnswer) {
	if plan.answers[host] == nil {
		plan.answers[host] = map[string][]*control.Answer{}
	}
	known := plan.answers[host][each.key]
	if !slices.ContainsFunc(known, each.answer.Repeats) {
		plan.answers[host][each.key] = append(known, each.answer)
	}
}

// send gives a host a file or folder that only a trial could name.
func (b controlPlanner) send(host, path string) {
	if b.sent == nil {
		b.sent = map[string]wanted{}
		b.sentByPath = map[string][]needs.Found{}
	}
	if _, known := b.sentByPath[path]; !known {
		b.sentByPath[path] = b.finder.Tree(path)
	}
	if b.sent[host] == nil {
		b.sent[host] = wanted{}
	}
	for _, file := range b.sentByPath[path] {
		b.sent[host][file.Path] |= file.Want
	}
}

// dropAnsweredPython takes the lookups that no host will run from those that need Python there.
func (b controlPlanner) dropAnsweredPython(readers []trial) {
	onHost := map[string]bool{}
	for _, t := range readers {
		if t.outcome.unknown != "" && !t.outcome.answered {
			onHost[t.call.Name] = true
		}
	}
	for _, planned := range b.plays {
		if slices.ContainsFunc(planned.candidates, b.answersItself) || (planned.local && b.control == "" && b.noInventory) {
			continue
		}
		planned.Python = slices.DeleteFunc(planned.Python, func(what string) bool {
			name, isLookup := strings.CutPrefix(what, "lookup ")
			if isLookup && b.control != "" && !b.live {
				noter(b).note(fmt.Sprintf("Python is needed on %s, for its lookups", b.control), planned.Play.Origin)
			}
			return isLookup && !onHost[name]
		})
	}
}
