package jinja

import (
	"fmt"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// filtered is the name under which a block's output reaches its filters.
const filtered = ""

// eval returns an expression's value, which may be a marker. An error ends the
// template, or the call that it happened in.
func (r *render) eval(e syntax.Expr, f *frame) (value.Value, error) {
	switch e := e.(type) {
	case *syntax.Const:
		if r.conditional {
			return r.embedded(e, "`when: \"{{ a_var }}\" == 42` becomes `when: a_var == 42`"), nil
		}
		return e.Value, nil
	case *syntax.Name:
		return r.lookup(e.ID, f), nil
	case *syntax.Attr:
		of, err := r.eval(e.Of, f)
		if err != nil {
			return nil, err
		}
		v, err := r.Attr(of, e.Name)
		return reworded(v, of, e.Of), err
	case *syntax.Index:
		of, key, err := r.evalPair(e.Of, e.Key, f)
		if err != nil {
			return nil, err
		}
		v, err := r.Item(of, key)
		return reworded(v, of, e.Of), err
	case *syntax.Apply:
		return r.apply(e, f)
	case *syntax.Call:
		return r.call(e, f, nil)
	case *syntax.Compare:
		return r.compare(e, f)
	case *syntax.Binary:
		return r.binary(e, f)
	case *syntax.Unary:
		return r.unary(e, f)
	case *syntax.Cond:
		return r.choose(e, f, r.eval)
	case *syntax.Concat:
		return r.concat(e, f)
	case *syntax.List:
		return r.list(e, f, r.eval)
	case *syntax.Dict:
		return r.dict(e, f, r.eval)
	case *syntax.Slice:
		return r.slice(e, f)
	}
	return value.None, nil
}

type evaluator func(syntax.Expr, *frame) (value.Value, error)

func (r *render) evalPair(a, b syntax.Expr, f *frame) (x, y value.Value, err error) {
	if x, err = r.eval(a, f); err == nil {
		y, err = r.eval(b, f)
	}
	return x, y, err
}

func evalAll(exprs []syntax.Expr, f *frame, eval evaluator) (values []value.Value, err error) {
	values = make([]value.Value, len(exprs))
	for i := 0; i < len(exprs) && err == nil; i++ {
		values[i], err = eval(exprs[i], f)
	}
	return values, err
}

// truth evaluates an expression and tests it.
func (r *render) truth(e syntax.Expr, f *frame) (value.Value, bool, error) {
	v, err := r.eval(e, f)
	if m := py.FirstMarker(v); m != nil {
		return nil, false, m
	}
	return v, err == nil && value.Truth(v), err
}

// checked fails an operation that used a marker, and charges for its result.
func (r *render) checked(v value.Value, err error) (value.Value, error) {
	if m := r.engine.wire.Take(); m != nil {
		return nil, m
	} else if err != nil {
		return nil, err
	}
	return v, r.engine.spend(cost(v))
}

func (r *render) unary(e *syntax.Unary, f *frame) (value.Value, error) {
	v, truth, err := r.truth(e.Of, f)
	if err != nil || e.Op == "not" {
		return value.Bool(!truth), err
	}
	return py.Sign(e.Op, v)
}

func (r *render) binary(e *syntax.Binary, f *frame) (value.Value, error) {
	if e.Op == "and" || e.Op == "or" {
		left, truth, err := r.truth(e.Left, f)
		if err != nil || truth == (e.Op == "or") {
			return left, err
		}
		return r.eval(e.Right, f)
	}
	left, right, err := r.evalPair(e.Left, e.Right, f)
	if err != nil {
		return nil, err
	}
	return r.checked(py.Binary(e.Op, left, right))
}

func (r *render) compare(e *syntax.Compare, f *frame) (value.Value, error) {
	left, err := r.eval(e.Operands[0], f)
	holds := true
	for i := 0; i < len(e.Ops) && holds && err == nil; i++ {
		var right value.Value
		if right, err = r.eval(e.Operands[i+1], f); err == nil {
			holds, err = py.Compare(e.Ops[i], left, right)
			r.engine.steps += cost(right)
		}
		left = right
	}
	return r.checked(value.Bool(holds), err)
}

func (r *render) choose(e *syntax.Cond, f *frame, eval evaluator) (value.Value, error) {
	switch _, truth, err := r.truth(e.If, f); {
	case err != nil:
		return nil, err
	case truth:
		return eval(e.Then, f)
	case e.Else == nil:
		return py.Blank{Line: e.Line}, nil
	}
	return eval(e.Else, f)
}

func (r *render) concat(e *syntax.Concat, f *frame) (value.Value, error) {
	var joined strings.Builder
	for _, part := range e.Parts {
		v, err := r.eval(part, f)
		if err != nil {
			return nil, err
		}
		text, err := py.Text(v)
		if err == nil {
			err = py.CheckText(float64(joined.Len() + len(text)))
		}
		if err != nil {
			return nil, err
		}
		joined.WriteString(text)
	}
	return r.checked(value.Str(joined.String()), nil)
}

func (r *render) list(e *syntax.List, f *frame, eval evaluator) (value.Value, error) {
	items, err := evalAll(e.Items, f, eval)
	list := value.NewList(items...)
	list.Tuple = e.Tuple
	return list, err
}

func (r *render) dict(e *syntax.Dict, f *frame, eval evaluator) (value.Value, error) {
	d := value.NewDict()
	for i := range e.Keys {
		key, err := r.eval(e.Keys[i], f)
		if err == nil {
			key, err = py.Key(key)
		}
		if err != nil {
			return nil, err
		}
		v, err := eval(e.Values[i], f)
		if err != nil {
			return nil, err
		}
		d.SetKey(key, v)
	}
	return d, nil
}

func (r *render) slice(e *syntax.Slice, f *frame) (value.Value, error) {
	v, err := evalAll([]syntax.Expr{e.Of, e.Start, e.Stop, e.Step}, f, r.eval)
	if err != nil {
		return nil, err
	} else if py.IsMarker(v[0]) {
		return v[0], nil
	}
	return r.checked(py.Slice(v[0], v[1], v[2], v[3]))
}

// arguments evaluates a call's arguments, the positional ones through eval.
func (r *render) arguments(a *syntax.Args, f *frame, eval evaluator) (args py.Args, err error) {
	if args.Pos, err = evalAll(a.Pos, f, eval); err != nil {
		return args, err
	}
	if a.Star != nil {
		v, err := r.eval(a.Star, f)
		if err != nil {
			return args, err
		}
		items, err := py.Items(v)
		if args.Pos = append(args.Pos, items...); err != nil {
			return args, err
		}
	}
	if a.Names == nil && a.StarStar == nil {
		return args, nil
	}
	named, err := evalAll(a.Named, f, r.eval)
	args.Named = value.NewDict()
	for i, name := range a.Names {
		args.Named.Set(name, named[i])
	}
	if err != nil || a.StarStar == nil {
		return args, err
	}
	v, err := r.eval(a.StarStar, f)
	more, ok := v.(*value.Dict)
	if err == nil && !ok {
		err = fmt.Errorf("argument after ** must be a mapping, not %s", v.Type())
	}
	for name, v := range more.Named() {
		if args.Named.Has(name) {
			return args, fmt.Errorf("got multiple values for keyword argument '%s'", name)
		}
		args.Named.Set(name, v)
	}
	return args, err
}

func (r *render) apply(e *syntax.Apply, f *frame) (in value.Value, err error) {
	secrets := r.engine.secrets
	if e.In == nil {
		in = find(f.names, filtered)
	} else if in, err = r.eval(e.In, f); err != nil {
		return nil, err
	}
	def := r.engine.plugin(e.Name, e.Test)
	if def == nil {
		return nil, fmt.Errorf("No %s named '%s' found.", pluginKind(e.Test), e.Name)
	}
	if e.Test && def.Names[0] == "vault_encrypted" && r.engine.secrets > secrets {
		return value.Bool(true), nil
	}
	if def.Traits&py.Fallback != 0 && len(e.Pos) == 1 && e.Names == nil && e.Star == nil && e.StarStar == nil && !r.mutates {
		// The most used filter is spared the cost of a call.
		v, err := r.eval(e.Pos[0], f)
		if py.IsUndefined(in) {
			in = v
		}
		return in, err
	}
	args, err := r.arguments(&e.Args, f, r.eval)
	if err != nil {
		return nil, err
	}
	if r.mutates && !e.Test {
		in = (*adopter)(r.Context).Resolve(in)
	}
	return r.Apply(def, in, args), nil
}

// call calls a function, method or macro; caller is the body of a call block, or
// nil. Whatever fails within the callee becomes its result.
func (r *render) call(e *syntax.Call, f *frame, caller value.Value) (value.Value, error) {
	callee, err := r.eval(e.Func, f)
	if err != nil {
		return nil, err
	}
	var args py.Args
	if _, isLookup := callee.(lookupGlobal); isLookup && !r.conditional {
		args, err = r.arguments(&e.Args, f, r.term)
	} else {
		args, err = r.arguments(&e.Args, f, r.eval)
	}
	if err != nil {
		return nil, err
	} else if py.IsMarker(callee) {
		return callee, nil
	}
	function, ok := callee.(py.Callable)
	if !ok {
		return r.fault(fmt.Errorf("'%s' object is not callable", callee.Type())), nil
	}
	adopt := (*adopter)(r.Context)
	for i, arg := range args.Pos {
		args.Pos[i] = adopt.Resolve(arg)
	}
	if caller != nil {
		args.Named = args.Named.Clone().Set("caller", caller)
	}
	if args.Named != nil {
		args.Named = args.Named.Lazy(adopt)
	}
	result, err := r.checked(function.Call(r, args))
	if err != nil {
		return r.fault(err), r.engine.spend(1)
	}
	return r.Resolve(adopt.Resolve(result)), nil
}

// term evaluates an argument of a lookup, where a string constant may be a template.
func (r *render) term(e syntax.Expr, f *frame) (value.Value, error) {
	switch e := e.(type) {
	case *syntax.Const:
		return r.embedded(e, "`msg: \"{{ lookup('env', '{{ a_var }}') }}\"` becomes `msg: \"{{ lookup('env', a_var) }}\"`"), nil
	case *syntax.List:
		return r.list(e, f, r.term)
	case *syntax.Dict:
		return r.dict(e, f, r.term)
	case *syntax.Cond:
		return r.choose(e, f, r.term)
	}
	return r.eval(e, f)
}
