package lookups

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// call is one use of a lookup. Its accessors keep the first conversion that
// fails, and that error then replaces the result.
type call struct {
	*jinja.LookupCall
	Env
	lookup *Lookup
	// options are the call's own, with those written within the current term.
	options *value.Dict
	err     error
}

// eachTerm makes a lookup that takes each term as text by itself.
func eachTerm(run func(c *call, term string) ([]value.Value, error)) func(*call) ([]value.Value, error) {
	return func(c *call) (all []value.Value, err error) {
		if err := py.Check(value.NewList(value.NewList(c.Terms...), c.Options.Clone())); err != nil {
			return nil, err
		}
		for _, term := range c.Terms {
			c.options = c.Options
			results, err := run(c, value.Text(term))
			if err != nil || c.err != nil {
				return nil, err
			}
			all = append(all, results...)
		}
		return all, nil
	}
}

// eachText is eachTerm for a lookup that takes nothing but text.
func eachText(run func(c *call, term string) ([]value.Value, error)) func(*call) ([]value.Value, error) {
	each := eachTerm(run)
	return func(c *call) ([]value.Value, error) {
		for _, term := range c.Terms {
			if _, isText := py.AsText(term); !isText && py.Check(term) == nil {
				return nil, fmt.Errorf("cannot use a term of type %s: give each as text", term.Type())
			}
		}
		return each(c)
	}
}

func one(text string) []value.Value { return []value.Value{value.Str(text)} }

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) invalid(name, kind string, v value.Value) {
	c.fail(fmt.Errorf("cannot use %s as the option '%s': give %s", value.Repr(v), name, kind))
}

// option returns an option that is given and not None.
func (c *call) option(name string) (value.Value, bool) {
	v, _ := c.options.Get(name)
	return v, !value.IsNone(v) && !value.IsOmit(v)
}

func (c *call) text(name, fallback string) string {
	if v, ok := c.option(name); ok {
		return value.Text(v)
	}
	return fallback
}

func (c *call) flag(name string, fallback bool) bool {
	v, given := c.option(name)
	if !given {
		return fallback
	}
	truth, _ := value.ParseBool(v)
	return truth
}

func (c *call) integer(name string, fallback int) int {
	v, given := c.option(name)
	if !given {
		return fallback
	}
	n, err := py.ToFloat(v)
	if err != nil || n != float64(int64(n)) {
		c.invalid(name, "an integer", v)
	}
	return int(n)
}

// parse takes the options within a term, by the parser that the lookup's entry
// declares, and returns the rest of the term.
func (c *call) parse(term string) string { return c.lookup.Reads.parse(c, term) }

// inline takes the key=value words of a term as options, and returns its other words.
func (c *call) inline(term string) (rest string) {
	c.options = c.options.Clone()
	var others []string
	for _, word := range words(term) {
		name, text, ok := strings.Cut(word, "=")
		if !ok || name == "" || strings.HasSuffix(name, `\`) {
			others = append(others, strings.ReplaceAll(word, `\=`, "="))
			continue
		}
		c.requireOption(name)
		c.options.Set(name, value.Str(optionText(text)))
	}
	return strings.Join(others, " ")
}

// optionText returns an option's value without its quotes, and with its escapes read.
func optionText(written string) string {
	for _, quote := range []string{`"`, "'"} {
		if len(written) > 1 && strings.HasPrefix(written, quote) && strings.HasSuffix(written, quote) {
			written = written[1 : len(written)-1]
			break
		}
	}
	return strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\\`, `\`).Replace(written)
}

// requireOption fails the call unless the lookup has an option of this name.
func (c *call) requireOption(name string) {
	if !slices.Contains(strings.Fields(c.lookup.Options), name) {
		c.fail(fmt.Errorf("Unrecognized parameter(s) given to %s lookup: %s", c.lookup.Name, name))
	}
}

// words cuts text at the spaces that are outside quotes.
func words(text string) []string {
	var quote rune
	return strings.FieldsFunc(text, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '"' || r == '\'') {
			quote = r
		}
		return quote == 0 && (r == ' ' || r == '\n')
	})
}
