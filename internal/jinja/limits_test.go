package jinja_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/filters"
	"krikri/internal/jinja/ipaddr"
	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/predicates"
	"krikri/internal/project"
	"krikri/internal/value"
)

func TestRunawayTemplatesEndInAnError(t *testing.T) {
	doubling := func(start, step string) string {
		return fmt.Sprintf("{%% set n = namespace(v=%s) %%}{%% for i in range(99) %%}{%% set n.v = %s %%}{%% endfor %%}", start, step)
	}
	const recursion, items, text = "maximum recursion depth exceeded", "cannot build a list of", "cannot build text of"
	for _, c := range []struct{ template, cause string }{
		{"{{ itself }}", recursion}, {"{{ nested }}", recursion}, {"{{ branching }}", recursion},
		{"{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}", recursion},
		{"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", recursion},
		{"{% block b %}{{ self.b() }}{% endblock %}", recursion},
		{"{% set _ = list.append(list) %}{{ list | to_json }}", recursion},
		{"{% set n = namespace() %}{% set n.n = n %}{{ n ~ '' }}", recursion},
		{"{{ range(10 ** 12) | list }}", items}, {"{% for i in range(10 ** 12) %}{% endfor %}", items},
		{"{{ [1] * 10 ** 12 }}", items}, {"{{ range(30) | permutations }}", items}, {"{{ range(99) | product(repeat=9) }}", items},
		{"{{ q('sequence', 'end=999999999999') }}", items}, {"{{ [1] | batch(10 ** 12, 0) }}", items},
		{"{{ 'a' * 10 ** 12 }}", text}, {"{{ 'a' | center(10 ** 12) }}", text}, {"{{ 'a\nb' | indent(10 ** 12) }}", text},
		{"{{ ('a' * 10 ** 5) | replace('a', 'b' * 10 ** 5) }}", text}, {"{{ ('a' * 10 ** 5) | regex_replace('a', 'b' * 10 ** 5) }}", text},
		{doubling("[1]", "n.v + n.v"), items},
		{"{{ '%999999999999d' % 1 }}", "width or precision too big"}, {"{{ 9 ** 9 ** 9 ** 9 ** 9 ** 9 ** 9 }}", "cannot compute an integer"},
		{"{% set r = range(10 ** 6) | list %}{% for i in r %}{{ r | length }}{% endfor %}", "steps"},
		{"{{ " + strings.Repeat("(", 1e5) + " }}", "levels deep"}, {"{{ 1" + strings.Repeat(" + 1", 1e4) + " }}", "levels deep"},
		{strings.Repeat("{% if 1 %}", 1e4), "levels deep"}, {"{{ " + strings.Repeat("-", 1e5) + "1 }}", "levels deep"},
	} {
		vars := load(t, `{itself: "{{ itself }}", nested: ["{{ nested }}"], branching: "{{ branching }}{{ lookup('vars', 'branching') }}", list: []}`)
		_, err := newEngine().Context(jinja.Vars(vars)).Resolve(trusted(c.template))
		if err == nil || !strings.Contains(err.Error(), c.cause) || diag.From(err).Origin.IsZero() {
			t.Errorf("%.80s: got %.200v", c.template, err)
		}
	}
}

const fuzzVars = `{num: 7, port: 80, host: a.b, fqdn: c.d, nums: [4, 1], words: [b, A], nil: ~, cfg: {a: {b: [1]}}, bad: "{{ gone }}",
  users: [{name: a, groups: [x]}], para: "a b-c\n d", uni: é日}`

// survive requires that a template does not panic, and gives a result that can be
// stored or an error that names its place.
func survive(t *testing.T, vars *value.Dict, template string) {
	if strings.Contains(template, "password_hash") || strings.Contains(template, "vault") {
		return // slow by design
	}
	engine := jinja.New(jinja.Config{Extensions: []string{"jinja2.ext.do", "jinja2.ext.loopcontrols"}, Control: withNoFiles()})
	v, err := engine.Context(jinja.Vars(vars)).Resolve(trusted(template))
	if err == nil {
		if _, err := value.Encode(v); err != nil {
			t.Errorf("%q: cannot store %s: %v", template, value.Repr(v), err)
		}
	} else if diag.From(err).Origin.IsZero() {
		t.Errorf("%q: the error %q names no place", template, err)
	}
	engine.PatternsOf(trusted(template), knownIn(vars))
}

func FuzzTemplate(f *testing.F) {
	for cases := range slices.Chunk(readCases(f), 10) {
		f.Add(cases[0].template)
	}
	vars := load(f, fuzzVars)
	f.Fuzz(func(t *testing.T, template string) { survive(t, vars, template) })
}

var splices = flag.Int("splices", 5000, "how many templates TestSplicedTemplates makes")

// TestSplicedTemplates grafts pieces of the recorded templates into one another.
func TestSplicedTemplates(t *testing.T) {
	t.Parallel()
	cases, vars, random := readCases(t), load(t, fuzzVars), rand.New(rand.NewPCG(1, 2))
	cut := func() (before, piece, after string) {
		separator := []string{"", " ", " ", ", "}[random.IntN(4)]
		parts := strings.SplitAfter(cases[random.IntN(len(cases))].template+" ", separator)
		from := random.IntN(len(parts))
		to := min(len(parts), from+random.IntN(4))
		return strings.Join(parts[:from], ""), strings.Join(parts[from:to], ""), strings.Join(parts[to:], "")
	}
	for range *splices {
		before, _, after := cut()
		_, piece, _ := cut()
		survive(t, vars, before+piece+after)
	}
}

// noFiles keeps generated templates away from the machine's files.
// noFiles leads to a control machine on which nothing exists.
type noFiles struct{}

func (noFiles) Holds(control.Kind, string) bool { return false }

func (noFiles) Ask(control.Query, control.Perform) *control.Answer {
	return &control.Answer{Missing: true}
}

func withNoFiles() *control.Machine { return &control.Machine{Tree: &project.Tree{}, Link: noFiles{}} }

// TestNoFunctionPanics calls every filter, test and method with values of every awkward kind.
func TestNoFunctionPanics(t *testing.T) {
	t.Parallel()
	vars := load(t, `{gone: "{{ nowhere }}", when: 2024-03-05 10:11:12}`).Set("odd", value.Str("\xff%s{}é"))
	const samples = "[none, true, 0, -1, 2 ** 63 - 1, -(2 ** 63), 10 ** 30, 1e308 * 10, '', odd, '10.0.0.0/8', [], [[1], {}, gone], {'a': {1: none}}, " +
		"(1, 'a'), range(2), when, when - when, 'a' | e, 'a'.encode(), omit, gone, 1 if false]"
	var calls []string
	for _, def := range slices.Concat(filters.Builtin(), filters.OfCollections()) {
		if name := def.Collection + "." + def.Names[0]; !strings.Contains(name, "vault") && !strings.Contains(name, "password") {
			calls = append(calls, "(v | "+name+"(ARGS))")
		}
	}
	for _, def := range slices.Concat(predicates.Builtin(), ipaddr.Tests()) {
		calls = append(calls, "(v is "+def.Collection+"."+def.Names[0]+"(ARGS))")
	}
	for _, def := range slices.Concat(methods.StringDefs(), methods.ListDefs(), methods.DictDefs(), methods.TimeDefs()) {
		calls = append(calls, "(v."+def.Names[0]+"(ARGS) if v is defined)")
	}
	for _, call := range calls {
		args := strings.ReplaceAll(call, "ARGS", "") + ", " + strings.ReplaceAll(call, "ARGS", "a") + ", " + strings.ReplaceAll(call, "ARGS", "a, a") +
			", " + strings.ReplaceAll(call, "ARGS", "'a', a")
		template := "{% for v in " + samples + " %}{% for a in " + samples + " %}{% set _ = [" + args + "] %}{% endfor %}{% endfor %}done"
		if got := outcome(jinja.New(jinja.Config{Control: withNoFiles()}).Context(jinja.Vars(vars)).Resolve(trusted(template))); got != "'done'" {
			t.Errorf("%s: got %s", call, got)
		}
	}
}

func TestAStrayQueryReferenceDoesNotPanic(t *testing.T) {
	for template, want := range map[string]string{
		"{{ {} | json_query('(&a) == (&b)') }}":       "False",
		"{{ {} | json_query('contains([&a], &b)') }}": "False",
		"x{{ {} | json_query('[&a]') }}":              "'x[<expref>]'",
	} {
		if got := outcome(newEngine().Context(jinja.Vars(nil)).Resolve(trusted(template))); got != want {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}
