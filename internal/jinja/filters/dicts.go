package filters

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func dictFilters() []*py.Def {
	return []*py.Def{
		py.Define("items", "", func(c *py.Call) (value.Value, error) {
			d, ok := c.In.(*value.Dict)
			if !ok {
				return nil, errors.New("Can only get item pairs from a mapping.")
			}
			return value.NewList(pairs(c, d)...), nil
		}),
		py.Define("dictsort", "case_sensitive=False, by='key', reverse=False", dictSort),
		py.Define("dict2items", "key_name='key', value_name='value'", dictToItems),
		py.Define("items2dict", "key_name='key', value_name='value'", itemsToDict),
		py.Define("combine", "*others, recursive=False, list_merge='replace'", combine),
		py.Define("rekey_on_member", "key, duplicates='error'", rekey),
		py.Define("subelements", "subelements, skip_missing=False", subelements),
	}
}

func class(v value.Value) string { return "<class '" + v.Type() + "'>" }

func dictOf(c *py.Call, v value.Value) *value.Dict {
	d, ok := v.(*value.Dict)
	if !ok {
		c.Fail(fmt.Errorf("'%s' object has no attribute 'items'", v.Type()))
	}
	return d
}

// valuesOf returns a dict's values. A marker among them fails the call, unless they are a host's variables.
func valuesOf(c *py.Call, d *value.Dict) []value.Value {
	if m := py.FirstMarker(d.Values()...); m != nil && !m.OfHost {
		c.Fail(m)
	}
	return d.Values()
}

func pairs(c *py.Call, d *value.Dict) []value.Value {
	items := make([]value.Value, d.Len())
	for i, v := range valuesOf(c, d) {
		items[i] = value.NewTuple(d.Keys()[i], v)
	}
	return items
}

func dictSort(c *py.Call) (value.Value, error) {
	column := slices.Index([]string{"key", "value"}, c.TextOf(c.Arg("by")))
	if column < 0 {
		return nil, errors.New(`You can only sort by either "key" or "value"`)
	}
	items := pairs(c, dictOf(c, c.In))
	return value.NewList(methods.Sorted(c, items, sortKeys(c, items, value.Int(column), value.None), c.Bool("reverse"))...), nil
}

func keyOf(c *py.Call, v value.Value) value.Value {
	key, err := py.Key(v)
	if c.Fail(err); err != nil {
		return value.None
	}
	return key
}

func dictToItems(c *py.Call) (value.Value, error) {
	d, ok := c.In.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("dict2items requires a dictionary, got %s instead.", class(c.In))
	}
	keyName, valueName := keyOf(c, c.Arg("key_name")), keyOf(c, c.Arg("value_name"))
	items := make([]value.Value, d.Len())
	for i, v := range valuesOf(c, d) {
		items[i] = value.NewDict().SetKey(keyName, d.Keys()[i]).SetKey(valueName, v)
	}
	return value.NewList(items...), nil
}

func itemsToDict(c *py.Call) (value.Value, error) {
	if _, ok := c.In.(*value.List); !ok {
		return nil, fmt.Errorf("items2dict requires a list, got %s instead.", class(c.In))
	}
	keyName, valueName, out := keyOf(c, c.Arg("key_name")), keyOf(c, c.Arg("value_name")), value.NewDict()
	for _, item := range c.Items() {
		key, hasKey := member(item, keyName)
		v, hasValue := member(item, valueName)
		if _, isDict := item.(*value.Dict); !isDict && (!hasKey || !hasValue) {
			return nil, fmt.Errorf("items2dict requires a list of dictionaries, got %s instead.", c.Text())
		} else if !hasKey || !hasValue {
			return nil, fmt.Errorf("items2dict requires each dictionary in the list to contain the keys '%s' and '%s', got %s instead.",
				value.Text(keyName), value.Text(valueName), c.Text())
		}
		out.SetKey(keyOf(c, key), v)
	}
	return out, nil
}

// member returns container[key], with no fallback to attributes.
func member(container, key value.Value) (value.Value, bool) {
	if d, ok := container.(*value.Dict); ok {
		return d.GetKey(key)
	} else if i, ok := py.AsInt(key); ok {
		return py.At(container, int(i))
	}
	return nil, false
}

func combine(c *py.Call) (value.Value, error) {
	dicts := flatten(c, append([]value.Value{c.In}, c.Rest...), 1, true)
	if err := py.Check(value.NewList(dicts...)); err != nil || len(dicts) == 0 {
		return value.NewDict(), err
	}
	result := dicts[len(dicts)-1]
	m := merger{c, c.Bool("recursive"), c.TextOf(c.Arg("list_merge"))}
	for _, under := range slices.Backward(dicts[:len(dicts)-1]) {
		if err := m.validate(); err != nil {
			return nil, err
		}
		low, lowIsDict := under.(*value.Dict)
		high, highIsDict := result.(*value.Dict)
		if !lowIsDict || !highIsDict {
			lowText, _ := value.JSONStyle{}.Format(under)
			highText, _ := value.JSONStyle{}.Format(result)
			return nil, fmt.Errorf("failed to combine variables, expected dicts but got a '%s' and a '%s': \n%s\n%s", under.Type(), result.Type(), lowText, highText)
		}
		result = m.dicts(low, high)
	}
	return result, nil
}

// merger lays one dict over another.
type merger struct {
	call      *py.Call
	recursive bool
	listMerge string
}

func (m merger) validate() error {
	if !slices.Contains([]string{"replace", "keep", "append", "prepend", "append_rp", "prepend_rp"}, m.listMerge) {
		return errors.New("merge_hash: 'list_merge' argument can only be equal to 'replace', 'keep', 'append', 'prepend', 'append_rp' or 'prepend_rp'")
	}
	return nil
}

func (m merger) dicts(low, high *value.Dict) *value.Dict {
	if low.Len() == 0 || m.call.Equal(low, high) {
		return high.Clone()
	}
	out := low.Clone()
	for key, v := range high.All() {
		switch old, _ := out.GetKey(key); old := old.(type) {
		case *value.Dict:
			if over, ok := v.(*value.Dict); ok && m.recursive {
				v = m.dicts(old, over)
			}
		case *value.List:
			if over, ok := v.(*value.List); ok && !old.Tuple && !over.Tuple {
				v = m.lists(old, over)
			}
		}
		out.SetKey(key, v)
	}
	return out
}

func (m merger) lists(low, high *value.List) *value.List {
	kept := low.Items()
	if strings.HasSuffix(m.listMerge, "_rp") {
		kept = among(m.call, kept, high.Items(), false)
	}
	switch m.listMerge {
	case "replace":
		return high
	case "keep":
		return low
	case "append", "append_rp":
		return value.NewList(slices.Concat(kept, high.Items())...)
	}
	return value.NewList(slices.Concat(high.Items(), kept)...)
}

// members returns the items of a list or the values of a dict.
func members(c *py.Call, problem string) []value.Value {
	switch v := c.In.(type) {
	case *value.Dict:
		return v.Values()
	case *value.List:
		return c.Items()
	}
	c.Fail(errors.New(problem))
	return nil
}

func rekey(c *py.Call) (value.Value, error) {
	duplicates, out := c.TextOf(c.Arg("duplicates")), value.NewDict()
	if duplicates != "error" && duplicates != "overwrite" {
		return nil, fmt.Errorf("duplicates parameter to rekey_on_member has unknown value %s", value.Repr(c.Arg("duplicates")))
	}
	for _, item := range members(c, "Type is not a valid list, set, or dict") {
		d, ok := item.(*value.Dict)
		if !ok {
			return nil, errors.New("List item is not a valid dict")
		}
		key, ok := d.GetKey(keyOf(c, c.Arg("key")))
		if !ok {
			return nil, fmt.Errorf("Key %s was not found.", value.Repr(c.Arg("key")))
		}
		if key = keyOf(c, key); out.HasKey(key) && duplicates == "error" {
			return nil, fmt.Errorf("Key %s is not unique, cannot convert to dict.", value.Repr(key))
		}
		out.SetKey(key, item)
	}
	return out, nil
}

func subelements(c *py.Call) (value.Value, error) {
	elements, out := members(c, "obj must be a list of dicts or a nested dict"), value.NewList()
	path, ok := c.Arg("subelements").(*value.List)
	if text, isText := py.AsText(c.Arg("subelements")); isText {
		path = value.Strings(strings.Split(text, "."))
	} else if !ok {
		return nil, errors.New("subelements must be a list or a string")
	}
	for _, element := range elements {
		v, last := element, value.None
		for _, last = range path.Items() {
			inner, found := member(v, keyOf(c, last))
			if _, isDict := v.(*value.Dict); !found && !isDict {
				return nil, fmt.Errorf("the key %s should point to a dictionary, got '%s'", value.Text(last), c.TextOf(v))
			} else if !found && !c.Bool("skip_missing") {
				return nil, fmt.Errorf("could not find %s key in iterated item %s", value.Repr(last), c.TextOf(v))
			} else if !found {
				v = value.NewList()
				break
			}
			v = inner
		}
		list, ok := v.(*value.List)
		if !ok {
			shown, err := py.Convert(v, 'r')
			c.Fail(err)
			return nil, fmt.Errorf("the key %s should point to a list, got %s", value.Repr(last), shown)
		}
		for _, item := range c.ItemsOf(list) {
			out.Append(value.NewTuple(element, item))
		}
	}
	return out, nil
}
