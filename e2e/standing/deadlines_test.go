package standing

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// guarded has a task that hangs, within a block that has both kinds of cleanup.
const guarded = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - block:
        - HANG
        - shell: echo late >>$FLEET/log
      rescue:
        - shell: echo rescue >>$FLEET/log
      always:
        - shell: echo always >>$FLEET/log
    - block:
        - shell: echo later >>$FLEET/log
      always:
        - shell: echo never begun >>$FLEET/log
`

func hanging(task string) string { return strings.Replace(guarded, "HANG", task, 1) }

func TestADeadlineRunsRescueAndAlways(t *testing.T) {
	for name, task := range map[string]string{
		"a command":    "shell: sleep 600",
		"a pause":      "pause: {minutes: 10}",
		"ignored":      "{shell: sleep 600, ignore_errors: true, failed_when: false}",
		"a loop":       "{shell: sleep 600, loop: [1, 2]}",
		"a long retry": "{command: 'false', retries: 5, delay: 600}",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, hanging(task), "h1")
			s.publish("--once", "--deadline", "3s").Expect(0)

			s.Agent("h1", "run").Expect(2, "cut short, because the run has passed its deadline of 3s", "failed=1", "rescued=1")

			s.Agent("h1", "run").Expect(0, "applied once")
			s.wantFile("log", "rescue\nalways\n")
			s.Controller("recap", "--exit-code").Expect(2, "deadline of 3s")
		})
	}
}

func TestTheAgentsTimeoutFailsAHostThatIsRescued(t *testing.T) {
	playbook, _, _ := strings.Cut(hanging("shell: sleep 600"), "    - block:\n        - shell: echo later")
	s := newSite(t, playbook, "h1")
	s.publish().Expect(0)

	s.Agent("h1", "run", "--run-timeout", "3s").Expect(2, "in spite of the rescue", "--run-timeout", "failed=1")

	s.wantFile("log", "rescue\nalways\n")
}

func TestARescueThatHangsLeavesTimeForAlways(t *testing.T) {
	s := newSite(t, strings.Replace(hanging("shell: sleep 600"), "echo rescue", "sleep 600; echo rescue", 1), "h1")
	s.publish("--deadline", "2s").Expect(0)

	s.Agent("h1", "run").Expect(2, "failed=1")

	s.wantFile("log", "always\n")
}

func TestADeadlineUnderPlay(t *testing.T) {
	for name, enrolled := range map[string][]string{"enrolled": {"h1"}, "temporary": nil} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, hanging("shell: sleep 600"), enrolled...)
			if enrolled == nil {
				s.Write("-- inventory --\nh1 ansible_connection=local")
			} else {
				s.Agent("h1", "watch")
			}

			s.Controller("play", "-i", "inventory", "site.yml", "--deadline", "3s").Expect(2, "deadline of 3s", "failed=1")

			s.wantFile("log", "rescue\nalways\n")
		})
	}
}

func TestADeadlineAtAGate(t *testing.T) {
	// h2 waits for h1 to run the task for both, and h1 never comes.
	s := newSite(t, hanging("{shell: echo once >>$FLEET/log, run_once: true}"), "h1", "h2")
	s.publish("--once", "--deadline", "3s").Expect(0)

	s.Agent("h2", "run").Expect(2, "not started, because the run has passed its deadline")

	s.wantFile("log", "rescue\nalways\n")
}

func TestCleanupDoesNotWaitForAHostThatHangs(t *testing.T) {
	const playbook = `
-- site.yml --
- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - block:
        - shell: while [ -e $FLEET/hold-$AGENT ]; do sleep 0.05; done
        - shell: echo $AGENT late >>$FLEET/log
      always:
        - {name: Clean up, shell: echo $AGENT always >>$FLEET/log}
`
	for _, way := range []string{"publish", "play"} {
		t.Run(way, func(t *testing.T) {
			s := newSite(t, playbook, "h1", "h2")
			s.touch("hold-h1")
			s.Agent("h1", "watch")
			s.Agent("h2", "watch", "--run-timeout", "4s")
			args := []string{way, "-i", "inventory", "site.yml"}
			if way == "publish" {
				args = append(args, "--once", "--wait")
			}
			command := s.Controller(args...)

			rig.Await(t, "h2 has cleaned up", func() bool { return s.Read("log") == "h2 always\n" })

			s.remove("hold-h1")
			command.Expect(2, "--run-timeout")
			s.wantFile("log", "h2 always\nh1 always\n")
		})
	}
}

// draining has its delegate hang in the first task, and needs it again for the cleanup.
const draining = `
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - block:
        - {shell: echo $AGENT drains >>$FLEET/log; sleep 600, delegate_to: lb}
      always:
        - shell: echo $AGENT always >>$FLEET/log
        - {shell: echo $AGENT undrains >>$FLEET/log, delegate_to: lb}
`

func TestADeadlineEndsADelegatedTask(t *testing.T) {
	for _, command := range [][]string{{"publish", "--once", "--wait"}, {"play"}} {
		t.Run(command[0], func(t *testing.T) {
			s := newSite(t, draining, "h1", "lb")
			s.Agent("h1", "watch")
			s.Agent("lb", "watch")

			s.Controller(append(command, "-i", "inventory", "site.yml", "--deadline", "5s")...).Expect(2, "deadline of 5s")

			s.wantFile("log", "lb drains\nh1 always\nlb undrains\n")
		})
	}
}

func TestADelegateThatComesAfterTheDeadlineRunsOnlyTheCleanup(t *testing.T) {
	s := newSite(t, draining, "h1", "lb")
	s.publish("--once", "--deadline", "3s").Expect(0)
	run := s.Agent("h1", "run")
	rig.Await(t, "h1 cleans up", func() bool { return s.Read("log") == "h1 always\n" })

	s.Agent("lb", "watch")

	run.Expect(2)
	s.wantFile("log", "h1 always\nlb undrains\n")
}

func TestADeadlineFailsAHostOfASerialPlayAndFreesItsLease(t *testing.T) {
	s := restarting(t, "")
	s.touch("hold-h2")

	s.Agent("h2", "run", "--run-timeout", "3s").Expect(2)

	s.Controller("recap", "--exit-code").Expect(2, "is halted")
	s.remove("hold-h2")
	s.publish().Expect(0)
	s.runInTurn(0, "h1")
	s.wantFile("log", "h2 down\nh1 down\nh1 up\n")
}

func TestADeadlineEndsTheWaitForALease(t *testing.T) {
	s := restarting(t, "")
	holder := s.takeDown("h2")

	s.Agent("h1", "run", "--run-timeout", "2s").Expect(1, "cannot start the next play, because the run took longer than 2s")

	s.remove("hold-h2")
	holder.Expect(0)
	s.runInTurn(0, "h2", "h1")
}

// killsItsPlugin is a command that kills the plugin process which has started it.
const killsItsPlugin = "kill -KILL $PPID; sleep 600"

func TestAKilledPluginRunsRescueAndAlways(t *testing.T) {
	s := newSite(t, hanging("shell: "+killsItsPlugin), "h1")
	s.publish().Expect(0)

	s.Agent("h1", "run").Expect(0, "its plugin process crashed", "rescued=1")

	s.wantFile("log", "rescue\nalways\nlater\nnever begun\n")
}

func TestATaskThatIsBrokenOffKeepsItsHandler(t *testing.T) {
	for name, ending := range map[string]string{"a deadline": "sleep 600", "a killed plugin": killsItsPlugin} {
		t.Run(name, func(t *testing.T) {
			s := failOnce(t, `
- hosts: h1
  gather_facts: false
  tasks:
    - {shell: "touch $FLEET/made; `+ending+`", args: {creates: $FLEET/made}, register: made, notify: restart}
  handlers:
    - {name: restart, shell: echo restarted >>$FLEET/log, when: made is changed}
`, "--deadline", "3s")

			s.wantSettled("restarted\n")
		})
	}
}
