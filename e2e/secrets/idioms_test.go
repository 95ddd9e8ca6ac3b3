package secrets

import (
	"strings"
	"testing"
)

// writing returns a task that has web1 write what a template gives.
func writing(template string) string {
	return `{copy: {content: "` + template + `", dest: $FLEET/conf}}`
}

// idiomFiles are the project's files beside the playbook. The variable "key" is there to be hidden by others of its name.
const idiomFiles = `
-- group_vars/all/plain.yml --
{key: other, wanted: false, address: 10.0.0.1, ansible_become_password: for-sudo}
-- templates/other-marks.j2 --
[% password %]
-- templates/outer.j2 --
{% for key in ['mine'] %}{% include 'inner.j2' %}{% endfor %}
-- templates/inner.j2 --
{{ by_name[key] }}
`

const unusedSecret = "read-by-no-task"

func newIdiom(t *testing.T, tasks string) *site {
	s := newSite(t, idiomFiles+"-- site.yml --\n- {hosts: web, gather_facts: false, tasks: ["+tasks+"]}\n", "web1")
	s.vault("group_vars/all/vault.yml", "{password: "+dbPassword+", unused: "+unusedSecret+", by_name: {mine: "+dbPassword+", other: x}}")
	s.publish().Expect(0)
	return s
}

func TestASecretIsFoundHoweverATaskComesToIt(t *testing.T) {
	for name, tasks := range map[string]string{
		"other delimiters":         `{template: {src: other-marks.j2, dest: $FLEET/conf, variable_start_string: '[%', variable_end_string: '%]'}}`,
		"those of a lookup":        writing(`{{ lookup('template', 'other-marks.j2', variable_start_string='[%', variable_end_string='%]') }}`),
		"an including file's name": `{template: {src: outer.j2, dest: $FLEET/conf}}`,
		"template_vars":            writing(`{{ lookup('template', 'inner.j2', template_vars={'key': 'mine'}) }}`),
		"a computed fact":          `{set_fact: {"{{ item }}": true}, loop: [wanted]}, {block: [` + writing("{{ password }}") + `], when: wanted}`,
		"a variable for a peer":    `{block: [` + writing("{{ peer.password }}") + `], vars: {peer: "{{ hostvars.db1 }}"}}`,
		"a fact for a peer":        `{set_fact: {peer: "{{ hostvars.db1 }}"}}, ` + writing("{{ peer.password }}"),
		"all of hostvars":          writing("{{ hostvars.values() | map(attribute='password') | first }}"),
		"a list that is filled":    writing("{% set seen = [] %}{% set _ = seen.append(1) %}{% if seen %}{{ password }}{% endif %}"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newIdiom(t, tasks)

			s.Agent("web1", "run").Expect(0)

			if got := strings.TrimSpace(s.Read("conf")); got != dbPassword {
				t.Errorf("conf holds %q", got)
			}
			s.wantHolders(unusedSecret, map[string]bool{"web1": false})
		})
	}
}

func TestAWithheldSecretFailsNoTaskThatOnlyHandsOnAHostsVariables(t *testing.T) {
	for name, tasks := range map[string]string{
		"a loop":    `{copy: {content: "{{ item.address }}", dest: $FLEET/conf}, loop: "{{ groups.all | map('extract', hostvars) | list }}"}`,
		"with_dict": `{copy: {content: "{{ item.value.address }}", dest: $FLEET/conf}, with_dict: "{{ hostvars }}"}`,
		"set_fact":  `{set_fact: {me: "{{ hostvars[inventory_hostname] }}"}}, ` + writing("{{ me.address }}"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newIdiom(t, tasks)

			s.Agent("web1", "run").Expect(0)
			s.Agent("web1", "run").Expect(0)

			s.wantFile("conf", "10.0.0.1")
			s.wantHolders(unusedSecret, map[string]bool{"web1": false})
		})
	}
}

func TestWhatTheInventoryRulesOutWithinATaskTakesNoSecret(t *testing.T) {
	for name, tasks := range map[string]string{
		"an if":         writing("{% if 'db' in group_names %}{{ password }}{% endif %}."),
		"an inline if":  writing("{{ 'none' if 'web' in group_names else password }}"),
		"an empty loop": `{debug: {msg: "{{ password }}"}, loop: "{{ group_names | select('eq', 'db') | list }}"}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newIdiom(t, tasks)

			s.Agent("web1", "run").Expect(0)

			s.wantHolders(dbPassword, map[string]bool{"web1": false})
		})
	}
}

func TestWhatAddHostGivesGoesToTheAddedHostAndItsReaders(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: db1
  gather_facts: false
  tasks:
    - add_host: {name: db2, groups: new, token: "{{ password }}"}
- hosts: all
  gather_facts: false
  tasks:
    - copy: {content: "{{ token }}", dest: $FLEET/own}
      when: inventory_hostname == 'db2'
    - copy: {content: "{{ hostvars[groups.new[0]].token }}", dest: $FLEET/read}
      when: inventory_hostname == 'db1'
    - command: echo token
      register: named
    - debug: {msg: "{{ hostvars[groups.new[0]][named.stdout] }}"}
      when: inventory_hostname == 'web1'
`, "web1", "db1", "db2")
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	s.publish().Expect(0)

	runs := s.RunAll("web1", "db1", "db2")

	runs["web1"].Expect(2, `cannot read "token" of another host`)
	runs["db1"].Expect(0)
	runs["db2"].Expect(0)
	s.wantFile("own", dbPassword)
	s.wantFile("read", dbPassword)
}

func TestADelegateReadsTheSecretsThatItsTaskNamesInHostvars(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: web1:db2
  gather_facts: false
  tasks:
    - include_vars: included.yml
    - set_fact: {made: "{{ token }}"}
    - copy: {content: "{{ hostvars[inventory_hostname].token }} {{ hostvars.db2.made }}", dest: $FLEET/conf}
      delegate_to: db1
      when: inventory_hostname == 'web1'
`, "web1", "db1", "db2")
	s.vault("included.yml", "token: "+dbPassword)
	s.publish().Expect(0)

	for _, run := range s.RunAll("web1", "db1", "db2") {
		run.Expect(0)
	}

	s.wantFile("conf", dbPassword+" "+dbPassword)
}
