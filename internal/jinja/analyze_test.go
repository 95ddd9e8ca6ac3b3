package jinja_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"krikri/internal/jinja"
	"krikri/internal/value"
)

// knownIn gives each variable its one value, or for a name that starts with "any_" each of its items.
func knownIn(vars *value.Dict) func(string) []value.Value {
	return func(name string) []value.Value {
		v, ok := vars.Get(name)
		if list, isList := v.(*value.List); isList && strings.HasPrefix(name, "any_") {
			return list.Items()
		} else if ok {
			return []value.Value{v}
		}
		return nil
	}
}

func showPatterns(patterns []value.Value) string {
	shown := make([]string, len(patterns))
	for i, v := range patterns {
		shown[i] = strings.NewReplacer(string(jinja.Wildcard), "*", `\x00`, "*").Replace(value.Text(v))
	}
	slices.Sort(shown)
	return strings.Join(shown, " | ")
}

func TestPatterns(t *testing.T) {
	known := knownIn(load(t, `{name: web, any_os: [Debian, RedHat], file: "{{ name }}.conf", itself: "a{{ itself }}", flag: true,
		sites: [{src: a.j2}, {src: "{{ fact }}.j2"}, {}], by: {x: one, y: two}, params: {files: ["{{ fact }}.yml", d.yml], paths: [vars]}}`))
	for template, want := range map[string]string{
		"{{ file }}":                                                           "web.conf",
		"setup-{{ any_os | lower }}.yml":                                       "setup-debian.yml | setup-redhat.yml",
		"{{ fact }}/{{ fact.x | lower }}.j2":                                   "*/*.j2",
		"{{ 'a' if fact else 'b' }}":                                           "a | b",
		"{{ 'a' if flag else 'b' }}":                                           "a",
		"{{ fact | ternary('a', name) }}":                                      "a | web",
		"{{ fact | default('d.j2') }}":                                         "* | d.j2",
		"{{ by.z | default('d') }}":                                            "d",
		"{{ by[fact] }}":                                                       "one | two",
		"{{ by.get(fact, 'd') }}":                                              "d | one | two",
		"{{ sites[fact].src }}":                                                "*.j2 | a.j2",
		"{{ '%s-%s' % (name, fact) }}":                                         "web-*",
		"{{ '{}.{}'.format(fact, name) }}":                                     "*.web",
		"{{ '%s.j2' | format(any_os) }}":                                       "Debian.j2 | RedHat.j2",
		"{{ 'x' + fact + name[0] }}":                                           "x*w",
		"{{ fact + ['a'] }}":                                                   "['*', 'a']",
		"{{ ('a' ~ fact) | replace('a', 'b') }}":                               "*",
		"{{ name.upper() | replace('W', 'v') }}":                               "vEB",
		"{{ itself }}":                                                         "a*",
		"{{ lookup('pipe', 'true') }}.j2":                                      "*.j2",
		"{{ lookup('first_found', params) }}":                                  "vars/*.yml | vars/d.yml",
		"{{ q('first_found', [name, 'b']) }}":                                  "['web', 'b']",
		"{{ lookup('vars', 'file') }}{{ vars.name }}":                          "web.confweb",
		"{{ ['a', 'b'] | random }}":                                            "a | b",
		"{{ range(10 ** 12) | list }}":                                         "*",
		"{% set p = 'x' %}{% if fact %}{% set p = 'y' %}{% endif %}{{ p }}.j2": "x.j2 | y.j2",
		"{% if fact %}a{% endif %}.j2":                                         ".j2 | a.j2",
		"{% set l = ['a'] %}{% set _ = l.append(fact) %}{{ l }}":               "['a', '*']",
		"{% set l = ['a'] %}{% set _ = l.append(fact) %}{{ l | last }}":        "*",
		"{{ sites | selectattr('src', 'defined') | map(attribute='src') }}":    "['a.j2', '*.j2']",
	} {
		if got := showPatterns(newEngine().PatternsOf(trusted(template), known)); got != want {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}

func TestAnalyze(t *testing.T) {
	a, err := jinja.Analyze(`{% import 'm.j2' as m %}{% set local = a | upper %}{% for f in ['x', 'y'] if f is match(b) %}
		{% include f ~ '.j2' %}{{ loop.index }}{{ lookup('file', 'keys/' ~ f, rstrip=c) }}{% endfor %}{% if d %}{% set e = 1 %}{% endif %}
		{% macro n(p) %}{{ p }}{{ local }}{{ e }}{{ omit }}{% endmacro %}{{ n(vars['g']) | map('trim') | select('odd') }}{{ lookup('env', '{{ h }}') }}`, false)
	if err != nil {
		t.Fatal(err)
	}
	patterns := func(e jinja.Expr) string { return showPatterns(newEngine().Patterns(e, nil)) }
	slices.Sort(a.Vars)
	got := fmt.Sprintln(a.Vars, a.Filters, a.Tests, patterns(a.Includes[0]), patterns(a.Includes[1]), a.Lookups[0].Name, patterns(a.Lookups[0].Terms[0]))
	if want := "[a b c d e g h vars] [upper select map trim] [match odd] m.j2 x.j2 | y.j2 file keys/x | keys/y\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if _, err := jinja.Analyze("a b", true); err == nil || err.Error() != "Syntax error in expression: chunk after expression" {
		t.Errorf("got %v", err)
	}
}

func TestAnalyzeFindsReadsOfPeers(t *testing.T) {
	for template, want := range map[string]string{
		"{{ hostvars['db'].port }}{{ hostvars.web['ip'].x }}":                     "db:port web:ip",
		"{{ hostvars[h].get('port', hostvars.db.port) }}":                         "db:port *:port",
		"{{ hostvars.db['a' ~ b] }}{{ hostvars.web }}{{ hostvars.x.items() }}":    "db: web: x:",
		"{{ hostvars | length }}{{ hostvars.values() }}":                          "*: *:",
		"{% for h in ['a', 'b'] %}{{ hostvars[h].ip }}{% endfor %}":               "a | b:ip",
		"{{ ['a'] | map('extract', hostvars, ['net', 'ip']) }}":                   "a:net",
		"{{ 'a' | extract(hostvars, 'ip') }}{{ g | map('extract', hostvars) }}":   "a:ip *:",
		"{{ ['a'] | map('extract', hostvars) | map(attribute='net.ip') | list }}": "a:net",
	} {
		a, err := jinja.Analyze(template, false)
		if err != nil {
			t.Fatal(err)
		}
		var reads []string
		for _, read := range a.Peers {
			reads = append(reads, showPatterns(newEngine().Patterns(read.Host, nil))+":"+read.Var)
		}
		if got := strings.Join(reads, " "); got != want {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}
