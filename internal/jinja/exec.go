package jinja

import (
	"errors"
	"fmt"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// These leave a loop's body. The parser allows them nowhere else.
var (
	errBreak    = errors.New("break")
	errContinue = errors.New("continue")
)

func (r *render) body(body []syntax.Stmt, f *frame, out *output) error {
	outer := r.statement
	for _, s := range body {
		r.statement = s
		if err := r.exec(s, f, out); err != nil {
			return err
		}
	}
	r.statement = outer
	return nil
}

func (r *render) exec(s syntax.Stmt, f *frame, out *output) error {
	switch s := s.(type) {
	case *syntax.Text:
		if !out.muted {
			return out.add(s.Value)
		}
	case *syntax.Print:
		if !out.muted {
			return r.print(s.Expr, f, out)
		}
	case *syntax.If:
		_, truth, err := r.truth(s.Cond, f)
		if err != nil {
			return err
		} else if truth {
			return r.body(s.Then, f, out)
		}
		return r.body(s.Else, f, out)
	case *syntax.For:
		items, err := r.eval(s.In, f)
		if err != nil {
			return err
		}
		return r.loop(s, items, 0, f, out)
	case *syntax.Jump:
		if s.Break {
			return errBreak
		}
		return errContinue
	case *syntax.Do:
		return r.effect(s.Expr, f)
	case *syntax.Set:
		return r.bind(s.Target, s.Value, f, f)
	case *syntax.Capture:
		return r.capture(s, f, out)
	case *syntax.With:
		return r.with(s, f, out)
	case *syntax.Macro:
		f.set(s.Name, &macro{s, r, f})
	case *syntax.CallBlock:
		return out.addResult(r.call(s.Call, f, &macro{s.Caller, r, f}))
	case *syntax.Block:
		return r.block(s, f, out)
	case *syntax.Extends:
		return r.extend(s, f, out)
	case *syntax.Include:
		return r.include(s, f, out)
	case *syntax.Import:
		return r.importFile(s, f)
	}
	return nil
}

func (r *render) print(e syntax.Expr, f *frame, out *output) error {
	before := r.now()
	v, err := r.eval(e, f)
	r.noteOutput(e, f, v, before)
	if r.mutates && out.count == 0 {
		v = (*adopter)(r.Context).Resolve(v)
	}
	return out.addResult(v, err)
}

func (r *render) effect(e syntax.Expr, f *frame) error {
	_, err := r.eval(e, f)
	return err
}

// bind evaluates an expression in one frame and assigns it in another.
func (r *render) bind(target, e syntax.Expr, from, to *frame) error {
	v, err := r.eval(e, from)
	if err != nil {
		return err
	}
	switch e.(type) {
	case *syntax.Apply, *syntax.Binary:
		// What filters and operators give is lazy in Ansible, which shows once it has a name.
		v = (*adopter)(r.Context).Resolve(v)
	}
	return r.assign(target, v, to)
}

func (r *render) assign(target syntax.Expr, v value.Value, f *frame) error {
	switch target := target.(type) {
	case *syntax.Name:
		f.set(target.ID, v)
	case *syntax.Attr:
		namespace, ok := r.lookup(target.Of.(*syntax.Name).ID, f).(*py.Namespace)
		if !ok {
			return errors.New("cannot assign attribute on non-namespace object")
		}
		namespace.Set(target.Name, v)
	case *syntax.List:
		items, err := unpack(v, len(target.Items))
		for i := 0; i < len(items) && err == nil; i++ {
			err = r.assign(target.Items[i], items[i], f)
		}
		return err
	}
	return nil
}

func unpack(v value.Value, want int) ([]value.Value, error) {
	if !py.Iterable(v) {
		return nil, fmt.Errorf("cannot unpack non-iterable %s object", v.Type())
	}
	switch items, err := py.Items(v); {
	case err != nil || len(items) == want:
		return items, err
	case len(items) > want:
		return nil, fmt.Errorf("too many values to unpack (expected %d)", want)
	default:
		return nil, fmt.Errorf("not enough values to unpack (expected %d, got %d)", want, len(items))
	}
}

// gather returns what write outputs, as one value.
func (r *render) gather(write func(out *output) error) (value.Value, error) {
	out := output{resolver: r}
	err := r.engine.enter()
	if err == nil {
		err = write(&out)
	}
	r.engine.depth--
	return out.value(), err
}

func (r *render) capture(s *syntax.Capture, f *frame, out *output) error {
	inner := &frame{parent: f}
	v, err := r.gather(func(out *output) error { return r.body(s.Body, inner, out) })
	if err == nil && s.Filter != nil {
		inner.set(filtered, v)
		v, err = r.eval(s.Filter, inner)
	}
	if err != nil || s.Target == nil {
		return out.addResult(v, err)
	}
	return r.assign(s.Target, v, f)
}

func (r *render) with(s *syntax.With, f *frame, out *output) error {
	inner := &frame{parent: f}
	for i, target := range s.Targets {
		if err := r.bind(target, s.Values[i], f, inner); err != nil {
			return err
		}
	}
	return r.body(s.Body, inner, out)
}
