package standing

import (
	"strings"
	"testing"
	"time"

	"krikri/e2e/rig"
)

// copying is a run_once task that changes once the file "source" has.
const copying = "{copy: {src: $FLEET/source, remote_src: true, dest: $FLEET/copy}, run_once: true, register: copied}"

// reacting returns a task that notes its host under some condition.
func reacting(condition string) string {
	return `{shell: "echo {{ inventory_hostname }} >> $FLEET/reacted", when: "` + condition + `"}`
}

// rolledOut publishes a play with some keywords and tasks, and has its hosts apply it.
func rolledOut(t *testing.T, keywords, tasks string, flags ...string) site {
	s := newSite(t, "-- site.yml --\n- {hosts: all, gather_facts: false, "+keywords+" tasks: ["+tasks+"]}\n", "h1", "h2")
	s.changeSource("source")
	s.publish(flags...).Expect(0)
	for _, run := range s.RunAll("h1", "h2") {
		run.Expect(0)
	}
	s.touch("reacted")
	return s
}

func (s site) changeSource(name string) {
	rig.WriteFiles(s.t, s.Dir, map[string]string{name: time.Now().String()})
}

func TestWhatRestsOnARunOnceResultTellsOfEachChangeOnce(t *testing.T) {
	for name, tasks := range map[string]string{
		"set_fact":    `{set_fact: {need: "{{ copied.changed }}"}, run_once: true}, ` + reacting("need"),
		"a condition": `{block: [{set_fact: {need: true}, when: copied is changed}], run_once: true}, ` + reacting("need is defined"),
		"hostvars":    reacting("hostvars[groups.all[0]].copied is changed"),
	} {
		t.Run(name, func(t *testing.T) {
			s := rolledOut(t, "", copying+", "+tasks)

			s.changeSource("source")
			s.runInTurn(0, "h1", "h2", "h2")
			s.wantReactions("h1 h2")

			s.changeSource("source")
			s.runInTurn(0, "h1", "h1", "h2", "h2")
			s.wantReactions("h1 h2")
		})
	}
}

func TestNoChangedItemOfARunOnceLoopIsMissedOrRepeated(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {copy: {src: "$FLEET/source-{{ item }}", remote_src: true, dest: "$FLEET/{{ item }}"}, loop: [a, b], run_once: true, register: copied}
    - {shell: "echo {{ inventory_hostname }}{{ item.item }} >> $FLEET/reacted", loop: "{{ copied.results }}", when: item is changed}
`, "h1", "h2", "h3")
	s.changeSource("source-a")
	s.changeSource("source-b")
	s.publish().Expect(0)
	s.runInTurn(0, "h1", "h2", "h3")
	s.touch("reacted")

	s.changeSource("source-a")
	s.runInTurn(0, "h1", "h3")
	s.changeSource("source-b")
	s.runInTurn(0, "h1", "h2", "h3", "h2")

	s.wantReactions("h1a h3a h1b h2a h2b h3b")
}

func TestASetFactDoesNotUseUpAChange(t *testing.T) {
	tasks := copying + `, {set_fact: {need: "{{ copied.changed }}"}}, {command: "test ! -e $FLEET/sick-{{ inventory_hostname }}"}, ` + reacting("need")
	s := rolledOut(t, "", tasks)
	s.changeSource("source")
	s.touch("sick-h2")
	s.runInTurn(0, "h1")
	s.runInTurn(2, "h2")

	s.remove("sick-h2")
	s.runInTurn(0, "h2", "h2")

	s.wantReactions("h1 h2")
}

func TestAChangeOutlastsAnEditAndAPublishUnderSerial(t *testing.T) {
	s := rolledOut(t, "serial: 2,", copying+", "+reacting("copied is changed"))
	s.changeSource("source")
	s.runInTurn(0, "h1")

	s.edit("remote_src: true", "remote_src: true, force: true")
	s.runInTurn(0, "h1", "h2", "h1", "h2")

	s.wantReactions("h1 h2")
}

func TestADisabledLeaderIsReplaced(t *testing.T) {
	s := rolledOut(t, "", copying+", "+reacting("copied is changed"))
	s.Controller("disable", "h1", "repairs").Expect(0)
	s.changeSource("source")

	s.runInTurn(0, "h2")

	s.wantReactions("h2")
}

func TestTheItemsOfAnIncludeKeepTheirOwnResultsWithTheControllerAway(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- {hosts: all, gather_facts: false, tasks: [{include_tasks: one.yml, loop: [a, b]}]}
-- one.yml --
- {copy: {content: new, dest: "$FLEET/{{ item }}"}, run_once: true, register: copied}
- `+reacting("copied is changed"), "h1", "h2")
	s.publish().Expect(0)
	s.runInTurn(0, "h1", "h2")
	s.touch("reacted")

	s.Server.Kill()
	s.runInTurn(0, "h2")

	s.wantReactions("")
}

func TestALostRecordRepeatsNoChange(t *testing.T) {
	s := rolledOut(t, "", copying+", "+reacting("copied is changed"))
	s.remove("state/h2/assignments/site/state/memory")

	s.runInTurn(0, "h2")

	s.wantReactions("")
}

func TestARollbackGoesToWhatTheHostHasRun(t *testing.T) {
	s := newSite(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [copy: {content: '{{ version }}', dest: $FLEET/app}]}", "h1")
	for _, version := range []string{"stable", "future", "unfetched", "hotfix"} {
		flags := []string{"-e", "version=" + version}
		if version == "future" {
			flags = append(flags, "--not-before", "+168h")
		}
		s.publish(flags...).Expect(0)
		if version != "unfetched" {
			s.Agent("h1", "run").Wait()
		}
	}

	s.Controller("rollback", "site").Expect(0)
	s.runInTurn(0, "h1")

	s.wantFile("app", "stable")
}

func TestARestoredControllerHearsAgainOfAOnceJob(t *testing.T) {
	s := newSite(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [shell: echo job >> $FLEET/log]}", "h1")
	s.publish("--once").Expect(0)
	s.Controller("backup", "-o", "../backup").Expect(0)
	s.runInTurn(0, "h1")
	s.Server.Kill()
	s.Controller("restore", "../backup", "--force").Expect(0)
	s.Serve()

	s.runInTurn(0, "h1")

	s.wantFile("log", "job\n")
	if shown := s.Controller("hosts").Expect(0).Stdout; strings.Contains(shown, "pending") {
		t.Fatalf("h1 has run the job, and is shown as pending:\n%s", shown)
	}
}

func TestAReactionThatLacksAnInterruptedResultSaysSoAndHoldsNoHandler(t *testing.T) {
	once := "{shell: 'test -e $FLEET/began || { touch $FLEET/began; sleep 20; }', run_once: true, register: made, changed_when: made.stdout | length > 0}"
	reaction := "{shell: 'echo {{ made.stdout }}', when: made is changed}"
	s := newSite(t, "-- site.yml --"+playOf(changing+", "+once+", "+reaction, restart), "h1")
	s.publish().Expect(0)
	run := s.Agent("h1", "run")
	rig.Await(t, "the task has begun", func() bool { return s.exists("began") })
	run.Kill()
	s.Agent("h1", "run").Expect(2, "stopped in the middle")

	s.Agent("h1", "run").Expect(2, `only "changed" is known`)
	s.Agent("h1", "run").Expect(0)

	s.wantFile("log", "restarted\n")
}
