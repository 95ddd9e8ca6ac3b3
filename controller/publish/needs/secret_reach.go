package needs

import (
	"regexp"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// This file tells whether a host can come to a task, as far as the inventory and the project's
// variables settle that. Whatever is unsettled, or cannot be evaluated here, counts as passed.

// comesTo reports whether the host can come to a task's own conditions, and get past them. It reads
// each condition that the host evaluates on the way. The conditions of blocks and imports are
// evaluated at the task within, which is leaf.
func (r *reading) comesTo(task, leaf *play.Task) bool {
	key := [2]*play.Task{task, leaf}
	if passes, isKnown := r.passes[key]; isKnown {
		return passes
	}
	// A file that includes itself opens no further way.
	r.passes[key] = false
	parents := r.view.precedence.parents[task]
	hasWay := len(parents) == 0
	for _, parent := range parents {
		within := leaf
		if parent.Include != nil {
			within = parent
		}
		if r.comesTo(parent, within) {
			hasWay = true
			r.isOnWay[parent] = true
		}
	}
	if task.Include != nil && task != r.task.Task && hasWay {
		defer r.at(task)()
		r.readLoop(task)
		r.readValue(task.Args)
		hasWay = !r.hasNoItems(task)
	}
	r.passes[key] = hasWay && r.passesConditions(task, leaf)
	return r.passes[key]
}

// passesConditions reads a task's conditions up to the first that is sure to be false, and reports whether there is none.
func (r *reading) passesConditions(task, leaf *play.Task) bool {
	defer r.at(leaf)()
	for _, condition := range play.AsList(task.Keywords.Get(play.When)) {
		r.readExpression(condition)
		if leaf.Loop != nil && strings.Contains(value.Text(condition), leaf.Loop.Var()) {
			// The host needs the loop's items to evaluate this condition, and so to come to those after it.
			r.readLoop(leaf)
			continue
		}
		if r.isSettledAs(false, condition) {
			return false
		}
	}
	return true
}

// isSettledAs reports whether a condition evaluates without an error, and can only give one truth value.
func (r *reading) isSettledAs(truth bool, condition value.Value) bool {
	v := r.view
	v.isInventoryFixed = !slices.ContainsFunc(groupsNamedIn(value.Text(condition)), func(group string) bool { return r.mayJoin(v.host, group) })
	expressions := v.expressions(condition)
	return len(expressions) == 1 && v.settles(truth, expressions[0])
}

func (v exactView) settles(truth bool, condition jinja.Expr) bool {
	v.isSettling = true
	mayHold := v.mayHold([]jinja.Expr{condition})
	mayFail := v.mayHold([]jinja.Expr{jinja.Not(condition)})
	return mayHold != mayFail && mayHold == truth
}

// isRuledOut reports whether a template reads a variable only under a condition that is sure to be false.
func (r *reading) isRuledOut(pick jinja.Pick) bool {
	if len(pick.Conditions) == 0 || r.isOutsideTask || !r.mayLeadToSecret(pick.Var) {
		return false
	}
	v := r.view
	v.isInventoryFixed = !r.mayJoin(v.host, wildcard)
	return slices.ContainsFunc(pick.Conditions, func(condition jinja.Expr) bool { return v.settles(false, condition) })
}

// mayLeadToSecret reports whether a variable is a secret, or a template that may read one.
func (r *reading) mayLeadToSecret(name string) bool {
	vars := r.view.variables
	isTemplate := func(defined *definition) bool { return value.HasTemplate(defined.value) }
	return r.secrets[name] || slices.ContainsFunc(vars.definitions[name], isTemplate) || value.HasTemplate(get(vars.inventory[r.view.host], name))
}

// hasNoItems reports whether a task's loop is sure to be empty.
func (r *reading) hasNoItems(task *play.Task) bool {
	if task.Loop == nil || (task.Loop.Lookup != "" && task.Loop.Lookup != "items") {
		return false
	}
	v := r.view
	v.view = v.inLoopTerms(task)
	v.isSettling = true
	lists, isComplete := v.trial.Engine.Outcomes(jinja.UseOf(task.Loop.Terms.Value), nil, v.knowledge())
	mayHaveItems := func(terms value.Value) bool {
		list, isList := terms.(*value.List)
		return !isList || list.Len() > 0
	}
	return isComplete && len(lists) > 0 && !slices.ContainsFunc(lists, mayHaveItems)
}

var groupName = regexp.MustCompile(`['"]([^'"]*)['"]|groups\.(\w+)`)

// groupsNamedIn returns the texts of a condition that may be names of groups. It is a wildcard alone if there are none.
func groupsNamedIn(condition string) (names []string) {
	for _, match := range groupName.FindAllStringSubmatch(condition, -1) {
		names = append(names, match[1]+match[2])
	}
	if names == nil || !strings.Contains(condition, "group") {
		return []string{wildcard}
	}
	return names
}

// isEndedBefore reports whether a meta task is sure to have taken the host out of the play or the role.
func (r *reading) isEndedBefore(task *play.Task) bool {
	return slices.ContainsFunc(r.barriersBefore(r.view, task), func(b barrier) bool {
		defer r.at(b.task)()
		var conditions []value.Value
		for _, each := range append(slices.Clip(b.around), b.task) {
			conditions = append(conditions, play.AsList(each.Keywords.Get(play.When))...)
		}
		mayBeFalse := func(condition value.Value) bool { return !r.isSettledAs(true, condition) }
		return b.task.Kind == play.Meta && !slices.ContainsFunc(conditions, mayBeFalse)
	})
}

// mayBeCalled reports whether the host can run a task that notifies a handler.
func (r *reading) mayBeCalled(handler *ReachedTask) bool {
	return slices.ContainsFunc(r.Tasks, func(task *ReachedTask) bool {
		if task.Static() || !mayNotify(task, handler) {
			return false
		}
		// What the notifier reads is no part of the handler's needs.
		apart := r.newReading(task, r.view)
		return task.Handler || (r.view.trial.Selects(task.Task) && apart.comesTo(task.Task, task.Task))
	})
}

// mayJoin reports whether group_by or add_host can put a host in a group, which may be a wildcard for any.
// A name that only a run can tell is not taken for that of a group with members in the inventory.
func (a *Analysis) mayJoin(host, group string) bool {
	graph := a.analyser.project.Inventory.Graph()
	fits := func(pattern string) bool {
		return group == wildcard || (Matches(pattern, group) && (!IsPattern(pattern) || len(graph.Members(group)) == 0))
	}
	return slices.ContainsFunc(a.analyser.files.analysed, func(each *analyser) bool {
		return slices.ContainsFunc(each.gains.patterns[AnyHost], fits) || slices.ContainsFunc(each.gains.patterns[host], fits)
	})
}

// MayBeIn reports whether a host can be one of a play's, whose hosts group_by or add_host can change.
// matches reports whether a term of its pattern selects the host in the inventory as it is.
func (a *Analysis) MayBeIn(host string, terms []string, matches func(term string) bool) (mayBe bool) {
	mayMatch := func(term string) bool {
		if strings.ContainsAny(term, "*?[~") || term == hosts.All {
			return matches(term) || a.mayJoin(host, wildcard)
		}
		return matches(term) || a.mayJoin(host, term)
	}
	hasPlainTerm := false
	for _, term := range terms {
		switch {
		case strings.HasPrefix(term, "!"):
			if matches(term[1:]) {
				return false
			}
		case strings.HasPrefix(term, "&"):
			if !mayMatch(term[1:]) {
				return false
			}
		default:
			hasPlainTerm = true
			mayBe = mayBe || mayMatch(term)
		}
	}
	return mayBe || !hasPlainTerm
}
