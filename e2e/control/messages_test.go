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
    - debug: msg="{{ lookup('template', 'looked_up.j2') }}"
    - debug: msg="{{ lookup('template', 'includes.j2') }}"
-- templates/looked_up.j2 --
first
{{ missing }}
-- templates/includes.j2 --
{% include 'included.j2' %}
-- templates/included.j2 --
#jinja2: is no header in an included file
second
{% endfor %}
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
		for _, place := range []string{"undefined.j2:3", "broken.j2:2", "macros.j2:4", "looked_up.j2:2", "included.j2:3"} {
			if want := "Origin: " + f.Project + "/templates/" + place + "\n"; !strings.Contains(said, want) {
				t.Errorf("%s does not say %q:\n%s", way, want, said)
			}
		}
	}
	publishInventoryAndSite(f).Expect(0, "Origin: "+f.Project+"/templates/broken.j2:2\n")
	check("the agent", f.Agent("h1", "run").Expect(0).String())
	check("the replay", f.Controller("recap", "h1").Expect(0).String())
	check("local play", f.Controller("play", "-i", "here,", "-c", "local", "site.yml").Expect(0).String())
	f.Agent("h1", "watch")
	check("play", f.Controller("play", "-i", "inventory", "site.yml").Expect(0).String())
}

func TestTheRecapNamesTheLineOfTheTemplateThatFailed(t *testing.T) {
	f := projectApart(t, `
-- inventory --
module
item
lookup
sealed
plain
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {template: {src: undefined.j2, dest: ~/out}, when: inventory_hostname == 'module'}
    - {template: {src: "{{ item }}", dest: ~/out}, loop: [includes.j2, undefined.j2], when: inventory_hostname == 'item'}
    - {debug: {msg: "{{ lookup('template', 'undefined.j2') }}"}, when: inventory_hostname == 'lookup'}
    - {template: {src: secret.j2, dest: ~/out}, when: inventory_hostname == 'sealed'}
    - debug: msg="{{ unset }}"
-- templates/undefined.j2 --
first
{{ unset }}
-- templates/includes.j2 --
{% include 'broken.j2' %}
-- templates/broken.j2 --
first
second
{{ 1 + }}
-- templates/secret.j2 --
{{ lookup('file', 'word.txt') }}
{{ unset }}
-- word.txt --
open-sesame
-- password --
key
`, "module", "item", "lookup", "sealed", "plain")
	f.Controller("vault", "encrypt", "--vault-password-file", "password", "word.txt").Expect(0)
	f.Controller("publish", "-i", "inventory", "site.yml", "--vault-password-file", "password").Expect(0)
	want := map[string]string{"module": "undefined.j2:2", "item": "broken.j2:3", "lookup": "undefined.j2:2", "sealed": "secret.j2:2", "plain": ""}
	for host, place := range want {
		f.Agent(host, "run").Expect(2)
		// A pattern, unlike a host's name, gives the summary with no replay.
		summary := f.Controller("recap", host+"*").Expect(0, "FAILED [").Stdout
		_, got, _ := strings.Cut(summary, "\n  in ")
		if place != "" {
			place = f.Project + "/templates/" + place
		}
		if strings.TrimSpace(got) != place {
			t.Errorf("the recap of %s gives the place %q, want %q:\n%s", host, got, place, summary)
		}
	}
	f.Controller("recap", "--json").Expect(0, `"fault"`, f.Project+"/templates/broken.j2")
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
