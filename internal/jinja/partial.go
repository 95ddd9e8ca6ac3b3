package jinja

import (
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// eval returns the values that an expression may take.
func (p *partial) eval(e Expr) options {
	if p.world != nil {
		return p.evalInWorld(e)
	}
	return p.evalAll(e)
}

func (p *partial) evalAll(e Expr) options {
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
	if p.mayBe(cond, true) {
		all = p.eval(then)
	}
	if p.mayBe(cond, false) {
		all = union(all, p.eval(otherwise))
	}
	return all
}

func (p *partial) access(of, key Expr) options {
	keys := p.complete(p.eval(key))
	if isName(of, "vars") && !slices.ContainsFunc(keys, isVague) {
		return p.flatMap(keys, func(name value.Value) options { return p.variable(value.Text(name)) })
	}
	return p.flatMap(p.eval(of), func(container value.Value) options {
		return p.flatMap(keys, func(key value.Value) options { return p.flatMap(p.world.choose(members(container, key)), p.open) })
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
	name, args := fqcn.Short(e.Name), slices.Concat(e.Pos, e.Named)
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
	switch name := fqcn.Short(constantText(e.Pos[0])); {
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
		if !e.Test {
			operation = fqcn.Short(e.Name)
		}
		if operation == "map" && len(e.Pos) == 0 {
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
		if sure, ok := p.vagueResult(operation, row); ok {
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
		if list, ok := v.(*value.List); ok && operation == "attribute" {
			v = withoutUndefined(list, value.Contains(row[0], isAnything))
		}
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

// withoutUndefined drops the items that are undefined, or makes them unknown if
// they may only seem so.
func withoutUndefined(list *value.List, doubtful bool) *value.List {
	kept := value.NewList()
	for _, item := range list.Items() {
		if !py.IsUndefined(item) {
			kept.Append(item)
		} else if doubtful {
			kept.Append(anything()...)
		}
	}
	return kept
}

// vagueResult answers for an operation that cannot be run on what is not known.
// ok is false if running it gives a sound pattern.
func (p *partial) vagueResult(operation string, operands []value.Value) (result options, ok bool) {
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
		// Such a filter gives some of its items. That is a pattern, but no value for a world to act on.
		if p.world == nil {
			return operands[:1], true
		}
		if strings.HasSuffix(operation, "attr") && selectsByKnown(operands) {
			return nil, false
		}
	case "subelements", "product", "zip", "combine":
		// These only move values about, unless one of their operands is wholly unknown.
		if p.world != nil && !slices.ContainsFunc(operands, isAnything) {
			return nil, false
		}
	}
	return anything(), true
}

// selectsByKnown reports whether the operands of selectattr or rejectattr are known as far
// as they decide which items it gives.
func selectsByKnown(operands []value.Value) bool {
	items, isList := operands[0].(*value.List)
	if !isList || len(operands) < 2 || slices.ContainsFunc(operands[1:], isVague) {
		return false
	}
	attribute, _, _ := strings.Cut(value.Text(operands[1]), ".")
	return !slices.ContainsFunc(items.Items(), func(item value.Value) bool {
		return slices.ContainsFunc(members(item, value.Str(attribute)), isVague)
	})
}
