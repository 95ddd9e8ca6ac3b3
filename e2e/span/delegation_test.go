package span

import (
	"testing"
)

// A delegate works out the way to a task again. It must come to the requester's answers.
func TestADelegateSeesWhatItsRequesterSees(t *testing.T) {
	const project = `
-- inventory --
lb
web wanted=True kind=plain
-- site.yml --
- hosts: web
  gather_facts: false
  vars: {log: ">> $FLEET/log"}
  tasks:
    - {getent: {database: passwd, key: root}}
    - {set_fact: {"port_{{ item }}": 80}, loop: [http]}
    - {include_role: {name: shown, public: true}}
    - {shell: "echo {{ getent_passwd.root[1] }} {{ ansible_facts.getent_passwd.root[2] }} {{ port_http }} {{ from_role }} {{ log }}", delegate_to: lb}
    - {shell: "echo {{ item }} {{ n }} {{ log }}; echo {{ item }}", loop: [a, a, b], loop_control: {index_var: n}, register: r, delegate_to: lb,
       when: "r.stdout | default('') != 'b'"}
    - {shell: "cat {{ item }} {{ log }}", with_fileglob: "*.txt", delegate_to: lb}
    - {shell: "echo {{ item | length }} {{ log }}", with_random_choice: [ab, cd, ef], delegate_to: lb}
    - set_fact: {todo: [first]}
    - block:
        - {include_tasks: "{{ kind }}.yml", loop: "{{ todo }}", when: done is not defined}
      when: wanted
    - {include_role: {name: shown, tasks_from: more, apply: {delegate_to: lb, when: from_role == 'role'}}}
    - {command: "true", notify: tell}
  handlers:
    - {name: tell, shell: "echo told {{ log }}", delegate_to: lb}
-- plain.yml --
- set_fact: {todo: [], done: true}
- {shell: "echo {{ item }} {{ log }}", delegate_to: lb}
-- files/one.txt --
a file
-- roles/shown/defaults/main.yml --
from_role: role
-- roles/shown/tasks/more.yml --
- shell: "echo more {{ log }}"
`
	const want = "0 0 80 role\na 0\na 1\nb 2\na file\n2\nfirst\nmore\ntold\n"
	t.Parallel()
	t.Run("publish", func(t *testing.T) {
		f := fleet(t, project, "lb", "web")
		publish(f).Expect(0)
		runs := f.RunAll("lb", "web")
		runs["web"].Expect(0)
		wantFile(t, f, "log", want)
	})
	for name, enrolled := range map[string][]string{"play": {"lb", "web"}, "play with a local delegate": {"web"}} {
		t.Run(name, func(t *testing.T) {
			f := fleet(t, project, enrolled...)
			watch(f, enrolled...)
			f.Controller("play", "-i", "inventory", "site.yml", "-c", "local").Expect(0)
			wantFile(t, f, "log", want)
		})
	}
}
