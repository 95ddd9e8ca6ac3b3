package needs_test

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"krikri/controller/project"
	"krikri/controller/publish/needs"
	"krikri/protocol/play"
)

const files = `
-- inventory --
a region=north
b.example.org region=south
192.0.2.7 region=south
-- group_vars/all.yml --
token: private
-- files/north.txt --
-- files/south.txt --
-- files/other.dat --
-- files/.hidden/key.txt --
-- files/ansible.csv --
-- files/my table.csv --
-- files/hosts/a --
-- files/hosts/b --
-- files/hosts/192 --
-- files/hosts/192.0.2.7 --
-- files/found.j2 --
-- files/parts/one --
-- roles/outer/files/outer.txt --
-- roles/outer/tasks/main.yml --
- include_role: {name: inner, tasks_from: parent}
-- roles/inner/files/inner.txt --
-- roles/inner/files/unused.txt --
-- roles/inner/tasks/main.yml --
- copy: {src: "{{ role_name }}.txt", dest: /x}
-- roles/inner/tasks/parent.yml --
- command: cat {{ ansible_parent_role_paths[0] }}/files/outer.txt
-- roles/inner/tasks/load.yml --
- include_vars: settings.yml
-- roles/caller/vars/settings.yml --
size: 3
-- roles/caller/tasks/main.yml --
- include_role: {name: inner, tasks_from: load}
-- templates/main.j2 --
{% include 'part.j2' %}
-- templates/part.j2 --
{{ lookup('file', 'other.dat') }}
-- templates/cloud.yml --
{% not YAML %}
-- tasks/Debian.yml --
- copy: {src: other.dat, dest: /x}
-- tasks/broken.yml --
- nonsense: {}
`

// analyse returns what a play of some tasks reaches, and its folder.
func analyse(t *testing.T, tasks string) (*needs.Analysis, string) {
	t.Helper()
	dir := t.TempDir()
	playbook := "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [" + tasks + "]}\n"
	if err := txtar.Write(txtar.Parse([]byte(files+playbook)), dir); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	p, err := project.Open(project.Flags{Inventory: []string{"inventory"}}, io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Compile([]string{"site.yml"}); err != nil {
		t.Fatal(err)
	}
	finder := needs.NewFinder(p, func(string) bool { return false })
	analysis, err := needs.Analyse(p, p.Playbook.Plays[0], []string{"a", "b.example.org", "192.0.2.7"}, finder)
	if err != nil {
		t.Fatal(err)
	}
	return analysis, dir
}

// wantFiles checks the files that each list of tasks needs. One that only some hosts
// need is written after the name of each.
func wantFiles(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		tasks := c[0]
		want := c[1]
		analysis, dir := analyse(t, tasks)
		var got []string
		for path := range analysis.Common.Files {
			got = append(got, strings.TrimPrefix(path, dir+"/"))
		}
		for host, own := range analysis.Own {
			for path := range own.Files {
				got = append(got, host+":"+strings.TrimPrefix(path, dir+"/"))
			}
		}
		slices.Sort(got)
		if strings.Join(got, " ") != want {
			t.Errorf("%s needs %q, want %q", tasks, got, want)
		}
	}
}

func TestTheFilesOfKnownNamesAndPatterns(t *testing.T) {
	wantFiles(t, [][2]string{
		{`{copy: {src: other.dat, dest: /x}}`, "files/other.dat"},
		{`{copy: {src: "{{ region }}.txt", dest: /x}}`, "192.0.2.7:files/south.txt a:files/north.txt b.example.org:files/south.txt"},
		{`{copy: {src: "{{ ansible_hostname }}.txt", dest: /x}}`, "files/.hidden/key.txt files/north.txt files/south.txt"},
		{`{copy: {src: "{{ item }}.txt", dest: /x}, loop: [north]}`, "files/north.txt"},
		{`{copy: {src: "group_vars/{{ ansible_hostname }}", dest: /x}}`, ""},
		{`{template: {src: main.j2, dest: /x}}`, "files/other.dat templates/main.j2 templates/part.j2"},
		{`{include_tasks: "tasks/D{{ ansible_os_family }}.yml"}`, "files/other.dat"},
		{`{command: "cat {{ playbook_dir }}/files/south.txt"}`, "files/south.txt"},
		{`{debug: {msg: "{{ note }}"}, vars: {note: "{{ q('file', 'north.txt') }}"}}`, "files/north.txt"},
	})
}

func TestTheFilesThatMagicVariablesName(t *testing.T) {
	wantFiles(t, [][2]string{
		{
			`{copy: {src: "hosts/{{ inventory_hostname_short }}", dest: /x}}`,
			"192.0.2.7:files/hosts/192.0.2.7 a:files/hosts/a b.example.org:files/hosts/b",
		},
		{`{import_role: {name: inner}}`, "roles/inner/files/inner.txt"},
		{`{import_role: {name: outer}}`, "roles/outer/files/outer.txt"},
		{`{copy: {src: "{{ role_name }}.txt", dest: /x}, vars: {role_name: north}}`, "files/north.txt"},
		{`{copy: {src: "{{ environment }}.txt", dest: /x}, vars: {environment: north}}`, "files/north.txt"},
		{`{ping: , vars: {ansible_become_flags: "{{ lookup('file', 'north.txt') }}"}}`, "files/north.txt"},
	})
}

func TestTheFilesThatModulesSend(t *testing.T) {
	wantFiles(t, [][2]string{
		{`{copy: {src: other.dat, dest: /x, remote_src: true}}`, ""},
		{`{copy: {src: other.dat, dest: /x, remote_src: "{{ ansible_far }}"}}`, "files/other.dat"},
		{`{template: {src: part.j2, dest: /x, remote_src: true}}`, "files/other.dat templates/part.j2"},
		{`{script: other.dat north.txt}`, "files/other.dat"},
		{`{assemble: {src: parts, dest: /x}}`, ""},
		{`{assemble: {src: parts, dest: /x}, module_defaults: {assemble: {remote_src: false}}}`, "files/parts files/parts/one"},
		{`{uri: {url: /x, body_format: form-multipart, body: {up: {filename: north.txt}}}}`, "files/north.txt"},
		{`{uri: {url: /x, body_format: json, body: {up: {filename: north.txt}}}}`, ""},
		{`{action: "{{ how }} src=part.j2 dest=/x", vars: {how: template}}`, "files/other.dat templates/part.j2"},
	})
}

func TestTheFilesThatLookupsRead(t *testing.T) {
	message := func(expression string) string {
		return `{debug: {msg: "{{ ` + expression + ` }}"}, vars: {kind: template}}`
	}
	wantFiles(t, [][2]string{
		{message(`lookup('ansible.legacy.file', 'north.txt')`), "files/north.txt"},
		{message(`lookup(kind, 'part.j2')`), "files/other.dat templates/part.j2"},
		{message(`lookup(ansible_kind, 'north.txt')`), "files/north.txt"},
		{message(`lookup('csvfile', 'key')`), "files/ansible.csv"},
		{message(`lookup('csvfile', 'key', file='other.dat')`), "files/other.dat"},
		{message(`lookup('csvfile', 'key file=\"my table.csv\"')`), "files/my table.csv"},
		{message(`lookup('pipe', 'cat files/north.txt')`), "files/north.txt"},
		{message(`lookup('env', 'north.txt')`), ""},
		{`{debug: {msg: "{{ item }}"}, with_fileglob: ["*.dat"]}`, "files/other.dat"},
		{`{debug: {msg: "{{ lookup('template', item) }}"}, with_first_found: [found.j2]}`, "files/found.j2"},
		{`{copy: {src: "{{ item }}.txt", dest: /x}, with_flattened: [[[[north]]]]}`, "files/north.txt"},
	})
}

func TestARoleFindsVariablesInEachRoleThatIncludesIt(t *testing.T) {
	// The inner role's tasks are compiled before it is known that the caller includes them.
	analysis, dir := analyse(t, `{import_role: {name: inner, tasks_from: load}}, {import_role: {name: caller}}`)
	if want := analysis.Common.Vars[dir+"/roles/caller/vars/settings.yml"]; want != needs.Named {
		t.Errorf("the play needs the variables of %v", analysis.Common.Vars)
	}
}

func TestEveryTaskIsReachedWithWhatItInherits(t *testing.T) {
	analysis, _ := analyse(t, `{block: [{import_role: {name: inner}}], rescue: [ping: ], delegate_to: a}`)
	var got []string
	for _, task := range analysis.Tasks {
		if task.Kind == play.Module {
			got = append(got, fmt.Sprint(task.Module, " ", task.Delegates[needs.AnyHost], " ", task.Conditional()))
		}
	}
	want := []string{"ansible.builtin.ping [a] true", "ansible.builtin.copy [a] false"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhichFaultsAreForeseen(t *testing.T) {
	for tasks, want := range map[string][]string{
		`{include_tasks: "tasks/{{ ansible_os_family }}.yml"}`:    {"broken.yml"},
		`{include_vars: "templates/{{ ansible_os_family }}.yml"}`: nil,
		`{debug: , when: "(1"}`:                                   {"site.yml"},
	} {
		analysis, _ := analyse(t, tasks)
		var got []string
		for _, fault := range analysis.Faults {
			got = append(got, filepath.Base(fault.Origin.File))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tasks, diff)
		}
	}
}

func TestWhatIsReadOfPeers(t *testing.T) {
	// A name that only a run can tell is empty.
	for expression, want := range map[string][]string{
		"hostvars[inventory_hostname].region":             nil,
		"hostvars[inventory_hostname_short].region":       {"region"},
		"hostvars.b.region":                               {"region"},
		"vars.hostvars.b.region":                          {"region"},
		"hostvars.b['reg' ~ 'ion']":                       {"region"},
		"groups.all | map('extract', hostvars, 'region')": {"region"},
		"hostvars.b[ansible_hostname]":                    {""},
	} {
		analysis, _ := analyse(t, `{debug: {msg: "{{ `+expression+` }}"}}`)
		var got []string
		for _, task := range analysis.Tasks {
			for _, read := range task.PeerReads {
				got = append(got, read.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s reads %q, want %q", expression, got, want)
		}
	}
}
