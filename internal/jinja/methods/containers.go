package methods

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

var listMethods = sync.OnceValue(func() map[string]*py.Def { return py.Index(ListDefs()...) })

// ListDefs returns the methods of lists.
func ListDefs() []*py.Def {
	return []*py.Def{
		py.Define("append", "object", func(c *py.Call) (value.Value, error) { return grow(c, c.Raw("object")) }),
		py.Define("extend", "iterable", func(c *py.Call) (value.Value, error) { return grow(c, c.ItemsOf(c.Arg("iterable"))...) }),
		py.Define("insert", "index, object", edit(func(c *py.Call, items []value.Value) []value.Value {
			i := c.Int("index")
			if i < 0 {
				i += len(items)
			}
			return slices.Insert(items, min(max(i, 0), len(items)), c.Raw("object"))
		})),
		py.Define("remove", "value", edit(func(c *py.Call, items []value.Value) []value.Value {
			if i := position(c, items); i >= 0 {
				return slices.Delete(items, i, i+1)
			}
			c.Fail(errors.New("list.remove(x): x not in list"))
			return nil
		})),
		py.Define("clear", "", edit(func(*py.Call, []value.Value) []value.Value { return nil })),
		py.Define("reverse", "", edit(func(_ *py.Call, items []value.Value) []value.Value {
			slices.Reverse(items)
			return items
		})),
		py.Define("sort", "*, reverse=False", edit(func(c *py.Call, items []value.Value) []value.Value {
			return Sorted(c, items, items, c.Bool("reverse"))
		})),
		py.Define("pop", "index=-1", popItem),
		py.Define("copy", "", func(c *py.Call) (value.Value, error) {
			return value.NewList(slices.Clone(c.In.(*value.List).Items())...), nil
		}),
		py.Define("index", "value, start=0, stop=None", func(c *py.Call) (value.Value, error) {
			items := c.Items()
			r, err := py.Indices(len(items), c.Arg("start"), c.Arg("stop"), value.None)
			if i := position(c, items[r.Start:max(r.Start, r.Stop)]); i >= 0 || err != nil {
				return value.Int(r.Start) + value.Int(i), err
			}
			return nil, fmt.Errorf("%s.index(x): x not in %[1]s", c.In.Type())
		}),
		py.Define("count", "value", func(c *py.Call) (value.Value, error) {
			n := 0
			// In ansible-core 2.19.3 a lazy list counts nothing until it has been read.
			if list, ok := c.In.(*value.List); ok && list.IsUnread() && !list.Tuple {
				return value.Int(0), nil
			}
			for _, item := range c.Items() {
				if c.Equal(item, c.Arg("value")) {
					n++
				}
			}
			return value.Int(n), nil
		}),
	}
}

// Sorted returns items in the order of their keys. Equal ones keep their order.
func Sorted(c *py.Call, items, keys []value.Value, reverse bool) []value.Value {
	order := make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		if reverse {
			i, j = j, i
		}
		return c.Order(keys[i], keys[j])
	})
	sorted := make([]value.Value, len(items))
	for i, from := range order {
		sorted[i] = items[from]
	}
	return sorted
}

func position(c *py.Call, items []value.Value) int {
	return slices.IndexFunc(items, func(item value.Value) bool { return c.Equal(item, c.Arg("value")) })
}

func grow(c *py.Call, items ...value.Value) (value.Value, error) {
	list := c.In.(*value.List)
	err := py.CheckItems(float64(list.Len() + len(items)))
	if err == nil && c.Err() == nil {
		list.Append(items...)
	}
	return value.None, err
}

// edit makes a method that changes a list through a copy of its items.
func edit(change func(c *py.Call, items []value.Value) []value.Value) func(*py.Call) (value.Value, error) {
	return func(c *py.Call) (value.Value, error) {
		list := c.In.(*value.List)
		if items := change(c, slices.Clone(list.Items())); c.Err() == nil {
			list.Rearrange(items)
		}
		return value.None, nil
	}
}

func popItem(c *py.Call) (value.Value, error) {
	list, i := c.In.(*value.List), c.Int("index")
	item, ok := py.At(list, i)
	if list.Len() == 0 {
		return nil, errors.New("pop from empty list")
	} else if !ok || c.Err() != nil {
		return nil, errors.New("pop index out of range")
	}
	i = (i + list.Len()) % list.Len()
	list.Rearrange(slices.Delete(slices.Clone(list.Items()), i, i+1))
	return item, nil
}

var dictMethods = sync.OnceValue(func() map[string]*py.Def { return py.Index(DictDefs()...) })

// DictDefs returns the methods of dicts.
func DictDefs() []*py.Def {
	plain := func(name string, run func(d *value.Dict) value.Value) *py.Def {
		return py.Define(name, "", func(c *py.Call) (value.Value, error) { return run(c.In.(*value.Dict)), nil })
	}
	return []*py.Def{
		plain("keys", func(d *value.Dict) value.Value { return value.NewList(slices.Clone(d.Keys())...) }),
		plain("values", func(d *value.Dict) value.Value { return value.NewList(slices.Clone(d.Values())...) }),
		plain("items", func(d *value.Dict) value.Value { return value.NewList(py.Pairs(d)...) }),
		plain("copy", func(d *value.Dict) value.Value { return d.Clone() }),
		plain("clear", func(d *value.Dict) value.Value {
			for n := d.Len(); n > 0; n-- {
				d.DeleteKey(d.Keys()[n-1])
			}
			return value.None
		}),
		py.Define("get", "key, default=None", keyed(func(c *py.Call, _ *value.Dict, _, found value.Value) value.Value {
			if found == nil {
				return c.Raw("default")
			}
			return found
		})),
		py.Define("setdefault", "key, default=None", keyed(func(c *py.Call, d *value.Dict, key, found value.Value) value.Value {
			if found == nil {
				found = c.Raw("default")
				d.SetKey(key, found)
			}
			return found
		})),
		py.Define("pop", "key, *default", keyed(func(c *py.Call, d *value.Dict, key, found value.Value) value.Value {
			if d.DeleteKey(key) {
				return found
			} else if len(c.Rest) == 0 {
				c.Fail(py.KeyError(key))
				return nil
			}
			return c.Rest[0]
		})),
		py.Define("popitem", "", func(c *py.Call) (value.Value, error) {
			d := c.In.(*value.Dict)
			if d.Len() == 0 {
				return nil, errors.New("'popitem(): dictionary is empty'")
			}
			key := d.Keys()[d.Len()-1]
			v, _ := d.GetKey(key)
			d.DeleteKey(key)
			return value.NewTuple(key, v), nil
		}),
		py.Define("update", "*other, **items", func(c *py.Call) (value.Value, error) {
			other, err := NewDict(c)
			c.In.(*value.Dict).Update(other)
			return value.None, err
		}),
		py.Define("fromkeys", "iterable, value=None", func(c *py.Call) (value.Value, error) {
			d := value.NewDict()
			for _, item := range c.ItemsOf(c.Arg("iterable")) {
				key, err := py.Key(item)
				if err != nil {
					return nil, err
				}
				d.SetKey(key, c.Raw("value"))
			}
			return d, nil
		}),
	}
}

// NewDict makes a dict from a call's remaining arguments, as dict() does.
func NewDict(c *py.Call) (*value.Dict, error) {
	switch len(c.Rest) {
	case 0:
		return c.Keywords.Clone(), nil
	case 1:
		d, err := py.ToDict(c.Rest[0])
		if err != nil {
			return nil, err
		}
		return d.Update(c.Keywords), nil
	}
	return nil, fmt.Errorf("dict expected at most 1 argument, got %d", len(c.Rest))
}

// keyed makes a method that starts by looking up its key; found is nil if it is absent.
func keyed(run func(c *py.Call, d *value.Dict, key, found value.Value) value.Value) func(*py.Call) (value.Value, error) {
	return func(c *py.Call) (value.Value, error) {
		key, err := py.Key(c.Arg("key"))
		if err != nil {
			return nil, err
		}
		d := c.In.(*value.Dict)
		found, ok := d.GetKey(key)
		if !ok {
			found = nil
		}
		return run(c, d, key, found), nil
	}
}
