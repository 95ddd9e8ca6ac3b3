package standing

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/protocol/wire"
)

const (
	memoryOfH1  = "state/h1/assignments/site/state/memory"
	journalOfH1 = "state/h1/assignments/site/state/journal"
)

// mendable fails after its change, until the file "mended" exists.
const mendable = `
- name: Web
  hosts: h1
  gather_facts: false
  tasks:
    - {copy: {dest: $FLEET/conf, content: new}, register: conf, notify: restart}
    - {name: Check, command: test -e $FLEET/mended, changed_when: false}
  handlers:
    - {name: restart, shell: echo restarted >> $FLEET/log}
`

// checked has a check that fails, and that later runs skip.
var checked = strings.Replace(mendable, "changed_when: false", "when: conf is changed", 1)

// failOnce publishes a playbook to h1, whose first run fails.
func failOnce(t *testing.T, playbook string, flags ...string) site {
	s := newSite(t, "-- site.yml --"+playbook, "h1")
	s.publish(flags...).Expect(0)
	s.Agent("h1", "run").Expect(2)
	return s
}

// wantShown wants each view of h1 to tell of a pending handler.
func (s site) wantShown(words, state string) {
	s.t.Helper()
	field := `"state": "` + state + `"`
	s.Agent("h1", "status").Expect(0, words)
	s.Agent("h1", "status", "--json").Expect(0, `"pending_handlers"`, field)
	for _, view := range []string{"hosts", "recap"} {
		s.Controller(view).Expect(0, words)
		s.Controller(view, "--json").Expect(0, `"pending_handlers"`, field)
	}
}

// wantSettled wants a further run to leave the log as given, and h1 with no pending handler.
func (s site) wantSettled(log string) {
	s.t.Helper()
	s.Agent("h1", "run").Expect(0)
	s.wantFile("log", log)
	shown := s.Controller("recap", "--json", "--exit-code").Expect(0).Stdout + s.Agent("h1", "status", "--json").Expect(0).Stdout
	if strings.Contains(shown, "pending_handlers") {
		s.t.Fatalf("a handler is still pending:\n%s", shown)
	}
}

func TestAPendingHandlerOfTheSecondOfTwoPlaysWithOneName(t *testing.T) {
	s := failOnce(t, "\n- {name: Web, hosts: h1, gather_facts: false, tasks: [ping: ]}"+mendable)
	s.touch("mended")

	s.wantSettled("restarted\n")
	s.wantSettled("restarted\n")
}

func TestAPendingHandlerSurvivesARenamedPlay(t *testing.T) {
	s := failOnce(t, mendable)
	s.touch("mended")

	s.edit("name: Web", "name: Web servers")

	s.wantSettled("restarted\n")
}

func TestAPendingHandlerWaitsForTheCheckThatFailed(t *testing.T) {
	s := failOnce(t, checked)

	s.Agent("h1", "run").Expect(0, "waits until the task")

	s.wantFile("log", "")
	s.wantShown(`handler "restart" waits until the task "Check" has passed`, "waiting")
	s.Controller("hosts", "--state", "held").Expect(0, "h1")
	s.Controller("recap", "--exit-code").Expect(4)

	s.touch("mended")
	s.edit("when: conf is changed", "changed_when: false")
	s.wantSettled("restarted\n")
}

func TestAHandlerThatIsGoneIsReported(t *testing.T) {
	s := failOnce(t, mendable)
	s.touch("mended")
	s.edit("name: restart", "name: reload")

	s.Agent("h1", "run").Expect(0)

	s.wantShown(`handler "restart" has not run, and is gone from the release`, "gone")
	s.Controller("handlers", "drop", "h1", "restart").Expect(0)
	s.wantSettled("")
}

func TestAnOperatorHasPendingHandlersRunOrDropped(t *testing.T) {
	for verb, log := range map[string]string{"run": "restarted\n", "drop": ""} {
		t.Run(verb+" from the controller", func(t *testing.T) {
			s := failOnce(t, checked)
			s.Controller("handlers", verb, "all", "other").Expect(1, "cannot find such a pending handler")

			s.Controller("handlers", verb, "all").Expect(0, "h1")

			s.wantSettled(log)
			// The decision was about one change, and not about the next.
			s.remove("conf")
			s.Agent("h1", "run").Expect(2)
			s.Agent("h1", "run").Expect(0, "waits until the task")
			s.wantFile("log", log)
		})
		t.Run(verb+" on the host", func(t *testing.T) {
			s := failOnce(t, checked, "--every", "24h")
			s.Agent("h1", "handlers", verb, "other").Expect(1, "cannot find such a pending handler")

			s.Agent("h1", "handlers", verb, "restart").Expect(0)

			s.Agent("h1", "run").Expect(0)
			s.Agent("h1", "run").Expect(0, "is next due")
			s.wantFile("log", log)
			if shown := s.Controller("hosts").Expect(0).Stdout; strings.Contains(shown, "restart") {
				t.Fatalf("the handler is still pending:\n%s", shown)
			}
		})
	}
}

func TestAnOrderedHandlerRunsThoughTheCheckStillFails(t *testing.T) {
	s := failOnce(t, mendable)
	s.Controller("handlers", "run", "h1").Expect(0)

	s.Agent("h1", "run").Expect(2)
	s.Agent("h1", "run").Expect(2)

	s.wantFile("log", "restarted\n")
}

func TestALostRecordOfPendingHandlersIsReported(t *testing.T) {
	for name, spoil := range map[string]func(site){
		"removed": func(s site) { s.remove(memoryOfH1) },
		"emptied": func(s site) { s.touch(memoryOfH1) },
		"altered": func(s site) {
			data := []byte(s.Read(memoryOfH1))
			data[len(data)-1]++
			rig.WriteFiles(s.t, s.Dir, map[string]string{memoryOfH1: string(data)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := failOnce(t, mendable)
			s.touch("mended")
			spoil(s)

			s.Agent("h1", "run").Expect(0)
			s.Agent("h1", "run").Expect(0)

			s.wantFile("log", "")
			s.wantShown(`handler "restart" has not run, and its record was lost or damaged`, "lost")
			s.Controller("handlers", "run", "h1").Expect(0)
			s.wantSettled("restarted\n")
		})
	}
}

// stalling waits after its change, while the file "stall" exists.
var stalling = strings.Replace(mendable, "command: test -e $FLEET/mended",
	`shell: "touch $FLEET/began; for i in $(seq 500); do test -e $FLEET/stall && sleep 0.02; done; true"`, 1)

// killOnce publishes a playbook to h1, whose agent is killed after the change.
func killOnce(t *testing.T, playbook string) site {
	s := newSite(t, "-- site.yml --"+playbook, "h1")
	s.touch("stall")
	s.publish().Expect(0)
	run := s.Agent("h1", "run")
	rig.Await(t, "the check begins", func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "began"))
		return err == nil
	})
	run.Kill()
	s.remove("stall")
	return s
}

func TestAfterAKillAHandlerWaitsForNoTask(t *testing.T) {
	s := killOnce(t, stalling)
	s.Agent("h1", "status").Expect(0, `handler "restart" runs when a run next comes to its flush`)
	s.edit("changed_when: false", "when: conf is changed")

	s.Agent("h1", "run").Wait()

	s.wantFile("log", "restarted\n")
	s.wantSettled("restarted\n")
}

func TestAKilledTaskCountsAsChangedForItsHandler(t *testing.T) {
	s := killOnce(t, `
- hosts: h1
  gather_facts: false
  tasks:
    - {shell: touch $FLEET/began; sleep 5, args: {creates: $FLEET/began}, register: made, notify: restart}
  handlers:
    - {name: restart, shell: echo restarted >> $FLEET/log, when: made is changed}
`)

	s.Agent("h1", "run").Wait()

	s.wantSettled("restarted\n")
}

func TestAHandlerOfAKilledRunCanBeDropped(t *testing.T) {
	s := killOnce(t, stalling)

	s.Agent("h1", "handlers", "drop").Expect(0)

	s.Agent("h1", "run").Wait()
	s.wantSettled("")
}

func TestADamagedJournalIsReported(t *testing.T) {
	s := killOnce(t, stalling)
	s.touch(journalOfH1)

	s.Agent("h1", "run").Wait()

	s.wantShown("the record of pending handlers was lost or damaged", "lost")
	s.Agent("h1", "handlers", "drop").Expect(0)
	s.wantSettled("")
}

func TestAPendingHandlerKeepsItsVariablesSealed(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - {shell: "echo hunter$((1 + 1)); touch $FLEET/made", args: {creates: $FLEET/made}, register: made, notify: install, no_log: true}
    - command: test -e $FLEET/mended
  handlers:
    - {listen: install, template: {src: token.j2, dest: $FLEET/token}, when: made is changed, no_log: true}
    - {listen: install, shell: "echo $AGENT {{ made.stdout }} >> $FLEET/log", delegate_to: h2, no_log: true}
-- token.j2 --
{{ made.stdout }}
`, "h1", "h2")
	s.publish().Expect(0)
	s.Agent("h2", "watch")
	s.Agent("h1", "run").Expect(2)
	// A file may vanish while the controller and h2 are at work.
	_ = filepath.WalkDir(filepath.Join(s.Dir, "state"), func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "hunter2") {
			t.Errorf("%s holds the secret", path)
		}
		return nil
	})
	s.touch("mended")
	s.publish().Expect(0)

	s.Agent("h1", "run").Expect(0)

	s.wantFile("token", "hunter2\n")
	s.wantFile("log", "h2 hunter2\n")
}

func TestAPendingHandlerOfTheFirstFormatRuns(t *testing.T) {
	s := failOnce(t, "\n- {hosts: h1, gather_facts: false, tasks: [ping: ]}"+mendable)
	handler := map[int]any{1: "Web", 2: 1, 3: "restart"}
	data, err := wire.Format{Name: "run-memory", Version: 1}.Marshal(map[int]any{1: []any{handler}, 2: 1})
	if err != nil {
		t.Fatal(err)
	}
	rig.WriteFiles(t, s.Dir, map[string]string{memoryOfH1: string(data)})
	s.touch("mended")

	s.wantSettled("restarted\n")
}
