package shares_test

import (
	"fmt"
	"strings"
	"testing"

	"krikri/controller/publish/shares"
)

// verdictOn publishes a project, and says whether a text is in the refusal or in a warning.
func verdictOn(t *testing.T, s setup, text string) string {
	t.Helper()
	builder := shares.New(s.open(t), s.options)
	if _, err := builder.Standing(t.Context()); err != nil {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the refusal does not say %q: %v", text, err)
		}
		return "refused"
	}
	for _, warning := range builder.Notes.Warnings() {
		if strings.Contains(warning.Problem.Error(), text) {
			return "warned"
		}
	}
	return "published"
}

func TestAnotherConnectionIsRefusedOnlyWhereItIsSureToBeReached(t *testing.T) {
	const more = `
-- a.yml --
- {ping: , connection: chroot}
-- ssh.yml --
ansible_connection: ssh
`
	for _, c := range []struct{ hostVars, play, want string }{
		{"", `tasks: [{ping: , connection: chroot}]`, "refused"},
		{"", `tasks: [{ping: , vars: {ansible_connection: community.general.chroot}}]`, "refused"},
		{"", `connection: docker, tasks: [ping: ]`, "refused"},
		{"", `vars: {ansible_connection: lxd}, tasks: [ping: ]`, "refused"},
		{"", `tasks: [include_tasks: a.yml]`, "refused"},
		{"", `tasks: [{ping: , connection: teleport}]`, "refused"},
		{"ansible_connection=winrm", `tasks: [ping: ]`, "refused"},
		{"ansible_connection=docker", `tasks: [{ping: , vars: {ansible_connection: chroot}}]`, "refused"},

		{"", `tasks: [{ping: , connection: chroot, when: x}]`, "warned"},
		{"", `tasks: [{ping: , connection: chroot, ignore_errors: true}]`, "warned"},
		{"", `tasks: [{ping: , connection: chroot, tags: never}]`, "warned"},
		{"", `tasks: [{block: [{ping: , connection: chroot}], rescue: [ping: ]}]`, "warned"},
		{"", `tasks: [include_tasks: "a{{ ansible_x }}.yml"]`, "warned"},
		{"", `tasks: [{meta: end_host, when: x}, {ping: , connection: chroot}]`, "warned"},

		{"", `connection: docker, tasks: [debug: , set_fact: {a: 1}]`, "published"},
		{"", `connection: paramiko, tasks: [ping: , {ping: , connection: ansible.builtin.ssh}]`, "published"},
		{"", `tasks: [{ping: , connection: "{{ x }}"}]`, "published"},
		{"", `connection: docker, vars_files: [ssh.yml], tasks: [ping: ]`, "published"},
		{"", `connection: docker, tasks: [set_fact: {ansible_connection: ssh}, ping: ]`, "published"},
		{"ansible_connection=ssh", `connection: chroot, tasks: [ping: ]`, "published"},
		{"ansible_connection=community.docker.docker", `vars: {ansible_connection: docker}, tasks: [ping: ]`, "published"},
		{"ansible_connection=aws_ssm", `tasks: [ping: ]`, "published"},
	} {
		files := fmt.Sprintf("-- inventory --\nh1 %s\n-- site.yml --\n- {hosts: all, gather_facts: false, %s}\n", c.hostVars, c.play)
		if got := verdictOn(t, setup{files: files + more}, "cannot use the connection"); got != c.want {
			t.Errorf("h1 %s, %s: it is %s, and should be %s", c.hostVars, c.play, got, c.want)
		}
	}
}

func TestABecomeIsJudgedOnlyWhereItIsOnAndKnown(t *testing.T) {
	for _, c := range []struct{ hostVars, task, want string }{
		{"", `become: true, become_method: pbrun`, "refused"},
		{"ansible_become=yes ansible_become_method=pbrun", `become: false`, "refused"},
		{"", `become: true, become_method: pbrun, when: x`, "warned"},
		{"", `become_method: pbrun`, "published"},
		{"", `become: "{{ x }}", become_method: pbrun`, "published"},
		{"ansible_become_method=su", `become: true, become_method: pbrun`, "published"},
		{"", `become: true, become_method: "{{ x }}", become_flags: -l`, "published"},
	} {
		files := fmt.Sprintf("-- inventory --\nh1 %s\n-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [{ping: , %s}]}\n", c.hostVars, c.task)
		if got := verdictOn(t, setup{files: files}, "pbrun"); got != c.want {
			t.Errorf("h1 %s, %s: it is %s, and should be %s", c.hostVars, c.task, got, c.want)
		}
	}
}

func TestAFileThatIsNeverSentIsRefusedOnlyWhereItIsSureToBeRead(t *testing.T) {
	const more = "-- group_vars/all.yml --\nx: 1\n"
	for task, want := range map[string]string{
		`debug: {msg: "{{ lookup('file', 'group_vars/all.yml') }}"}`:                "refused",
		`debug: {msg: "{{ lookup('file', inventory_file) }}"}`:                      "refused",
		`copy: {src: group_vars/all.yml, dest: /x}`:                                 "refused",
		`debug: {msg: "{{ lookup('file', 'group_vars/all.yml') }}"}, when: y`:       "warned",
		`debug: {msg: "{{ lookup('file', 'group_vars/all.yml') if y else 'no' }}"}`: "warned",
		`debug: {msg: "{{ 'group_vars/all.yml' is exists }}"}`:                      "published",
		`include_vars: group_vars/all.yml`:                                          "published",
	} {
		files := fmt.Sprintf("-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [{%s}]}\n", task)
		same(t, task, verdictOn(t, setup{files: files + more}, "never sent as files"), want)
	}
}
