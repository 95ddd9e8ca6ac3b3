package lookups

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"krikri/internal/ansible/kv"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

var errNoKey = errors.New("Search key is required but was not found")

func csvFile(c *call) ([]value.Value, error) {
	if len(c.Terms) == 0 {
		return nil, errNoKey
	}
	return eachTerm(csvCell)(c)
}

// csvTerm takes the options within a term, which is written as a task's key=value
// arguments are, and returns the key.
func (c *call) csvTerm(term string) (key string) {
	pairs, err := kv.Parse(value.Str(term), false)
	if err != nil {
		c.fail(err)
		return ""
	}
	c.options = c.options.Clone()
	for name, v := range pairs.Named() {
		switch {
		case name == kv.Raw:
			key = value.Text(v)
		case slices.Contains(strings.Fields(c.lookup.Options), name):
			c.options.Set(name, v)
		default:
			c.fail(fmt.Errorf("'%s' is not a valid option", name))
		}
	}
	return key
}

func csvCell(c *call, term string) ([]value.Value, error) {
	key := c.parse(term)
	if key == "" {
		return nil, errNoKey
	}
	keyColumn := c.integer("keycol", 0)
	column := c.integer("col", 1)
	text, err := c.readOption()
	if err != nil {
		return nil, err
	}
	delimiter := strings.Replace(c.text("delimiter", "TAB"), "TAB", "\t", 1)
	if utf8.RuneCountInString(delimiter) != 1 {
		c.invalid("delimiter", "one character or TAB", value.Str(delimiter))
	}
	if c.err != nil {
		return nil, c.err
	}
	for fields := range csvRows(text, delimiter) {
		if c.err != nil {
			break
		}
		if c.cell(fields, "keycol", keyColumn) == key {
			return one(c.cell(fields, "col", column)), nil
		}
	}
	if fallback, ok := c.option("default"); ok {
		return c.flat([]value.Value{fallback}), nil
	}
	return nil, nil
}

func (c *call) cell(fields []string, option string, column int) string {
	v, ok := py.At(value.Strings(fields), column)
	if !ok {
		c.fail(fmt.Errorf("list index out of range: '%s' is %d, and a row has %d column(s)", option, column, len(fields)))
	}
	return value.Text(v)
}
