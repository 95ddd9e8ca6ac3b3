package compile_test

import (
	"io"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/controller/project"
)

func TestWhatAnsibleRefusesIsNotCompiled(t *testing.T) {
	for keywords, want := range map[string]string{
		"tasks: [{ping: , tags: 1}]":                                      "tags must be specified as a list",
		"tasks: [{ping: , name: [a]}]":                                    "'name' is supposed to be a string type",
		"tasks: [{ping: , delegate_to: [a]}]":                             "'delegate_to' is supposed to be a string type",
		"tasks: [{ping: , collections: [1]}]":                             "'collections' items must be of type 'str', not 'int'",
		"tasks: [{meta: end_role, when: false}]":                          "from outside of a role",
		"tasks: [{include_role: web name=web}]":                           "Invalid options for include_role: _raw_params",
		"tasks: [{include_role: {name: web, vars_from: [a]}}]":            "Expected a string for vars_from",
		"tasks: [{import_role: {name: web, tasks_from: ../outside.yml}}]": "not inside the expected role path",
		"handlers: [{ping: , listen: [1]}]":                               "'listen' items must be of type 'str', not 'int'",
		"handlers: [{meta: end_role}]":                                    "from a handler",
		"handlers: [{block: [{block: [{ping: }]}]}]":                      "Using a block as a handler is not supported.",
		"user: a, remote_user: b":                                         "both 'user' and 'remote_user' are set",
	} {
		dir := t.TempDir()
		files := "-- roles/web/tasks/main.yml --\n-- roles/web/outside.yml --\n-- site.yml --\n- {hosts: all, " + keywords + "}\n"
		if err := txtar.Write(txtar.Parse([]byte(files)), dir); err != nil {
			t.Fatal(err)
		}
		t.Chdir(dir)
		t.Setenv("HOME", dir)
		p, err := project.Open(project.Flags{Inventory: []string{"h1,"}}, io.Discard, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		if err := p.Compile([]string{"site.yml"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", keywords, err, want)
		}
	}
}
