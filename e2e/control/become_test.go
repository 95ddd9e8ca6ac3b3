package control

import "testing"

func TestPublishRefusesABecomeThatNoAgentCanFollow(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  become: true
  tasks: [ping: ]
-- flags.cfg --
[privilege_escalation]
become_flags = -H -g staff
-- plugin.cfg --
[sudo_become_plugin]
executable = /opt/wrapper
`)
	publishInventoryAndSite(f, "--become-method", "pbrun").Expect(1, `cannot use become_method "pbrun"`, "site.yml:1")
	publishInventoryAndSite(f, "-e", "ansible_sudo_flags=--chroot=/srv").Expect(1, "unknown flag: --chroot")
	f.Write("-- ansible.cfg --\n" + f.Read("case/flags.cfg"))
	publishInventoryAndSite(f).Expect(1, `cannot run sudo with "-H -g staff"`)
	publishInventoryAndSite(f, "-e", "ansible_become_flags=-H").Expect(0)
	f.Write("-- ansible.cfg --\n" + f.Read("case/plugin.cfg"))
	publishInventoryAndSite(f).Expect(1, `cannot use become_exe "/opt/wrapper"`)
}

func TestAFlagThatOnlyTheRunKnowsFailsItsTask(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1 group=staff
-- site.yml --
- hosts: all
  gather_facts: false
  become_flags: "-g {{ group }}"
  tasks:
    - shell: echo plain >>$FLEET/ran
    - {debug: msg=inside, become: true}
    - {shell: echo became >>$FLEET/ran, become: true}
`, "h1")
	publishInventoryAndSite(f).Expect(0)
	f.Agent("h1", "run").Expect(2, `cannot run sudo with "-g staff"`, "ok=2")
	if ran := f.Read("ran"); ran != "plain\n" {
		t.Errorf("these ran: %q", ran)
	}
}
