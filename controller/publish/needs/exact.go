package needs

import (
	"cmp"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// fewWorlds bounds the worlds of all that a call only rests on. Past it, that counts as unknown.
const fewWorlds = 128

// An exactView is a view that applies precedence and conditions, and has the publisher's paths.
type exactView struct {
	view
	trial      Trial
	precedence *precedence
	library    *python.Library
	// grants names what the play's tasks can set on their own host.
	grants play.Grant
	// set holds the values that each set_fact gives each variable. An entry is nil while it
	// is worked out.
	set map[setKey][]value.Value
	// isSettling is set while a condition is judged for who needs a secret. No lookup is run for
	// that, and a variable has only the values that its definitions give.
	isSettling bool
}

type setKey struct {
	task *play.Task
	name string
}

func (a *Analysis) exactView(task *play.Task, host string, hostSpecific *[]string, trial Trial) exactView {
	if a.precedence == nil {
		a.precedence = newPrecedence(a)
	}
	return exactView{
		view:       view{evaluator: a.analyser.evaluator, task: task, host: host, hostSpecific: hostSpecific, atPublisher: true},
		trial:      trial,
		precedence: a.precedence,
		library:    a.analyser.programs.library,
		grants:     a.Grants.Own,
		set:        map[setKey][]value.Value{},
	}
}

func (v exactView) knowledge() jinja.Knowledge {
	input := func(name string) lookups.Input {
		if lookup := lookups.Find(name); lookup != nil && len(v.library.Sources(python.Lookup, name, true)) == 0 {
			return lookup.Reads.Input
		}
		return 0
	}
	isRandom := func(name string) bool { return strings.HasSuffix(name, "random_choice") }
	return jinja.Knowledge{
		Values:      v.values,
		IsDefined:   v.isDefined,
		IsUnheardOf: v.isUnheardOf,
		Worlds:      fewWorlds,
		AtUse:       func(bool) { v.trial.At(v.task, false) },
		Rearranges:  func(name string) bool { return input(name) == lookups.OnlyTerms },
		MayRun: func(name string) bool {
			unfit := []lookups.Input{lookups.Template, lookups.Variables, lookups.VariableNames, lookups.Inventory, lookups.PasswordFile}
			return !v.isSettling && !slices.Contains(unfit, input(name)) && !isRandom(name)
		},
	}
}

// values is the view's, but for the definitions that lose.
func (v exactView) values(name string) []value.Value {
	if v.isUnsettled(name) {
		return nil
	}
	if v.isLoopVariable(name) {
		return v.items(v.task)
	}
	if v.trial.Assumed != nil && strings.HasPrefix(name, "ansible_") && !v.project.ExtraVars.Has(name) {
		v.noteHostSpecific(magic.Hostname)
		if assumed := v.trial.Assumed(v.host, name); assumed != nil {
			return []value.Value{assumed}
		}
	}
	if variable := magic.Find(name); variable != nil && !variable.Weak {
		// A lookup reads its search path, and must not be tried once for each route.
		if variable.Known == magic.ByRoute && variable.NamesFolders {
			return []value.Value{cmp.Or[value.Value](v.compute(variable), value.NewList())}
		}
		if values, defined := v.magicValues(variable); defined {
			return values
		}
	}
	if extra, ok := v.project.ExtraVars.Get(name); ok {
		return []value.Value{extra}
	}
	// Of the results, only the file that an include_vars gives a name has a definition.
	isWholeFile := func(defined playDefinition) bool { return defined.level == setByTask && defined.setter == nil }
	if v.variables.results[name] && !slices.ContainsFunc(v.precedence.ofPlay[name], isWholeFile) {
		return nil
	}
	var items []value.Value
	for _, outer := range v.precedence.ancestors(v.task) {
		if outer.task.Loop == nil || outer.task.Loop.Var() != name {
			continue
		}
		more := v.items(outer.task)
		if more == nil || (outer.sure && items == nil) {
			return more
		}
		items = append(items, more...)
	}
	winners, _ := v.winners(name)
	if winners == nil && items == nil {
		return nil
	}
	values := []value.Value{}
	for _, winner := range winners {
		values = append(values, v.rendered(name, winner)...)
	}
	values = append(distinct(values), items...)
	// Another play may have set it, or group_by have given it.
	if v.variables.results[name] || v.trial.SetElsewhere(name) || (v.files.InventoryChanges && !v.isSettling) {
		values = append(values, value.Str(wildcard))
	}
	return values
}

// rendered returns the stored values that a definition gives. Those of a set_fact have
// been rendered at that task, if its conditions let it run.
func (v exactView) rendered(name string, defined candidate) []value.Value {
	if defined.setter == nil {
		return []value.Value{defined.value}
	}
	key := setKey{defined.setter, name}
	values, begun := v.set[key]
	if !begun {
		v.set[key] = nil
		v.task = defined.setter
		v.loopDepth = 0
		outcomes, complete := v.trial.Engine.Outcomes(jinja.UseOf(defined.value), v.conditions(inAction), v.knowledge())
		if complete {
			values = append([]value.Value{}, distinct(outcomes)...)
			v.set[key] = values
		}
	}
	// A value that rests on its own earlier value may be anything.
	if values == nil {
		return []value.Value{value.Str(wildcard)}
	}
	return values
}

func distinct(values []value.Value) []value.Value {
	if len(values) < 2 {
		return values
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(v value.Value) bool {
		text := value.Repr(v)
		isRepeated := seen[text]
		seen[text] = true
		return isRepeated
	})
}

func (v exactView) isLoopVariable(name string) bool {
	return v.task.Loop != nil && v.loopDepth == 0 && name == v.task.Loop.Var()
}

func (v exactView) winners(name string) (winners []candidate, isDefined bool) {
	if v.variables.inInventory[name] {
		v.noteHostSpecific(name)
	}
	winners, isDefined = v.precedence.winners(name, v.task, v.variables.inventory[v.host], v.gains.values[v.host][name])
	return slices.DeleteFunc(winners, func(winner candidate) bool {
		if winner.hosts == nil {
			return false
		}
		v.noteHostSpecific(magic.Hostname)
		return !winner.hosts[v.host]
	}), isDefined
}

// canWin reports whether a definition can be the one that counts.
func (v exactView) canWin(held heldBy) bool {
	isHeld := func(defined value.Value) bool { return value.Repr(defined) == value.Repr(held.value) }
	if extra, ok := v.project.ExtraVars.Get(held.name); ok {
		return isHeld(extra)
	}
	// The calls of a set_fact are made at that task, and not where its variable is read.
	winners, _ := v.winners(held.name)
	return slices.ContainsFunc(winners, func(winner candidate) bool { return winner.setter == nil && isHeld(winner.value) })
}

func (v exactView) isDefined(name string) bool {
	if v.isLoopVariable(name) || v.project.ExtraVars.Has(name) {
		return true
	}
	isItem := func(outer ancestor) bool {
		return outer.sure && outer.task.Loop != nil && outer.task.Loop.Var() == name
	}
	_, isDefined := v.winners(name)
	return isDefined || slices.ContainsFunc(v.precedence.ancestors(v.task), isItem)
}

func (v exactView) isUnheardOf(name string) bool {
	if v.isUnsettled(name) {
		return false
	}
	return magic.Find(name) == nil && !v.trial.SetElsewhere(name) && !v.variables.settable[name] && !v.isLoopVariable(name) && v.values(name) == nil
}

// items returns what the variable of a task's loop may be, or nil if it may be anything.
func (v exactView) items(task *play.Task) []value.Value {
	if v.loopDepth > maxLoopDepth {
		return nil
	}
	inner := v
	inner.view = v.inLoopTerms(task)
	use := jinja.UseOf(task.Loop.Terms.Value)
	if task.Loop.Lookup != "" {
		use = jinja.UseOfLoop(task.Loop.Lookup, task.Loop.Terms.Value, task.Module)
	}
	lists, complete := v.trial.Engine.Outcomes(use, nil, inner.knowledge())
	if !complete {
		return nil
	}
	items := []value.Value{}
	for _, list := range lists {
		items = append(items, play.AsList(list)...)
	}
	return items
}

// conditions returns those that must hold for a host to come to a phase of the task.
func (v exactView) conditions(in phase) (all []jinja.Expr) {
	tasks := []ancestor{{v.task, true}}
	tasks = append(tasks, v.precedence.ancestors(v.task)...)
	counts := in != beforeConditions
	for i, outer := range tasks {
		// Nothing within an include is evaluated unless the include has run.
		isInclude := i > 0 && outer.task.Include != nil
		counts = counts || isInclude
		// The item of an inner loop may hide the one that an include's condition reads.
		if !outer.sure || (isInclude && outer.task.Loop != nil && v.isLoopVariable(outer.task.Loop.Var())) {
			break
		}
		if counts {
			all = slices.Insert(all, 0, v.when(outer.task)...)
		}
	}
	return all
}

func (v exactView) when(task *play.Task) []jinja.Expr {
	return v.expressions(task.Keywords.Get(play.When))
}

// expressions returns those of some written conditions that have no fault.
func (v exactView) expressions(written value.Value) (conditions []jinja.Expr) {
	for _, condition := range play.AsList(written) {
		text, isText := condition.(value.String)
		if !isText {
			conditions = append(conditions, jinja.UseOf(condition).Value())
		} else if analysis := v.files.analyses[templateKey{text: text.Text, isExpression: true}]; analysis != nil {
			conditions = append(conditions, analysis.Output)
		}
	}
	return conditions
}
