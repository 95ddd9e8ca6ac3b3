package lookups

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/jinja/filters"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func (c *call) items(v value.Value) []value.Value {
	items, err := py.Items(v)
	c.fail(err)
	if m := py.FirstMarker(items...); m != nil {
		c.fail(m)
	}
	return items
}

// flat opens the lists among values, one level deep.
func (c *call) flat(values []value.Value) (flat []value.Value) {
	for _, v := range values {
		if list, ok := py.Basic(v).(*value.List); ok {
			flat = append(flat, c.items(list)...)
		} else {
			flat = append(flat, v)
		}
	}
	return flat
}

func listItems(c *call) ([]value.Value, error) { return slices.Clone(c.Terms), nil }

func flatItems(c *call) ([]value.Value, error) { return c.flat(c.Terms), nil }

func flattened(c *call) ([]value.Value, error) {
	if err := py.Check(value.NewList(c.Terms...)); err != nil {
		return nil, err
	}
	return leaves(c.Terms), nil
}

// leaves opens lists to any depth. The word null or None ends the list that it is in.
func leaves(items []value.Value) (flat []value.Value) {
	for _, item := range items {
		if text, _ := py.AsText(item); text == "None" || text == "null" {
			break
		} else if list, ok := py.Basic(item).(*value.List); ok {
			flat = append(flat, leaves(list.Items())...)
		} else {
			flat = append(flat, item)
		}
	}
	return flat
}

func indexedItems(c *call) ([]value.Value, error) {
	items := c.flat(c.Terms)
	for i, item := range items {
		items[i] = value.NewTuple(value.Int(i), item)
	}
	return items, nil
}

func dictItems(c *call) (items []value.Value, err error) {
	for _, term := range c.Terms {
		d, ok := term.(*value.Dict)
		if !ok {
			text, err := py.Text(term)
			c.fail(err)
			return nil, fmt.Errorf("the 'dict' lookup plugin expects a dictionary, got '%s' of type <class '%s'>)", text, term.Type())
		}
		items = append(items, entriesOf(d)...)
	}
	return items, nil
}

// possibleEntries is dictItems for the publisher. A term that is no dict fails the
// task, and so gives no item.
func possibleEntries(c *call) (items []value.Value, err error) {
	for _, term := range c.Terms {
		d, _ := term.(*value.Dict)
		items = append(items, entriesOf(d)...)
	}
	return items, nil
}

func entriesOf(d *value.Dict) (entries []value.Value) {
	for key, v := range d.All() {
		entries = append(entries, value.NewDict().Set("key", key).Set("value", v))
	}
	return entries
}

// columns returns the items of each term.
func (c *call) columns(where string) (columns [][]value.Value) {
	if len(c.Terms) == 0 {
		c.fail(fmt.Errorf("with_%s requires at least one element in %s", c.lookup.Name, where))
	}
	for _, term := range c.Terms {
		columns = append(columns, c.items(term))
	}
	return columns
}

// product makes a lookup of every combination, whose lists are opened some levels deep.
func product(levels int) func(*call) ([]value.Value, error) {
	return func(c *call) ([]value.Value, error) {
		rows, err := filters.Product(c.columns("the nested list"))
		for i, row := range rows {
			items := c.items(row)
			for range levels {
				items = c.flat(items)
			}
			rows[i] = value.NewList(items...)
		}
		return rows, err
	}
}

func together(c *call) (rows []value.Value, err error) {
	columns := c.columns("each list")
	for i := 0; slices.ContainsFunc(columns, func(column []value.Value) bool { return i < len(column) }); i++ {
		row := slices.Repeat([]value.Value{value.None}, len(columns))
		for j, column := range columns {
			if i < len(column) {
				row[j] = column[i]
			}
		}
		rows = append(rows, value.NewList(c.flat(row)...))
	}
	return rows, nil
}

func randomChoice(c *call) ([]value.Value, error) {
	if len(c.Terms) == 0 {
		return nil, nil
	}
	source, err := py.NewRandom(value.None, c.Chance())
	if err != nil {
		return nil, err
	}
	return []value.Value{c.Terms[source.Below(len(c.Terms))]}, nil
}

func wasSkipped(d *value.Dict) bool {
	skipped, ok := d.Get("skipped")
	return ok && skipped != value.Bool(false)
}

func subelements(c *call) (pairs []value.Value, err error) {
	const usage = "subelements lookup expects a list of two or three items, "
	if len(c.Terms) < 2 || len(c.Terms) > 3 {
		return nil, errors.New(strings.TrimSpace(usage))
	}
	path, isText := py.AsText(c.Terms[1])
	var elements []value.Value
	switch source := c.Terms[0].(type) {
	case *value.List:
		elements = c.items(source)
	case *value.Dict:
		if !wasSkipped(source) {
			elements = source.Values()
		}
	default:
		isText = false
	}
	if !isText {
		return nil, errors.New(usage + "first a dict or a list, second a string pointing to the subkey")
	}
	c.options = nil
	if len(c.Terms) == 3 {
		var ok bool
		if c.options, ok = c.Terms[2].(*value.Dict); !ok {
			return nil, errors.New(usage + "the optional third item must be a dict with flags ['skip_missing']")
		}
	}
	for _, element := range elements {
		d, ok := element.(*value.Dict)
		if !ok {
			return nil, fmt.Errorf("subelements lookup expects a dictionary, got '%s'", value.Text(element))
		} else if wasSkipped(d) {
			continue
		}
		rest, list, err := detach(d, strings.Split(path, "."), c.flag("skip_missing", false))
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items() {
			pairs = append(pairs, value.NewTuple(rest, item))
		}
	}
	return pairs, nil
}

// detach returns the list at a path of keys, and a copy of d without it.
func detach(d *value.Dict, path []string, skipMissing bool) (rest *value.Dict, list *value.List, err error) {
	key := path[0]
	v, found := d.Get(key)
	inner, isDict := v.(*value.Dict)
	rest = d.Clone()
	switch {
	case skipMissing && (!found || (len(path) > 1 && !isDict)):
		return rest, nil, nil
	case !found:
		return nil, nil, fmt.Errorf("could not find '%s' key in iterated item '%s'", key, value.Text(d))
	case len(path) > 1 && !isDict:
		return nil, nil, fmt.Errorf("the key %s should point to a dictionary, got '%s'", key, value.Text(v))
	case len(path) > 1:
		inner, list, err = detach(inner, path[1:], skipMissing)
		return rest.Set(key, inner), list, err
	}
	if list, found = v.(*value.List); !found {
		return nil, nil, fmt.Errorf("the key %s should point to a list, got '%s'", key, value.Text(v))
	}
	rest.Delete(key)
	return rest, list, nil
}

func variables(c *call) (values []value.Value, err error) {
	for _, term := range c.Terms {
		name, ok := py.AsText(term)
		if !ok {
			return nil, fmt.Errorf("Variable name must be 'str' not '%s'.", term.Type())
		}
		v, ok := c.Lazy(name)
		if !ok {
			if v, ok = c.option("default"); !ok && !value.IsOmit(v) {
				v = c.Undefined("No variable named '" + name + "' was found.")
			}
		}
		values = append(values, v)
	}
	return values, nil
}

func variableNames(c *call, pattern string) (names []value.Value, err error) {
	re, err := c.Compile(pattern, 0)
	if err != nil {
		return nil, fmt.Errorf("Unable to use \"%s\" as a search parameter: %w", pattern, err)
	}
	for _, name := range c.Scope().Names() {
		if found, err := re.Contains(name); err != nil {
			return nil, err
		} else if found {
			names = append(names, value.Str(name))
		}
	}
	return names, nil
}

func hostNames(c *call) ([]value.Value, error) {
	if c.MatchHosts == nil {
		return nil, errors.New("cannot match hosts here: no inventory is loaded")
	}
	var patterns []string
	for _, term := range c.flat(c.Terms) {
		patterns = append(patterns, value.Text(term))
	}
	names, err := c.MatchHosts(strings.Join(patterns, ","))
	return value.Strings(names).Items(), err
}
