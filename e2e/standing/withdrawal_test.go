package standing

import (
	"os"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"krikri/e2e/rig"
)

func TestAHostThatLeavesThePlayLosesTheAssignment(t *testing.T) {
	s := newSite(t, "-- inventory --\n[web]\nh1\nh2\nworkers krikri_pool=true\n-- site.yml --\n"+logging("web", "ran"), "h1", "h2")
	s.enrolMember("w1")
	s.publish().Expect(0)
	s.wantRuns("h2 ran\nw1 ran\n", "h2", "w1")
	s.Write("-- inventory --\nh2\nworkers krikri_pool=true\n[web]\nh1\n")

	s.publish("--dry-run").Expect(0, "would lose site: h2, w1, workers.")
	s.publish("--limit", "h1").Expect(0)
	s.publish("--check").Expect(0)
	s.wantRuns("h2 ran\nw1 ran\n", "h2", "w1")
	s.publish().Expect(0, "no longer assigned site: h2, w1, workers.")

	s.enrolMember("w2")
	s.wantRuns("h1 ran\n", "h1", "h2", "w1", "w2")
	s.Controller("rollback", "site").Expect(0, "with the content of release 1")
	s.wantRuns("h1 ran\nh2 ran\nw1 ran\nw2 ran\n", "h1", "h2", "w1", "w2")
}

func TestARollbackGivesBackWhatItUndoesButNothingRetired(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "ran"), "h1", "h2", "h3")
	s.publish().Expect(0)
	s.edit("hosts: all", "hosts: h1")
	s.publish().Expect(0)
	s.Controller("retire", "site", "h3").Expect(0)

	s.Controller("rollback", "--to", "1").Expect(0, "to 2 hosts")

	s.wantRuns("h1 ran\nh2 ran\n", "h1", "h2", "h3")
}

func TestAHostDoesNotLeaveAJobThatItHasYetToRun(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging(`"{{ target }}"`, "ran"), "h1", "h2")
	s.publish("--once", "-e", "target=h1").Expect(0)

	s.publish("--once", "-e", "target=h2").Expect(1, "has yet to run on h1")

	s.wantRuns("h1 ran\n", "h1", "h2")
}

func TestAHostThatLeavesThePlayKeepsItsLeaseUntilItsRunEnds(t *testing.T) {
	s := restarting(t, "")
	s.edit("hosts: all", "hosts: all:!spare")
	s.runInTurn(0, "h1", "h2")
	s.remove("log")
	holder := s.takeDown("h2")
	s.Write("-- inventory --\nh1\nh3\n[spare]\nh2\n")

	s.publish().Expect(0, "no longer assigned site: h2")

	next := s.runBehind("h1", "h2")
	s.remove("hold-h2")
	holder.Expect(0)
	next.Expect(0)
	s.wantFile("log", "h2 down\nh2 up\nh1 down\nh1 up\n")
}

func TestADelegateThatIsInNoPlayStillServesOtherHosts(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- {hosts: app, gather_facts: false, tasks: [{shell: echo $AGENT served >>$FLEET/log, delegate_to: proxy}]}
- {hosts: db, gather_facts: false, tasks: [ping: {}]}
`, "app", "db", "proxy")
	s.publish().Expect(0)
	s.Agent("proxy", "watch")
	s.runInTurn(0, "app", "db")

	s.publish("--limit", "db,proxy").Expect(0)

	s.wantRuns("proxy served\n", "app")
}

func TestALimitDoesNotTakeThePlaysForLocalhostFromItsHost(t *testing.T) {
	for _, localhost := range []string{"ctl", "each"} {
		t.Run(localhost, func(t *testing.T) {
			s := newSite(t, "-- site.yml --\n"+logging("localhost", "built")+logging("h1", "ran"), "ctl", "h1")
			s.publish("--localhost", localhost).Expect(0)

			s.publish("--localhost", localhost, "--limit", "ctl,h1").Expect(0)

			s.wantRuns("ctl built\n", "ctl")
		})
	}
}

// stop ends the controller.
func (s site) stop() {
	s.t.Helper()
	if err := s.Server.Process.Signal(syscall.SIGTERM); err != nil {
		s.t.Fatal(err)
	}
	s.Server.Wait()
}

func TestARestoreDoesNotReviveWhatAHostHasSeenRetired(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "ran"), "h1", "h2")
	s.publish().Expect(0)
	s.wantRuns("h1 ran\n", "h1")
	s.Controller("backup", "-o", s.Dir+"/backup").Expect(0)
	s.Controller("retire", "site").Expect(0)
	s.wantRuns("", "h1", "h2")
	s.stop()

	s.Controller("restore", s.Dir+"/backup", "--force").Expect(0, "retire")

	// A parcel is made without a word from the host, so it offers the release.
	s.Controller("export", "h2", "-o", s.Dir+"/parcel").Expect(0)
	s.Agent("h2", "apply", s.Dir+"/parcel").Expect(0, "Nothing is assigned")
	s.Serve()
	s.wantRuns("", "h1", "h2")
	s.Controller("hosts", "h1").Expect(0, "nothing assigned")
	s.publish().Expect(0)
	s.wantRuns("h1 ran\nh2 ran\n", "h1", "h2")
}

func TestRetireNamesItsHostsAndAsksOnATerminal(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("h1:h2", "ran"), "h1", "h2", "h3")
	s.publish().Expect(0)
	answer := func(text string) *rig.Process {
		keyboard, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
		cmd := rig.ThisMachine(s.Dir, rig.Env(s.Dir), programs.Controller(), "retire", "site", "--state-dir", s.State("controller"))
		cmd.Stdin = terminal
		retire := rig.Start(t, cmd)
		retire.AwaitOutput("About to retire site from 2 hosts: h1, h2.\nGo on? [y/N] ")
		if _, err := keyboard.WriteString(text); err != nil {
			t.Fatal(err)
		}
		return retire
	}

	answer("\n").Expect(1, "nothing was retired")
	s.wantRuns("h1 ran\n", "h1")
	answer("y\n").Expect(0, "Retired site from h1, h2.")
	s.wantRuns("", "h1")

	s.publish().Expect(0)
	s.Controller("retire", "site").Expect(0, "About to retire site from 2 hosts: h1, h2.", "Retired site")
}

func TestALostStoreIsNotTakenForANewFleet(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "ran"), "h1")
	s.publish().Expect(0)
	s.Controller("backup", "-o", s.Dir+"/backup").Expect(0)
	s.stop()
	serve := []string{"serve", "--listen", "127.0.0.1:0"}

	s.remove("state/controller/krikri.db")
	s.Controller(serve...).Expect(1, `krikri.db" is missing`, "restore FILE --force")
	s.publish().Expect(1, "is missing")
	s.touch("state/controller/krikri.db")
	s.Controller(serve...).Expect(1, `krikri.db" is empty`, "restore FILE --force")

	s.Controller("restore", s.Dir+"/backup", "--force").Expect(0)
	s.Serve()
	s.wantRuns("h1 ran\n", "h1")
}

func TestAFirstStartThatWasCutOffGoesOn(t *testing.T) {
	s := newSite(t, "-- site.yml --\n"+logging("all", "ran"))
	s.stop()
	s.remove("state/controller/krikri.db")
	s.touch("state/controller/setting-up")

	s.Serve()

	s.Enrol("h1")
	if _, err := os.Stat(s.State("controller") + "/setting-up"); err == nil {
		t.Error("the mark of the set-up is still there")
	}
}
