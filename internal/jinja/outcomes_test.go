package jinja_test

import (
	"slices"
	"strings"
	"testing"

	"krikri/internal/jinja"
	"krikri/internal/value"
)

// callsOf returns the terms with which Outcomes calls the last lookup of a template. The
// variable "either" has two values, and "fact" may have any.
func callsOf(t *testing.T, template string) string {
	t.Helper()
	vars := load(t, `{pairs: [{a: 1, b: x}, {a: 2, b: y}, {a: 3}], yes_: true, no_: false, empty: '', chained: "{{ lookup('say', 'inner') }}"}`)
	var calls []string
	say := func(c *jinja.LookupCall) ([]value.Value, error) {
		calls = append(calls, strings.ReplaceAll(value.Text(c.Terms[0]), string(jinja.Wildcard), "*"))
		return c.Terms, nil
	}
	engine := jinja.New(jinja.Config{Lookups: func(string) jinja.LookupFunc { return say }})
	always := func(string) bool { return true }
	known := jinja.Knowledge{IsDefined: vars.Has, IsUnheardOf: always, MayRun: always, Rearranges: always}
	known.Values = func(name string) []value.Value {
		if name == "either" {
			return value.Strings([]string{"p", "q"}).Items()
		}
		return knownIn(vars)(name)
	}
	analysis, err := jinja.Analyze(template, false)
	if err != nil {
		t.Fatal(err)
	}
	if _, complete := engine.Outcomes(analysis.Lookups[len(analysis.Lookups)-1].Use, nil, known); !complete {
		t.Errorf("%s has too many worlds", template)
	}
	slices.Sort(calls)
	return strings.Join(slices.Compact(calls), " ")
}

func TestOutcomesMakesNoCallThatARunCouldNot(t *testing.T) {
	for template, want := range map[string]string{
		"{{ lookup('say', either ~ either) }}":                                         "pp qq",
		"{% for p in pairs %}{{ lookup('say', p.a ~ p.b) }}{% endfor %}":               "1x 2y",
		"{% for p in pairs if p.a > 1 %}{{ lookup('say', p.a) }}{% endfor %}":          "2 3",
		"{% for p in pairs %}{{ lookup('say', p.b | default('z')) }}{% endfor %}":      "x y z",
		"{% for p in pairs %}{{ lookup('say', p.get('b', 'z') ~ p.a) }}{% endfor %}":   "x1 y2 z3",
		"{% for p in [] %}{{ lookup('say', 'never') }}{% endfor %}":                    "",
		"{% if no_ %}{{ lookup('say', 'never') }}{% endif %}":                          "",
		"{% if either == 'p' %}{% else %}{{ lookup('say', either) }}{% endif %}":       "q",
		"{{ lookup('say', 'never') if fact and no_ else 1 }}":                          "",
		"{{ yes_ or lookup('say', 'never') }}":                                         "",
		"{{ lookup('say', 'maybe') if fact else 1 }}":                                  "maybe",
		"{{ lookup('say', 'a' if fact else 'b') }}":                                    "a b",
		"{{ lookup('say', empty | default('d', true) ~ yes_ | default('e')) }}":        "dTrue",
		"{{ lookup('say', chained ~ '!') }}":                                           "inner inner!",
		"{{ lookup('say', 'host-' ~ fact) }}":                                          "host-*",
		"{{ lookup('say', ['a', 'b'] | select('eq', fact) | first) }}":                 "*",
		"{{ lookup('say', ([{'k': 'a', 'f': fact}] | selectattr('k') | list)[0].k) }}": "a",
	} {
		if got := callsOf(t, template); got != want {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
}
