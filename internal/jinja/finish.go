package jinja

import (
	"fmt"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// lenience collects the errors that were replaced by notes.
type lenience struct {
	// failures tells that not only what is undefined is replaced.
	failures bool
	errors   []*diag.Error
}

func (l *lenience) takes(m *py.Marker) bool { return l != nil && (l.failures || m.Err == nil) }

func (l *lenience) replace(err *diag.Error) value.Value {
	l.errors = append(l.errors, err)
	return value.Str(fmt.Sprintf("<< error %d - %s >>", len(l.errors), err.Error()))
}

// templateError is a failure to finish the result of a template.
type templateError struct {
	error
	source value.String
}

func (e *templateError) Unwrap() error { return e.error }

// finisher makes values concrete: it resolves what is lazy, turns tuples into
// lists, drops Omit from containers and fails at a marker.
type finisher struct {
	resolver value.Resolver
	// storing refuses the types that a variable cannot hold.
	storing bool
	// dropUndefined treats what is undefined as omitted.
	dropUndefined bool
	// rendered tells that the value is a template's result. A template within its
	// containers, as a dict's key may be, is then left for whoever reads it next.
	rendered bool
	// keepsWithheld leaves a withheld member of a dict for whoever reads it.
	keepsWithheld bool
	notes         *lenience
	walk          py.Walk
}

func (f *finisher) finish(v value.Value, depth int) (value.Value, error) {
	if err := f.walk.Visit(v, depth); err != nil {
		return nil, err
	}
	switch x := v.(type) {
	case value.String:
		if f.rendered || !x.IsTemplate() {
			return v, nil
		}
		f.rendered = true
		result, err := f.finish(f.resolver.Resolve(v), depth+1)
		if f.rendered = false; err != nil {
			return nil, &templateError{err, x}
		}
		return result, nil
	case value.Int, value.Bool, value.NoneType, value.Float, value.BigInt, value.Bytes, value.Time, value.OmitType:
		return v, nil
	case *value.List:
		return f.list(x, depth)
	case *value.Dict:
		return f.dict(x, depth)
	case py.Group:
		return f.list(x.List, depth)
	case py.Markup:
		if f.storing {
			return py.Basic(v), nil
		}
	case *py.Marker:
		if f.dropUndefined && x.Err == nil {
			return value.Omit, nil
		} else if f.notes.takes(x) {
			return f.notes.replace(x.Diag()), nil
		}
		return nil, x
	case value.Secret, value.Deferred, value.Unavailable, *foreign, *unrendered, nil:
		return f.finish(f.resolver.Resolve(v), depth+1)
	}
	if f.storing {
		return nil, fmt.Errorf("Type '%s' is unsupported for variable storage.", v.Type())
	}
	return v, nil
}

// each finishes values. It returns nil if all of them were concrete already.
func (f *finisher) each(values []value.Value, depth int) (finished []value.Value, err error) {
	for i, v := range values {
		done, err := f.finish(v, depth+1)
		if err != nil {
			return nil, err
		}
		if finished == nil {
			if v == done && !value.IsOmit(done) {
				continue
			}
			finished = slices.Clone(values)
		}
		finished[i] = done
	}
	return finished, nil
}

func (f *finisher) list(l *value.List, depth int) (value.Value, error) {
	items, err := f.each(l.Items(), depth)
	switch {
	case err != nil:
		return nil, err
	case items != nil:
		items = slices.DeleteFunc(items, value.IsOmit)
	case l == nil || l.IsLazy() || l.Tuple:
		items = slices.Clone(l.Items())
	default:
		return l, nil
	}
	finished := value.NewList(items...)
	if l != nil {
		finished.Origin = l.Origin
	}
	return finished, nil
}

func (f *finisher) dict(d *value.Dict, depth int) (value.Value, error) {
	if d == nil {
		return value.NewDict(), nil
	}
	for _, key := range d.Keys() {
		if _, isText := key.(value.String); !isText && !value.Inert(key) {
			return nil, fmt.Errorf("cannot use '%s' as a dict key in a variable", key.Type())
		}
	}
	members, withheld := f.withoutWithheld(d.Values())
	values, err := f.each(members, depth)
	if len(withheld) > 0 && err == nil {
		if values == nil {
			values = members
		}
		for i, member := range withheld {
			values[i] = member
		}
	}
	switch {
	case err != nil:
		return nil, err
	case values == nil && !d.IsLazy():
		return d, nil
	case values == nil:
		values = d.Values()
	}
	finished := value.NewDict()
	finished.Origin = d.Origin
	for i, key := range d.Keys() {
		if !value.IsOmit(values[i]) {
			finished.SetKey(key, values[i])
		}
	}
	return finished, nil
}

// withoutWithheld returns a dict's members with None for each that is to stay withheld, and those by their places.
func (f *finisher) withoutWithheld(members []value.Value) (rest []value.Value, withheld map[int]value.Value) {
	if !f.keepsWithheld {
		return members, nil
	}
	rest = slices.Clone(members)
	withheld = map[int]value.Value{}
	for i, member := range members {
		var err *diag.Error
		switch member := member.(type) {
		case *py.Marker:
			err = member.Err
		case value.Unavailable:
			err = member.Err
		}
		if err != nil && diag.Is(err, diag.Withheld) {
			rest[i] = value.None
			withheld[i] = value.Unavailable{Err: err}
		}
	}
	return rest, withheld
}
