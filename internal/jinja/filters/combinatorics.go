package filters

import (
	"errors"
	"math"
	"slices"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func combinatoricFilters() []*py.Def {
	return []*py.Def{
		setOperation("union", func(c *py.Call, a, b []value.Value) []value.Value { return slices.Concat(a, b) }),
		setOperation("intersect", func(c *py.Call, a, b []value.Value) []value.Value { return among(c, a, b, true) }),
		setOperation("difference", func(c *py.Call, a, b []value.Value) []value.Value { return among(c, a, b, false) }),
		setOperation("symmetric_difference", func(c *py.Call, a, b []value.Value) []value.Value {
			return append(among(c, a, b, false), among(c, b, a, false)...)
		}),
		listing("zip", "*others, strict=False", func(c *py.Call, items []value.Value) []value.Value { return zip(c, items, nil) }),
		listing("zip_longest", "*others, fillvalue=None", func(c *py.Call, items []value.Value) []value.Value {
			return zip(c, items, c.Arg("fillvalue"))
		}),
		listing("product", "*others, repeat=1", product),
		listing("permutations", "r=None", func(c *py.Call, items []value.Value) []value.Value { return choose(c, items, true) }),
		listing("combinations", "r", func(c *py.Call, items []value.Value) []value.Value { return choose(c, items, false) }),
	}
}

func setOperation(name string, combine func(c *py.Call, a, b []value.Value) []value.Value) *py.Def {
	return listing(name, "b", func(c *py.Call, a []value.Value) []value.Value {
		b := c.ItemsOf(c.Arg("b"))
		items := combine(c, a, b)
		return inSetOrder(name, a, b, distinct(c, items, items))
	})
}

// among returns the items that are in others, or those that are not.
func among(c *py.Call, items, others []value.Value, wanted bool) (kept []value.Value) {
	var set py.Set
	for _, other := range others {
		set.Add(c, other)
	}
	for _, item := range items {
		if set.Has(c, item) == wanted {
			kept = append(kept, item)
		}
	}
	return kept
}

func columns(c *py.Call, first []value.Value) [][]value.Value {
	all := [][]value.Value{first}
	for _, other := range c.Rest {
		all = append(all, c.ItemsOf(other))
	}
	return all
}

// zip stops at the shortest input, or with a filler at the longest.
func zip(c *py.Call, first []value.Value, filler value.Value) (rows []value.Value) {
	all := columns(c, first)
	shortest, length := len(first), len(first)
	for _, column := range all {
		shortest, length = min(shortest, len(column)), max(length, len(column))
	}
	if filler == nil {
		if c.Bool("strict") && shortest != length {
			c.Fail(errors.New("zip() arguments are not all of one length"))
		}
		length = shortest
	}
	for i := range length {
		row := make([]value.Value, len(all))
		for j, column := range all {
			if row[j] = filler; i < len(column) {
				row[j] = column[i]
			}
		}
		rows = append(rows, value.NewTuple(row...))
	}
	return rows
}

func product(c *py.Call, first []value.Value) []value.Value {
	repeat := c.Int("repeat")
	if repeat < 0 || repeat > py.MaxNesting {
		c.Fail(errors.New("repeat argument cannot be negative or this large"))
		return nil
	}
	rows, err := Product(slices.Repeat(columns(c, first), repeat))
	c.Fail(err)
	return rows
}

// Product returns a tuple for each way to take one item from every column.
func Product(columns [][]value.Value) ([]value.Value, error) {
	count := 1.0
	for _, column := range columns {
		if len(column) == 0 {
			return nil, nil
		}
		count *= float64(len(column))
	}
	if err := py.CheckItems(count * math.Ceil(float64(len(columns))/8)); err != nil {
		return nil, err
	}
	rows := make([]value.Value, int(count))
	for n := range rows {
		row, rest := make([]value.Value, len(columns)), n
		for j, column := range slices.Backward(columns) {
			row[j], rest = column[rest%len(column)], rest/len(column)
		}
		rows[n] = value.NewTuple(row...)
	}
	return rows, nil
}

// choose returns each way to take r items, in every order or only in their own.
func choose(c *py.Call, items []value.Value, ordered bool) (rows []value.Value) {
	r := len(items)
	if c.Given("r") || !ordered {
		r = c.Int("r")
	}
	if r < 0 {
		c.Fail(errors.New("r must be non-negative"))
	}
	count := 1.0
	for i := range min(r, len(items)+1) {
		if count *= float64(len(items) - i); !ordered {
			count /= float64(i + 1)
		}
	}
	if c.Fail(py.CheckItems(count * math.Ceil(float64(r)/8))); c.Err() != nil || r > len(items) {
		return nil
	}
	taken := make([]bool, len(items))
	var extend func(row []value.Value, from, to int)
	extend = func(row []value.Value, from, to int) {
		if len(row) == r {
			rows = append(rows, value.NewTuple(slices.Clone(row)...))
			return
		}
		for i := from; i < min(to, len(items)); i++ {
			switch {
			case !ordered:
				extend(append(row, items[i]), i+1, to+1)
			case !taken[i]:
				taken[i] = true
				extend(append(row, items[i]), 0, to)
				taken[i] = false
			}
		}
	}
	if ordered {
		extend(nil, 0, len(items))
	} else {
		extend(nil, 0, len(items)-r+1)
	}
	return rows
}
