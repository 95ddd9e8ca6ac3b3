package jinja

import (
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Scope gives the stored values of variables. They may hold trusted templates,
// value.Secret, value.Unavailable and value.Deferred at any depth.
type Scope interface {
	Lookup(name string) (value.Value, bool)
	Names() []string
}

// Vars returns the scope of a dict's keys. The dict may be nil.
func Vars(d *value.Dict) Scope { return dictScope{d} }

type dictScope struct{ dict *value.Dict }

func (s dictScope) Lookup(name string) (value.Value, bool) { return s.dict.Get(name) }

func (s dictScope) Names() []string {
	names := make([]string, s.dict.Len())
	for i, key := range s.dict.Keys() {
		names[i] = value.Text(key)
	}
	return names
}

// Over returns a scope in which the keys of top hide those of under.
func Over(top *value.Dict, under Scope) Scope { return &layered{top, under} }

type layered struct {
	top   *value.Dict
	under Scope
}

func (s *layered) Lookup(name string) (value.Value, bool) {
	if v, ok := s.top.Get(name); ok {
		return v, true
	}
	return s.under.Lookup(name)
}

func (s *layered) Names() []string {
	return append(slices.DeleteFunc(slices.Clone(s.under.Names()), s.top.Has), Vars(s.top).Names()...)
}

// Foreign returns a stored value that templates read as a dict of a scope's
// variables, each rendered in that scope when it is first used.
func Foreign(scope Scope) value.Value { return &foreign{scope} }

// Unrendered is Foreign for variables that are rendered in the scope that reads them.
func Unrendered(scope Scope) value.Value { return &unrendered{scope} }

type unrendered struct{ scope Scope }

func (*unrendered) Type() string { return "dict" }

type foreign struct{ scope Scope }

func (*foreign) Type() string { return "dict" }

// foreignEntries gives each variable of a scope as one that is yet to be resolved.
type foreignEntries struct{ Scope }

func (e foreignEntries) Lookup(name string) (value.Value, bool) {
	_, ok := e.Scope.Lookup(name)
	return variable(name), ok
}

// variable stands for one of the resolver's own variables.
type variable string

func (variable) Type() string { return "variable" }

// resolver turns stored values into those that templates see.
type resolver Context

// Resolve implements value.Resolver.
func (r *resolver) Resolve(stored value.Value) value.Value {
	c := (*Context)(r)
	switch v := stored.(type) {
	case value.String:
		if v.IsTemplate() {
			return c.render(v, nil)
		}
	case *value.List:
		if !v.IsLazy() {
			return v.Lazy(r)
		}
	case *value.Dict:
		if v == nil {
			return value.NewDict()
		} else if !v.IsLazy() {
			return v.Lazy(r)
		}
	case value.Secret:
		if _, isText := v.Value.(value.String); isText {
			c.engine.secrets++
		}
		c.NoteSecret(v.Value)
		resolved := r.Resolve(v.Value)
		if text, isText := v.Value.(value.String); isText && text.IsTemplate() {
			c.note(&c.Used().Made, resolved)
		}
		return resolved
	case value.Unavailable:
		if v.Err.Kind == diag.Undefined {
			return &py.Marker{Msg: v.Err.Msg, Wire: &c.engine.wire}
		}
		return &py.Marker{Err: v.Err, Wire: &c.engine.wire}
	case value.Deferred:
		return r.Resolve(v())
	case *foreign:
		return value.OnDemand(foreignEntries{v.scope}, (*resolver)(c.within(v.scope)))
	case *unrendered:
		return value.OnDemand(v.scope, r)
	case variable:
		found, ok := c.Lazy(string(v))
		if !ok {
			found = &py.Marker{Name: string(v), Wire: &c.engine.wire}
		}
		if m, ok := found.(*py.Marker); ok {
			m.OfHost = true
		}
		return found
	case nil:
		return value.None
	}
	return stored
}

// adopter resolves what a template built itself. As in Ansible, a container that
// is not yet lazy is copied when it enters or leaves a call.
type adopter Context

// Resolve implements value.Resolver.
func (a *adopter) Resolve(made value.Value) value.Value {
	switch v := made.(type) {
	case *value.List:
		if !v.IsLazy() {
			return v.Lazy(a)
		}
	case *value.Dict:
		if !v.IsLazy() {
			return v.Clone().Lazy(a)
		}
	}
	return made
}
