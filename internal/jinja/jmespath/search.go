package jmespath

import (
	"errors"
	"slices"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Search returns what an expression selects from data.
func Search(expression string, data value.Value) (value.Value, error) {
	p := &parser{source: expression, spans: tokenForm().FindAllStringIndex(expression, -1)}
	if len(p.spans) == 0 {
		return nil, errors.New("Invalid JMESPath expression: cannot be empty.")
	}
	q := p.expression(0)
	if len(p.spans) > 0 {
		p.fail()
	}
	if p.err != nil {
		return nil, p.err
	}
	var s search
	found := q(&s, py.Basic(data))
	return found, s.err
}

// search is one evaluation. It keeps its first error.
type search struct {
	walk py.Walk
	err  error
}

func (s *search) fail(err error) value.Value {
	if s.err == nil {
		s.err = err
	}
	return value.None
}

// items returns the items of a list, and whether v is one.
func (s *search) items(v value.Value) ([]value.Value, bool) {
	list, ok := py.Basic(v).(*value.List)
	for _, item := range list.Items() {
		s.fail(s.walk.Visit(item, 0))
	}
	if s.err != nil {
		return nil, false
	}
	return list.Items(), ok
}

func isNumber(v value.Value) bool { return v.Type() == "int" || v.Type() == "float" }
func isTrue(v value.Value) bool   { return isNumber(v) || value.Truth(v) }

func identity(_ *search, v value.Value) value.Value { return v }

func constant(v value.Value) query { return func(*search, value.Value) value.Value { return v } }

func then(first, second query) query {
	return func(s *search, v value.Value) value.Value { return second(s, first(s, v)) }
}

func field(name string) query {
	return func(_ *search, v value.Value) value.Value {
		if m := py.FirstMarker(v); m != nil {
			return m
		}
		d, _ := v.(*value.Dict)
		found, _ := d.Get(name)
		return py.Basic(found)
	}
}

func item(i int) query {
	return func(_ *search, v value.Value) value.Value {
		if found, ok := py.At(v, i); ok && kind(v) == "array" {
			return found
		}
		return value.None
	}
}

// onList makes a query that is null for anything but a list.
func onList(run func(s *search, items []value.Value) []value.Value) query {
	return func(s *search, v value.Value) value.Value {
		if items, ok := s.items(v); ok {
			return value.NewList(run(s, items)...)
		}
		return value.None
	}
}

func slice(bounds [3]value.Value) query {
	return onList(func(s *search, items []value.Value) []value.Value {
		part, err := py.Slice(value.NewList(items...), bounds[0], bounds[1], bounds[2])
		s.fail(err)
		items, _ = s.items(part)
		return items
	})
}

func project(list, each query) query {
	return then(list, onList(func(s *search, items []value.Value) (results []value.Value) {
		for _, item := range items {
			if result := each(s, item); !value.IsNone(result) {
				results = append(results, result)
			}
		}
		return results
	}))
}

func filter(condition query) query {
	return onList(func(s *search, items []value.Value) []value.Value {
		return slices.DeleteFunc(slices.Clone(items), func(item value.Value) bool { return !isTrue(condition(s, item)) })
	})
}

func flatten(s *search, v value.Value) value.Value {
	return onList(func(s *search, items []value.Value) (flat []value.Value) {
		for _, item := range items {
			if inner, ok := s.items(item); ok {
				flat = append(flat, inner...)
			} else {
				flat = append(flat, item)
			}
		}
		return flat
	})(s, v)
}

func values(_ *search, v value.Value) value.Value {
	if d, ok := v.(*value.Dict); ok {
		return value.NewList(slices.Clone(d.Values())...)
	}
	return value.None
}

func negate(q query) query {
	return func(s *search, v value.Value) value.Value { return value.Bool(!isTrue(q(s, v))) }
}

// logic gives the left value if its truth is decisive, and otherwise the right.
func logic(left, right query, decisive bool) query {
	return func(s *search, v value.Value) value.Value {
		if first := left(s, v); isTrue(first) == decisive {
			return first
		}
		return right(s, v)
	}
}

func compare(op string, left, right query) query {
	return func(s *search, v value.Value) value.Value {
		a, b := left(s, v), right(s, v)
		orderable := func(v value.Value) bool { return isNumber(v) || kind(v) == "string" }
		if equality := op == "==" || op == "!="; equality && kind(a) != kind(b) {
			return value.Bool(op == "!=")
		} else if !equality && (!orderable(a) || !orderable(b)) {
			return value.None
		}
		holds, err := py.Compare(op, a, b)
		s.fail(err)
		return value.Bool(holds)
	}
}

func (s *search) each(queries []query, v value.Value) []value.Value {
	results := make([]value.Value, len(queries))
	for i, q := range queries {
		results[i] = q(s, v)
	}
	return results
}

func selectList(queries []query) query {
	return func(s *search, v value.Value) value.Value {
		if value.IsNone(v) {
			return v
		}
		return value.NewList(s.each(queries, v)...)
	}
}

func selectHash(names []string, queries []query) query {
	return func(s *search, v value.Value) value.Value {
		if value.IsNone(v) {
			return v
		}
		d := value.NewDict()
		for i, result := range s.each(queries, v) {
			d.Set(names[i], result)
		}
		return d
	}
}
