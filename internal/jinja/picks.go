package jinja

import (
	"strings"

	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// A Pick is a read of a variable, or of a part of one.
type Pick struct {
	Var string
	// Keys lead to the part. There are none if the whole is read.
	Keys []Expr
	// Conditions all hold where it is read. They rest on variables alone.
	Conditions []Expr
}

// Key returns the expression that gives a text.
func Key(text string) Expr { return &syntax.Const{Value: value.Str(text)} }

// condition is expr for the condition of an if.
func (a *analyzer) condition(e Expr) Expr {
	before := a.localReads
	replaced := a.expr(e)
	a.plain[replaced] = a.localReads == before
	return replaced
}

// plainConditions returns those that hold around what is being visited.
func (a *analyzer) plainConditions() (conditions []Expr) {
	for _, around := range a.guards {
		switch {
		case !a.plain[around.condition]:
		case around.truth:
			conditions = append(conditions, around.condition)
		default:
			conditions = append(conditions, Not(around.condition))
		}
	}
	return conditions
}

// noteKey notes the literal key or attribute that an expression picks, if it does.
func (a *analyzer) noteKey(e Expr) {
	_, key := accessed(e)
	if apply, isApplied := e.(*syntax.Apply); isApplied {
		key = attributeOf(apply)
	}
	for name := range strings.SplitSeq(constantText(key), ".") {
		if name != "" {
			addOnce(&a.Keys, name)
		}
	}
}

// startsPick reports whether an expression is a variable with all the keys that follow it. It
// notes that variable, so that the shorter expressions within this one do not count too.
func (a *analyzer) startsPick(e Expr) bool {
	if call, isCall := e.(*syntax.Call); isCall {
		a.called[call.Func] = true
	}
	if a.called[e] {
		if _, isMethod := e.(*syntax.Attr); isMethod {
			return false
		}
	}
	root, _ := pickedFrom(e)
	name, isName := root.(*syntax.Name)
	if !isName || a.picked[name] || isReserved(name.ID) {
		return false
	}
	bound, isBound := a.locals[name.ID]
	if isBound && bound.maybe {
		a.Picks = append(a.Picks, Pick{Var: name.ID})
	}
	a.picked[name] = true
	return !isBound
}

// notePick notes an expression for which startsPick holds, once its locals have been replaced.
func (a *analyzer) notePick(e Expr) {
	root, keys := pickedFrom(e)
	if name, isName := root.(*syntax.Name); isName {
		a.Picks = append(a.Picks, Pick{Var: name.ID, Keys: keys, Conditions: a.plainConditions()})
	}
}

// pickedFrom splits an expression into what it picks from, and the keys by which it does.
func pickedFrom(e Expr) (root Expr, keys []Expr) {
	for {
		of, key := accessed(e)
		if of == nil {
			return e, keys
		}
		e = of
		keys = append([]Expr{key}, keys...)
	}
}
