package executor_test

import (
	"testing"

	"krikri/e2e/inprocess"
	"krikri/internal/value"
	"krikri/protocol/module"
)

func TestLoops(t *testing.T) {
	runCases(t, []playCase{
		{name: "each item runs", commands: "a, b", play: `
tasks: [{command: "{{ item }}", loop: [a, b]}]`},
		{name: "with_items flattens one level", commands: "a, b, c", play: `
tasks: [{command: "{{ item }}", with_items: [[a, b], c]}]`},
		{name: "the condition is evaluated for each item", commands: "a, c", play: `
tasks: [{command: "{{ item }}", loop: [a, b, c], when: item != 'b'}]`},
		{name: "a failed item does not stop the others", commands: "false, b", failure: "One or more items failed", play: `
tasks: [{command: "{{ item }}", loop: ["false", b]}, command: after]`},
		{name: "an empty loop is skipped", commands: "skipped True", play: `
tasks: [{command: never, loop: [], register: r}, command: "skipped {{ r.skipped }}"]`},
		{name: "register holds every item", commands: "a, b, a+b True", play: `
tasks:
- {command: "{{ item }}", loop: [a, b], register: r}
- command: "{{ r.results | map(attribute='stdout') | join('+') }} {{ r.changed }}"`},
		{name: "loop_control names the variables", commands: "0 a False, 1 b True", play: `
tasks:
- command: "{{ i }} {{ letter }} {{ ansible_loop.last }}"
  loop: [a, b]
  loop_control: {loop_var: letter, index_var: i, extended: true}`},
		{name: "break_when ends the loop", commands: "a, b", play: `
tasks: [{command: "{{ item }}", loop: [a, b, c], loop_control: {break_when: item == 'b'}}]`},
		{name: "an item sees what earlier ones have set", commands: "sum 6", play: `
tasks:
- {set_fact: {sum: "{{ sum | default(0) + item }}"}, loop: [1, 2, 3]}
- command: sum {{ sum }}`},
		{name: "the item ends with its loop", commands: "a, gone", play: `
tasks: [{command: "{{ item }}", loop: [a]}, command: "{{ item | default('gone') }}"]`},
		{name: "a loop needs a list", failure: "must resolve to a 'list'", play: `
tasks: [{command: "{{ item }}", loop: "{{ 'text' }}"}]`},
	})
}

func TestRetries(t *testing.T) {
	runCases(t, []playCase{
		{name: "until ends the tries", commands: "try, try, attempts 2", play: `
tasks:
- {command: try, register: r, until: r.attempts == 2, retries: 5, delay: 0}
- command: attempts {{ r.attempts }}`},
		{name: "until has three retries by default", commands: "try, try, try, try, True 3", play: `
tasks:
- {command: try, register: r, until: false, delay: 0, ignore_errors: true}
- command: "{{ r.failed }} {{ r.attempts }}"`},
		{name: "retries alone repeats a failure", commands: "false, false, false", failure: nonZero, play: `
tasks: [{command: "false", retries: 2, delay: 0}]`},
		{name: "retries alone does not repeat a success", commands: "try", play: `
tasks: [{command: try, retries: 2, delay: 0}]`},
		{name: "each item has tries of its own", commands: "a, a, b, b", play: `
tasks: [{command: "{{ item }}", loop: [a, b], register: r, until: r.attempts == 2, delay: 0}]`},
		{name: "failed_when overrules the module", commands: "false, after", play: `
tasks: [{command: "false", register: r, failed_when: r.rc > 1, retries: 2, delay: 0}, command: after]`},
	})
}

func TestAModulesResultIsNeverRendered(t *testing.T) {
	host := publishPlay(t, `tasks: [{ping: , register: r}, command: "{{ r.ping }}"]`).Host("web1")
	host.Answer = func(*module.Call, module.Host) *module.Result {
		return new(module.Result).Set("ping", value.Str("{{ 6 * 7 }}"))
	}

	host.Run()

	inprocess.Same(t, "the commands", host.Commands, []string{"{{ 6 * 7 }}"})
}
