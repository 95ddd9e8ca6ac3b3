package executor_test

import (
	"slices"
	"strings"
	"testing"

	"krikri/agent/executor"
	"krikri/e2e/inprocess"
	"krikri/protocol/module"
)

// everyFrame has the run pass through each kind of frame, with variables and a handler to keep.
const everyFrame = `
-- site.yml --
- hosts: all
  tasks:
    - {command: first, register: first, notify: restart}
    - block:
        - {include_role: {name: web, public: true}, loop: [a, b]}
        - command: "false"
      rescue: [command: "rescue {{ ansible_failed_result.rc }}"]
      always: [command: "always {{ port }}"]
  handlers:
    - {name: restart, include_tasks: restart.yml}
- hosts: all
  tasks:
    - {block: [command: "false {{ last }}"], always: [command: "end {{ first.stdout }}"]}
    - command: never
-- restart.yml --
[command: stop, command: start]
-- roles/web/defaults/main.yml --
port: 80
-- roles/web/tasks/main.yml --
- set_fact: {last: "{{ item }}"}
- {command: "role {{ item }}", notify: reload}
-- roles/web/handlers/main.yml --
- {name: reload, command: reload}
`

const everyFramesCommands = "first, role a, role b, false, rescue 1, always 80, stop, start, reload, false b, end first"

func restore(t *testing.T, host *inprocess.Host, states ...[]byte) *executor.Executor {
	t.Helper()
	e, err := executor.Restore(host.Config, states...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestARunThatIsRestoredAfterEveryStepDoesTheSame(t *testing.T) {
	published := inprocess.Publish(t, inprocess.Project{Files: everyFrame})
	unbroken := published.Host("web1")
	want := unbroken.Run()
	unbroken.WantCommands(everyFramesCommands)

	for name, whole := range map[string]bool{"from a whole state": true, "from a chain of changes": false} {
		t.Run(name, func(t *testing.T) {
			host := published.Host("web1")
			host.Config.Journal = inprocess.UnwrittenJournal{}
			e := executor.New(host.Config)
			var states [][]byte
			for range 100 {
				more, err := e.Step(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				if !more {
					break
				}
				if whole {
					states = nil
				}
				state, err := e.State(states == nil)
				if err != nil {
					t.Fatal(err)
				}
				states = append(states, state)
				e = restore(t, host, states...)
			}

			inprocess.Same(t, "the commands", host.Commands, unbroken.Commands)
			inprocess.Same(t, "the recap", e.Summary().Stats, want.Stats)
			inprocess.Same(t, "whether the host has failed", e.Summary().Failed, true)
		})
	}
}

// killedDuring runs a release, and returns what its journal held while a command ran.
func killedDuring(published *inprocess.Published, command string) (states [][]byte) {
	host := published.Host("web1")
	journal := &inprocess.Journal{}
	host.Config.Journal = journal
	host.Answer = func(*module.Call, module.Host) *module.Result {
		if host.Commands[len(host.Commands)-1] == command {
			states = slices.Clone(journal.States)
		}
		return nil
	}
	host.Run()
	return states
}

func TestATaskThatWasCutShortFailsAndIsNotRepeated(t *testing.T) {
	published := publishPlay(t, `
tasks:
- {command: before, register: before}
- block: [command: migrate, command: rest]
  rescue: [command: "rescue {{ before.stdout }}"]
  always: [command: always]`)
	host := published.Host("web1")
	host.Config.Journal = &inprocess.Journal{}

	err := restore(t, host, killedDuring(published, "migrate")...).Run(t.Context())

	inprocess.Same(t, "the error", err, nil)
	host.WantCommands("rescue before, always")
	host.WantFailure("the agent stopped in the middle of this task")
}

func TestAStateThatDoesNotFitIsRefused(t *testing.T) {
	states := killedDuring(inprocess.Publish(t, inprocess.Project{Files: everyFrame}), "role b")
	for name, c := range map[string]struct {
		states [][]byte
		want   string
	}{
		"of another release": {states, "does not fit the release"},
		"cut short":          {[][]byte{states[0][:len(states[0])/2]}, "run-state"},
	} {
		t.Run(name, func(t *testing.T) {
			host := publishPlay(t, "tasks: [command: other]").Host("web1")
			pending := []executor.PendingHandler{{Play: "web", Name: "restart"}}
			host.Config.Backlog.Replace(pending)

			_, err := executor.Restore(host.Config, c.states...)

			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("the error is %v, want one with %q", err, c.want)
			}
			inprocess.Same(t, "the backlog", host.Config.Backlog.Handlers(), pending)
		})
	}
}
