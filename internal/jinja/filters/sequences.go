package filters

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func sequenceFilters() []*py.Def {
	return []*py.Def{
		py.Define("length count", "", func(c *py.Call) (value.Value, error) {
			n, err := py.Len(c.In)
			return value.Int(n), err
		}),
		listing("list", "", func(_ *py.Call, items []value.Value) []value.Value { return slices.Clone(items) }),
		end("first", 0), end("last", -1),
		py.Define("join", "d='', attribute=None", join),
		py.Define("reverse", "", reverse),
		listing("sort", "reverse=False, case_sensitive=False, attribute=None", sort),
		listing("unique", "case_sensitive=None, attribute=None", unique),
		extreme("min", -1), extreme("max", 1),
		py.Define("sum", "attribute=None, start=0", sum),
		listing("groupby", "attribute, default=None, case_sensitive=False", groupBy),
		listing("batch", "linecount, fill_with=None", batch),
		listing("slice", "slices, fill_with=None", slice),
		listing("flatten", "levels=None, skip_nulls=True", func(c *py.Call, items []value.Value) []value.Value {
			levels := -1
			if c.Given("levels") {
				n, err := py.ToInt(c.Arg("levels"))
				if c.Fail(err); err == nil {
					levels = max(c.IntOf(n), 0)
				}
			}
			return flatten(c, items, levels, c.Bool("skip_nulls"))
		}),
	}
}

// keyPath reads an attribute argument: "a.0.b" names three keys.
func keyPath(attribute value.Value) []value.Value {
	text, ok := py.AsText(attribute)
	if value.IsNone(attribute) {
		return nil
	} else if !ok {
		return []value.Value{attribute}
	}
	var keys []value.Value
	for part := range strings.SplitSeq(text, ".") {
		if n, err := strconv.ParseUint(part, 10, 63); err == nil {
			keys = append(keys, value.Int(n))
		} else {
			keys = append(keys, value.Str(part))
		}
	}
	return keys
}

// attributes returns an attribute of each item, in a new slice.
func attributes(c *py.Call, items []value.Value, attribute, fallback value.Value) []value.Value {
	keys, found := keyPath(attribute), make([]value.Value, len(items))
	for i, item := range items {
		found[i] = follow(c, item, keys, fallback)
	}
	return found
}

// sortKeys is attributes in lower case, unless the call is case_sensitive.
func sortKeys(c *py.Call, items []value.Value, attribute, fallback value.Value) []value.Value {
	keys := attributes(c, items, attribute, fallback)
	if !c.Bool("case_sensitive") {
		for i, key := range keys {
			if text, ok := py.AsText(key); ok {
				keys[i] = value.Str(methods.Lower(text))
			}
		}
	}
	return keys
}

func end(name string, index int) *py.Def {
	return py.Define(name, "", func(c *py.Call) (value.Value, error) {
		sequence := c.In
		if _, isDict := sequence.(*value.Dict); isDict || !py.Iterable(sequence) {
			sequence = value.NewList(c.Items()...)
		}
		if item, ok := py.At(sequence, index); ok {
			return item, nil
		}
		return c.Undefined("No " + name + " item, sequence was empty."), nil
	})
}

func join(c *py.Call) (value.Value, error) {
	items := c.Items()
	if c.Given("attribute") {
		items = attributes(c, items, c.Arg("attribute"), value.None)
	}
	texts := make([]string, len(items))
	for i := 0; i < len(items) && c.Err() == nil; i++ {
		texts[i] = c.TextOf(items[i])
	}
	return value.Str(methods.Join(c, texts, c.TextOf(c.Arg("d")))), nil
}

func reverse(c *py.Call) (value.Value, error) {
	if _, isText := c.In.(value.String); isText {
		return py.Slice(c.In, value.None, value.None, value.Int(-1))
	} else if !py.Iterable(c.In) {
		return nil, fmt.Errorf("argument must be iterable: '%s' object is not iterable", c.In.Type())
	}
	items := slices.Clone(c.Items())
	slices.Reverse(items)
	return value.NewList(items...), nil
}

func sort(c *py.Call, items []value.Value) []value.Value {
	columns := []value.Value{c.Arg("attribute")}
	if text, ok := py.AsText(columns[0]); ok {
		columns = value.Strings(strings.Split(text, ",")).Items()
	}
	rows := make([]value.Value, len(items))
	for i := range rows {
		rows[i] = value.NewList()
	}
	for _, column := range columns {
		for i, key := range sortKeys(c, items, column, value.None) {
			rows[i].(*value.List).Append(key)
		}
	}
	return methods.Sorted(c, items, rows, c.Bool("reverse"))
}

// unique tells case apart once there is a list or dict among the items.
func unique(c *py.Call, items []value.Value) []value.Value {
	keys := sortKeys(c, items, c.Arg("attribute"), value.None)
	for _, key := range keys {
		_, unhashable := py.Key(key)
		if unhashable == nil {
			continue
		}
		if c.Given("attribute") || c.Arg("case_sensitive") == value.Bool(false) {
			c.Fail(fmt.Errorf("Jinja2's unique filter failed and we cannot fall back to Ansible's version as it does not support the parameters supplied: %w", unhashable))
		}
		return distinct(c, items, items)
	}
	return distinct(c, items, keys)
}

// distinct returns the items whose keys no earlier item has.
func distinct(c *py.Call, items, keys []value.Value) (kept []value.Value) {
	var seen py.Set
	for i, key := range keys {
		if m := py.FirstMarker(key); m != nil {
			c.Fail(m)
		} else if seen.Add(c, key) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func extreme(name string, sign int) *py.Def {
	return py.Define(name, "case_sensitive=False, attribute=None", func(c *py.Call) (value.Value, error) {
		items := c.Items()
		if len(items) == 0 {
			return c.Undefined("No aggregated item, sequence was empty."), nil
		}
		keys, best := sortKeys(c, items, c.Arg("attribute"), value.None), 0
		for i := 1; i < len(keys); i++ {
			if wins, err := py.Compare([...]string{"<", "", ">"}[sign+1], keys[i], keys[best]); err != nil {
				return nil, err
			} else if wins {
				best = i
			}
		}
		return items[best], nil
	})
}

func sum(c *py.Call) (total value.Value, err error) {
	if total = c.Arg("start"); total.Type() == "str" {
		return nil, errors.New("sum() can't sum strings [use ''.join(seq) instead]")
	}
	// lost is what rounding dropped from a sum of floats, which Python adds back.
	lost := 0.0
	for _, item := range attributes(c, c.Items(), c.Arg("attribute"), value.None) {
		before := total
		if total, err = py.Binary("+", before, item); err != nil {
			return nil, err
		}
		if after, ok := total.(value.Float); ok {
			a, _ := py.AsFloat(before)
			b, _ := py.AsFloat(item)
			part := float64(after) - a
			lost += (a - (float64(after) - part)) + (b - part)
		}
	}
	if f, ok := total.(value.Float); ok && lost-lost == 0 {
		return f + value.Float(lost), nil
	}
	return total, nil
}

func groupBy(c *py.Call, items []value.Value) (groups []value.Value) {
	attribute, fallback := c.Arg("attribute"), c.Arg("default")
	items = methods.Sorted(c, items, sortKeys(c, items, attribute, fallback), false)
	keys, names := sortKeys(c, items, attribute, fallback), attributes(c, items, attribute, fallback)
	var members *value.List
	for i, item := range items {
		if i == 0 || !c.Equal(keys[i-1], keys[i]) {
			members = value.NewList()
			groups = append(groups, py.Group{List: value.NewTuple(names[i], members)})
		}
		members.Append(item)
	}
	return groups
}

func batch(c *py.Call, items []value.Value) (batches []value.Value) {
	size := c.Int("linecount")
	if size < 1 {
		size = len(items) + 1
	}
	for part := range slices.Chunk(slices.Clone(items), size) {
		if c.Given("fill_with") {
			if c.Fail(py.CheckItems(float64(size))); c.Err() == nil {
				part = append(part, slices.Repeat([]value.Value{c.Arg("fill_with")}, size-len(part))...)
			}
		}
		batches = append(batches, value.NewList(part...))
	}
	return batches
}

func slice(c *py.Call, items []value.Value) (parts []value.Value) {
	count := c.Int("slices")
	if count == 0 {
		c.Fail(errors.New("division by zero"))
	}
	if c.Fail(py.CheckItems(float64(count))); c.Err() != nil {
		return nil
	}
	size, longer := len(items)/count, len(items)%count
	for i := range count {
		n := size
		if i < longer {
			n++
		}
		part := value.NewList(slices.Clone(items[:n])...)
		if items = items[n:]; i >= longer && c.Given("fill_with") {
			part.Append(c.Arg("fill_with"))
		}
		parts = append(parts, part)
	}
	return parts
}

// flatten opens nested lists, to any depth if levels is negative.
func flatten(c *py.Call, items []value.Value, levels int, skipNulls bool) (flat []value.Value) {
	var walk py.Walk
	var add func(items []value.Value, depth int)
	add = func(items []value.Value, depth int) {
		for _, item := range items {
			if c.Fail(walk.Visit(item, depth)); c.Err() != nil {
				return
			}
			text, _ := py.AsText(item)
			switch py.Basic(item).(type) {
			case *value.List, py.Range:
				if depth != levels {
					add(c.ItemsOf(item), depth+1)
					continue
				}
			}
			if !skipNulls || !value.IsNone(item) && text != "None" && text != "null" {
				flat = append(flat, item)
			}
		}
	}
	add(items, 0)
	return flat
}
