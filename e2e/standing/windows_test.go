package standing

import (
	"strings"
	"testing"
	"time"

	"krikri/e2e/rig"
)

// publishForAWhile publishes with a window that closes soon, and returns a function that waits for that.
func (s site) publishForAWhile(flags ...string) (awaitClosing func()) {
	closing := time.Now().Add(8 * time.Second).Truncate(time.Second)
	s.publish(append(flags, "--not-after", closing.Format(time.RFC3339))...).Expect(0)
	return func() { rig.Await(s.t, "the window has closed", func() bool { return time.Now().After(closing) }) }
}

// stopAndResumeLate kills a run once the file "began" exists, and starts the agent again after the window.
func stopAndResumeLate(t *testing.T, tasks string) (site, *rig.Process) {
	s := newSite(t, `
-- site.yml --
- hosts: h1
  gather_facts: false
  handlers:
    - {name: restart, shell: echo restarted >>$FLEET/log}
  tasks:
    - {copy: {dest: $FLEET/conf, content: new}, notify: restart}`+tasks, "h1")
	awaitClosing := s.publishForAWhile("--once")
	run := s.Agent("h1", "run")
	run.AwaitOutput("TASK [Stall]")
	rig.Await(t, "the run has begun to stall", func() bool { return s.Read("began") != "" })
	run.Kill()
	s.touch("resumed")
	awaitClosing()
	return s, s.Agent("h1", "run")
}

func TestAfterItsWindowAKilledRunOnlyCleansUp(t *testing.T) {
	s, resumed := stopAndResumeLate(t, `
    - block:
        - {name: Stall, shell: echo yes >$FLEET/began; sleep 600}
      rescue:
        - shell: echo rescue >>$FLEET/log
      always:
        - shell: echo always >>$FLEET/log
    - block:
        - {shell: echo late >>$FLEET/log, ignore_errors: true, retries: 3, delay: 600, loop: [1, 2]}
      always:
        - shell: echo never begun >>$FLEET/log
`)

	resumed.Expect(2, "not started, because the run was stopped, and its window closed at")

	s.wantFile("log", "rescue\nalways\nrestarted\n")
	if shown := s.Controller("recap", "--exit-code").Expect(2, "window closed").Stdout; strings.Contains(shown, "PENDING") {
		t.Fatalf("a handler is still pending:\n%s", shown)
	}
}

func TestAfterItsWindowARunWithNoChangeLeftCompletes(t *testing.T) {
	s, resumed := stopAndResumeLate(t, `
    - shell: echo yes >$FLEET/began
    - {name: Stall, wait_for: {path: $FLEET/resumed}}
    - copy: {dest: $FLEET/conf, content: new}
`)

	resumed.Expect(0)

	s.wantFile("log", "restarted\n")
	s.Controller("recap", "--exit-code").Expect(0)
}

func TestAfterItsWindowAHandlerStillWaitsForAFailedCheck(t *testing.T) {
	s, resumed := stopAndResumeLate(t, `
    - block:
        - {name: Check, command: "false"}
      always:
        - {name: Stall, shell: echo yes >$FLEET/began; sleep 600}
`)

	resumed.Expect(2)

	s.wantFile("log", "")
	s.wantShown(`waits until the task "Check" has passed`, "waiting")
}

func TestAReleaseWhoseWindowHasClosedIsNotShownAsConverged(t *testing.T) {
	s := newSite(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [ping: ]}", "h1")
	awaitClosing := s.publishForAWhile()
	s.Agent("h1", "run").Expect(0)

	awaitClosing()

	const words = "so the host no longer applies it"
	s.Controller("recap", "--exit-code").Expect(4, words)
	s.Controller("hosts", "--state", "window_closed").Expect(0, "h1", "window closed", words)
	s.Controller("hosts", "--json").Expect(0, `"state": "window_closed"`)
	s.Agent("h1", "status").Expect(0, "window closed: this host has not applied the release since")
	s.Agent("h1", "status", "--json").Expect(0, `"window_closed"`)
	s.publish().Expect(0)
	s.Agent("h1", "run").Expect(0)
	s.Controller("recap", "--exit-code").Expect(0)
}
