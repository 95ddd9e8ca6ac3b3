package filters

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"krikri/internal/jinja/ipaddr"
	"krikri/internal/jinja/jmespath"
	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/version"
	"krikri/internal/value"
)

// OfCollections returns the filters that go by their collection's name and their own.
func OfCollections() []*py.Def {
	general := []*py.Def{
		py.Define("json_query", "expr", jsonQuery),
		py.Define("dict", "", func(c *py.Call) (value.Value, error) { return py.ToDict(c.In) }),
		py.Define("dict_kv", "key", func(c *py.Call) (value.Value, error) {
			return value.NewDict().SetKey(keyOf(c, c.Arg("key")), c.In), nil
		}),
		py.Define("groupby_as_dict", "attribute", groupAsDict),
		py.Define("lists_mergeby", "*lists_and_index, recursive=False, list_merge='replace'", mergeBy),
		listing("version_sort", "reverse=False", sortVersions),
	}
	for _, def := range general {
		def.Collection = "community.general"
	}
	return append(general, ipaddr.Filters()...)
}

var ofCollections = sync.OnceValue(func() map[string]*py.Def { return py.Index(OfCollections()...) })

func findInCollections(name string) *py.Def {
	if name == "json_query" {
		name = "community.general.json_query"
	}
	return py.Qualified(ofCollections, name)
}

func jsonQuery(c *py.Call) (value.Value, error) {
	found, err := jmespath.Search(c.Str("expr"), c.In)
	if err != nil {
		return nil, fmt.Errorf("JMESPathError in json_query filter plugin:\n%w", err)
	}
	return found, nil
}

func groupAsDict(c *py.Call) (value.Value, error) {
	items, groups := c.Items(), value.NewDict()
	for _, item := range items {
		key, ok := member(item, keyOf(c, c.Arg("attribute")))
		if !ok {
			return nil, fmt.Errorf("Attribute not contained in element #%d of sequence", groups.Len())
		} else if key = keyOf(c, key); groups.HasKey(key) {
			return nil, fmt.Errorf("Multiple sequence entries have attribute value %s", value.Repr(key))
		}
		groups.SetKey(key, item)
	}
	return groups, nil
}

func mergeBy(c *py.Call) (value.Value, error) {
	terms := append([]value.Value{c.In}, c.Rest...)
	index, ok := py.AsText(terms[len(terms)-1])
	if !ok {
		return nil, errors.New("The last argument of community.general.lists_mergeby must be the name of the attribute to merge by")
	}
	m := merger{c, c.Bool("recursive"), c.TextOf(c.Arg("list_merge"))}
	merged := value.NewDict()
	for _, item := range flatten(c, terms[:len(terms)-1], 2, false) {
		d, ok := item.(*value.Dict)
		if !ok {
			return nil, fmt.Errorf("Elements of list arguments for lists_mergeby must be dictionaries. %s is %s", c.TextOf(item), class(item))
		}
		if key, ok := d.Get(index); ok {
			before, _ := merged.GetKey(keyOf(c, key))
			under, _ := before.(*value.Dict)
			merged.SetKey(keyOf(c, key), m.dicts(under, d))
		}
	}
	return value.NewList(methods.Sorted(c, merged.Values(), merged.Keys(), false)...), m.validate()
}

func sortVersions(c *py.Call, items []value.Value) []value.Value {
	return slices.SortedStableFunc(slices.Values(items), func(a, b value.Value) int {
		if c.Bool("reverse") {
			a, b = b, a
		}
		order, err := version.Compare("loose", c.StrOf(a), c.StrOf(b))
		c.Fail(err)
		return order
	})
}
