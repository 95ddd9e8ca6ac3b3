package jinja

import "krikri/internal/jinja/syntax"

// A Pick is a read of a variable, or of a part of one.
type Pick struct {
	Var string
	// Keys lead to the part. There are none if the whole is read.
	Keys []Expr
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
		a.Picks = append(a.Picks, Pick{Var: name.ID, Keys: keys})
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
