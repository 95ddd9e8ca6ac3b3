package shares_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/controller/publish/shares"
)

// said returns the notes, with all their places, and the warnings that publishing gives.
func (s setup) said(t *testing.T) []string {
	t.Helper()
	builder := shares.New(s.open(t), s.options)
	_, err := builder.Standing(t.Context())
	check(t, err)
	var lines []string
	for _, note := range builder.Notes.Notes() {
		lines = append(lines, note.Summary(true))
	}
	cwd, _ := os.Getwd()
	for _, warning := range builder.Notes.Warnings() {
		at := warning.Places[0]
		at.File, _ = filepath.Rel(cwd, at.File)
		at.Col = 0
		lines = append(lines, "warning at "+at.String())
	}
	return lines
}

// reporting returns options under which web1, web2 and db1 have reported these OS families.
func reporting(families ...string) shares.Options {
	platforms := map[string]map[string]string{}
	for i, family := range families {
		platforms[[]string{"web1", "web2", "db1"}[i]] = map[string]string{"os_family": family}
	}
	return shares.Options{Platforms: func() map[string]map[string]string { return platforms }}
}

const pythonModule = `
-- library/pack.py --
#!/usr/bin/python3
from ansible.module_utils.basic import AnsibleModule
-- module_utils/basic.py --
`

func TestABranchForAnotherSystemGetsNoNote(t *testing.T) {
	const files = `
-- Archlinux.yml --
- pause:
-- Debian.yml --
- ping:
-- site.yml --
- hosts: web
  tasks: [`
	for tasks, isNoted := range map[string]bool{
		`{pause: , when: "ansible_os_family == 'Archlinux'"}`:                                         false,
		`{pause: , when: [wanted, "ansible_facts['os_family'] | lower in ['suse', 'archlinux']"]}`:    false,
		`{block: [pause: ], when: "ansible_facts.os_family != 'Debian' and wanted"}`:                  false,
		`{include_tasks: Archlinux.yml, when: "ansible_os_family == 'Archlinux'"}`:                    false,
		`{include_tasks: "{{ ansible_os_family }}.yml"}`:                                              false,
		`{include_tasks: "{{ ansible_facts['os_family'] }}.yml"}`:                                     false,
		`{include_tasks: "{{ item }}", with_first_found: ["{{ ansible_os_family }}.yml", other.yml]}`: false,
		`{pause: , when: false}`: false,
		`{pause: , tags: never}`: false,

		`{pause: , when: "ansible_os_family == 'Debian'"}`:                                   true,
		`{pause: , when: "ansible_os_family == 'Archlinux' or wanted"}`:                      true,
		`{pause: , when: "ansible_facts.virtualization_type is defined"}`:                    true,
		`{pause: , when: "wanted | default(false)"}`:                                         true,
		`{pause: , when: "ansible_facts.get('machine', '') == 'x'"}`:                         true,
		`{pause: , when: "ansible_os_family is not defined"}`:                                true,
		`{pause: , when: "lookup('vars', 'wanted', default=false)"}`:                         true,
		`{include_tasks: "{{ ansible_facts.machine }}.yml"}`:                                 true,
		`{include_tasks: "{{ ansible_os_family }}.yml"}, {include_tasks: Archlinux.yml}`:     true,
		`{set_fact: {ansible_os_family: x}}, {pause: , when: "ansible_os_family == 'Suse'"}`: true,
	} {
		said := setup{files: files + tasks + "]\n", options: reporting("Debian", "Debian")}.said(t)
		if strings.Contains(strings.Join(said, "\n"), "pause") != isNoted {
			t.Errorf("%s: the notes are %q", tasks, said)
		}
	}
}

func TestPythonIsNotedOnceForTheHostsThatComeToIt(t *testing.T) {
	const files = pythonModule + `
-- site.yml --
- hosts: web
  tasks:
    - {pack: , when: "ansible_os_family == 'Archlinux'"}
- hosts: db
  tasks:
    - {pack: , when: "ansible_os_family == 'Archlinux'", delegate_to: lb1}
`
	same(t, "on Debian", setup{files: files, options: reporting("Debian", "Debian", "Debian")}.said(t), nil)
	same(t, "with one Arch host", setup{files: files, options: reporting("Debian", "Archlinux", "Debian")}.said(t),
		[]string{"site.yml:3: Python is needed on web2, for: module pack"})
	same(t, "with hosts that have not reported", setup{files: files, options: reporting("Debian")}.said(t),
		[]string{"Python is needed on web2, lb1, for: module pack\n  at 2 places: site.yml:3, site.yml:6"})
}

func TestAFaultInABranchForAnotherSystemIsNoWarning(t *testing.T) {
	const files = `
-- Suse.yml --
- no_such_module:
-- site.yml --
- hosts: web
  tasks: [include_tasks: "{{ ansible_os_family }}.yml"]
`
	same(t, "on Debian", setup{files: files, options: reporting("Debian", "Debian")}.said(t), nil)
	same(t, "on Suse", setup{files: files, options: reporting("Debian", "Suse")}.said(t), []string{"warning at Suse.yml:1"})
}

func TestOneHostHasNoPeersToNote(t *testing.T) {
	const site = `
-- site.yml --
- hosts: all
  tasks:
    - {debug: {msg: "{{ hostvars[groups.all[0]].ansible_hostname }}"}, run_once: true}
    - meta: end_play
`
	same(t, "for one host", setup{files: "-- inventory --\nweb1" + site}.said(t), nil)
	if said := (setup{files: site}).said(t); len(said) != 2 {
		t.Errorf("for four hosts the notes are %q", said)
	}
}

func TestAFileThatOnlySharesANameIsNoWarning(t *testing.T) {
	said := setup{files: `
-- roles/shop/tasks/main.yml --
- include_tasks: "{{ item }}"
  loop: [till.yml]
- include_vars: site.yml
-- roles/shop/tasks/till.yml --
- include_vars: till.yml
- include_vars: "{{ item }}"
  with_first_found: [till.yml]
-- roles/shop/vars/till.yml --
coins: 3
-- roles/shop/vars/site.yml --
-- roles/shop/files/till.yml --
not: [tasks
-- vars/site.yml --
open: true
-- requirements.yml --
- {name: acme.shop, version: "1.0"}
-- site.yml --
- hosts: web
  vars_files: [site.yml]
  roles: [shop]
  tasks: [include_tasks: "{{ ansible_distribution }}.yml"]
`}.said(t)
	same(t, "what was said", said, nil)
}

func TestAHostThatHasNotReportedIsALinux(t *testing.T) {
	const files = pythonModule + `
-- Darwin.yml --
- pack:
-- site.yml --
- hosts: web
  tasks: [`
	for tasks, isNoted := range map[string]bool{
		`{pack: , when: "ansible_distribution == 'MacOSX'"}`:                    false,
		`{pack: , when: "ansible_facts['os_family'] in ['Darwin', 'FreeBSD']"}`: false,
		`{include_tasks: "{{ ansible_os_family }}.yml"}`:                        false,
		`{pack: , when: "ansible_distribution != 'MacOSX'"}`:                    true,
		`{pack: , when: "ansible_distribution in ['MacOSX', 'Archlinux']"}`:     true,
		`{include_tasks: Darwin.yml}`:                                           true,
	} {
		same(t, "a note for "+tasks, len(setup{files: files + tasks + "]"}.said(t)) > 0, isNoted)
	}
}

func TestWithNoInventoryEveryEnrolledHostsSystemCounts(t *testing.T) {
	const files = pythonModule + `
-- site.yml --
- hosts: localhost
  tasks: [{pack: , when: "ansible_os_family == 'Archlinux'"}]
`
	for other, isNoted := range map[string]bool{"RedHat": false, "Archlinux": true} {
		said := setup{files: files, noInventory: true, options: reporting("Debian", other)}.said(t)
		same(t, "a note for Debian and "+other, len(said) > 0, isNoted)
	}
}
