package executor_test

import (
	"testing"

	"krikri/agent/executor"
	"krikri/controller/project"
	"krikri/e2e/inprocess"
	"krikri/protocol/module"
)

const twoHandlers = `
handlers:
- {name: one, command: one, listen: both}
- {name: two, command: two, listen: both}`

func TestHandlers(t *testing.T) {
	runCases(t, []playCase{
		{name: "each runs once, in the order of definition", commands: "a, b, one, two", play: twoHandlers + `
tasks: [{command: a, notify: [two, one]}, {command: b, notify: two}]`},
		{name: "only a change notifies", commands: "a", play: twoHandlers + `
tasks: [{command: a, notify: one, changed_when: false}]`},
		{name: "a topic notifies all its listeners", commands: "a, one, two", play: twoHandlers + `
tasks: [{command: a, notify: both}]`},
		{name: "each section of the play has a flush", commands: "pre, one, task, one, post, one", play: twoHandlers + `
pre_tasks: [{command: pre, notify: one}]
tasks: [{command: task, notify: one}]
post_tasks: [{command: post, notify: one}]`},
		{name: "flush_handlers runs them early", commands: "a, one, b", play: twoHandlers + `
tasks: [{command: a, notify: one}, meta: flush_handlers, command: b]`},
		{name: "a handler can notify a later one", commands: "a, one, two", play: `
tasks: [{command: a, notify: one}]
handlers: [{name: one, command: one, notify: two}, {name: two, command: two}]`},
		{name: "a failed host runs none", commands: "a, false", failure: nonZero, play: twoHandlers + `
tasks: [{command: a, notify: one}, command: "false"]`},
		{name: "force_handlers runs them on a failed host", commands: "a, false, one", failure: nonZero, play: twoHandlers + `
force_handlers: true
tasks: [{command: a, notify: one}, command: "false"]`},
		{name: "a rescued host runs them", commands: "a, false, rescue, one", play: twoHandlers + `
tasks: [{block: [{command: a, notify: one}, command: "false"], rescue: [command: rescue]}]`},
	})
}

// configure changes a file only in its first run, and a later task fails in that run too.
const configure = `
name: web
pre_tasks: [command: pre]
tasks:
- {command: configure, notify: restart, changed_when: first}
- command: "{{ 'false' if first else 'fine' }}"
post_tasks: [command: post]
handlers: [{name: restart, command: restart}]`

// configureHost returns a host that runs configure with the given backlog.
func configureHost(t *testing.T, flags project.Flags, backlog executor.Backlog) *inprocess.Host {
	t.Helper()
	host := inprocess.Publish(t, inprocess.Project{Files: inprocess.OnePlay(configure), Flags: flags}).Host("web1")
	host.Config.Backlog = backlog
	return host
}

func TestAPendingHandlerRunsAtItsFlushInTheNextRun(t *testing.T) {
	backlog := &executor.HandlerList{}
	first := configureHost(t, project.Flags{Extra: []string{"{first: true}"}}, backlog)

	summary := first.Run()

	first.WantCommands("pre, configure, false")
	inprocess.Same(t, "the pending handlers", namesOf(summary.PendingHandlers), []string{"restart"})

	second := configureHost(t, project.Flags{Extra: []string{"{first: false}"}}, backlog)

	summary = second.Run()

	second.WantCommands("pre, configure, fine, restart, post")
	inprocess.Same(t, "the pending handlers", namesOf(summary.PendingHandlers), nil)
}

func TestWhichPendingHandlersStay(t *testing.T) {
	for name, c := range map[string]struct {
		pending executor.PendingHandler
		check   bool
		stays   bool
	}{
		"that of another play stays":       {pending: executor.PendingHandler{Play: "db", Name: "restart"}, stays: true},
		"a dry run leaves it":              {pending: executor.PendingHandler{Play: "web", Name: "restart"}, check: true, stays: true},
		"one that the play has lost stays": {pending: executor.PendingHandler{Play: "web", Name: "reload"}, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			host := configureHost(t, project.Flags{Extra: []string{"{first: false}"}, Check: c.check}, &executor.HandlerList{c.pending})

			summary := host.Run()

			host.WantCommands("pre, configure, fine, post")
			inprocess.Same(t, "whether it is pending", len(summary.PendingHandlers) == 1, c.stays)
		})
	}
}

func TestAFailedHandlerStaysPendingWithThoseAfterIt(t *testing.T) {
	host := publishPlay(t, `
name: web
tasks: [{command: a, notify: [one, two, three]}]
handlers: [{name: one, command: one}, {name: two, command: "false"}, {name: three, command: three}]`).Host("web1")

	summary := host.Run()

	host.WantCommands("a, one, false")
	pending := map[string]bool{}
	for _, handler := range summary.PendingHandlers {
		pending[handler.Name] = true
	}
	inprocess.Same(t, "the pending handlers", pending, map[string]bool{"two": true, "three": true})
}

func TestAHandlerIsPendingFromTheTasksFirstChange(t *testing.T) {
	host := publishPlay(t, "name: web\ntasks: [{command: a, notify: one}]"+twoHandlers).Host("web1")
	host.Config.Journal = &inprocess.Journal{}
	e := executor.New(host.Config)
	var during []executor.PendingHandler
	host.Answer = func(*module.Call, module.Host) *module.Result {
		if len(host.Commands) == 1 {
			during = e.PendingHandlers()
		}
		return nil
	}

	if err := e.Run(t.Context()); err != nil {
		t.Fatal(err)
	}

	inprocess.Same(t, "the pending handlers", namesOf(during), []string{"one"})
}
