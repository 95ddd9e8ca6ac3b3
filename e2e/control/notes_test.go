package control

import (
	"strings"
	"testing"
)

func TestNotesAreOneForEachCauseAndOnlyForSystemsInUse(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  tasks:
    - command: "true"
    - command: "true"
    - command: "true"
    - {command: "true", run_once: true}
    - zypper_repository: name=x
      when: ansible_system == 'Haiku'
    - include_tasks: "{{ ansible_system }}.yml"
-- Linux.yml --
- ping:
-- Gentoo.yml --
- service: name=nginx state=restarted
`)
	const grouped = "at 4 places: site.yml:3, site.yml:4, site.yml:5 and 1 more (-v lists all)"
	publishInventoryAndSite(f, "--dry-run").Expect(0, grouped, "Gentoo.yml:1", "zypper_repository")

	f.Enrol("h1")
	r := publishInventoryAndSite(f).Expect(0, grouped)
	if strings.Count(r.Stdout, "note: ") != 1 || strings.Contains(r.Stderr, "WARNING") {
		t.Errorf("once the host has reported its system, want one note and no warning: %s", r)
	}
	publishInventoryAndSite(f, "--dry-run", "-v").Expect(0, "    site.yml:5\n    site.yml:6\n")
}

func TestAVarsFileNamedAsATaskFileIsNoWarning(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1
-- roles/shop/tasks/main.yml --
- include_tasks: till.yml
-- roles/shop/tasks/till.yml --
- include_vars: till.yml
- debug: var=coins
-- roles/shop/vars/till.yml --
coins: 3
-- site.yml --
- {hosts: all, gather_facts: false, roles: [shop]}
`, "h1")
	if r := publishInventoryAndSite(f).Expect(0); strings.Contains(r.Stderr, "WARNING") {
		t.Errorf("publish warns: %s", r)
	}
	for range 2 {
		f.Agent("h1", "run").Expect(0, `"coins": 3`)
	}
}

func TestTheCompilersWarningsAreGroupedToo(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  tasks:
    - {ping: , name: a, name: b}
    - {ping: , name: c, name: d}
`)
	r := publishInventoryAndSite(f, "--dry-run").Expect(0, "duplicate", "It is at 2 places: site.yml:3, site.yml:4")
	if strings.Count(r.Stderr, "WARNING") != 1 {
		t.Errorf("want one warning: %s", r)
	}
}
