package span

import (
	"strings"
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

func TestChanceAndTimeGiveADelegateWhatTheyGaveItsRequester(t *testing.T) {
	const project = `
-- inventory --
web
[pair]
lb1
lb2
-- site.yml --
- hosts: web
  gather_facts: false
  vars: {pick: "{{ 1000000 | random }}"}
  tasks:
    - shell: "echo {{ item }} >> $FLEET/there"
      loop: ["{{ pick }}", "{{ pick }}", "{{ now().isoformat() }}", "{{ lookup('password', '/dev/null chars=ascii_letters') }}"]
      delegate_to: lb1
      register: drawn
    - {shell: "echo {{ item }} >> $FLEET/there", loop: "{{ range(24) | list }}", when: "2 | random == 1", delegate_to: lb1, register: some}
    - {shell: "true", loop: "{{ range(12) | list }}", delegate_to: "{{ groups.pair | random }}"}
    - {include_tasks: "{{ ['a', 'b'] | random }}.yml", loop: "{{ (range(20) | shuffle)[:8] }}", when: "4 | random > 0"}
    - copy:
        content: "{{ (drawn.results + some.results) | reject('skipped') | map(attribute='item') | join(' ') }}"
        dest: $FLEET/here
-- a.yml --
- {shell: "true", delegate_to: lb1}
-- b.yml --
- {shell: "true", delegate_to: lb2}
`
	f := fleet(t, project, "web", "lb1", "lb2")
	watch(f, "lb1", "lb2")
	publish(f).Expect(0)
	f.Agent("web", "run").Expect(0)
	items := strings.Fields(f.Read("there"))
	wantFile(t, f, "here", strings.Join(items, " "))
	if len(items) < 5 || items[0] == items[1] {
		t.Errorf("the items are %q, want some by chance and the first two apart", items)
	}
}
