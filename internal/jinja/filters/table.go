// Package filters holds the filters of Jinja and ansible.builtin, and the most
// used ones of community.general and ansible.utils.
package filters

import (
	"slices"
	"sync"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Builtin returns the filters that go by a short name.
func Builtin() []*py.Def {
	defs := slices.Concat(valueFilters(), numberFilters(), textFilters(), htmlFilters(), sequenceFilters(), selectionFilters(),
		combinatoricFilters(), dictFilters(), regexFilters(), pathFilters(), encodingFilters(), formatFilters(), secretFilters(), randomFilters())
	for _, def := range defs {
		def.Collection = "ansible.builtin"
	}
	return defs
}

var builtin = sync.OnceValue(func() map[string]*py.Def { return py.Index(Builtin()...) })

// Find returns a filter by its short name, or by its full one if it is of a
// collection. It returns nil for any other name.
func Find(name string) *py.Def {
	if def := builtin()[name]; def != nil {
		return def
	}
	return findInCollections(name)
}

// textual makes a filter from text to text; its input is converted as str does.
func textual(names, params string, run func(c *py.Call, s string) string, traits ...py.Trait) *py.Def {
	return py.Define(names, params, func(c *py.Call) (value.Value, error) { return value.Str(run(c, c.Text())), nil }, traits...)
}

// strict is textual for a filter that takes nothing but text.
func strict(names, params string, run func(c *py.Call, s string) string, traits ...py.Trait) *py.Def {
	return py.Define(names, params, func(c *py.Call) (value.Value, error) { return value.Str(run(c, c.StrOf(c.In))), nil }, traits...)
}

// listing makes a filter from the items of its input to a list, which owns them.
func listing(names, params string, run func(c *py.Call, items []value.Value) []value.Value, traits ...py.Trait) *py.Def {
	return py.Define(names, params, func(c *py.Call) (value.Value, error) {
		items := c.Items()
		if c.Err() != nil {
			return nil, c.Err()
		}
		return value.NewList(run(c, items)...), nil
	}, traits...)
}

// method calls one of the input text's own methods.
func method(c *py.Call, name string, args ...value.Value) (value.Value, error) {
	bound, err := c.Attr(value.Str(c.Text()), name)
	if err != nil {
		return nil, err
	}
	return bound.(py.Callable).Call(c.Host, py.Args{Pos: args})
}
