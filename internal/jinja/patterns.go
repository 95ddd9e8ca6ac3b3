package jinja

import (
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// Wildcard stands, within the strings of a pattern, for text that cannot be
// known. A string of it alone stands for any value at all.
const Wildcard = '\x00'

// The bounds on one partial evaluation. What exceeds them is unknown.
const (
	maxPatterns     = 512
	maxPatternDepth = 100
	maxPatternSteps = 200_000
)

// Patterns returns every value that an expression may take. known gives all the
// stored values that a variable may have, or nil if it may have any. No lookup is
// run, but first_found yields the names that it would try. A path on which the
// expression is undefined adds no value.
func (e *Engine) Patterns(expr Expr, known func(name string) []value.Value) []value.Value {
	p := e.newPartial(known)
	return p.complete(p.eval(expr))
}

// PatternsOf is Patterns for a stored value, with all the templates within it.
func (e *Engine) PatternsOf(stored value.Value, known func(name string) []value.Value) []value.Value {
	p := e.newPartial(known)
	return p.complete(p.open(stored))
}

// options is the values that something may take. Its containers may still hold
// stored values, until they are complete.
type options = []value.Value

type partial struct {
	engine       *Engine
	known        func(string) []value.Value
	variables    map[string]options
	depth, steps int
}

func (e *Engine) newPartial(known func(string) []value.Value) *partial {
	if e.quiet == nil {
		e.quiet = New(Config{})
	}
	return &partial{engine: e.quiet, known: known, variables: map[string]options{}}
}

func anything() options { return options{value.Str(string(Wildcard))} }

func isAnything(v value.Value) bool { return v == anything()[0] }

func isVague(v value.Value) bool {
	return value.Contains(v, func(v value.Value) bool {
		if d, ok := v.(*value.Dict); ok {
			return slices.ContainsFunc(d.Keys(), isVague)
		}
		s, ok := v.(value.String)
		return ok && strings.ContainsRune(s.Text, Wildcard)
	})
}

// union drops repeated scalars, and gives up on too many values.
func union(sets ...options) (all options) {
	seen := map[value.Value]bool{}
	for _, v := range slices.Concat(sets...) {
		if !seen[v] {
			seen[v], all = true, append(all, v)
		}
	}
	if len(all) > maxPatterns {
		return anything()
	}
	return all
}

// bounded runs one level of the evaluation, if the bounds allow.
func (p *partial) bounded(run func() options) options {
	if p.steps++; p.depth >= maxPatternDepth || p.steps > maxPatternSteps {
		return anything()
	}
	p.depth++
	defer func() { p.depth-- }()
	return run()
}

func (p *partial) flatMap(values options, each func(value.Value) options) options {
	sets := make([]options, len(values))
	for i, v := range values {
		sets[i] = each(v)
	}
	return union(sets...)
}

// open resolves the outermost layer of a stored value.
func (p *partial) open(stored value.Value) options {
	switch v := stored.(type) {
	case value.String:
		if !v.IsTemplate() {
			return options{value.Str(v.Text)}
		} else if analysis, err := Analyze(v.Text, false); err == nil {
			return p.eval(analysis.Output)
		}
		return nil
	case value.Secret:
		return p.open(v.Value)
	case value.Unavailable, value.Deferred, *foreign, nil:
		return anything()
	}
	return options{stored}
}

// complete resolves all that is within containers.
func (p *partial) complete(values options) options {
	return p.flatMap(values, func(v value.Value) options {
		if value.Inert(v) {
			return options{v}
		}
		return p.bounded(func() options { return p.completeOne(v) })
	})
}

func (p *partial) completeOne(v value.Value) (all options) {
	list, isList := py.Basic(v).(*value.List)
	dict, isDict := v.(*value.Dict)
	if !isList && !isDict {
		return options{py.Basic(v)}
	}
	var columns []options
	for _, item := range slices.Concat(list.Items(), dict.Values()) {
		column := p.complete(p.open(item))
		if len(column) == 0 {
			column = options{value.Omit}
		}
		columns = append(columns, column)
	}
	for _, row := range combinations(columns) {
		if isList {
			made := value.NewList(slices.DeleteFunc(row, value.IsOmit)...)
			made.Tuple, all = list.Tuple, append(all, made)
			continue
		}
		made := value.NewDict()
		for i, key := range dict.Keys() {
			if !value.IsOmit(row[i]) {
				made.SetKey(value.AsData(key), row[i])
			}
		}
		all = append(all, made)
	}
	return all
}

func countRows(columns []options) (rows, longest int) {
	rows = 1
	for _, column := range columns {
		rows, longest = min(rows*len(column), maxPatterns+1), max(longest, len(column))
	}
	return rows, longest
}

// combinations returns each way to take one value from every column. If those are
// too many, it returns only enough rows to show every value of every column.
func combinations(columns []options) (rows [][]value.Value) {
	count, longest := countRows(columns)
	exhaustive := count <= maxPatterns
	if !exhaustive {
		count = longest
	}
	for n := range count {
		row := make([]value.Value, len(columns))
		for i, column := range slices.Backward(columns) {
			if row[i] = column[n%len(column)]; exhaustive {
				n /= len(column)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (p *partial) variable(name string) options {
	if values, ok := p.variables[name]; ok {
		return values
	}
	// A variable that refers to itself finds this.
	p.variables[name] = anything()
	if name == "omit" {
		p.variables[name] = options{value.Omit}
	} else if name != "" && p.known != nil {
		if stored := p.known(name); stored != nil {
			p.variables[name] = p.flatMap(stored, p.open)
		}
	}
	return p.variables[name]
}

func (p *partial) eval(e Expr) options {
	return p.bounded(func() options {
		switch e := e.(type) {
		case nil:
			return options{value.None}
		case *syntax.Const:
			return options{e.Value}
		case *syntax.Name:
			return p.variable(e.ID)
		case *syntax.Attr, *syntax.Index:
			return p.access(accessed(e))
		case *syntax.Cond:
			if e.Else == nil {
				return p.branch(e.If, e.Then, &syntax.Const{Value: value.Str("")})
			}
			return p.branch(e.If, e.Then, e.Else)
		case *syntax.Binary:
			if e.Op == "and" || e.Op == "or" {
				return union(p.eval(e.Left), p.eval(e.Right))
			}
		case *syntax.Apply:
			return p.filter(e)
		case *syntax.Call:
			return p.call(e)
		}
		return p.compute(e)
	})
}

func (p *partial) branch(cond, then, otherwise Expr) options {
	var all options
	verdicts := p.eval(cond)
	for i, body := range []Expr{then, otherwise} {
		if len(verdicts) == 0 || slices.ContainsFunc(verdicts, func(v value.Value) bool { return isVague(v) || value.Truth(v) == (i == 0) }) {
			all = union(all, p.eval(body))
		}
	}
	return all
}

func (p *partial) access(of, key Expr) options {
	keys := p.complete(p.eval(key))
	if isName(of, "vars") && !slices.ContainsFunc(keys, isVague) {
		return p.flatMap(keys, func(name value.Value) options { return p.variable(value.Text(name)) })
	}
	return p.flatMap(p.eval(of), func(container value.Value) options {
		return p.flatMap(keys, func(key value.Value) options { return p.flatMap(members(container, key), p.open) })
	})
}

// members returns the stored values that container[key] may be.
func members(container, key value.Value) options {
	switch c := py.Basic(container).(type) {
	case *value.Dict:
		if isVague(key) || slices.ContainsFunc(c.Keys(), isVague) {
			return c.Values()
		} else if v, ok := c.GetKey(key); ok {
			return options{v}
		}
		return nil
	case *value.List:
		if isVague(key) || slices.ContainsFunc(c.Items(), isAnything) {
			return c.Items()
		}
	default:
		if isVague(container) || isVague(key) {
			return anything()
		}
	}
	if i, ok := key.(value.Int); ok {
		if v, ok := py.At(container, int(i)); ok {
			return options{v}
		}
	}
	return nil
}

func (p *partial) filter(e *syntax.Apply) options {
	name, args := shortName(e.Name), slices.Concat(e.Pos, e.Named)
	switch def := p.engine.plugin(e.Name, e.Test); {
	case name == printed:
		return p.flatMap(p.eval(e.In), func(v value.Value) options {
			if value.IsNone(v) || value.IsOmit(v) {
				v = value.Str("")
			}
			return options{v}
		})
	case name == "defined" || name == "undefined":
	case name == "default" || name == "d":
		return union(p.eval(e.In), p.eval(append(args, &syntax.Const{Value: value.Str("")})[0]))
	case name == "ternary" && len(e.Pos) == 2 && len(args) == 2:
		return p.branch(e.In, args[0], args[1])
	case name == "ternary":
		return p.access(&syntax.List{Items: args}, unknown())
	case name == "random":
		return p.eval(anyItem(e.In))
	case def != nil && def.Traits&py.Impure == 0:
		return p.compute(e)
	}
	return anything()
}

func (p *partial) call(e *syntax.Call) options {
	method, isMethod := e.Func.(*syntax.Attr)
	switch of, key := accessed(e); {
	case isLookup(e):
		return p.lookup(e)
	case of != nil:
		return union(p.access(of, key), p.eval(append(e.Pos[1:len(e.Pos):len(e.Pos)], nil)[0]))
	case isMethod:
		operands := syntax.Operands(e)
		operands[0] = method.Of
		return p.combine(operands, method.Name, func(with []Expr) Expr {
			return syntax.WithOperands(e, append([]Expr{&syntax.Attr{Of: with[0], Name: method.Name}}, with[1:]...))
		})
	case isName(e.Func, "range") || isName(e.Func, "dict"):
		return p.combine(syntax.Operands(e)[1:], "", func(with []Expr) Expr { return syntax.WithOperands(e, append([]Expr{e.Func}, with...)) })
	}
	return anything()
}

func (p *partial) lookup(e *syntax.Call) options {
	terms := &syntax.List{Items: e.Pos[1:]}
	switch name := shortName(constantText(e.Pos[0])); {
	case name == "vars" && len(terms.Items) == 1 && isName(e.Func, "lookup") && e.Names == nil:
		return p.access(&syntax.Name{ID: "vars"}, terms.Items[0])
	case name != "first_found":
		return anything()
	}
	settings := &syntax.Dict{Values: e.Named}
	for _, name := range e.Names {
		settings.Keys = append(settings.Keys, &syntax.Const{Value: value.Str(name)})
	}
	var names options
	for _, row := range combinations([]options{p.complete(p.eval(terms)), p.complete(p.eval(settings))}) {
		given, termsKnown := row[0].(*value.List)
		named, optionsKnown := row[1].(*value.Dict)
		if !termsKnown || !optionsKnown {
			return anything()
		}
		// A term of the wrong type fails at run time; the names beside it still count.
		found, _, _ := FirstFound(given.Items(), named)
		names = union(names, value.Strings(found).Items())
	}
	if isName(e.Func, "lookup") && !slices.Contains(e.Names, "wantlist") {
		return names
	}
	return options{value.NewList(names...)}
}

func (p *partial) compute(e Expr) options {
	operation := ""
	switch e := e.(type) {
	case *syntax.List, *syntax.Dict:
		operation = "display"
	case *syntax.Concat:
		operation = "~"
	case *syntax.Binary:
		operation = e.Op
	case *syntax.Apply:
		if operation = shortName(e.Name); e.Test {
			operation = ""
		} else if operation == "map" && len(e.Pos) == 0 {
			operation = "attribute"
		}
	}
	return p.combine(syntax.Operands(e), operation, func(with []Expr) Expr { return syntax.WithOperands(e, with) })
}

// combine evaluates an operation for each combination of its operands' values.
func (p *partial) combine(operands []Expr, operation string, build func([]Expr) Expr) options {
	columns := make([]options, len(operands))
	for i, operand := range operands {
		if columns[i] = p.complete(p.eval(operand)); len(columns[i]) == 0 && operation == "display" {
			columns[i] = options{value.Omit}
		}
	}
	for count, longest := countRows(columns); count > maxPatterns && operation != "display"; count, longest = countRows(columns) {
		columns[slices.IndexFunc(columns, func(c options) bool { return len(c) == longest })] = anything()
	}
	var sets []options
	for _, row := range combinations(columns) {
		if sure, ok := vagueResult(operation, row); ok {
			sets = append(sets, sure)
			continue
		}
		r := &render{Context: p.engine.Context(Vars(nil))}
		with := make([]Expr, len(row))
		for i, v := range row {
			if operands[i] != nil {
				with[i] = &syntax.Const{Value: r.Resolve(v)}
			}
		}
		r.begin()
		v, err := r.eval(build(with), &r.top)
		if err == nil {
			err = py.Check(v)
		}
		if p.steps += 1 + p.engine.steps; err != nil {
			v = anything()[0]
		}
		sets = append(sets, options{v})
	}
	return union(sets...)
}

// vagueResult answers for an operation that cannot be run on what is not known.
// ok is false if running it gives a sound pattern.
func vagueResult(operation string, operands []value.Value) (result options, ok bool) {
	if !slices.ContainsFunc(operands, isVague) {
		return nil, false
	}
	switch operation {
	case "+":
		for i, operand := range operands {
			if _, isList := operands[1-i].(*value.List); isList && isAnything(operand) {
				operands[i] = value.NewList(operand)
			}
		}
		return nil, false
	case "display", "~", "%", "format", "lower", "upper", "string", "trim", "strip", "basename", "path_join", "list", "flatten",
		"join", "mandatory", "dict2items", "values", "keys", "items", "attribute":
		return nil, false
	case "select", "reject", "selectattr", "rejectattr", "difference", "intersect", "unique":
		return operands[:1], true
	}
	return anything(), true
}
