package jinja_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/internal/ansible/yaml"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/project"
	"krikri/internal/project/listing"
	"krikri/internal/value"
)

func newEngine() *jinja.Engine { return jinja.New(jinja.Config{Lookups: lookups.Table(lookups.Env{})}) }

func load(t testing.TB, text string) *value.Dict {
	t.Helper()
	v, err := yaml.Load([]byte(text), yaml.Options{File: "vars.yml", Trusted: true})
	if err != nil {
		t.Fatal(err)
	}
	return v.(*value.Dict)
}

// outcome shows a result, or its error.
func outcome(v value.Value, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return value.Repr(v)
}

func writeFiles(t testing.TB, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDataIsNeverRendered(t *testing.T) {
	vars := load(t, `{n: 1, via: "{{ fact }}", holder: ["{{ fact }}"]}`).Set("fact", value.Str("{{ n }}"))
	for _, expression := range []string{
		"fact", "via", "holder[0]", "fact | trim", "fact ~ ''", "[fact] | first", "{fact: 1} | first", "({'k': fact} | to_json | from_json).k",
		"({'k': fact} | to_yaml | from_yaml).k", "lookup('vars', 'fact')", "lookup('items', fact)", "fact | b64encode | b64decode",
		"fact.split('|')[0]", "'%s' % fact", "missing | default(fact)", "'{' ~ '{ n }}'", "'{{ n }}'",
	} {
		v, err := newEngine().Context(jinja.Vars(vars)).Resolve(trusted("{{ " + expression + " }}"))
		if s, _ := v.(value.String); s.Text != "{{ n }}" || s.Origin != nil {
			t.Errorf("%s: got %s with origin %v", expression, outcome(v, err), s.Origin)
		}
	}
	_, err := newEngine().Context(jinja.Vars(vars)).Expression(value.Str("n"))
	if got := outcome(nil, err); got != "error: Encountered untrusted template or expression." {
		t.Errorf("an untrusted expression gave %s", got)
	}
}

func TestResolveKeepsOriginsAndStoredValues(t *testing.T) {
	vars := load(t, "word: plain\nlist: [1, {a: []}]")
	c := newEngine().Context(jinja.Vars(vars))
	if v, _ := c.Resolve(trusted("{{ word }}")); value.OriginOf(v).String() != "vars.yml:1:7" {
		t.Errorf("a string that passed through has the origin %s", value.OriginOf(v))
	}
	if v, _ := c.Resolve(vars); v != value.Value(vars) {
		t.Error("a value without templates was copied")
	}
	got := outcome(c.Resolve(trusted("{{ list[1].a.append(2) }}{{ list[1].update(b=3) }}{{ list.pop(0) and list }}")))
	if stored := value.Repr(vars); got != "[{'a': [2], 'b': 3}]" || stored != "{'word': 'plain', 'list': [1, {'a': []}]}" {
		t.Errorf("got %s, and the variables are now %s", got, stored)
	}
	if got := outcome(c.Resolve(load(t, `{a: "{{ omit }}", b: ["{{ omit }}", 1]}`))); got != "{'b': [1]}" {
		t.Errorf("got %s", got)
	}
	if v, _ := c.Resolve(trusted("{{ nothing | default(omit) }}")); !value.IsOmit(v) {
		t.Errorf("got %s, want omit", value.Repr(v))
	}
}

func TestSecrecyFollowsUse(t *testing.T) {
	peer := value.NewDict().Set("key", value.MarkSecret(value.Str("k"))).Set("name", trusted("{{ own }}")).Set("own", value.Str("peer"))
	vars := load(t, `{own: me, derived: "x{{ token }}", box: {plain: 1}}`).Set("token", value.MarkSecret(value.Str("t"))).
		Set("hostvars", value.NewDict().Set("p", value.Deferred(func() value.Value { return jinja.Foreign(jinja.Vars(peer)) })))
	box, _ := vars.Get("box")
	box.(*value.Dict).Set("hidden", value.MarkSecret(value.Int(2)))
	for _, c := range []struct {
		expression, want string
		secret           bool
	}{
		{"own", "'me'", false}, {"derived | length", "2", true}, {"box.plain", "1", false}, {"box", "{'plain': 1, 'hidden': 2}", true},
		{"hostvars.p.name", "'peer'", false}, {"hostvars.p.key", "'k'", true}, {"hostvars.p | list", "['key', 'name', 'own']", false},
		{"[token is vault_encrypted, own is vault_encrypted]", "[True, False]", true}, {"'a' | vault('k') | unvault('k')", "'a'", true},
	} {
		context := newEngine().Context(jinja.Vars(vars))
		v, err := context.Expression(trusted(c.expression))
		if got := outcome(v, err); got != c.want || context.Secret() != c.secret || value.HasSecret(v) {
			t.Errorf("%s: got %s, secret %t", c.expression, got, context.Secret())
		}
	}
}

func TestWhatIsWithheldIsNeverTakenForMissing(t *testing.T) {
	refusal := &diag.Error{Kind: diag.Withheld, Msg: "it was withheld"}
	dir := t.TempDir()
	files := &project.Tree{Listing: listing.FromPaths([]string{dir + "/.cut/", filepath.Join(dir, "f")})}
	vars := load(t, `{via: "{{ x }}"}`).Set("x", value.Unavailable{Err: refusal}).Set("playbook_dir", value.Str(dir))
	machine := &control.Machine{Tree: files}
	engine := jinja.New(jinja.Config{Control: machine, Lookups: lookups.Table(lookups.Env{Control: machine})})
	for _, template := range []string{
		"{{ x | default(1) }}", "{{ x is defined }}", "{{ via.a is undefined }}", "{{ [x] | select('defined') }}", "{{ x | int }}", "{{ x | type_debug }}",
		"{{ lookup('vars', 'x', default=1) }}", "{{ lookup('file', 'f', errors='ignore') }}", "{{ (playbook_dir ~ '/.cut/f') is exists }}",
		"{% include 'f' ignore missing %}", "{{ lookup('template', 'f') | default(1) }}", "{{ x | mandatory }}", "{{ x | shuffle }}",
	} {
		if v, err := engine.Context(jinja.Vars(vars)).Resolve(trusted(template)); !diag.Is(err, diag.Withheld) {
			t.Errorf("%s: got %s", template, outcome(v, err))
		}
	}
}

func TestErrorsPointAtTheTemplateThatFailed(t *testing.T) {
	vars := load(t, "a: '{{ b }}'\nb: '{{ gone }}'\nc: '{{ 1 / 0 }}'")
	for name, want := range map[string]diag.Error{
		"a": {Kind: diag.Undefined, Origin: diag.Pos{File: "vars.yml", Line: 2, Col: 4}, Subject: "{{ gone }}"},
		"c": {Kind: diag.General, Origin: diag.Pos{File: "vars.yml", Line: 3, Col: 4}, Subject: "{{ 1 / 0 }}"},
	} {
		_, _, err := newEngine().Context(jinja.Vars(vars)).Var(name)
		if got := diag.From(err); got == nil || got.Kind != want.Kind || got.Origin != want.Origin || got.Subject != want.Subject {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}

func TestCondition(t *testing.T) {
	vars := load(t, `{n: 7, test: "n == 7", word: abc}`).Set("fact", value.Str("n == 7"))
	for _, c := range []struct {
		condition     value.Value
		allowBroken   bool
		want, warning string
	}{
		{value.Bool(false), false, "False", ""}, {value.None, false, "True", ""},
		{trusted(" n > 1 and '\\n' | length == 1\n"), false, "True", ""},
		{trusted("{{ test }}"), false, "True", ""},
		{trusted("{{ n == 1 }}"), false, "False", "Conditionals should not be surrounded"},
		{trusted("'a{{ n }}' == 'a7'"), false, "True", "Jinja constant strings should not"},
		{trusted("{{ fact }}"), false, "error: Encountered untrusted template or expression.", ""},
		{trusted("gone"), false, "error: Error while evaluating conditional: 'gone' is undefined", ""},
		{trusted("n n"), false, "error: Syntax error in expression: chunk after expression", ""},
		{trusted("{{ n }} == 7"), false, "error: Syntax error in expression. Template delimiters are not supported in expressions: expected token ':', got '}'", ""},
		{trusted(""), false, "error: Empty conditional expressions are not allowed.", ""},
		{value.Int(1), false, "error: Conditional expressions must be strings.", ""},
		{trusted("word"), false, "error: Conditional result (True) was derived from value of type 'str' at 'vars.yml:1:30'. Conditionals must have a boolean result.", ""},
		{trusted("n - 7"), true, "False", "Conditional result (False) was derived"},
	} {
		var warned string
		engine := jinja.New(jinja.Config{AllowBrokenConditionals: c.allowBroken, Warn: func(w *diag.Error, _ bool) { warned += w.Msg }})
		truth, err := engine.Context(jinja.Vars(vars)).Condition(c.condition)
		if got := outcome(value.Bool(truth), err); got != c.want || !strings.HasPrefix(warned, c.warning) || (warned == "") != (c.warning == "") {
			t.Errorf("%s: got %s and the warning %q", value.Repr(c.condition), got, warned)
		}
	}
}

func TestLenientEvaluationNumbersItsErrors(t *testing.T) {
	c := newEngine().Context(jinja.Vars(load(t, `{list: [1, "{{ gone }}"]}`)))
	v, errs := c.ResolveLenient(trusted("a {{ x }} {{ list }} {{ 1 / 0 }} b"))
	want := `a << error 1 - 'x' is undefined >> [1, "<< error 2 - 'gone' is undefined >>"] ` +
		`<< error 3 - Error rendering template: division by zero >><< error 4 - template potentially truncated >>`
	if value.Text(v) != want || len(errs) != 4 {
		t.Errorf("got %s and %d errors", value.Text(v), len(errs))
	}
	v, errs, err := c.ExpressionLenient(trusted("list"))
	if got := outcome(v, err); got != `[1, "<< error 1 - 'gone' is undefined >>"]` || len(errs) != 1 {
		t.Errorf("got %s and %d errors", got, len(errs))
	}
	if v, _, err = c.ExpressionLenient(trusted("1 / 0")); outcome(v, err) != "error: Error rendering expression: division by zero" {
		t.Errorf("got %s", outcome(v, err))
	}
}

func TestExtensions(t *testing.T) {
	var warnings []string
	engine := jinja.New(jinja.Config{
		Extensions: []string{"jinja2.ext.do", " jinja2.ext.loopcontrols", "jinja2.ext.i18n"},
		Warn:       func(w *diag.Error, _ bool) { warnings = append(warnings, w.Msg) },
	})
	if len(warnings) != 1 || !strings.Contains(warnings[0], `"jinja2.ext.i18n"`) {
		t.Errorf("got the warnings %q", warnings)
	}
	for template, want := range map[string]string{
		"{% set l = [] %}{% for i in range(9) %}{% if i is odd %}{% continue %}{% elif i > 4 %}{% break %}{% endif %}{% do l.append(i) %}{% endfor %}{{ l }}": "[0, 2, 4]",
		"{% break %}": "error: Syntax error in template: 'break' outside loop",
	} {
		if got := outcome(engine.Context(jinja.Vars(nil)).Resolve(trusted(template))); got != want {
			t.Errorf("%s: got %s", template, got)
		}
	}
}

func TestPluginsFromOutside(t *testing.T) {
	engine := jinja.New(jinja.Config{Plugins: func(name string, test bool) jinja.PluginFunc {
		if test || !slices.Contains([]string{"upper", "fails"}, name) {
			return nil
		}
		return func(c *jinja.LookupCall) (value.Value, error) {
			if name == "fails" {
				return nil, errors.New("on purpose")
			}
			return trusted("{{ " + value.Repr(value.NewList(append(c.Terms, c.Options)...)) + " }}"), nil
		}
	}})
	for expression, want := range map[string]string{
		"list | upper((2,), k=3)":     `"{{ [[1], [2], {'k': 3}] }}"`,
		"'a' | ansible.builtin.upper": "'A'",
		"[gone] | upper | default(0)": "0",
		"1 | fails":                   "error: The filter plugin 'fails' failed: on purpose",
	} {
		if got := outcome(engine.Context(jinja.Vars(load(t, `list: ["{{ 1 }}"]`))).Expression(trusted(expression))); got != want {
			t.Errorf("%s: got %s", expression, got)
		}
	}
}
