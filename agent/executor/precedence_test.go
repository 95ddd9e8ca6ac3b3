package executor_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"krikri/controller/project"
	"krikri/e2e/inprocess"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

// levels lists Ansible's levels of precedence, the weakest first.
var levels = []string{
	"role_defaults",
	"inventory_file_group",
	"inventory_group_vars_all",
	"playbook_group_vars_all",
	"inventory_group_vars",
	"playbook_group_vars",
	"inventory_file_host",
	"inventory_host_vars",
	"playbook_host_vars",
	"facts",
	"play_vars",
	"vars_prompt",
	"vars_files",
	"role_vars",
	"block_vars",
	"task_vars",
	"include_vars",
	"set_fact",
	"role_params",
	"include_params",
	"extra_vars",
}

// everyLevel has a place for the variables of each level, around the one task that reads x.
const everyLevel = `
-- hosts/inventory.yml --
web:
  vars: $inventory_file_group
  hosts:
    web1: $inventory_file_host
-- hosts/group_vars/all.yml --
$inventory_group_vars_all
-- hosts/group_vars/web.yml --
$inventory_group_vars
-- hosts/host_vars/web1.yml --
$inventory_host_vars
-- group_vars/all.yml --
$playbook_group_vars_all
-- group_vars/web.yml --
$playbook_group_vars
-- host_vars/web1.yml --
$playbook_host_vars
-- listed.yml --
$vars_files
-- included.yml --
$include_vars
-- site.yml --
- hosts: web
  gather_facts: true
  vars: $play_vars
  vars_prompt: $vars_prompt
  vars_files: [listed.yml]
  pre_tasks:
    # set_fact comes first, so that it does not win by being the later one.
    - set_fact: $set_fact
    - include_vars: included.yml
  roles:
    - role: web
      <<: $role_params
-- roles/web/defaults/main.yml --
$role_defaults
-- roles/web/vars/main.yml --
$role_vars
-- roles/web/tasks/main.yml --
- include_tasks: inner.yml
  vars: $include_params
-- roles/web/tasks/inner.yml --
- vars: $block_vars
  block:
    - command: "{{ x }}"
      vars: $task_vars
`

// winnerOf sets x to a level's name at each of the given levels, and returns what a task reads.
func winnerOf(t *testing.T, setAt ...string) string {
	t.Helper()
	variableAt := func(level string) string {
		if slices.Contains(setAt, level) {
			return "x"
		}
		return "other"
	}
	files := os.Expand(everyLevel, func(level string) string {
		if level == "vars_prompt" {
			return "[{name: " + variableAt(level) + ", default: vars_prompt}]"
		}
		return "{" + variableAt(level) + ": " + level + "}"
	})
	flags := project.Flags{Inventory: []string{"hosts/inventory.yml"}, Extra: []string{variableAt("extra_vars") + "=extra_vars"}, NoPrompts: true}
	host := inprocess.Publish(t, inprocess.Project{Files: files, Flags: flags}).Host("web1")
	host.Answer = func(call *module.Call, _ module.Host) *module.Result {
		if call.Module == catalog.Builtin+"command" {
			return nil
		}
		return new(module.Result).Set("ansible_facts", value.NewDict().Set(variableAt("facts"), value.Str("facts")))
	}
	host.Run()
	return strings.Join(host.Commands, ", ") + host.Failures()
}

func TestEachLevelOfVariablesBeatsTheOneBelow(t *testing.T) {
	for i, level := range levels {
		t.Run(level, func(t *testing.T) {
			inprocess.Same(t, "x, if it is set at both", winnerOf(t, levels[max(0, i-1)], level), level)
			inprocess.Same(t, "x, if it is set at all up to this one", winnerOf(t, levels[:i+1]...), level)
		})
	}
}

func TestPrecedenceWithinALevel(t *testing.T) {
	runCases(t, []playCase{
		{name: "the inner block wins", commands: "inner", play: `
tasks: [{vars: {x: outer}, block: [{vars: {x: inner}, block: [command: "{{ x }}"]}]}]`},
		{name: "the later file of vars_files wins", commands: "b", play: `
vars_files: [a.yml, b.yml]
tasks: [command: "{{ x }}"]
-- a.yml --
x: a
-- b.yml --
x: b`},
		{name: "the later of register and set_fact wins", commands: "registered, registered, set", play: `
tasks:
- set_fact: {x: {stdout: early}}
- {command: registered, register: x}
- command: "{{ x.stdout }}"
- set_fact: {x: {stdout: set}}
- command: "{{ x.stdout }}"`},
		{name: "a role's own defaults beat another role's", commands: "a, b", play: `
roles: [a, b]
tasks: [command: "{{ x }}"]
-- roles/a/tasks/main.yml --
- command: "{{ x }}"
-- roles/a/defaults/main.yml --
x: a
-- roles/b/defaults/main.yml --
x: b`},
		{name: "a child group beats its parent", commands: "child", play: `
tasks: [command: "{{ x }}"]
-- inventory --
[a_child]
web1
[a_child:vars]
x=child
[parent:children]
a_child
[parent:vars]
x=parent`},
	})
}
