package control

import (
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
)

const approvalProject = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - name: Approve
      pause: {prompt: "About to drop the database"}
    - copy: {content: dropped, dest: "{{ out }}/{{ inventory_hostname }}"}
`

const approvalPrompt = "[Approve]\nAbout to drop the database:\n"

func wantDropped(t *testing.T, f *rig.Fleet, want string) {
	t.Helper()
	if got := f.Read("a") + f.Read("b"); got != want {
		t.Errorf("the hosts have written %q, want %q", got, want)
	}
}

func TestAPauseAsksOnceForTheBatchAndWaits(t *testing.T) {
	onBothKindsOfHost(t, approvalProject, func(t *testing.T, f *rig.Fleet) {
		run := playOnTerminal(t, f).await(approvalPrompt)
		wantDropped(t, f, "")
		screen := run.press("\r").exits(0)
		wantDropped(t, f, "droppeddropped")
		if strings.Count(screen, approvalPrompt) != 1 {
			t.Errorf("want one prompt in:\n%s", screen)
		}
	})
}

func TestAnAbortedPauseStopsEveryHost(t *testing.T) {
	onBothKindsOfHost(t, approvalProject, func(t *testing.T, f *rig.Fleet) {
		run := playOnTerminal(t, f).await(approvalPrompt).press("\x03")
		run.await("Press 'C' to continue the play or 'A' to abort").press("xA")
		run.await(`fatal: [a]: FAILED! => {"changed": false, "msg": "Task failed: user requested abort!"}`).exits(2)
		wantDropped(t, f, "")
	})
}

func TestASignalDoesNotPassAPause(t *testing.T) {
	onBothKindsOfHost(t, approvalProject, func(t *testing.T, f *rig.Fleet) {
		run := playOnTerminal(t, f).await(approvalPrompt)
		if err := run.cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		run.exits(99)
		wantDropped(t, f, "")
	})
}

func TestWithNoTerminalAPauseWarnsAndGoesOn(t *testing.T) {
	onBothKindsOfHost(t, approvalProject, func(t *testing.T, f *rig.Fleet) {
		f.Controller("play", "-i", "inventory", "site.yml").Expect(0, "Not waiting for response to prompt as stdin is not interactive")
		wantDropped(t, f, "droppeddropped")
	})
}

func TestWhatIsTypedAtAPauseIsData(t *testing.T) {
	onBothKindsOfHost(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {odd: "Name\e[2J"}
  tasks:
    - pause: {prompt: "{{ odd }}"}
      register: shown
      run_once: true
    - pause: {prompt: Password, echo: false}
      register: hidden
      run_once: true
      delegate_to: localhost
    - copy: {content: "{{ shown.user_input }}|{{ hidden.user_input }}|{{ hidden.echo }}", dest: "{{ out }}/{{ inventory_hostname }}"}
`, func(t *testing.T, f *rig.Fleet) {
		// What is typed before a prompt does not answer it.
		run := playOnTerminal(t, f).press("early\r")
		run.await("Name<U+001B>[2J:\n").press("{{ 6 * 7 }}x\x7f\r")
		screen := run.await("Password (output is hidden):\n").press("hunter2\r").exits(0)
		if got := f.Read("b"); got != "{{ 6 * 7 }}|hunter2|False" {
			t.Errorf("b has written %q", got)
		}
		if strings.Contains(screen, "hunter2") || strings.Contains(screen, "\x1b") {
			t.Errorf("the terminal shows:\n%q", screen)
		}
	})
}

func TestAHiddenAnswerIsMaskedInReports(t *testing.T) {
	t.Parallel()
	f := watchingPair(t, `
-- site.yml --
- hosts: a
  gather_facts: false
  tasks:
    - pause: {prompt: Name}
      register: shown
    - pause: {prompt: Password, echo: false}
      register: hidden
    - fail: {msg: "{{ shown.user_input }}"}
      ignore_errors: true
    - fail: {msg: "{{ hidden.user_input }}"}
`)
	playOnTerminal(t, f).await("Name:\n").press("alice\r").await("hidden):\n").press("hunter2\r").exits(2)
	report := f.Controller("recap", "a").Wait().String()
	if !strings.Contains(report, "alice") || strings.Contains(report, "hunter2") {
		t.Errorf("want the name and not the password in %s", report)
	}
}

func TestATimedPauseEndsByItselfOrByCtrlC(t *testing.T) {
	onBothKindsOfHost(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - pause: {seconds: 1}
    - pause: {minutes: 60}
    - pause: {prompt: Nobody answers}
      timeout: 1
      ignore_errors: true
    - debug: msg=after
`, func(t *testing.T, f *rig.Fleet) {
		run := playOnTerminal(t, f).await("Pausing for 1 seconds\n").await("ok: [a]")
		run.await("Pausing for 3600 seconds\n(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)\n").press("\x03")
		run.await("Press 'C'").press("c").await("ok: [a]")
		run.await("Nobody answers:").await("Timed out after 1 second(s).").await("ok: [b]").exits(0)
	})
}
