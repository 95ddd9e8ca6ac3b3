package live

import (
	"context"
	"strings"
	"testing"

	"krikri/controller/gates"
	"krikri/controller/gates/live/prompt"
	"krikri/internal/terminal/keyboard"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// typist is a terminal at which the test types. It notes each prompt.
type typist struct {
	lines []string
	// prompts is safe to read once the run has ended.
	prompts []string
}

func (t *typist) Ask(_ context.Context, q keyboard.Question) (string, error) {
	t.prompts = append(t.prompts, q.Prompt)
	if len(t.lines) == 0 {
		return "", keyboard.ErrCtrlC
	}
	line := t.lines[0]
	t.lines = t.lines[1:]
	return line, nil
}

// taskID returns the ID of the first play's task of a name.
func (s *testRun) taskID(name string) int {
	for _, task := range s.project.Playbook.Plays[0].Tasks() {
		if task.Name.Value != nil && value.Text(task.Name.Value) == name {
			return task.ID
		}
	}
	s.t.Fatalf("there is no task %s", name)
	return 0
}

func (a *agent) prompt(at int, task string, question gate.Prompt) *agent {
	banner := gate.News{Events: []event.Event{{Task: &event.Task{Name: task}}}}
	return a.send(gate.Request{At: gate.Position{at}, News: banner, Question: &question})
}

var prompting = playOf(`tasks: [
  {name: ask, pause: {prompt: Sure}}, {name: computed, pause: {prompt: "{{ text }}"}}, {name: timed, pause: {seconds: 5}}, {name: ping, ping: },
  {debugger: on_failed, block: [{name: debugged, ping: }, {name: never, ping: , debugger: never}]}]`)

func TestAHostPromptsOnlyAsItsTaskDoes(t *testing.T) {
	sure := &gate.Pause{Text: "Sure"}
	for name, c := range map[string]struct {
		in, names string
		at        int
		question  gate.Prompt
		shown     string
	}{
		"a pause":               {"ask", "ask", 1, gate.Prompt{Pause: sure}, "[ask]\nSure:\n"},
		"a computed text":       {"computed", "computed", 1, gate.Prompt{Pause: &gate.Pause{Text: "\x1b[2J\r"}}, "[computed]\n<U+001B>[2J<U+000D>:\n"},
		"the debugger":          {"debugged", "debugged", 1, gate.Prompt{Debug: &gate.Debug{}}, "[a] TASK: debugged (debug)> "},
		"another text":          {"ask", "ask", 1, gate.Prompt{Pause: &gate.Pause{Text: "Vault password"}}, ""},
		"a line at a timed one": {"timed", "timed", 1, gate.Prompt{Pause: &gate.Pause{}}, ""},
		"another task":          {"ping", "ask", 1, gate.Prompt{Pause: sure}, ""},
		"another place":         {"ask", "ask", 2, gate.Prompt{Pause: sure}, ""},
		"no pause":              {"ping", "ping", 1, gate.Prompt{Pause: sure}, ""},
		"no debugger":           {"ping", "ping", 1, gate.Prompt{Debug: &gate.Debug{}}, ""},
		"debugger: never":       {"never", "never", 1, gate.Prompt{Debug: &gate.Debug{}}, ""},
		"nothing":               {"ask", "ask", 1, gate.Prompt{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			terminal := &typist{lines: []string{"c"}}
			s := startAt(t, terminal, "a\n", prompting, "a")
			a := s.enter("a")
			a.reach(1, gate.RunTask{Task: s.taskID(c.in)}, gate.News{}).expect(gate.Go)
			c.question.Task = s.taskID(c.names)
			a.prompt(c.at, c.names, c.question)
			if c.shown == "" {
				if reason := a.expect(gate.Hold).Reason; reason != gates.ErrPrompt.Error() {
					t.Errorf("it is refused because %s", reason)
				}
			} else if typed := a.expect(gate.Go).Typed; typed.Choice != gate.Continue {
				t.Errorf("the answer is %+v", typed)
			}
			wantExit(t, s, 4)
			if got := strings.Join(terminal.prompts, ""); got != c.shown {
				t.Errorf("the terminal shows %q, want %q", got, c.shown)
			}
		})
	}
}

func TestOnlyAReleaseThatMayPromptNeedsANewAgent(t *testing.T) {
	for name, c := range map[string]struct {
		terminal prompt.Terminal
		playbook string
		want     bool
	}{
		"a prompt":           {&typist{}, playOf("tasks: [pause: ]"), true},
		"the debugger":       {&typist{}, playOf("strategy: debug, tasks: [ping: ]"), true},
		"no terminal":        {nil, prompting, false},
		"a timed pause":      {&typist{}, playOf("tasks: [pause: {seconds: 1}]"), false},
		"a prompt elsewhere": {&typist{}, pings + "- {hosts: localhost, tasks: [pause: ]}\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := startAt(t, c.terminal, "a\n", c.playbook, "a")
			s.enter("a")
			wantExit(t, s, 4)
			if len(s.shares) != 1 || s.shares[0].UsesControl != c.want {
				t.Errorf("want one share whose UsesControl is %v, got %+v", c.want, s.shares)
			}
		})
	}
}

func TestWithNoTerminalAPromptIsRefused(t *testing.T) {
	s := start(t, "a\n", prompting, "a")
	a := s.enter("a")
	id := s.taskID("ask")
	a.reach(1, gate.RunTask{Task: id}, gate.News{}).expect(gate.Go)
	a.prompt(1, "ask", gate.Prompt{Task: id, Pause: &gate.Pause{Text: "Sure"}}).expect(gate.Hold)
	wantExit(t, s, 4)
}

func TestTheDebuggerOpensInInventoryOrderAndSendsOnlyData(t *testing.T) {
	terminal := &typist{lines: []string{"c", "p task_vars.x", "task.args['list'][0] = '{{ 1 }}'", "task.args['list'][7] = 1", "r"}}
	s := startAt(t, terminal, twoHosts, prompting, "a", "b")
	a, b := s.enter("a"), s.enter("b")
	id := s.taskID("debugged")
	b.reach(1, gate.RunTask{Task: id}, gate.News{})
	a.reach(1, gate.RunTask{Task: id}, gate.News{}).expect(gate.Go)
	b.expect(gate.Go)
	stop := &gate.Debug{Args: value.NewDict().Set("list", value.NewList(value.Int(0))), Vars: set("x").Set}
	b.prompt(1, "debugged", gate.Prompt{Task: id, Debug: stop}).expectNothing()
	a.prompt(1, "debugged", gate.Prompt{Task: id, Debug: stop}).expect(gate.Go)
	b.expectNothing()
	a.reach(2, gate.RunTask{}, gate.News{})
	typed := b.expect(gate.Go).Typed
	if typed.Choice != gate.Redo || len(typed.ArgEdits) != 1 {
		t.Fatalf("the answer is %+v", typed)
	}
	edited, err := typed.ArgEdits[0].Apply(stop.Args)
	if err != nil || value.Repr(edited) != "{'list': ['{{ 1 }}']}" || value.HasTemplate(edited) {
		t.Errorf("the arguments become %s: %v", value.Repr(edited), err)
	}
	wantExit(t, s, 4)
	shown := strings.Join(terminal.prompts, "")
	if !strings.Contains(shown, "'{{ 1 }}'\n[b]") || !strings.Contains(shown, "***a list of 1 items has no such index") {
		t.Errorf("the terminal shows %q", shown)
	}
}

func TestOnlyForksOfTheLocalHostsRunAtOnce(t *testing.T) {
	s := start(t, "h[1:6]\nfar\n", pings, "far")
	var agents []*agent
	for _, name := range []string{"h1", "h2", "h3", "h4", "h5", "h6", "far"} {
		agents = append(agents, s.enter(name))
	}
	for _, a := range agents {
		a.reach(1, gate.RunTask{}, gate.News{})
	}
	sixth := agents[5]
	for _, a := range agents {
		if a != sixth {
			a.expect(gate.Go)
		}
	}
	agents[6].reach(2, gate.RunTask{}, gate.News{})
	sixth.expectNothing()
	agents[2].reach(2, gate.RunTask{}, gate.News{})
	sixth.expect(gate.Go)
	wantExit(t, s, 4)
}
