package jmespath

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// reference is an expression passed to a function, as in &name. It is held by
// pointer, because values are compared with == and a bare func would panic there.
type reference struct{ run query }

func (*reference) Type() string { return "expref" }

// kind is JMESPath's name for a value's type.
func kind(v value.Value) string {
	switch name := py.Basic(v).Type(); name {
	case "int", "float":
		return "number"
	case "str":
		return "string"
	case "bool":
		return "boolean"
	case "list", "tuple":
		return "array"
	case "dict":
		return "object"
	case "NoneType":
		return "null"
	default:
		return name
	}
}

// function is a built-in. Each of its parameters lists the kinds that it takes;
// the last may end in "..." to repeat.
type function struct {
	params string
	run    func(s *search, args []value.Value) value.Value
}

var functions = sync.OnceValue(func() map[string]function {
	first := func(params string, run func(s *search, v value.Value) value.Value) function {
		return function{params, func(s *search, args []value.Value) value.Value { return run(s, args[0]) }}
	}
	rounding := func(round func(float64) float64) function {
		return first("number", func(s *search, v value.Value) value.Value {
			if f, ok := v.(value.Float); ok {
				return s.result(py.Truncate(round(float64(f))))
			}
			return v
		})
	}
	affix := func(has func(s, affix string) bool) function {
		return function{"string string", func(_ *search, a []value.Value) value.Value {
			return value.Bool(has(value.Text(a[0]), value.Text(a[1])))
		}}
	}
	return map[string]function{
		"abs": first("number", abs), "ceil": rounding(math.Ceil), "floor": rounding(math.Floor),
		"sum": first("array-number", sum), "avg": first("array-number", average),
		"starts_with": affix(strings.HasPrefix), "ends_with": affix(strings.HasSuffix),
		"contains": {"array|string any", func(s *search, a []value.Value) value.Value {
			found, err := py.Contains(a[0], a[1])
			return s.result(value.Bool(found), err)
		}},
		"join": {"string array-string", join}, "merge": {"object...", merge}, "map": {"expref array", mapItems},
		"keys": first("object", func(_ *search, v value.Value) value.Value {
			return value.NewList(slices.Clone(v.(*value.Dict).Keys())...)
		}),
		"values": first("object", values),
		"length": first("string|array|object", func(s *search, v value.Value) value.Value {
			n, err := py.Len(v)
			return s.result(value.Int(n), err)
		}),
		"reverse": first("string|array", func(s *search, v value.Value) value.Value {
			return s.result(py.Slice(v, value.None, value.None, value.Int(-1)))
		}),
		"sort": {"array-number|array-string", sorted}, "sort_by": {"array expref", sorted},
		"min": {"array-number|array-string", extreme("<")}, "min_by": {"array expref", extreme("<")},
		"max": {"array-number|array-string", extreme(">")}, "max_by": {"array expref", extreme(">")},
		"not_null": {"any...", func(_ *search, a []value.Value) value.Value {
			return append(slices.DeleteFunc(a, value.IsNone), value.None)[0]
		}},
		"type":     first("any", func(_ *search, v value.Value) value.Value { return value.Str(kind(v)) }),
		"to_array": first("any", toArray), "to_string": first("any", toString), "to_number": first("any", toNumber),
	}
})

func (s *search) result(v value.Value, err error) value.Value {
	if err != nil {
		return s.fail(err)
	}
	return v
}

func (s *search) accepts(kinds string, v value.Value) bool {
	return slices.ContainsFunc(strings.Split(kinds, "|"), func(want string) bool {
		if inner, ok := strings.CutPrefix(want, "array-"); ok {
			items, isList := s.items(v)
			return isList && !slices.ContainsFunc(items, func(item value.Value) bool { return kind(item) != inner })
		}
		return want == "any" || want == kind(v)
	})
}

func wrongType(name, kinds string, v value.Value) error {
	text, _ := py.Text(v) // a marker within it takes over as the error
	return fmt.Errorf("In function %s(), invalid type for value: %s, expected one of: %s, received: %q",
		name, text, value.Repr(value.Strings(strings.Split(kinds, "|"))), kind(v))
}

func call(name string, queries []query) query {
	return func(s *search, v value.Value) value.Value {
		f, known := functions()[name]
		spec, repeats := strings.CutSuffix(f.params, "...")
		params, args := strings.Fields(spec), s.each(queries, v)
		switch {
		case !known:
			return s.fail(fmt.Errorf("Unknown function: %s()", name))
		case len(args) < len(params) || len(args) > len(params) && !repeats:
			return s.fail(fmt.Errorf("Expected %d argument(s) for function %s(), received %d", len(params), name, len(args)))
		}
		for i, arg := range args {
			if kinds := params[min(i, len(params)-1)]; !s.accepts(kinds, arg) {
				return s.fail(wrongType(name, kinds, arg))
			}
		}
		return f.run(s, args)
	}
}

func abs(s *search, v value.Value) value.Value {
	if f, _ := py.AsFloat(v); f < 0 {
		return s.result(py.Sign("-", v))
	}
	return v
}

func sum(s *search, v value.Value) (total value.Value) {
	items, _ := s.items(v)
	total = value.Int(0)
	for _, item := range items {
		total = s.result(py.Binary("+", total, item))
	}
	return total
}

func average(s *search, v value.Value) value.Value {
	if items, _ := s.items(v); len(items) > 0 {
		return s.result(py.Binary("/", sum(s, v), value.Int(len(items))))
	}
	return value.None
}

func join(s *search, args []value.Value) value.Value {
	items, _ := s.items(args[1])
	texts, size := make([]string, len(items)), 0.0
	for i, item := range items {
		texts[i] = value.Text(item)
		size += float64(len(texts[i]) + len(value.Text(args[0])))
	}
	if err := py.CheckText(size); err != nil {
		return s.fail(err)
	}
	return value.Str(strings.Join(texts, value.Text(args[0])))
}

func merge(_ *search, args []value.Value) value.Value {
	merged := value.NewDict()
	for _, arg := range args {
		merged.Update(arg.(*value.Dict))
	}
	return merged
}

func mapItems(s *search, args []value.Value) value.Value {
	items, _ := s.items(args[1])
	mapped := value.NewList()
	for _, item := range items {
		mapped.Append(args[0].(*reference).run(s, item))
	}
	return mapped
}

// keyed returns a list's items with their keys: themselves, or what a reference gives.
func (s *search) keyed(args []value.Value) (items, keys []value.Value) {
	items, _ = s.items(args[0])
	if len(args) == 1 {
		return items, items
	}
	list := mapItems(s, []value.Value{args[1], args[0]})
	if !s.accepts("array-number|array-string", list) {
		s.fail(fmt.Errorf("cannot order by the keys %s: they must be all numbers or all strings", value.Repr(list)))
		return nil, nil
	}
	return items, list.(*value.List).Items()
}

func (s *search) holds(op string, a, b value.Value) bool {
	holds, err := py.Compare(op, a, b)
	s.fail(err)
	return holds
}

func sorted(s *search, args []value.Value) value.Value {
	items, keys := s.keyed(args)
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		if s.holds("<", keys[i], keys[j]) {
			return -1
		}
		return 0
	})
	list := value.NewList()
	for _, i := range order {
		list.Append(items[i])
	}
	return list
}

func extreme(op string) func(*search, []value.Value) value.Value {
	return func(s *search, args []value.Value) value.Value {
		items, keys := s.keyed(args)
		best := 0
		for i, key := range keys {
			if s.holds(op, key, keys[best]) {
				best = i
			}
		}
		if len(keys) == 0 {
			return value.None
		}
		return items[best]
	}
}

func toArray(_ *search, v value.Value) value.Value {
	if kind(v) == "array" {
		return v
	}
	return value.NewList(v)
}

func toString(s *search, v value.Value) value.Value {
	if kind(v) == "string" {
		return v
	} else if err := py.Check(v); err != nil {
		return s.fail(err)
	}
	text, err := value.JSONStyle{ASCII: true, ItemSep: ",", KeySep: ":"}.Format(v)
	return s.result(value.Str(text), err)
}

func toNumber(_ *search, v value.Value) value.Value {
	text, _ := py.AsText(v)
	if n, ok := py.ParseInt(text, 10); ok {
		return n
	} else if f, ok := py.ParseFloat(text); ok {
		return value.Float(f)
	} else if isNumber(v) {
		return v
	}
	return value.None
}
