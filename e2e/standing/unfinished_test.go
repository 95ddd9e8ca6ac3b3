package standing

import (
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
)

// Each of these playbooks changes conf, and fails once, while the file "mended" is missing.
const (
	changing = "{copy: {dest: $FLEET/conf, content: new}, register: conf, notify: restart}"
	flaky    = "{name: Flaky, command: test -e $FLEET/mended, changed_when: false}"
	restart  = "name: restart, shell: echo restarted >> $FLEET/log"
)

func playOf(tasks, handler string) string {
	return "\n- {hosts: h1, gather_facts: false, tasks: [" + tasks + "], handlers: [{" + handler + "}]}\n"
}

func TestTheCheckThatAFailedRunNeverCameToRunsBeforeTheHandler(t *testing.T) {
	s := failOnce(t, playOf(changing+", "+flaky+", {name: Check, command: 'false', when: conf is changed}", restart))
	s.touch("mended")

	s.Agent("h1", "run").Expect(2)
	s.Agent("h1", "run").Expect(0, "Check")

	s.wantFile("log", "")
}

func TestTheCheckThatAKillHasInterruptedRunsAgain(t *testing.T) {
	check := "{name: Check, shell: 'touch $FLEET/began; until test -e $FLEET/go; do sleep 0.02; done; false', when: conf is changed}"
	s := newSite(t, "-- site.yml --"+playOf(changing+", "+check, restart), "h1")
	s.publish().Expect(0)
	run := s.Agent("h1", "run")
	rig.Await(t, "the check has begun", func() bool { return s.exists("began") })
	run.Kill()
	s.touch("go")

	for range 3 {
		s.Agent("h1", "run").Wait()
	}

	s.wantFile("log", "")
	s.wantShown("Check", "waiting")
}

func TestAnAssertOnASkippedCheckHasNotPassed(t *testing.T) {
	check := "{command: 'false', when: conf is changed, register: check, ignore_errors: true}, {name: Judge, assert: {that: check is not failed}}"
	s := failOnce(t, playOf(changing+", "+check, restart))

	s.Agent("h1", "run").Expect(0)

	s.wantFile("log", "")
	s.wantShown("Judge", "waiting")
}

func TestTheCheckOfOneItemDoesNotStandForAnother(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks: [{include_tasks: one.yml, loop: [a, b]}]
  handlers: [{name: restart a, shell: echo a >> $FLEET/log}, {name: restart b, shell: echo b >> $FLEET/log}]
-- one.yml --
- {copy: {src: "$FLEET/new-{{ item }}", remote_src: true, dest: "$FLEET/{{ item }}"}, register: conf, notify: "restart {{ item }}"}
- {name: Check, command: "grep -q good $FLEET/{{ item }}", when: conf is changed}
`, "h1")
	rig.WriteFiles(t, s.Dir, map[string]string{"new-a": "good", "a": "good", "new-b": "broken"})
	s.publish().Expect(0)
	s.Agent("h1", "run").Expect(2)

	rig.WriteFiles(t, s.Dir, map[string]string{"new-a": "good again"})
	s.Agent("h1", "run").Expect(0)
	s.wantFile("log", "a\n")

	s.Write("-- site.yml --\n" + strings.Replace(s.Read("case/site.yml"), "[a, b]", "[a]", 1))
	s.publish().Expect(0)
	s.Agent("h1", "run").Expect(0)
	s.wantFile("log", "a\nb\n")
}

func TestAPendingHandlerSeesWhatRestsOnItsChange(t *testing.T) {
	for name, playbook := range map[string]string{
		"hostvars":       playOf(changing+", "+flaky, restart+", when: 'hostvars[inventory_hostname].conf is changed'"),
		"a later fact":   playOf(changing+", "+flaky+", {set_fact: {need: '{{ conf.changed }}'}}", restart+", when: need"),
		"a skipped role": playOf("{stat: {path: $FLEET/conf}, register: old}, {include_role: {name: app}, when: not old.stat.exists}, "+flaky, "name: other, ping: ") + roleApp,
	} {
		t.Run(name, func(t *testing.T) {
			s := failOnce(t, playbook)
			s.touch("mended")

			s.runInTurn(0, "h1", "h1")

			s.wantFile("log", "restarted\n")
		})
	}
}

const roleApp = "-- roles/app/tasks/main.yml --\n- " + changing + "\n-- roles/app/handlers/main.yml --\n- {" + restart + "}\n"

func TestAListOfWhatIsToBeRestartedDoesNotShrink(t *testing.T) {
	tasks := `{copy: {dest: "$FLEET/{{ item }}", content: new}, loop: [a, b], register: conf, notify: restart}, ` +
		`{set_fact: {changed: "{{ conf.results | select('changed') | map(attribute='item') }}"}}, ` + flaky
	s := failOnce(t, playOf(tasks, `name: restart, shell: "echo {{ item }} >> $FLEET/log", loop: "{{ changed }}"`))
	s.touch("mended")
	s.remove("b")

	s.runInTurn(0, "h1", "h1")

	s.wantFile("log", "a\nb\n")
}

func TestAPendingHandlerOutlastsTheLossOfItsAssignment(t *testing.T) {
	s := failOnce(t, mendable)
	s.Controller("retire", "site", "h1").Expect(0)
	s.Agent("h1", "run").Expect(0, `the handler "restart" of site has not run`)
	s.touch("mended")

	s.publish().Expect(0)
	s.Agent("h1", "run").Expect(0)

	s.wantFile("log", "restarted\n")
}

func TestSkippingTheTaskThatFailedDoesNotLiftAHalt(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  serial: 1
  max_fail_percentage: 0
  tasks:
    - {copy: {src: $FLEET/latest, remote_src: true, dest: "$FLEET/installed-{{ inventory_hostname }}"}, register: build}
    - {command: "grep -qv faulty $FLEET/installed-{{ inventory_hostname }}", when: build is changed}
`, "h1", "h2")
	s.offer("first")
	s.publish().Expect(0)
	s.runInTurn(0, "h1", "h2")

	s.offer("faulty")
	s.runInTurn(2, "h1")
	s.Agent("h1", "run").Expect(0, "still counts against the play's failure limit")
	s.runInTurn(4, "h2")
	s.wantInstalled("first", "h2")

	s.offer("mended")
	s.runInTurn(0, "h1", "h2")
	s.wantInstalled("mended", "h1", "h2")
}

func TestATaskThatTakesLongerThanWaitForLosesNoHost(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- {hosts: all, gather_facts: false, serial: 1, max_fail_percentage: 0, tasks: [command: sleep 3, ping: ]}
`, "h1", "h2")
	s.publish("--wait-for", "2s").Expect(0)

	for _, run := range s.RunAll("h1", "h2") {
		run.Expect(0)
	}

	s.wantNoHalt()
}

func TestAHostThatWasGivenUpEndsTheHaltByComingBack(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  serial: 1
  max_fail_percentage: 0
  tasks:
    - shell: touch $FLEET/began; until test -e $FLEET/go; do sleep 0.02; done
    - ping:
`, "h1", "h2")
	s.publish("--wait-for", "1s").Expect(0)
	first := s.Agent("h1", "run")
	rig.Await(t, "h1 is in the play", func() bool { return s.exists("began") })
	s.signal(first, syscall.SIGSTOP)
	s.Agent("h2", "run").Expect(4)
	s.touch("go")
	s.signal(first, syscall.SIGCONT)
	first.Wait()

	s.runInTurn(0, "h1", "h2")
	s.wantNoHalt()
}

func (s site) signal(p *rig.Process, signal syscall.Signal) {
	s.t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}
