package executor_test

import (
	"testing"

	"krikri/controller/project"
	"krikri/e2e/inprocess"
)

func TestIncludes(t *testing.T) {
	runCases(t, []playCase{
		{name: "a looped include runs its file for each item", commands: "first a, second a, first b, second b, after", play: `
tasks: [{include_tasks: inner.yml, loop: [a, b]}, command: after]
-- inner.yml --
- command: first {{ item }}
- command: second {{ item }}`},
		{name: "the name can depend on a result", commands: "b, in b", play: `
tasks: [{command: b, register: r}, include_tasks: "part-{{ r.stdout }}.yml"]
-- part-a.yml --
- command: in a
-- part-b.yml --
- command: in b`},
		{name: "an include's condition is evaluated once", commands: "inner", play: `
tasks: [{include_tasks: inner.yml, when: done is undefined}]
-- inner.yml --
[set_fact: {done: true}, command: inner]`},
		{name: "an import's condition is evaluated for each task", play: `
tasks: [{import_tasks: inner.yml, when: done is undefined}]
-- inner.yml --
[set_fact: {done: true}, command: inner]`},
		{name: "apply gives the included tasks keywords", commands: "false, after", play: `
tasks: [include_tasks: {file: inner.yml, apply: {ignore_errors: true}}, command: after]
-- inner.yml --
- command: "false"`},
		{name: "a failure within comes to the rescue around", commands: "false a, rescue", play: `
tasks: [{block: [{include_tasks: inner.yml, loop: [a, b]}], rescue: [command: rescue]}]
-- inner.yml --
- command: false {{ item }}`},
		{name: "a file can include itself", commands: "level 1, level 2, level 3", play: `
tasks: [include_tasks: inner.yml]
-- inner.yml --
- set_fact: {level: "{{ level | default(0) + 1 }}"}
- command: level {{ level }}
- {include_tasks: inner.yml, when: level < 3}`},
		{name: "an included role brings its handlers", commands: "task, after, handler", play: `
tasks: [include_role: {name: web}, command: after]
-- roles/web/tasks/main.yml --
- {command: task, notify: restart}
-- roles/web/handlers/main.yml --
- {name: restart, command: handler}`},
		{name: "an included role's variables stay within it", commands: "inside, outside", play: `
tasks: [include_role: {name: web}, command: "{{ place | default('outside') }}"]
-- roles/web/tasks/main.yml --
- command: "{{ place }}"
-- roles/web/defaults/main.yml --
place: inside`},
		{name: "a public role's variables outlast it", commands: "inside", play: `
tasks: [include_role: {name: web, public: true}, command: "{{ place }}"]
-- roles/web/defaults/main.yml --
place: inside`},
		{name: "a shared dependency runs once", commands: "base, web, db", play: `
roles: [web, db]
-- roles/base/tasks/main.yml --
- command: base
-- roles/web/meta/main.yml --
dependencies: [base]
-- roles/web/tasks/main.yml --
- command: web
-- roles/db/meta/main.yml --
dependencies: [base]
-- roles/db/tasks/main.yml --
- command: db`},
	})
}

func TestTagsPassThroughAnImportButNotThroughAnInclude(t *testing.T) {
	files := inprocess.OnePlay(`
tasks:
- {import_tasks: inner.yml, tags: chosen, vars: {way: imported}}
- {include_tasks: inner.yml, tags: chosen, vars: {way: included}}
-- inner.yml --
- command: "{{ way }} plain"
- {command: "{{ way }} tagged", tags: chosen}`)
	host := inprocess.Publish(t, inprocess.Project{Files: files, Flags: project.Flags{Tags: []string{"chosen"}}}).Host("web1")

	host.Run()

	host.WantCommands("imported plain, imported tagged, included tagged")
}
