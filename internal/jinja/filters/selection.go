package filters

import (
	"errors"
	"fmt"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func selectionFilters() []*py.Def {
	return []*py.Def{
		overItems("map", mapItems),
		selection("select", false, true), selection("reject", false, false),
		selection("selectattr", true, true), selection("rejectattr", true, false),
	}
}

// overItems makes a filter that hands items on, markers included. Any input that
// is false has no items.
func overItems(name string, run func(c *py.Call, items []value.Value) ([]value.Value, error)) *py.Def {
	return py.Define(name, "*args, **named", func(c *py.Call) (value.Value, error) {
		if m := (py.Args{Pos: c.Rest, Named: c.Keywords}).Marker(); m != nil {
			return nil, m
		} else if !value.Truth(c.In) {
			return value.NewList(), nil
		}
		items, err := run(c, c.Items())
		return value.NewList(items...), err
	}, py.Tolerant)
}

// plugin returns the filter or test that the first of args names, bound to the rest.
func plugin(c *py.Call, args []value.Value, kind string) (func(value.Value) value.Value, error) {
	name := c.TextOf(args[0])
	def := c.Plugin(name, kind == "test")
	if def == nil {
		return nil, fmt.Errorf("No %s named '%s'.", kind, name)
	}
	return func(item value.Value) value.Value {
		return c.Apply(def, item, py.Args{Pos: args[1:], Named: c.Keywords})
	}, nil
}

func mapItems(c *py.Call, items []value.Value) ([]value.Value, error) {
	if len(c.Rest) == 0 {
		attribute, ok := c.Keywords.Get("attribute")
		if !ok {
			return nil, errors.New("map requires a filter argument")
		}
		for name := range c.Keywords.Named() {
			if name != "attribute" && name != "default" {
				return nil, fmt.Errorf("Unexpected keyword argument '%s'", name)
			}
		}
		fallback, _ := c.Keywords.Get("default")
		return attributes(c, items, attribute, fallback), nil
	}
	apply, err := plugin(c, c.Rest, "filter")
	if err != nil {
		return nil, err
	}
	mapped := make([]value.Value, len(items))
	for i, item := range items {
		mapped[i] = apply(item)
	}
	return mapped, nil
}

func selection(name string, byAttribute, keep bool) *py.Def {
	return overItems(name, func(c *py.Call, items []value.Value) (kept []value.Value, err error) {
		args, subjects := c.Rest, items
		if byAttribute {
			if len(args) == 0 {
				return nil, errors.New("Missing parameter for attribute name")
			}
			args, subjects = args[1:], attributes(c, items, args[0], value.None)
		}
		test := func(v value.Value) value.Value { return v }
		if len(args) > 0 {
			if test, err = plugin(c, args, "test"); err != nil {
				return nil, err
			}
		}
		for i, subject := range subjects {
			verdict := test(subject)
			if m := py.FirstMarker(verdict); m != nil {
				return nil, m
			} else if value.Truth(verdict) == keep {
				kept = append(kept, items[i])
			}
		}
		return kept, nil
	})
}
