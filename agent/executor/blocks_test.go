package executor_test

import (
	"testing"

	"krikri/e2e/inprocess"
	"krikri/protocol/event"
)

const nonZero = "non-zero return code"

func TestBlocks(t *testing.T) {
	runCases(t, []playCase{
		{name: "a failure ends the play", commands: "false", failure: nonZero, play: `
tasks: [command: "false", command: after]`},
		{name: "rescue is for failures only", commands: "body, always, after", play: `
tasks:
- {block: [command: body], rescue: [command: rescue], always: [command: always]}
- command: after`},
		{name: "rescue lets the host go on", commands: "false, rescue, always, after", play: `
tasks:
- {block: [command: "false", command: rest], rescue: [command: rescue], always: [command: always]}
- command: after`},
		{name: "always does not rescue", commands: "false, always", failure: nonZero, play: `
tasks:
- {block: [command: "false"], always: [command: always]}
- command: after`},
		{name: "a failed rescue still runs always", commands: "false, false again, always", failure: nonZero, play: `
tasks:
- {block: [command: "false"], rescue: [command: false again, command: rest], always: [command: always]}
- command: after`},
		{name: "a failure in always is not rescued by its own block", commands: "body, false", failure: nonZero, play: `
tasks:
- {block: [command: body], rescue: [command: rescue], always: [command: "false", command: rest]}`},
		{name: "an inner failure comes to the outer rescue", commands: "false, inner always, outer rescue", play: `
tasks:
- block:
  - {block: [command: "false"], always: [command: inner always]}
  - command: rest
  rescue: [command: outer rescue]`},
		{name: "rescue sees what has failed", commands: "false, broken 1", play: `
tasks:
- block: [{name: broken, command: "false"}]
  rescue: [command: "{{ ansible_failed_task.name }} {{ ansible_failed_result.rc }}"]`},
		{name: "an ignored failure is not rescued", commands: "false, rest", play: `
tasks:
- {block: [command: "false", command: rest], rescue: [command: rescue], ignore_errors: true}`},
		{name: "the condition is evaluated for each task", commands: "first", play: `
tasks:
- when: done is undefined
  block: [command: first, set_fact: {done: true}, command: second]`},
	})
}

func TestTheRecapCountsEachKindOfResult(t *testing.T) {
	host := publishPlay(t, `
tasks:
- ping:
- command: changes
- {command: skipped, when: false}
- {command: "false", ignore_errors: true}
- {block: [command: "false"], rescue: [ping: ]}
- command: "false"`).Host("web1")

	summary := host.Run()

	want := event.Stats{OK: 4, Changed: 1, Skipped: 1, Ignored: 1, Rescued: 1, Failed: 1}
	inprocess.Same(t, "the recap", summary.Stats["web1"], want)
}

func TestAFailedHostRunsNoLaterPlay(t *testing.T) {
	host := inprocess.Publish(t, inprocess.Project{Files: `
-- site.yml --
- {hosts: all, tasks: [command: first, meta: end_play, command: rest]}
- {hosts: all, tasks: [command: "false"]}
- {hosts: all, tasks: [command: third]}
`}).Host("web1")

	host.Run()

	host.WantCommands("first, false")
}
