// Package vars lays a task's variables in their order of precedence. Layers are
// shared and consulted in turn; nothing is merged into a copy.
package vars

import (
	"slices"
	"strings"

	"krikri/internal/value"
)

// Source is a layer that computes its variables.
type Source interface {
	Lookup(name string) (value.Value, bool)
	Names() []string
}

// Scope is the variables of one task on one host. It implements jinja.Scope.
type Scope struct {
	// Top holds loop variables and their like, which beat everything.
	Top []*value.Dict
	// Magic comes next, and Fallback last. Either may be nil.
	Magic, Fallback Source
	// Layers holds the ordinary levels, the strongest first.
	Layers []*value.Dict
	// Merge is set under hash_behaviour=merge.
	Merge bool
	// Trace, if set, is told of each variable that is read from one of Layers.
	Trace func(name string, layer *value.Dict)
}

// Add puts layers under those that s has.
func (s *Scope) Add(layers ...*value.Dict) {
	for _, layer := range layers {
		if layer.Len() > 0 {
			s.Layers = append(s.Layers, layer)
		}
	}
}

// With returns s with more variables on top.
func (s *Scope) With(top *value.Dict) *Scope {
	inner := *s
	inner.Top = append([]*value.Dict{top}, s.Top...)
	return &inner
}

// Lookup returns a variable's stored value.
func (s *Scope) Lookup(name string) (value.Value, bool) {
	for _, top := range s.Top {
		if v, ok := top.Get(name); ok {
			return v, true
		}
	}
	if s.Magic != nil {
		if v, ok := s.Magic.Lookup(name); ok {
			return v, true
		}
	}
	v, ok := s.Own(name)
	if ok || s.Fallback == nil {
		return v, ok
	}
	return s.Fallback.Lookup(name)
}

// Own is Lookup for the ordinary levels alone.
func (s *Scope) Own(name string) (v value.Value, found bool) {
	for _, layer := range s.Layers {
		under, ok := layer.Get(name)
		if ok && s.Trace != nil {
			s.Trace(name, layer)
		}
		switch {
		case !ok:
		case !s.Merge:
			return under, true
		case found:
			v = value.Merge(under, v)
		default:
			v, found = under, true
		}
	}
	return v, found
}

// Key returns a variable's name as its strongest layer wrote it, with its origin.
func (s *Scope) Key(name string) value.Value {
	for _, layer := range slices.Concat(s.Top, s.Layers) {
		if layer.Has(name) {
			keys := layer.Keys()
			at := slices.IndexFunc(keys, func(key value.Value) bool { return value.Equal(key, value.Str(name)) })
			return keys[at]
		}
	}
	return value.Str(name)
}

// Names lists the variables, those of the weakest layer first.
func (s *Scope) Names() []string {
	var names []string
	seen := map[string]bool{}
	add := func(name string) {
		if !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	for _, layer := range slices.Backward(slices.Concat(s.Top, s.Layers)) {
		for _, key := range layer.Keys() {
			add(value.Text(key))
		}
	}
	if s.Magic != nil {
		for _, name := range s.Magic.Names() {
			add(name)
		}
	}
	return names
}

// Combine returns dicts laid over each other, the strongest last. It copies
// only if more than one has anything.
func Combine(merge bool, dicts ...*value.Dict) *value.Dict {
	var out *value.Dict
	owned := false
	for _, dict := range dicts {
		switch {
		case dict.Len() == 0:
		case out == nil:
			out = dict
		case merge:
			out, _ = value.Merge(out, dict).(*value.Dict)
		case owned:
			out.Update(dict)
		default:
			out = out.Clone().Update(dict)
			owned = true
		}
	}
	return out
}

// Namespaced returns facts as ansible_facts shows them, without their prefix.
func Namespaced(facts *value.Dict) *value.Dict {
	out := value.NewDict()
	for name, v := range facts.Named() {
		if name != "ansible_local" {
			name = strings.TrimPrefix(name, "ansible_")
		}
		out.Set(name, v)
	}
	return out
}
