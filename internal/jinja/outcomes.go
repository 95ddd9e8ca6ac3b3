package jinja

import (
	"cmp"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// MaxWorlds bounds the combinations of values that Outcomes tries.
const MaxWorlds = 10_000

// Knowledge is what Outcomes goes by.
type Knowledge struct {
	// Values gives all the stored values that a variable may have, or nil if it may have any.
	Values func(name string) []value.Value
	// IsDefined reports whether a variable is sure to be defined.
	IsDefined func(name string) bool
	// IsUnheardOf reports whether nothing defines a variable, unless it is a fact. A lookup
	// that reads such a variable finds it undefined.
	IsUnheardOf func(name string) bool
	// IsUndefined, if set, reports whether a variable is to count as undefined where a
	// template provides for that.
	IsUndefined func(name string) bool
	// MayRun reports whether a lookup gives here what it gives in a run. The use itself is
	// run in any case.
	MayRun func(lookup string) bool
	// Rearranges reports whether a lookup only rearranges its terms, so that they need not be known.
	Rearranges func(lookup string) bool
	// Worlds, if set, bounds the worlds in place of MaxWorlds.
	Worlds int
	// AtUse, if set, is told when the use itself starts to run, and when anything else does.
	AtUse func(isAtUse bool)
}

// Outcomes returns every value that a use can have while some conditions hold. Unlike
// Patterns, it runs lookups and file tests, with the engine's own lookups and files.
//
// So it must come to no call that a run could not make. It goes through worlds, one at a
// time, in each of which every variable and every loop has a single value. complete is
// false if there are too many.
func (e *Engine) Outcomes(use *Use, conditions []Expr, known Knowledge) (outcomes []value.Value, complete bool) {
	guards := make([]guard, 0, len(conditions)+len(use.guards))
	for _, condition := range conditions {
		guards = append(guards, guard{condition, true})
	}
	guards = append(guards, use.guards...)

	stored := map[string][]value.Value{}
	values := func(name string) []value.Value {
		if _, asked := stored[name]; !asked {
			stored[name] = known.Values(name)
		}
		return stored[name]
	}
	var choices []choice
	for range cmp.Or(known.Worlds, MaxWorlds) {
		p := e.newPartial(values)
		p.world = &world{engine: e, known: known, use: use.expr, choices: choices, values: map[Expr]options{}}
		if !slices.ContainsFunc(guards, func(g guard) bool { return !p.mayBe(g.condition, g.truth) }) {
			outcomes = append(outcomes, p.complete(p.eval(use.expr))...)
		}
		choices = nextChoices(p.world.choices)
		if len(choices) == 0 {
			return outcomes, true
		}
	}
	return outcomes, false
}

// IsKnown reports whether no part of a value from Patterns or Outcomes is a wildcard.
func IsKnown(v value.Value) bool { return !isVague(v) }

// A world is one way in which all that has several values can turn out.
type world struct {
	engine *Engine
	known  Knowledge
	// use is what is being evaluated, and isAtUse is set while that itself runs.
	use     Expr
	isAtUse bool
	// choices holds each choice of this world, in the order in which they come up. The
	// first made of them have been met again.
	choices []choice
	made    int
	// values holds what each expression has given, so that it gives the same again.
	values map[Expr]options
}

type choice struct{ taken, count int }

// nextChoices returns the choices with which the next world begins, or none after the last.
func nextChoices(choices []choice) []choice {
	for len(choices) > 0 {
		last := &choices[len(choices)-1]
		last.taken++
		if last.taken < last.count {
			break
		}
		choices = choices[:len(choices)-1]
	}
	return choices
}

// choose returns this world's one of several values. With no world it returns them all.
func (w *world) choose(all options) options {
	if w == nil || len(all) < 2 {
		return all
	}
	if w.made == len(w.choices) {
		w.choices = append(w.choices, choice{count: len(all)})
	}
	taken := min(w.choices[w.made].taken, len(all)-1)
	w.made++
	return all[taken : taken+1]
}

// running notes that an expression runs, until done is called.
func (w *world) running(e Expr) (done func()) {
	set := func(isAtUse bool) {
		w.isAtUse = isAtUse
		if w.known.AtUse != nil {
			w.known.AtUse(isAtUse)
		}
	}
	before := w.isAtUse
	set(e == w.use)
	return func() { set(before) }
}

func (w *world) mayRun(call Expr, lookup string) bool { return call == w.use || w.known.MayRun(lookup) }

// evalInWorld is eval for a world.
func (p *partial) evalInWorld(e Expr) options {
	v, done := p.world.values[e]
	if !done {
		v = p.world.choose(p.evalExactly(e))
		p.world.values[e] = v
	}
	return v
}

// evalExactly has the rules that differ in a world. They leave out what a run would not evaluate.
func (p *partial) evalExactly(e Expr) options {
	switch e := e.(type) {
	case *syntax.Binary:
		if e.Op == "and" || e.Op == "or" {
			return p.shortCircuit(e)
		}
	case *syntax.Apply:
		if looksAtControl(e) {
			return p.applyForReal(e)
		}
		if name := fqcn.Short(e.Name); !e.Test && (name == "default" || name == "d") {
			return p.withDefault(e)
		}
		if name := fqcn.Short(e.Name); e.Test && (name == "defined" || name == "undefined") {
			return p.testDefined(e, name == "defined")
		}
	case *syntax.Call:
		if isName(e.Func, withLoop) {
			return p.loopForReal(e)
		}
		if isLookup(e) {
			return p.lookupForReal(e)
		}
		if of, _ := accessed(e); of != nil {
			return p.withFallback(e)
		}
	}
	return p.evalAll(e)
}

// testDefined evaluates the test defined, or its opposite.
func (p *partial) testDefined(e *syntax.Apply, ifDefined bool) options {
	switch {
	case p.isUndefined(e.In):
		return options{value.Bool(!ifDefined)}
	case p.isDefined(e.In):
		return options{value.Bool(ifDefined)}
	}
	return p.evalAll(e)
}

// mayBe reports whether a condition can have a truth in this world.
func (p *partial) mayBe(condition Expr, truth bool) bool {
	switch e := condition.(type) {
	case *syntax.Unary:
		if e.Op == "not" {
			return p.mayBe(e.Of, !truth)
		}
	case *syntax.Binary:
		if e.Op == "and" || e.Op == "or" {
			// The left side alone settles "and" if it is false, and "or" if it is true.
			settling := e.Op == "or"
			if truth == settling && p.mayBe(e.Left, settling) {
				return true
			}
			return p.mayBe(e.Left, !settling) && p.mayBe(e.Right, truth)
		}
	}
	verdicts := p.eval(condition)
	return len(verdicts) == 0 || slices.ContainsFunc(verdicts, func(v value.Value) bool { return isVague(v) || value.Truth(v) == truth })
}

func (p *partial) shortCircuit(e *syntax.Binary) (all options) {
	settling := e.Op == "or"
	if p.mayBe(e.Left, settling) {
		all = p.eval(e.Left)
	}
	if p.mayBe(e.Left, !settling) {
		all = union(all, p.eval(e.Right))
	}
	return all
}

// withDefault evaluates the filter default.
func (p *partial) withDefault(e *syntax.Apply) options {
	args := slices.Concat(e.Pos, e.Named)
	var fallback Expr = &syntax.Const{Value: value.Str("")}
	if len(args) > 0 {
		fallback = args[0]
	}
	if p.isUndefined(e.In) {
		return p.eval(fallback)
	}
	replacesFalse := len(args) > 1 && p.mayBe(args[1], true)
	var all options
	if !replacesFalse || p.mayBe(e.In, true) {
		all = p.eval(e.In)
	}
	if !p.isDefined(e.In) || (replacesFalse && p.mayBe(e.In, false)) {
		all = union(all, p.eval(fallback))
	}
	return all
}

// withFallback evaluates a dict's method get.
func (p *partial) withFallback(e *syntax.Call) options {
	found := p.access(accessed(e))
	if len(found) > 0 && !slices.ContainsFunc(found, isVague) {
		return found
	}
	if len(e.Pos) < 2 {
		return union(found, options{value.None})
	}
	return union(found, p.eval(e.Pos[1]))
}

// isDefined reports whether an expression is sure to have a value in this world.
func (p *partial) isDefined(e Expr) bool {
	values := p.eval(e)
	if len(values) == 0 || slices.ContainsFunc(values, isAnything) {
		return false
	}
	name, isVariable := variableOf(e)
	return !isVariable || p.world.known.IsDefined(name)
}

// isUndefined reports whether an expression is a variable that counts as undefined, or a member of one.
func (p *partial) isUndefined(e Expr) bool {
	name, _ := variableOf(e)
	isUndefined := p.world.known.IsUndefined
	return name != "" && isUndefined != nil && isUndefined(name)
}

// variableOf returns the variable that an expression is, or is a member of.
func variableOf(e Expr) (name string, isVariable bool) {
	for of, _ := accessed(e); of != nil; of, _ = accessed(e) {
		e = of
	}
	variable, isVariable := e.(*syntax.Name)
	if !isVariable {
		return "", false
	}
	return variable.ID, true
}

// operandValues returns the values of some operands, or false if one is undefined.
func (p *partial) operandValues(operands []Expr) ([]value.Value, bool) {
	row := make([]value.Value, len(operands))
	for i, operand := range operands {
		values := p.world.choose(p.complete(p.eval(operand)))
		if len(values) == 0 {
			return nil, false
		}
		row[i] = values[0]
	}
	return row, true
}

// forReal evaluates an expression whose operands have become values, with the world's
// engine. It does so even if they have wildcards, so that the control machine hears what
// is not known.
func (p *partial) forReal(e Expr, operands []Expr, row []value.Value, build func([]Expr) Expr) options {
	defer p.world.running(e)()
	r := &render{Context: p.world.engine.Context(worldScope{p})}
	with := make([]Expr, len(row))
	for i, v := range row {
		if operands[i] != nil {
			with[i] = &syntax.Const{Value: r.Resolve(v)}
		}
	}
	r.begin()
	v, err := r.eval(build(with), &r.top)
	if err == nil {
		v, err = (&LookupCall{Context: r.Context}).concrete(v)
	}
	if err != nil {
		return anything()
	}
	return options{value.AsData(v)}
}

func (p *partial) applyForReal(e *syntax.Apply) options {
	operands := syntax.Operands(e)
	row, defined := p.operandValues(operands)
	if !defined {
		return nil
	}
	result := p.forReal(e, operands, row, func(with []Expr) Expr { return syntax.WithOperands(e, with) })
	keepsPattern := !e.Test && fqcn.Short(e.Name) == "expanduser" && !strings.HasPrefix(value.Text(row[0]), string(Wildcard))
	if slices.ContainsFunc(row, isVague) && !keepsPattern {
		return anything()
	}
	return result
}

func (p *partial) lookupForReal(e *syntax.Call) options {
	names := p.eval(e.Pos[0])
	if len(names) == 0 || isVague(names[0]) || !p.world.mayRun(e, value.Text(names[0])) {
		return p.lookup(e)
	}
	operands := syntax.Operands(e)[1:]
	row, defined := p.operandValues(operands)
	if !defined {
		return nil
	}
	result := p.forReal(e, operands, row, func(with []Expr) Expr { return syntax.WithOperands(e, append([]Expr{e.Func}, with...)) })
	if slices.ContainsFunc(row, isVague) {
		// What first_found gives is one of the names that it tries, in a folder that is not known.
		return union(p.lookup(e), anything())
	}
	return result
}

func (p *partial) loopForReal(e *syntax.Call) options {
	name := constantText(e.Pos[0])
	row, defined := p.operandValues(e.Pos[1:2])
	if !defined {
		return nil
	}
	if !p.world.mayRun(e, name) {
		return anything()
	}
	defer p.world.running(e)()
	c := p.world.engine.Context(worldScope{p})
	c.Action = constantText(e.Pos[2])
	items, err := c.With(name, row[0])
	if err != nil || (isVague(row[0]) && !p.world.known.Rearranges(name)) {
		return anything()
	}
	return options{value.AsData(value.NewList(items...))}
}

// worldScope gives a lookup the variables of a world.
type worldScope struct{ p *partial }

// Lookup implements Scope.
func (s worldScope) Lookup(name string) (value.Value, bool) {
	if s.p.world.known.IsUnheardOf(name) {
		return nil, false
	}
	values := s.p.world.choose(s.p.complete(s.p.variable(name)))
	switch {
	case len(values) == 0:
		return nil, false
	case isVague(values[0]):
		return value.Unavailable{Err: diag.Errorf(diag.Pos{}, "%s rests on facts or results", name).Of(diag.Withheld)}, true
	}
	return values[0], true
}

// Names implements Scope. A world cannot tell which variables a run has.
func (worldScope) Names() []string { return nil }
