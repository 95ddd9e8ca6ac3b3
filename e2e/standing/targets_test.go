package standing

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// logging returns a playbook that adds its host's name and a word to the file log.
func logging(hosts, word string) string {
	return "- {hosts: " + hosts + ", gather_facts: false, tasks: [shell: 'echo $AGENT " + word + " >>$FLEET/log']}\n"
}

// wantRuns runs some hosts in turn, and checks what they add to the file log.
func (s site) wantRuns(want string, hosts ...string) {
	s.t.Helper()
	s.touch("log")
	s.runInTurn(0, hosts...)
	s.wantFile("log", want)
}

// controllerIn starts an operator's command in a folder of the project, with further variables.
func (s site) controllerIn(dir string, env []string, args ...string) *rig.Process {
	env = append(append(rig.Env(s.Dir), "KRIKRI_STATE_DIR="+s.State("controller")), env...)
	return rig.Start(s.t, rig.ThisMachine(s.Project+"/"+dir, env, append([]string{programs.Controller()}, args...)...))
}

// enrolMember enrols a machine in the pool workers.
func (s site) enrolMember(name string) {
	s.t.Helper()
	s.Agent(name, "enroll", s.Token("workers", "--pool"), "--name", name).Expect(0)
}

func TestAForgottenInventoryReplacesNothing(t *testing.T) {
	s := newSite(t, "-- inventory --\nh1 mode=production\nunenrolled\n-- site.yml --\n"+logging("all", `{{ mode | default("bare") }}`), "h1")
	s.publish().Expect(0)

	for _, flags := range [][]string{nil, {"--dry-run"}, {"--name", "site"}, {"--replace-once"}} {
		s.Controller(append([]string{"publish", "site.yml"}, flags...)...).Expect(1, "release 1, which was made from one, on h1", "-i", "--replace-inventory")
	}

	s.Controller("publish", "site.yml", "--check", "--name", "site").Expect(0)
	s.wantRuns("h1 production\n", "h1")
	s.Controller("publish", "site.yml", "--replace-inventory").Expect(0)
	s.Controller("publish", "site.yml").Expect(0)
	s.wantRuns("h1 bare\n", "h1")
	s.publish().Expect(0)
	s.wantRuns("h1 production\n", "h1")
}

func TestARemoteOperatorIsRefusedToo(t *testing.T) {
	s := newSite(t, "-- inventory --\nworkers krikri_pool=true\n-- site.yml --\n"+logging("all", "ran"))
	token := s.Controller("operator", "add", "ci", "--role", "publish").Expect(0).Stdout
	remote := []string{"KRIKRI_OPERATOR_TOKEN=" + strings.TrimSpace(token), "KRIKRI_SIGNING_KEY=" + s.State("controller") + "/keys/signing.key"}
	s.controllerIn(".", remote, "publish", "-i", "inventory", "site.yml").Expect(0)

	s.controllerIn(".", remote, "publish", "site.yml").Expect(1, "on workers", "--replace-inventory")
}

func TestAnotherPlaybookDoesNotTakeADefaultName(t *testing.T) {
	s := newSite(t, "-- base/main.yml --\n"+logging("all", "base")+"-- app/main.yml --\n"+logging("all", "app"), "h1")
	publish := func(args ...string) *rig.Process {
		return s.Controller(append([]string{"publish", "-i", "inventory"}, args...)...)
	}
	publish("base/main.yml").Expect(0)
	s.controllerIn("base", nil, "publish", "-i", "../inventory", "main.yml").Expect(0)
	publish(s.Project + "/app/../base/main.yml").Expect(0)
	s.Controller("rollback").Expect(0)

	for _, flags := range [][]string{nil, {"--dry-run"}} {
		publish(append(flags, "app/main.yml")...).Expect(1, "another playbook", "base/main.yml", "on h1", `--name "main"`)
	}

	s.wantRuns("h1 base\n", "h1")
	publish("app/main.yml", "--name", "main").Expect(0)
	publish("app/main.yml").Expect(0)
	s.wantRuns("h1 app\n", "h1")
}

func TestTwoPlaybooksInAHomeFolderAreToldApart(t *testing.T) {
	s := newSite(t, "-- base/main.yml --\n"+logging("all", "base")+"-- app/main.yml --\n"+logging("all", "app"), "h1")
	atHome := []string{"HOME=" + s.Project}
	s.controllerIn(".", atHome, "publish", "-i", "inventory", "base/main.yml").Expect(0)

	s.controllerIn(".", atHome, "publish", "-i", "inventory", "app/main.yml").Expect(1, "another playbook")
}

func TestACopyOfAProjectIsToldFromAnotherProject(t *testing.T) {
	s := newSite(t, `
-- first/inventory --
h1
-- first/site.yml --
- {name: Web, hosts: all, tasks: [copy: {content: one, dest: /srv/page}]}
-- edited/inventory --
h1
-- edited/site.yml --
- {name: Web, hosts: all, tasks: [copy: {content: two, dest: /srv/page}, ping: {}, {name: More, ping: {}}]}
-- other/inventory --
h1
-- other/site.yml --
- {hosts: all, tasks: [copy: {content: one, dest: /etc/aliases}]}
-- elsewhere --
h2
`)
	s.controllerIn("first", nil, "publish", "-i", "inventory", "site.yml").Expect(0)
	s.Controller("publish", "-i", "edited/inventory", "edited/site.yml").Expect(0)
	s.Controller("publish", "-i", "first/inventory", "first/site.yml").Expect(0)

	s.controllerIn("other", nil, "publish", "-i", "inventory", "site.yml").Expect(1, "another playbook")

	s.controllerIn("other", nil, "publish", "-i", "../elsewhere", "site.yml").Expect(0)
}

func TestAJobIsNotReplacedBeforeItHasRun(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "{{ step }}"), "h1", "h2")
	s.publish("--once", "-e", "step=1").Expect(0)
	s.wantRuns("h1 1\n", "h1")

	for _, flags := range [][]string{{"--once"}, {"--dry-run"}, {"--name", "site"}, {"--limit", "h2"}} {
		s.publish(append(flags, "-e", "step=2")...).Expect(1, "release 1", "has yet to run on h2;", "--replace-once")
	}

	s.publish("--once", "-e", "step=2", "--limit", "h1").Expect(0)
	s.wantRuns("h1 2\nh2 1\n", "h1", "h2")
	s.publish("--once", "-e", "step=3").Expect(0)
	s.publish("--once", "-e", "step=4", "--replace-once").Expect(0)
	s.wantRuns("h1 4\nh2 4\n", "h1", "h2")
}

func TestARollbackDoesNotRunAJobAgainUnasked(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "{{ step }}"), "h1")
	s.publish("--once", "-e", "step=job").Expect(0)
	s.wantRuns("h1 job\n", "h1")
	s.publish("-e", "step=state").Expect(0)

	s.Controller("rollback").Expect(1, "release 1", "--rerun-once")
	s.Controller("rollback", "--to", "1").Expect(1, "--rerun-once")

	s.wantRuns("h1 state\n", "h1")
	s.Controller("rollback", "--rerun-once").Expect(0)
	s.wantRuns("h1 job\n", "h1", "h1")
}

func TestTagsFromAnySourceNeedAName(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "ran"), "h1")
	publish := []string{"publish", "-i", "inventory", "site.yml"}

	s.publish("--tags", "web").Expect(5, "--tags", "--name")
	s.controllerIn(".", []string{"ANSIBLE_RUN_TAGS=web"}, publish...).Expect(5, `"web" of ANSIBLE_RUN_TAGS`, "--name")
	s.controllerIn(".", []string{"ANSIBLE_RUN_TAGS=all"}, publish...).Expect(0)
	s.Write("-- ansible.cfg --\n[tags]\nskip = slow\n")
	s.publish().Expect(5, `"slow" of skip under [tags] in `+s.Project+"/ansible.cfg", "--name")

	s.publish("--list-tasks").Expect(0)
	s.publish("--name", "site").Expect(0)
}

func TestANameDoesNotChooseBetweenHosts(t *testing.T) {
	s := newSite(t, "-- inventory --\nprod\n-- staging --\nstage\n-- site.yml --\n"+logging("all", "ran"), "prod", "stage")
	for range 2 {
		s.publish().Expect(0)
		s.Controller("publish", "-i", "staging", "site.yml").Expect(0)
	}

	for _, command := range []string{"halt site", "halt", "resume site", "rollback site", "rollback", "recap --release site"} {
		s.Controller(strings.Fields(command)...).Expect(1, "give its number: 4 (on stage), 3 (on prod)")
	}

	s.wantRuns("prod ran\nstage ran\n", "prod", "stage")
	s.Controller("halt", "3").Expect(0)
	s.Agent("prod", "run").Expect(4, "is halted")
	s.Controller("revoke", "prod").Expect(0)
	s.Controller("halt", "site").Expect(0, "Release 4")
}

func TestARollbackByNameUndoesALimitedPublish(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "{{ step }}"), "h1", "h2")
	s.publish("-e", "step=1").Expect(0)
	s.publish("-e", "step=2", "--limit", "h1").Expect(0)

	s.Controller("halt", "site").Expect(1, "2 (on h1), 1 (on h2)")
	s.Controller("rollback", "site").Expect(0)

	s.wantRuns("h1 1\nh2 1\n", "h1", "h2")
}
