package control

import (
	"strings"
	"testing"
)

func TestAFaultInATemplateNamesTheProjectsFileAndTheLine(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - template: {src: undefined.j2, dest: ~/out}
    - template: {src: broken.j2, dest: ~/out}
    - template: {src: calls.j2, dest: ~/out}
-- templates/undefined.j2 --
#jinja2: trim_blocks: False
{% if false %}
{% elif unset %}
{% endif %}
-- templates/broken.j2 --
first
{{ 1 + }}
-- templates/calls.j2 --
{% from 'macros.j2' import greet %}
{{ greet() }}
-- templates/macros.j2 --
{% macro greet() %}
hello

{{ nobody }}
{% endmacro %}
`, "h1")
	check := func(way, said string) {
		for _, place := range []string{"undefined.j2:3", "broken.j2:2", "macros.j2:4"} {
			if want := "Origin: " + f.Project + "/templates/" + place + "\n"; !strings.Contains(said, want) {
				t.Errorf("%s does not say %q:\n%s", way, want, said)
			}
		}
	}
	publishInventoryAndSite(f).Expect(0)
	check("the agent", f.Agent("h1", "run").Expect(0).String())
	f.Agent("h1", "watch")
	check("play", f.Controller("play", "-i", "inventory", "site.yml").Expect(0).String())
}

func TestTwiceVerbosePlayTellsOfPlaybooksAndMetaTasks(t *testing.T) {
	f := projectApart(t, `
-- inventory --
here ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {meta: end_play, when: false}
    - meta: end_host
`)
	f.Controller("play", "-i", "inventory", "site.yml", "-vv", "--flush-cache").Expect(0, "PLAYBOOK: site.yml", "1 plays in site.yml",
		"META: end_play conditional evaluated to False, continuing play", "META: ending play for here")
	f.Controller("exec", "--version").Expect(0, "krikri-controller version ")
}
