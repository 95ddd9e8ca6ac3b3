// Package predicates holds what Jinja calls tests: the names that follow "is".
package predicates

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"krikri/internal/jinja/ipaddr"
	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/py/pyre"
	"krikri/internal/value"
)

// Builtin returns the tests that go by a short name.
func Builtin() []*py.Def {
	defs := slices.Concat(typeTests(), valueTests(), resultTests(), fileTests(), []*py.Def{versionTest()})
	for _, def := range defs {
		def.Collection = "ansible.builtin"
	}
	return defs
}

var builtin = sync.OnceValue(func() map[string]*py.Def { return py.Index(Builtin()...) })

// Find returns a test by its short name, or by its full one if it is of a
// collection. It returns nil for any other name.
func Find(name string) *py.Def {
	if def := builtin()[name]; def != nil {
		return def
	}
	return py.Qualified(func() map[string]*py.Def { return py.Index(ipaddr.Tests()...) }, name)
}

func test(names, params string, holds func(c *py.Call) bool, traits ...py.Trait) *py.Def {
	def := py.Define(names, params, func(c *py.Call) (value.Value, error) { return value.Bool(holds(c)), nil }, traits...)
	def.IsTest = true
	return def
}

func is[T value.Value](c *py.Call) bool {
	_, ok := c.In.(T)
	return ok
}

func defined(c *py.Call) bool {
	if m := py.FirstMarker(c.In); m != nil && m.Err != nil {
		c.Fail(m)
	}
	return !py.IsUndefined(c.In) && !is[py.Blank](c)
}

func typeTests() []*py.Def {
	return []*py.Def{
		test("defined", "", defined, py.Tolerant),
		test("undefined", "", func(c *py.Call) bool { return !defined(c) }, py.Tolerant),
		test("none", "", is[value.NoneType]), test("boolean", "", is[value.Bool]), test("float", "", is[value.Float]),
		test("string", "", is[value.String]), test("mapping", "", is[*value.Dict]), test("callable", "", is[py.Callable]),
		test("escaped", "", is[py.Markup], py.Exact),
		test("true", "", func(c *py.Call) bool { return c.In == value.Bool(true) }),
		test("false", "", func(c *py.Call) bool { return c.In == value.Bool(false) }),
		test("integer", "", func(c *py.Call) bool { return c.In.Type() == "int" }),
		test("number", "", func(c *py.Call) bool {
			_, ok := py.AsFloat(c.In)
			return ok
		}),
		test("iterable", "", func(c *py.Call) bool { return py.Iterable(c.In) }),
		test("sequence", "", func(c *py.Call) bool { return py.Iterable(c.In) }),
		test("nan isnan", "", func(c *py.Call) bool {
			f, _ := c.In.(value.Float)
			return math.IsNaN(float64(f))
		}),
		test("filter", "", func(c *py.Call) bool { return c.Plugin(c.Text(), false) != nil }),
		test("test", "", func(c *py.Call) bool { return c.Plugin(c.Text(), true) != nil }),
		// The evaluator answers for text that it has just read from the vault.
		test("vault_encrypted", "", func(*py.Call) bool { return false }),
	}
}

func valueTests() []*py.Def {
	return []*py.Def{
		comparison("eq equalto ==", "=="), comparison("ne !=", "!="), comparison("lt lessthan <", "<"), comparison("le <=", "<="),
		comparison("gt greaterthan >", ">"), comparison("ge >=", ">="),
		test("in", "seq", func(c *py.Call) bool { return holds(c, "in", c.In, c.Arg("seq")) }),
		test("contains", "value", func(c *py.Call) bool { return holds(c, "in", c.Arg("value"), c.In) }),
		test("sameas", "other", func(c *py.Call) bool {
			if text, ok := py.AsText(c.Arg("other")); ok {
				return is[value.String](c) && c.Text() == text
			}
			return c.In == c.Arg("other")
		}),
		test("odd", "", func(c *py.Call) bool { return leaves(c, value.Int(2), 1) }),
		test("even", "", func(c *py.Call) bool { return leaves(c, value.Int(2), 0) }),
		test("divisibleby", "num", func(c *py.Call) bool { return leaves(c, c.Arg("num"), 0) }),
		test("lower", "", func(c *py.Call) bool { return methods.IsLower(c.Text()) }),
		test("upper", "", func(c *py.Call) bool { return methods.IsUpper(c.Text()) }),
		test("truthy", "convert_bool=False", truthy),
		test("falsy", "convert_bool=False", func(c *py.Call) bool { return !truthy(c) }),
		test("any", "", func(c *py.Call) bool { return slices.ContainsFunc(c.Items(), value.Truth) }),
		test("all", "", func(c *py.Call) bool {
			return !slices.ContainsFunc(c.Items(), func(v value.Value) bool { return !value.Truth(v) })
		}),
		test("subset issubset", "b", func(c *py.Call) bool { return within(c, c.In, c.Arg("b")) }),
		test("superset issuperset", "b", func(c *py.Call) bool { return within(c, c.Arg("b"), c.In) }),
		test("match", "pattern='', ignorecase=False, multiline=False", func(c *py.Call) bool { return matches(c, "match") }),
		test("search", "pattern='', ignorecase=False, multiline=False", func(c *py.Call) bool { return matches(c, "search") }),
		test("regex", "pattern='', ignorecase=False, multiline=False, match_type='search'", func(c *py.Call) bool {
			return matches(c, c.Str("match_type"))
		}),
	}
}

func holds(c *py.Call, op string, a, b value.Value) bool {
	truth, err := py.Compare(op, a, b)
	c.Fail(err)
	return truth
}

func comparison(names, op string) *py.Def {
	return test(names, "b", func(c *py.Call) bool { return holds(c, op, c.In, c.Arg("b")) })
}

func leaves(c *py.Call, divisor value.Value, remainder value.Int) bool {
	rest, err := py.Binary("%", c.In, divisor)
	c.Fail(err)
	return err == nil && value.Equal(rest, remainder)
}

func truthy(c *py.Call) bool {
	if truth, ok := value.ParseBool(c.In); ok && c.Bool("convert_bool") {
		return truth
	}
	return value.Truth(c.In)
}

func within(c *py.Call, part, whole value.Value) bool {
	members := func(v value.Value) *value.Dict {
		set := value.NewDict()
		for _, item := range c.ItemsOf(v) {
			if key, err := py.Key(item); err != nil {
				c.Fail(fmt.Errorf("cannot use '%s' as a set element (unhashable type: '%[1]s')", item.Type()))
			} else {
				set.SetKey(key, value.None)
			}
		}
		return set
	}
	inner, outer := members(part), members(whole)
	return !slices.ContainsFunc(inner.Keys(), func(key value.Value) bool { return !outer.HasKey(key) })
}

func matches(c *py.Call, how string) bool {
	re, err := c.Regexp("pattern")
	var m *pyre.Match
	switch {
	case err != nil:
	case how == "search":
		m, err = re.Search(c.Text())
	case how == "match":
		m, err = re.Match(c.Text())
	case how == "fullmatch":
		m, err = re.FullMatch(c.Text())
	default:
		err = errors.New("Invalid match_type '" + how + "'. Expected one of: search, match, fullmatch")
	}
	c.Fail(err)
	return m != nil
}

func resultTests() []*py.Def {
	flag := func(key string, want bool) func(*py.Call, *value.Dict) bool {
		return func(_ *py.Call, result *value.Dict) bool { return has(result, key) == want }
	}
	return []*py.Def{
		ofResult("failed failure", "failed", flag("failed", true)),
		ofResult("succeeded success successful", "failed", flag("failed", false)),
		ofResult("unreachable", "unreachable", flag("unreachable", true)),
		ofResult("reachable", "unreachable", flag("unreachable", false)),
		ofResult("skipped skip", "skipped", flag("skipped", true)),
		ofResult("changed change", "changed", changed),
		ofResult("timedout", "timedout", func(_ *py.Call, result *value.Dict) bool {
			timeout, _ := result.Get("timedout")
			return has(timeout, "period")
		}),
		ofJob("started"), ofJob("finished"),
	}
}

func has(result value.Value, key string) bool {
	d, _ := result.(*value.Dict)
	v, _ := d.Get(key)
	return value.Truth(v)
}

// ofResult makes a test of a task's result; its error speaks of the test named.
func ofResult(names, named string, holds func(c *py.Call, result *value.Dict) bool) *py.Def {
	return test(names, "", func(c *py.Call) bool {
		result, ok := c.In.(*value.Dict)
		if !ok {
			c.Fail(fmt.Errorf("The '%s' test expects a dictionary", named))
		}
		return ok && holds(c, result)
	})
}

func changed(_ *py.Call, result *value.Dict) bool {
	results, _ := result.Get("results")
	if list, ok := results.(*value.List); ok && !result.Has("changed") {
		return slices.ContainsFunc(list.Items(), func(item value.Value) bool { return has(item, "changed") })
	}
	return has(result, "changed")
}

func ofJob(name string) *py.Def {
	return ofResult(name, name, func(c *py.Call, result *value.Dict) bool {
		if !result.Has(name) {
			c.Warn(strings.ReplaceAll("The 'X' test expects an async task, but a non-async task was tested", "X", name), false)
			return true
		}
		return has(result, name)
	})
}
