package jinja

import (
	"slices"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/jinja/filters"
	"krikri/internal/jinja/predicates"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// A Use is a part of a template that can reach the control machine: a call of a lookup,
// or of a filter or test that looks at files. It stands by itself, for [Engine.Outcomes].
type Use struct {
	expr Expr
	// guards holds the conditions within the template under which it is evaluated.
	guards []guard
	// loops holds the loops of the template that are around it.
	loops []loopUse
}

// A loopUse is a loop of a template, with the expression that stands for each of its items.
type loopUse struct{ items, item Expr }

// Repeats returns a use for each loop around this one whose item it does not read. Each
// gives the number of times that its loop comes here.
func (u *Use) Repeats() (counts []*Use) {
	parts := map[Expr]bool{}
	var visit func(Expr)
	visit = func(e Expr) {
		if e == nil || parts[e] {
			return
		}
		parts[e] = true
		for _, operand := range syntax.Operands(e) {
			visit(operand)
		}
	}
	visit(u.expr)
	for _, loop := range u.loops {
		if !parts[loop.item] {
			list := &syntax.Apply{In: loop.items, Name: "list"}
			counts = append(counts, &Use{expr: &syntax.Apply{In: list, Name: "length"}})
		}
	}
	return counts
}

// Not returns the opposite of a condition.
func Not(condition Expr) Expr { return &syntax.Unary{Op: "not", Of: condition} }

// A guard is a condition, with the truth that it must have.
type guard struct {
	condition Expr
	truth     bool
}

// IsSure reports whether rendering the template is sure to come to the use.
func (u *Use) IsSure() bool { return len(u.guards) == 0 }

// Value returns the expression of the use.
func (u *Use) Value() Expr { return u.expr }

// Applies reports whether the use is that of a filter.
func (u *Use) Applies(filter string) bool {
	applied, isApplied := u.expr.(*syntax.Apply)
	return isApplied && fqcn.Short(applied.Name) == filter
}

// Subject returns what a filter or test is applied to.
func (u *Use) Subject() Expr { return syntax.Operands(u.expr)[0] }

// UseOf returns the use that gives a stored value.
func UseOf(stored value.Value) *Use { return &Use{expr: storedExpr(stored)} }

// UseOfLoop returns the use that gives the items of a with_ loop. action is its task's module.
func UseOfLoop(lookup string, terms value.Value, action string) *Use {
	name := []Expr{&syntax.Const{Value: value.Str(lookup)}, storedExpr(terms), &syntax.Const{Value: value.Str(action)}}
	return &Use{expr: &syntax.Call{Func: &syntax.Name{ID: withLoop}, Args: syntax.Args{Pos: name}}}
}

// UseOfMember returns the use that gives what some stored dicts have under any of some keys.
func UseOfMember(dicts []value.Value, keys []string) *Use {
	dict := anyItem(storedExpr(value.NewList(dicts...)))
	return &Use{expr: &syntax.Index{Of: dict, Key: anyItem(&syntax.Const{Value: value.Strings(keys)})}}
}

// TermsUse returns the use that stands where the lookup does, and gives its terms.
func (u *LookupUse) TermsUse() *Use {
	return &Use{expr: &syntax.List{Items: u.Terms}, guards: u.guards}
}

// Reading returns a condition that always holds, and gives each value of a variable a world of its own.
func Reading(variable string) Expr {
	return &syntax.List{Items: []Expr{&syntax.Name{ID: variable}, &syntax.Const{Value: value.None}}}
}

// withLoop names the function that stands for a with_ loop. No template can write it.
const withLoop = "with_ loop"

// storedExpr returns an expression that renders a stored value.
func storedExpr(stored value.Value) Expr {
	return &syntax.Index{Of: &syntax.Const{Value: value.NewList(stored)}, Key: &syntax.Const{Value: value.Int(0)}}
}

func (a *analyzer) use(e Expr) *Use {
	return &Use{expr: e, guards: slices.Clone(a.guards), loops: slices.Clone(a.loops)}
}

// enterLoop notes that what is visited lies within a loop, until leave is called.
func (a *analyzer) enterLoop(loop loopUse) (leave func()) {
	a.loops = append(a.loops, loop)
	return func() { a.loops = a.loops[:len(a.loops)-1] }
}

// guarded visits what is evaluated only if a condition has a truth.
func (a *analyzer) guarded(condition Expr, truth bool, visit func() Expr) Expr {
	a.guards = append(a.guards, guard{condition, truth})
	defer func() { a.guards = a.guards[:len(a.guards)-1] }()
	return visit()
}

// guardedExpr is expr for an operand that is evaluated only if a condition has a truth.
func (a *analyzer) guardedExpr(condition Expr, truth bool, e Expr) Expr {
	return a.guarded(condition, truth, func() Expr { return a.expr(e) })
}

// looksAtControl reports whether a filter or test, or one that it applies to each item,
// looks at the control machine.
func looksAtControl(e *syntax.Apply) bool {
	has := func(def *py.Def) bool { return def != nil && def.Traits&py.OnControl != 0 }
	name := fqcn.Short(e.Name)
	if e.Test {
		return has(predicates.Find(name))
	}
	named := func(at int) string {
		if at >= len(e.Pos) {
			return ""
		}
		return fqcn.Short(constantText(e.Pos[at]))
	}
	switch name {
	case "map":
		return has(filters.Find(named(0)))
	case "select", "reject":
		return has(predicates.Find(named(0)))
	case "selectattr", "rejectattr":
		return has(predicates.Find(named(1)))
	}
	return has(filters.Find(name))
}
