package jinja

import (
	"fmt"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// macro is a macro, or the body of a call block, with the frame that defined it.
type macro struct {
	*syntax.Macro
	render *render
	outer  *frame
}

func (*macro) Type() string   { return "Macro" }
func (m *macro) Repr() string { return "<Macro '" + m.Name + "'>" }

// Attr implements py.Object.
func (m *macro) Attr(_ py.Host, name string) (value.Value, bool) {
	switch name {
	case "name":
		return value.Str(m.Name), true
	case "arguments":
		return value.NewTuple(value.Strings(m.Params).Items()...), true
	case "catch_varargs":
		return value.Bool(m.Varargs), true
	case "catch_kwargs":
		return value.Bool(m.Kwargs), true
	case "caller":
		return value.Bool(m.Caller), true
	}
	return nil, false
}

// Call implements py.Callable.
func (m *macro) Call(_ py.Host, args py.Args) (value.Value, error) {
	return m.render.gather(func(out *output) error {
		f, err := m.bind(args)
		if err != nil {
			return err
		}
		return m.render.body(m.Body, f, out)
	})
}

func (m *macro) bind(args py.Args) (*frame, error) {
	r, named := m.render, args.Named.Clone()
	f := &frame{parent: m.outer, names: make([]binding, 0, len(m.Params)+2)}
	take := func(name string) (value.Value, bool) {
		v, ok := named.Get(name)
		named.Delete(name)
		return v, ok
	}
	var unset []int
	for i, name := range m.Params {
		if i < len(args.Pos) {
			f.set(name, args.Pos[i])
		} else if v, ok := take(name); ok {
			f.set(name, v)
		} else {
			f.set(name, r.Undefined("parameter '"+name+"' was not provided"))
			unset = append(unset, i)
		}
	}
	if m.Caller {
		caller, ok := take("caller")
		if !ok {
			caller = r.Undefined("No caller defined")
		}
		f.set("caller", caller)
	}
	switch {
	case m.Kwargs:
		f.set("kwargs", named)
	case named.Has("caller"):
		return nil, fmt.Errorf("macro '%s' was invoked with two values for the special caller argument. This is most likely a bug.", m.Name)
	case named.Len() > 0:
		return nil, fmt.Errorf("macro '%s' takes no keyword argument %s", m.Name, value.Repr(named.Keys()[0]))
	}
	if extra := args.Pos[min(len(m.Params), len(args.Pos)):]; m.Varargs {
		f.set("varargs", value.NewTuple(extra...))
	} else if len(extra) > 0 {
		return nil, fmt.Errorf("macro '%s' takes not more than %d argument(s)", m.Name, len(m.Params))
	}
	for _, i := range unset {
		if m.Defaults[i] != nil {
			if err := r.bind(&syntax.Name{ID: m.Params[i]}, m.Defaults[i], f, f); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}
