package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/nikolalohinski/gonja/v2/utils"

	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// global returns the value of a name that no variable has, or nil.
func (r *render) global(name string, f *frame) value.Value {
	switch name {
	case "omit":
		return value.Omit
	case "lookup", "query", "q":
		return lookupGlobal{wantList: name != "lookup"}
	case "self":
		return cmp.Or(f.nearestDocument(), &document{})
	}
	if def := globals()[name]; def != nil {
		return &py.Bound{Def: def, Receiver: value.None}
	}
	return nil
}

// IsGlobal reports whether every template has a name, unless a variable hides it.
func IsGlobal(name string) bool {
	return isReserved(name) || name == "query" || name == "q" || globals()[name] != nil
}

// isReserved reports whether a name is a global that no playbook means as a variable.
func isReserved(name string) bool {
	return name == "omit" || name == "lookup" || name == "self"
}

func function(name, params string, run func(*py.Call) (value.Value, error)) value.Value {
	return &py.Bound{Def: py.Define(name, params, run), Receiver: value.None}
}

var globals = sync.OnceValue(func() map[string]*py.Def { return py.Index(GlobalDefs()...) })

// GlobalDefs returns the functions that every template has, but for the lookups.
func GlobalDefs() []*py.Def {
	return []*py.Def{
		py.Define("range", "*bounds", newRange),
		py.Define("dict", "*pairs, **items", func(c *py.Call) (value.Value, error) { return methods.NewDict(c) }),
		py.Define("namespace", "*pairs, **items", func(c *py.Call) (value.Value, error) {
			d, err := methods.NewDict(c)
			return &py.Namespace{Dict: d}, err
		}),
		py.Define("cycler", "*items", func(c *py.Call) (value.Value, error) {
			if len(c.Rest) == 0 {
				return nil, errors.New("at least one item has to be provided")
			}
			return &cycler{items: c.Rest}, nil
		}),
		py.Define("joiner", "sep=', '", newJoiner),
		py.Define("lipsum", "n=5, html=True, min=20, max=100", loremIpsum, py.Impure),
		py.Define("now", "utc=False, fmt=None", now, py.Impure),
		py.Define("undef", "hint=None", func(c *py.Call) (value.Value, error) {
			if !c.Bool("hint") {
				return c.Undefined("Mandatory variable has not been overridden"), nil
			}
			return c.Undefined(c.TextOf(c.Arg("hint"))), nil
		}),
	}
}

func newRange(c *py.Call) (value.Value, error) {
	bounds := [3]int64{0, 0, 1}
	switch len(c.Rest) {
	case 1:
		bounds[1] = int64(c.IntOf(c.Rest[0]))
	case 2, 3:
		for i, bound := range c.Rest {
			bounds[i] = int64(c.IntOf(bound))
		}
	default:
		return nil, fmt.Errorf("range expected 1 to 3 arguments, got %d", len(c.Rest))
	}
	if bounds[2] == 0 {
		return nil, errors.New("range() arg 3 must not be zero")
	}
	return py.Range{Start: bounds[0], Stop: bounds[1], Step: bounds[2]}, nil
}

func newJoiner(c *py.Call) (value.Value, error) {
	var next, separator value.Value = value.Str(""), c.Arg("sep")
	return function("joiner", "", func(*py.Call) (v value.Value, _ error) {
		v, next = next, separator
		return v, nil
	}), nil
}

func now(c *py.Call) (value.Value, error) {
	t := c.Chance().Now()
	if c.Bool("utc") {
		t = t.UTC()
	}
	if c.Bool("fmt") {
		return value.Str(py.Strftime(c.Str("fmt"), py.Naive(t))), nil
	}
	return py.Naive(t), nil
}

func loremIpsum(c *py.Call) (value.Value, error) {
	n, least, most := c.Int("n"), c.Int("min"), c.Int("max")
	if n < 0 || least < 1 || most <= least || float64(n)*float64(most) > py.MaxItems {
		return nil, fmt.Errorf("cannot make %d paragraphs of %d to %d words: give a small count, and a min below max", n, least, most)
	}
	return value.Str(utils.Lipsum(n, c.Bool("html"), least, most)), nil
}

// cycler yields its items in turn, over and over.
type cycler struct {
	items []value.Value
	at    int
}

func (*cycler) Type() string { return "Cycler" }

// Attr implements py.Object.
func (y *cycler) Attr(_ py.Host, name string) (value.Value, bool) {
	switch name {
	case "current":
		return y.items[y.at], true
	case "items":
		return value.NewTuple(y.items...), true
	case "pos":
		return value.Int(y.at), true
	case "next":
		return function(name, "", func(*py.Call) (value.Value, error) {
			item := y.items[y.at]
			y.at = (y.at + 1) % len(y.items)
			return item, nil
		}), true
	case "reset":
		return function(name, "", func(*py.Call) (value.Value, error) {
			y.at = 0
			return value.None, nil
		}), true
	}
	return nil, false
}
