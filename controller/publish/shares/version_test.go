package shares_test

import (
	"fmt"
	"testing"

	"krikri/controller/publish/shares"
)

func TestOnlyAReleaseThatVersion1RunsWronglyHasVersion2(t *testing.T) {
	const more = `
-- files/f --
-- su.yml --
ansible_become_method: su
-- group_vars/jailed.yml --
ansible_connection: chroot
`
	for _, c := range []struct {
		hostVars, tasks string
		version2        bool
	}{
		{"", `{apt: {deb: /tmp/agent.deb}, become: true}, {copy: {src: f, dest: /x}}`, false},
		{"ansible_host=192.0.2.1 ansible_user='{{ u }}' ansible_become=yes", `{ping: , become_user: "{{ x }}"}`, false},
		{"ansible_connection=docker", `ping: `, false},
		{"ansible_become_method=su", `ping: `, false},
		{"", `{ping: , become: "{{ x }}", become_flags: -H -S -n}`, false},
		{"", `{debug: , connection: "{{ x }}"}`, false},
		{"", `ping: , {ping: , connection: "{{ x }}", tags: never}`, false},

		{"", `{ping: , connection: "{{ x }}"}`, true},
		{"ansible_connection='{{ x }}'", `ping: `, true},
		{"ansible_connection=winrm", `{ping: , when: x}`, true},
		{"", `{ping: , vars: {ansible_host: 192.0.2.7}}`, true},
		{"", `set_fact: {ansible_connection: chroot}, ping: `, true},
		{"", `group_by: {key: jailed}, ping: `, true},
		{"", `{ping: , become: true, become_method: su}`, true},
		{"", `{ping: , become: "{{ x }}", become_flags: -i}`, true},
		{"", `include_vars: su.yml, {ping: , become: true}`, true},
		{"ansible_become_flags=-E", `{ping: , become: true}`, true},
		{"ansible_sudo_user=app", `{ping: , become: true}`, true},
		{"", `{ping: , when: "'files/f' is exists"}`, true},
		{"", `{debug: {msg: "{{ (playbook_dir ~ '/files/f') is file }}"}}`, true},
	} {
		files := fmt.Sprintf("-- inventory --\nh1 %s\n-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [%s]}\n", c.hostVars, c.tasks)
		content, err := shares.New(setup{files: files + more}.open(t), shares.Options{}).Standing(t.Context())
		check(t, err)
		same(t, "version 2 for h1 "+c.hostVars+", "+c.tasks, content.Shares[0].UsesControl, c.version2)
	}
}

func TestTheVersionIsEachHostsOwn(t *testing.T) {
	const files = `
-- inventory --
plain
other ansible_become_method=su
delegate ansible_become_method=su
-- site.yml --
- hosts: plain,other
  become: true
  tasks: [ping: , {ping: , delegate_to: delegate}]
`
	content, err := shares.New(setup{files: files}.open(t), shares.Options{}).Standing(t.Context())
	check(t, err)
	got := map[string]bool{}
	for _, share := range content.Shares {
		got[share.Host] = share.UsesControl
	}
	same(t, "version 2", got, map[string]bool{"plain": false, "other": true, "delegate": true})
}
