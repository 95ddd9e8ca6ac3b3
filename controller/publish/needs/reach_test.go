package needs_test

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"krikri/controller/project"
	"krikri/controller/publish/needs"
)

const files = `
-- inventory --
a site=north inventory_dir=None
b site=south
-- group_vars/all.yml --
token: private
-- files/north.txt --
-- files/south.txt --
-- files/other.dat --
-- files/.hidden/key.txt --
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
	if err := txtar.Write(txtar.Parse([]byte(files+"-- site.yml --\n- {hosts: all, gather_facts: false, tasks: ["+tasks+"]}\n")), dir); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	p, err := project.Open(project.Flags{Inventory: []string{"inventory"}}, io.Discard, io.Discard)
	if err == nil {
		err = p.Compile([]string{"site.yml"})
	}
	if err != nil {
		t.Fatal(err)
	}
	finder := needs.NewFinder(p)
	finder.IsPool = func(string) bool { return false }
	analysis, err := needs.Analyse(p, p.Playbook.Plays[0], []string{"a", "b"}, finder)
	if err != nil {
		t.Fatal(err)
	}
	return analysis, dir
}

func TestWhichFilesEachHostNeeds(t *testing.T) {
	for tasks, want := range map[string]string{
		`{copy: {src: other.dat, dest: /x}}`:                                         "files/other.dat",
		`{copy: {src: other.dat, dest: /x, remote_src: true}}`:                       "",
		`{copy: {src: "{{ site }}.txt", dest: /x}}`:                                  "a:files/north.txt b:files/south.txt",
		`{copy: {src: "{{ ansible_hostname }}.txt", dest: /x}}`:                      "files/north.txt files/south.txt",
		`{copy: {src: "{{ item }}.txt", dest: /x}, loop: [north]}`:                   "files/north.txt",
		`{copy: {src: "group_vars/{{ ansible_hostname }}", dest: /x}}`:               "",
		`{copy: {src: "{{ inventory_dir }}{{ ansible_hostname }}", dest: /x}}`:       "",
		`{template: {src: main.j2, dest: /x}}`:                                       "files/other.dat templates/main.j2 templates/part.j2",
		`{include_tasks: "tasks/D{{ ansible_os_family }}.yml"}`:                      "files/other.dat",
		`{command: "cat {{ playbook_dir }}/files/south.txt"}`:                        "files/south.txt",
		`{debug: {msg: "{{ item }}"}, with_fileglob: ["*.dat"]}`:                     "files/other.dat",
		`{debug: {msg: "{{ lookup(kind, 'north.txt') }}"}, vars: {kind: file}}`:      "files/north.txt",
		`{debug: {msg: "{{ note }}"}, vars: {note: "{{ q('file', 'north.txt') }}"}}`: "files/north.txt",
	} {
		analysis, dir := analyse(t, tasks)
		var got []string
		for prefix, needs := range map[string]*needs.Needs{"": &analysis.Common, "a:": analysis.Own["a"], "b:": analysis.Own["b"]} {
			if needs != nil {
				for path := range maps.Keys(needs.Files) {
					got = append(got, prefix+strings.TrimPrefix(path, dir+"/"))
				}
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s needs %q, want %q", tasks, got, want)
		}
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
	for expression, want := range map[string]struct {
		names    []string
		computed bool
	}{
		"hostvars[inventory_hostname].site":             {},
		"hostvars.b.site":                               {names: []string{"site"}},
		"groups.all | map('extract', hostvars, 'site')": {names: []string{"site"}},
		"hostvars.b[ansible_hostname]":                  {computed: true},
	} {
		analysis, _ := analyse(t, `{debug: {msg: "{{ `+expression+` }}"}}`)
		if got := analysis.Sharing; !slices.Equal(got.Names, want.names) || got.Computed != want.computed {
			t.Errorf("%s shares %+v, want %+v", expression, got, want)
		}
	}
}
