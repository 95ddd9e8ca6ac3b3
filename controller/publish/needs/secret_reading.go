package needs

import (
	"regexp"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A reading follows what one host reads in one task, through the definitions that can count for it.
type reading struct {
	*Analysis
	task *ReachedTask
	view exactView
	// secrets is the answer of secretNames.
	secrets map[string]bool
	// uses gathers what is found, and followed holds the reads that have led to it.
	uses     *Uses
	followed map[string]bool
	// listed holds the expressions by which the task lists variables.
	listed []*regexp.Regexp
	// isOutsideTask is set while variables are read as hostvars shows them.
	isOutsideTask bool
	// passes holds the answers of comesTo, and isOnWay the tasks around this one that the host can pass.
	passes  map[[2]*play.Task]bool
	isOnWay map[*play.Task]bool
	// isWayKnown is set once isOnWay is complete.
	isWayKnown bool
	// hasReadWhole is set once all of some host's variables have been read.
	hasReadWhole bool
	// isOpen is set while a variable is followed that only a computed name may mean.
	isOpen bool
	// peerHosts holds the hosts of those reads of hostvars that name the same ones for every reader.
	peerHosts map[*jinja.PeerRead][]string
}

func (a *Analysis) newReading(task *ReachedTask, v exactView) *reading {
	v.task = task.Task
	v.unsettled = slices.Concat(a.computedFacts(), task.shadowed)
	return &reading{
		Analysis:  a,
		task:      task,
		view:      v,
		uses:      &Uses{},
		followed:  map[string]bool{},
		passes:    map[[2]*play.Task]bool{},
		isOnWay:   map[*play.Task]bool{task.Task: true},
		peerHosts: map[*jinja.PeerRead][]string{},
	}
}

// at has variables read as another task sees them, until restore is called.
func (r *reading) at(task *play.Task) (restore func()) {
	before := r.view.task
	r.view.task = task
	return func() { r.view.task = before }
}

// visit reads all of the task that the host evaluates.
func (r *reading) visit() Visit {
	task := r.task
	found := Visit{Task: task, Around: r.uses}
	runs := r.view.trial.Selects(task.Task) && !r.isEndedBefore(task.Task) && r.comesTo(task.Task, task.Task)
	r.isWayKnown = runs
	if task.Handler {
		// Every notification renders the names of all handlers.
		r.readValue(task.Name.Value)
		runs = runs && r.mayBeCalled(task)
	}
	for _, keyword := range play.OutsideKeywords() {
		r.readValue(task.Keyword(keyword))
	}
	if task.Outer == nil {
		r.readPlay()
	}
	if runs || r.hasReadWhole {
		r.readKeysOfWhole()
	}
	if !runs || task.Static() {
		return found
	}
	r.readValue(task.Name.Value)
	r.readLoop(task.Task)
	if r.hasNoItems(task.Task) {
		return found
	}
	r.readKeywords(func(name play.Keyword) bool { return !isActionKeyword(name) })
	found.IsSurelyDelegated = r.isSurelyDelegated()

	r.uses = &Uses{}
	clear(r.followed)
	found.Action = r.uses
	r.readKeywords(isActionKeyword)
	for _, name := range magic.Settings() {
		if len(r.view.variables.definitions[name]) > 0 {
			r.readVariable(name, nil)
		}
	}
	r.readArgs()
	for _, key := range task.templatesFor(r.view.host) {
		r.readTemplate(r.view.files.analyses[key])
	}
	r.readKeysOfWhole()
	return found
}

func (r *reading) readKeysOfWhole() {
	for i := range r.task.keysOfWhole {
		r.readPeer(&r.task.keysOfWhole[i])
	}
}

func isActionKeyword(name play.Keyword) bool {
	return name == play.Environment || name == play.ModuleDefaults
}

func (r *reading) readPlay() {
	r.readValue(r.Play.Name.Value)
	for _, entry := range r.Play.VarsFiles {
		r.readValue(entry.Value)
	}
}

// readKeywords reads some of the keywords that the task has or inherits, but for its conditions.
func (r *reading) readKeywords(isWanted func(play.Keyword) bool) {
	around := append([]ancestor{{task: r.task.Task}}, r.view.precedence.ancestors(r.task.Task)...)
	for _, outer := range around {
		holder := outer.task
		if holder != r.task.Task && holder.Include != nil {
			holder = holder.Include.Apply
		}
		if holder == nil || !r.isOnWay[outer.task] {
			continue
		}
		for _, name := range sortedKeys(holder.Keywords) {
			switch {
			case !isWanted(name) || (name == play.When && holder == outer.task):
			case name.IsCondition():
				r.readExpression(holder.Keywords.Get(name))
			default:
				r.readValue(holder.Keywords.Get(name))
			}
		}
	}
}

func (r *reading) readArgs() {
	task := r.task
	traits := task.Traits()
	for name, written := range task.Args.Named() {
		if name == traits.Unevaluated || name == traits.Expression {
			r.readExpression(written)
		} else {
			r.readValue(written)
		}
	}
	r.readValue(value.NewList(task.Args.Keys()...))
	r.readValue(task.Action.Value)
	r.readValue(value.NewList(task.implied...))
	for _, from := range task.ArgsFrom {
		r.readValue(from.Value)
	}
	spec, _ := get(task.Args, "argument_spec").(*value.Dict)
	for name := range spec.Named() {
		r.readVariable(name, nil)
	}
}

func (r *reading) readLoop(task *play.Task) {
	loop := task.Loop
	if loop == nil {
		return
	}
	r.readValue(loop.Terms.Value)
	r.readValue(loop.Control)
	r.readExpression(get(loop.Control, "break_when"))
	if loop.Lookup != "" {
		r.readLookup(loop.Lookup, func() []value.Value { return r.view.stored(loop.Terms.Value)(r.view.inLoopTerms(task)) })
	}
}

func (r *reading) isSurelyDelegated() bool {
	written := r.task.Keyword(play.DelegateTo)
	if !value.Truth(written) {
		return false
	}
	isNoName := func(v value.Value) bool { return v.Type() != "str" || value.Text(v) == "" }
	return !strings.Contains(value.Text(written), "omit") && !slices.ContainsFunc(r.view.stored(written)(r.view.view), isNoName)
}

func (r *reading) readValue(v value.Value) {
	eachText(v, func(text value.String) {
		if text.IsTemplate() {
			r.readTemplate(r.analysisOf(text.Text, false))
		}
	})
}

// readExpression reads a value whose texts are expressions. A template among them gives the expression.
func (r *reading) readExpression(v value.Value) {
	eachText(v, func(text value.String) {
		if text.Origin == nil || text.Text == "" {
			return
		}
		if !text.IsTemplate() {
			r.readTemplate(r.analysisOf(text.Text, true))
			return
		}
		r.readTemplate(r.analysisOf(text.Text, false))
		r.readTemplate(r.analysisOf(text.Text, true))
		for _, given := range names(r.view.stored(text)(r.view.view)) {
			r.readTemplate(r.analysisOf(strings.ReplaceAll(given, wildcard, "_"), true))
		}
	})
}

// analysisOf returns what a text uses, or nil if it has a fault.
func (r *reading) analysisOf(text string, isExpression bool) *jinja.Analysis {
	key := templateKey{text: text, isExpression: isExpression}
	analysis, isKnown := r.view.files.analyses[key]
	if !isKnown {
		analysis, _ = jinja.Analyze(text, isExpression) // The inspection has noted any fault that a run can meet.
		r.view.files.analyses[key] = analysis
	}
	return analysis
}

func (r *reading) readTemplate(analysis *jinja.Analysis) {
	if analysis == nil {
		return
	}
	// What lists variables comes first, since it tells which a computed name means.
	for _, isListing := range []bool{true, false} {
		for _, use := range analysis.Lookups {
			if lookup := lookups.Find(use.Name); isListing == (lookup != nil && lookup.Reads.Input == lookups.VariableNames) {
				r.readLookup(use.Name, func() []value.Value { return r.evaluate(use.Terms...) })
			}
		}
	}
	for _, pick := range analysis.Picks {
		switch {
		case r.isRuledOut(pick):
		case pick.Var == magic.AllVars:
			r.readAmongAll(pick.Keys, r.readVariable)
		default:
			r.readVariable(pick.Var, pick.Keys)
		}
	}
	for i := range analysis.Peers {
		r.readPeer(&analysis.Peers[i])
	}
	if slices.ContainsFunc(analysis.Filters, func(name string) bool { return strings.HasSuffix(name, "expandvars") }) {
		r.uses.Env = append(r.uses.Env, wildcard)
	}
}

func (r *reading) evaluate(expressions ...jinja.Expr) (values []value.Value) {
	for _, expression := range expressions {
		values = append(values, r.view.expression(expression)(r.view.view)...)
	}
	return values
}

func (r *reading) readLookup(name string, terms func() []value.Value) {
	r.uses.HasLookup = true
	if strings.HasSuffix(name, "merge_variables") {
		r.list(terms())
		r.withoutNote(func() { r.readNamed([]string{wildcard}, nil, r.readVariable) })
	}
	lookup := lookups.Find(name)
	if lookup == nil || len(r.view.library.Sources(python.Lookup, name, true)) > 0 {
		r.uses.Env = append(r.uses.Env, wildcard)
		r.readForPython()
		return
	}
	switch lookup.Reads.Input { //nolint:exhaustive // the others read neither variables nor the environment
	case lookups.Environment:
		r.uses.Env = append(r.uses.Env, names(terms())...)
	case lookups.Command, lookups.Network:
		r.uses.Env = append(r.uses.Env, wildcard)
	case lookups.Variables:
		r.readNamed(names(terms()), nil, r.readVariable)
	case lookups.VariableNames:
		r.list(terms())
	}
}

// list notes the regular expressions by which the task lists variables.
func (r *reading) list(terms []value.Value) {
	for _, term := range names(terms) {
		if expression, err := regexp.Compile(term); err == nil && !IsPattern(term) {
			r.listed = append(r.listed, expression)
		}
	}
}

// withoutNote calls read, and forgets the secrets that it leaves open.
func (r *reading) withoutNote(read func()) {
	known := len(r.uses.Open)
	read()
	r.uses.Open = r.uses.Open[:known]
}

// readForPython reads the variables from which a lookup in Python takes its options, if a host may run it.
func (r *reading) readForPython() {
	if !r.view.trial.HostsRunLookups {
		return
	}
	for _, name := range sortedKeys(r.secrets) {
		if strings.HasPrefix(name, "ansible_") && !play.IsPassword(name) {
			r.readVariable(name, nil)
		}
	}
}
