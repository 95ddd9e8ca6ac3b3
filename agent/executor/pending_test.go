package executor_test

import (
	"fmt"
	"strings"
	"testing"

	"krikri/agent/executor"
	"krikri/controller/project"
	"krikri/e2e/inprocess"
)

func namesOf(pending []executor.PendingHandler) (names []string) {
	for _, h := range pending {
		names = append(names, h.Name)
	}
	return names
}

// Each case runs a playbook several times, with the variable n counting from 1. A run may first
// edit the playbook, as "OLD => NEW | COMMANDS". FLAKY is a command that fails in the first run.
func TestPendingHandlersOverSeveralRuns(t *testing.T) {
	const (
		change  = "{command: change, register: conf, changed_when: n == 1, notify: h}, "
		handler = "handlers: [{name: h, command: h}]"
		check   = "{name: check, command: FLAKY, when: conf is changed}"
	)
	for name, c := range map[string]struct {
		plays, runs []string
		pending     []string
	}{
		"two plays have one name": {
			plays: []string{"tasks: [command: one], handlers: [{name: h, command: other}]", "tasks: [" + change + "command: FLAKY], " + handler},
			runs:  []string{"one, change, false", "one, change, fine, h", "one, change, fine"},
		},
		"the play is renamed": {
			plays: []string{"name: old, tasks: [" + change + "command: FLAKY], " + handler},
			runs:  []string{"change, false", "name: old => name: new | change, fine, h"},
		},
		"a skipped check has not passed": {
			plays:   []string{"tasks: [" + change + check + "], " + handler},
			runs:    []string{"change, false", "change", "name: check => name: renamed | change"},
			pending: []string{"h"},
		},
		"the check runs at last": {
			plays: []string{"tasks: [" + change + check + "], " + handler},
			runs:  []string{"change, false", "change", "when: conf is changed => when: true | change, fine, h"},
		},
		"the check leaves the playbook": {
			plays: []string{"tasks: [" + change + check + "], " + handler},
			runs:  []string{"change, false", check + " => ping: | change, h"},
		},
		"the handler leaves the playbook, and comes back": {
			plays: []string{"tasks: [" + change + "command: FLAKY], " + handler},
			runs:  []string{"change, false", "name: h => name: x | change, fine", "name: x => name: h | change, fine, h"},
		},
		"a rescue fails after the check": {
			plays: []string{"tasks: [" + change + "{block: [command: FLAKY], rescue: [fail: ]}], " + handler},
			runs:  []string{"change, false", "change, fine, h"},
		},
		"a fail passes by being skipped": {
			plays: []string{"tasks: [" + change + "{fail: , when: n == 1}], " + handler},
			runs:  []string{"change", "change, h"},
		},
		"but not if it asks what has changed": {
			plays:   []string{"tasks: [" + change + "{fail: , when: conf.changed}], " + handler},
			runs:    []string{"change", "change"},
			pending: []string{"h"},
		},
		"it is due at flush_handlers": {
			plays: []string{"tasks: [meta: flush_handlers, " + change + "command: FLAKY, meta: flush_handlers, command: use], " + handler},
			runs:  []string{"change, false", "change, fine, h, use"},
		},
		"it keeps its variables, also for a handler that it notifies": {
			plays: []string{"tasks: [" + change + "{set_fact: {at: '{{ n }}'}}, command: FLAKY], " +
				"handlers: [{name: h, command: 'h{{ at }}', when: conf is changed, notify: g}, {name: g, command: g, when: conf is changed}]"},
			runs: []string{"change, false", "change, fine, h1, g", "change, fine"},
		},
		"the changed items of two runs are joined": {
			plays: []string{"tasks: [{command: c, loop: [1, 2, 3], register: all, changed_when: item == n, notify: h}, command: FLAKY], " +
				"handlers: [{name: h, command: 'h{{ item.item }}', loop: '{{ all.results }}', when: item is changed}]"},
			runs: []string{"c, c, c, false", "c, c, c, fine, h1, h2", "c, c, c, fine, h3"},
		},
		"a loop fails after a change": {
			plays: []string{"tasks: [{command: '{{ item }}', loop: [a, FLAKY], changed_when: n == 1, notify: h}], " + handler},
			runs:  []string{"a, false", "a, fine, h"},
		},
		"a listener that has run does not run again": {
			plays: []string{"tasks: [" + change + "], handlers: [{command: one, listen: h}, {command: FLAKY, listen: h}]"},
			runs:  []string{"change, one, false", "change, fine", "change"},
		},
		"a task that a handler includes fails": {
			plays: []string{"tasks: [" + change + "], handlers: [{name: h, include_tasks: flaky.yml}]"},
			runs:  []string{"change, false", "change, fine", "change"},
		},
		"force_handlers leaves none": {
			plays: []string{"force_handlers: true, tasks: [" + change + "command: FLAKY], " + handler},
			runs:  []string{"change, false, h", "change, fine"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			const flaky = `"{{ 'false' if n == 1 else 'fine' }}"`
			var playbook string
			for _, play := range c.plays {
				playbook += "- {hosts: all, gather_facts: false, " + play + "}\n"
			}
			backlog := &executor.HandlerList{}
			for i, commands := range c.runs {
				if edit, rest, isEdited := strings.Cut(commands, " | "); isEdited {
					from, to, _ := strings.Cut(edit, " => ")
					playbook = strings.Replace(playbook, from, to+" ", 1)
					commands = rest
				}
				files := strings.ReplaceAll("-- site.yml --\n"+playbook+"-- flaky.yml --\n- command: FLAKY\n", "FLAKY", flaky)
				flags := project.Flags{Extra: []string{fmt.Sprintf("{n: %d}", i+1)}}
				host := inprocess.Publish(t, inprocess.Project{Files: files, Flags: flags}).Host("web1")
				host.Config.Backlog = backlog

				host.Run()

				host.WantCommands(commands)
			}
			inprocess.Same(t, "the pending handlers", namesOf(*backlog), c.pending)
		})
	}
}
