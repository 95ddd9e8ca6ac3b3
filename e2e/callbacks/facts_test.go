package callbacks

import (
	"os"
	"testing"
)

const cached = "fact_caching = jsonfile\nfact_caching_connection = cache\ngathering = smart"

const learnAndRecall = `
-- learn.yml --
- hosts: all
  tasks:
    - set_fact: {build: "{{ '{{' }} 6 * 7 }} on {{ inventory_hostname }}", cacheable: true}
    - set_fact: {passing: true}
-- recall.yml --
- hosts: web1
  tasks:
    - debug: {msg: "own={{ build | default('none') }}, passing={{ passing is defined }}, system={{ ansible_facts.system }}"}
    - debug: {msg: "peer={{ hostvars.web2.build | default('none') }}, {{ hostvars.web2.ansible_system | default('unknown') }}"}
-- forget.yml --
- {hosts: web2, gather_facts: false, tasks: [meta: clear_facts]}
`

func TestFactsOutlastARun(t *testing.T) {
	for _, kind := range []string{"local", "enrolled"} {
		t.Run(kind, func(t *testing.T) {
			f := newFleet(t, learnAndRecall+"-- inventory --\nweb[1:2] ansible_connection=local\n")
			if kind == "enrolled" {
				f.Write("-- inventory --\nweb[1:2]\n")
				watch(f, "web1", "web2")
			}
			configure(f, cached)
			play(f, "learn.yml").Expect(0, "Gathering Facts")
			got := play(f, "recall.yml").Expect(0, "own={{ 6 * 7 }} on web1, passing=False, system=Linux", "peer={{ 6 * 7 }} on web2, Linux")
			lacks(t, got.Stdout, "Gathering Facts")
			f.Controller("exec", "web2", "-i", "inventory", "-m", "debug", "-a", "var=build").Expect(0, "{{ 6 * 7 }} on web2")

			play(f, "forget.yml").Expect(0)
			if _, err := os.Stat(f.Project + "/cache/s1_web2"); err == nil {
				t.Error("clear_facts has left the file")
			}
			play(f, "recall.yml", "--flush-cache").Expect(0, "Gathering Facts", "own=none", "peer=none, unknown")
		})
	}
}

func TestFactsThatOtherHostsSetAreCached(t *testing.T) {
	f := newFleet(t, `
-- inventory --
h[1:3] ansible_connection=local
-- site.yml --
- hosts: h1,h2
  gather_facts: false
  tasks:
    - {set_fact: {shared: once, cacheable: true}, run_once: true}
    - {set_fact: {given: away, cacheable: true}, run_once: true, delegate_to: h3, delegate_facts: true}
`)
	configure(f, cached)
	play(f, "site.yml").Expect(0)
	same(t, "h2's file", `{"__payload__": "{\"shared\": \"once\"}"}`, read(f, "cache/s1_h2"))
	same(t, "h3's file", `{"__payload__": "{\"given\": \"away\"}"}`, read(f, "cache/s1_h3"))
}

func TestACachedSecretIsStillASecret(t *testing.T) {
	f := newFleet(t, `
-- password --
open
-- secrets.yml --
token: tell-nobody
-- learn.yml --
- {hosts: all, gather_facts: false, vars_files: [secrets.yml], tasks: [set_fact: {kept: "{{ token }}", cacheable: true}]}
-- recall.yml --
- {hosts: all, gather_facts: false, tasks: [debug: {var: kept}]}
`)
	configure(f, cached, "vault_password_file = password", "log_path = run.log")
	f.Controller("vault", "encrypt", "secrets.yml").Expect(0)
	play(f, "learn.yml").Expect(0)
	play(f, "recall.yml").Expect(0, "tell-nobody")
	holds(t, read(f, "run.log"), "TASK [debug]")
	lacks(t, read(f, "run.log"), "tell-nobody")
}

func TestAnotherCachePluginIsRefused(t *testing.T) {
	f := newFleet(t, twoTasks)
	configure(f, "fact_caching = community.general.redis")
	lacks(t, play(f, "site.yml").Expect(1, "cannot use the cache plugin 'community.general.redis'").Stdout, "PLAY")
}

func TestACachedFactChoosesAnEnrolledHostsFile(t *testing.T) {
	f := newFleet(t, `
-- inventory --
web1 flavour=plain
-- templates/plain.j2 --
plain text
-- templates/sweet.j2 --
sweet text
-- templates/tall.j2 --
tall text
-- learn.yml --
- {hosts: all, gather_facts: false, tasks: [set_fact: {flavour: sweet, size: tall, cacheable: true}]}
-- recall.yml --
- hosts: all
  gather_facts: false
  tasks:
    - template: {src: "{{ size }}.j2", dest: /absent-from-every-host}
-- override.yml --
- {hosts: all, gather_facts: false, tasks: [template: {src: "{{ flavour }}.j2", dest: /absent-from-every-host}]}
`)
	configure(f, cached)
	watch(f, "web1")
	play(f, "learn.yml").Expect(0)
	play(f, "recall.yml", "--check", "--diff").Expect(0, "+tall text")
	// The release is made for the inventory's value of a variable.
	play(f, "override.yml", "--check").Expect(2, "--include")
	play(f, "override.yml", "--check", "--diff", "--include", "templates/sweet.j2").Expect(0, "+sweet text")
}
