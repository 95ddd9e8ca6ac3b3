package jinja

import (
	"slices"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/jinja/syntax"
)

// noteFact notes the fact that an expression picks from the ansible_facts of any host, if it does.
func (a *analyzer) noteFact(e Expr) {
	of, key := accessed(e)
	_, outerKey := accessed(of)
	isOfFacts := isName(of, "ansible_facts") || constantText(outerKey) == "ansible_facts"
	if isOfFacts && constantText(key) != "" {
		addOnce(&a.Facts, constantText(key))
	}
}

// noteTraits notes whether an expression varies, or takes a path apart. Its locals have been replaced.
func (a *analyzer) noteTraits(e Expr) {
	a.Varies = a.Varies || varies(e)
	if path := takenApart(e); path != nil {
		a.TakenApart = append(a.TakenApart, path)
	}
}

// varies reports whether a filter or a function gives a value that rests on chance or on the time.
func varies(e Expr) bool {
	if call, isCall := e.(*syntax.Call); isCall {
		return isName(call.Func, "now") || isName(call.Func, "lipsum")
	}
	filter, isApplied := e.(*syntax.Apply)
	if !isApplied || filter.Test {
		return false
	}
	// lacks reports whether the argument that would settle the value is left out.
	lacks := func(name string, position int) bool {
		return len(filter.Pos) <= position && !slices.Contains(filter.Names, name)
	}
	switch fqcn.Short(filter.Name) {
	case "random":
		return lacks("seed", 2)
	case "shuffle", "random_mac", "community.general.random_mac":
		return lacks("seed", 0)
	case "password_hash", "vault":
		return lacks("salt", 1)
	case "strftime":
		return lacks("second", 0)
	}
	return false
}

// takenApart returns the text of which an expression takes the base name or the parts, or nil.
func takenApart(e Expr) Expr {
	switch e := e.(type) {
	case *syntax.Apply:
		if slices.Contains([]string{"basename", "split"}, fqcn.Short(e.Name)) {
			return e.In
		}
	case *syntax.Call:
		if method, isMethod := e.Func.(*syntax.Attr); isMethod && (method.Name == "split" || method.Name == "rsplit") {
			return method.Of
		}
	}
	return nil
}
