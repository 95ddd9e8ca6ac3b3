package standing

import (
	"strings"
	"testing"
)

// migrating has a run_once task that changes when $FLEET/migrated is missing. A host fails
// before it while $FLEET/early-HOST exists, and between it and the reaction while $FLEET/late-HOST does.
const migrating = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {command: "test ! -e $FLEET/early-{{ inventory_hostname }}", changed_when: false}
    - shell: echo by {{ inventory_hostname }} | tee $FLEET/migrated
      args: {creates: $FLEET/migrated}
      run_once: true
      register: migration
    - {command: "test ! -e $FLEET/late-{{ inventory_hostname }}", changed_when: false}
    - {shell: "echo {{ inventory_hostname }} >> $FLEET/reacted; echo {{ migration.stdout | quote }} > $FLEET/said", when: migration is changed}
    - {command: "test ! -e $FLEET/last-{{ inventory_hostname }}", changed_when: false}
`

// wantReactions checks which hosts have reacted since it was last called.
func (s site) wantReactions(want string) {
	s.t.Helper()
	if got := strings.Join(strings.Fields(s.Read("reacted")), " "); got != want {
		s.t.Fatalf("the reactions are %q, want %q", got, want)
	}
	s.touch("reacted")
}

func rolledOutMigration(t *testing.T) site {
	s := newSite(t, migrating, "h1", "h2")
	s.publish().Expect(0)
	s.runInTurn(0, "h1", "h2")
	s.wantReactions("h1 h2")
	return s
}

func TestEachHostSeesAChangeOfARunOnceTaskOnce(t *testing.T) {
	s := rolledOutMigration(t)
	s.runInTurn(0, "h2", "h2")
	s.wantReactions("")

	s.remove("migrated")
	s.runInTurn(0, "h1", "h1", "h1", "h2", "h2", "h1", "h2")
	s.wantReactions("h1 h2")
	s.wantFile("said", "by h1\n")
}

func TestAChangeOfARunOnceTaskIsSeenOnceWithTheControllerAway(t *testing.T) {
	s := rolledOutMigration(t)
	s.Server.Kill()
	s.runInTurn(0, "h1", "h2", "h1", "h2")
	s.wantReactions("")

	s.remove("migrated")
	s.runInTurn(0, "h1", "h2", "h1")
	s.wantReactions("h1")
	s.Serve()
	s.runInTurn(0, "h1", "h2", "h2", "h1", "h2")
	s.wantReactions("h2")
}

func TestAChangeOfARunOnceTaskOutlastsItsRelease(t *testing.T) {
	s := rolledOutMigration(t)
	s.remove("migrated")
	s.runInTurn(0, "h1")
	s.Write("-- inventory --\nh1\nh2\nnew")
	s.Enrol("new")
	s.edit("  tasks:\n", "  tasks:\n    - ping:\n")
	s.runInTurn(0, "h1", "h2", "new", "h1", "h2", "new")
	s.wantReactions("h1 h2")
	s.wantFile("said", "by h1\n")
}

func TestAFailureNeitherLosesNorRepeatsAReaction(t *testing.T) {
	s := rolledOutMigration(t)
	s.remove("migrated")
	s.touch("late-h1")
	s.touch("late-h2")
	s.runInTurn(2, "h1", "h2", "h1", "h2")
	s.wantReactions("")

	s.remove("late-h1")
	s.remove("late-h2")
	s.touch("last-h1")
	s.touch("last-h2")
	s.runInTurn(2, "h1", "h2", "h1", "h2")
	s.wantReactions("h1 h2")
}

func TestARunOnceTaskThatOnceFailedIsStillOneTaskInTheNextRelease(t *testing.T) {
	s := newSite(t, strings.Replace(migrating, "shell: echo by", "shell: test ! -e $FLEET/broken && echo by", 1), "h1", "h2")
	s.publish().Expect(0)
	s.touch("broken")
	s.runInTurn(2, "h1", "h2")
	s.remove("broken")
	s.runInTurn(0, "h1", "h2")
	s.wantReactions("h1 h2")

	s.edit("  tasks:\n", "  tasks:\n    - ping:\n")
	s.runInTurn(0, "h1", "h2", "h1", "h2")
	s.wantReactions("")
}

func TestAnotherHostLeadsWhileTheLeaderFailsBeforeTheTask(t *testing.T) {
	s := rolledOutMigration(t)
	s.remove("migrated")
	s.touch("early-h1")
	s.runInTurn(2, "h1")
	s.runInTurn(0, "h2", "h2")
	s.remove("early-h1")
	s.runInTurn(0, "h1", "h1")
	s.wantReactions("h2 h1")
	s.wantFile("said", "by h2\n")
}

func TestARunOnceHandlerFollowsTheChangeOfAnyHostOrWave(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {copy: {content: x, dest: "$FLEET/conf-{{ inventory_hostname }}"}, notify: reload}
  handlers:
    - {name: reload, shell: "echo {{ inventory_hostname }} >> $FLEET/reacted", run_once: true}
`, "h1", "h2", "h3")
	s.publish("--waves", "1,100%").Expect(0)
	s.runInTurn(0, "h1", "h2", "h3")
	s.wantReactions("h1 h2")
	s.remove("conf-h3")
	s.runInTurn(0, "h1", "h2", "h3", "h3")
	s.wantReactions("h3")
}

func TestAHostSaysThatItFailsWithTheLeader(t *testing.T) {
	s := newSite(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [{command: /bin/false, run_once: true}]}", "h1", "h2")
	s.publish().Expect(0)
	s.runInTurn(2, "h1")
	s.Agent("h2", "run").Expect(2, "This run_once task failed on the host that ran it for all")
	s.Controller("recap").Expect(0, "failed: the run_once task at ")
}
