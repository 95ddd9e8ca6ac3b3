package compile_test

import (
	"io"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/controller/project"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

func TestTheNamesOfTemplateFunctionsAreReserved(t *testing.T) {
	for _, def := range jinja.GlobalDefs() {
		for _, name := range def.Names {
			if !play.Reserved(name) {
				t.Errorf("%s is not reserved", name)
			}
		}
	}
}

func TestStaticNamesSeeMagicVariables(t *testing.T) {
	dir := t.TempDir()
	err := txtar.Write(txtar.Parse([]byte(`
-- inventory --
db.example.org
-- roles/web/tasks/main.yml --
- import_tasks: "{{ ansible_role_name }}-{{ ansible_version.major }}.yml"
-- roles/web/tasks/web-2.yml --
- {name: imported, ping: }
-- site.yml --
- hosts: all
- hosts: "{{ hostvars['db.example.org'].inventory_hostname_short }}"
  roles: [web]
`)), dir)
	if err != nil {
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
	compiled := p.Playbook.Plays[1]
	if tasks := compiled.Selected(play.Selection{}); len(tasks) != 1 || value.Text(tasks[0].Name.Value) != "imported" {
		t.Errorf("the play's tasks are %v", tasks)
	}
	schedule, err := p.Schedule(compiled, nil)
	if err != nil || strings.Join(schedule.Patterns, ",") != "db" {
		t.Errorf("the play's schedule is %+v, %v", schedule, err)
	}
}
