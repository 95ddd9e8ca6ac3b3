package standing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

const (
	folderOfH1  = "state/h1/assignments/site"
	ledgerOfH1  = folderOfH1 + "/ledger"
	spareOfH1   = "state/h1/spares/site"
	heldInDoubt = "it may have run already"
)

func (s site) removeAll(names ...string) {
	s.t.Helper()
	for _, name := range names {
		if err := os.RemoveAll(filepath.Join(s.Dir, name)); err != nil {
			s.t.Fatal(err)
		}
	}
}

const migration = `
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - shell: echo migrated >>$FLEET/log; while [ -e $FLEET/hold ]; do sleep 0.05; done
`

func migrated(t *testing.T) site {
	s := newSite(t, migration, "h1")
	s.publish("--once").Expect(0)
	s.Agent("h1", "run").Expect(0)
	return s
}

// wantHeld wants h1 to hold its --once release, which has run one time, and each view to say so.
func (s site) wantHeld() {
	s.t.Helper()
	s.Agent("h1", "run").Expect(4, heldInDoubt, "krikri-agent once run")
	s.wantFile("log", "migrated\n")
	s.Agent("h1", "status").Expect(0, "held: "+heldInDoubt)
	s.Controller("recap", "--exit-code").Expect(4, heldInDoubt)
}

func TestALostRecordHoldsAOnceJob(t *testing.T) {
	for name, damage := range map[string]func(site){
		"the ledger is gone":                func(s site) { s.remove(ledgerOfH1) },
		"the ledger is empty":               func(s site) { s.touch(ledgerOfH1) },
		"the ledger and its spare are gone": func(s site) { s.removeAll(ledgerOfH1, spareOfH1) },
		"only the controller knows":         func(s site) { s.removeAll(folderOfH1, spareOfH1) },
		"all assignments are gone":          func(s site) { s.removeAll(filepath.Dir(folderOfH1)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := migrated(t)

			damage(s)

			s.Agent("h1", "run").Expect(4, "the record of the runs of site is lost")
			s.wantHeld()
		})
	}
}

func TestAnOperatorSettlesAHeldOnceJob(t *testing.T) {
	for name, test := range map[string]struct {
		settle func(site) *rig.Process
		runs   int
	}{
		"run":     {func(s site) *rig.Process { return s.Agent("h1", "once", "run", "site") }, 2},
		"skip":    {func(s site) *rig.Process { return s.Agent("h1", "once", "skip", "site") }, 1},
		"publish": {func(s site) *rig.Process { return s.publish("--once") }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := migrated(t)
			s.Agent("h1", "once", "run", "site").Expect(1, "cannot find a held --once release")
			s.removeAll(folderOfH1)
			s.wantHeld()

			test.settle(s).Expect(0)

			s.runInTurn(0, "h1", "h1")
			s.wantFile("log", strings.Repeat("migrated\n", test.runs))
			s.Controller("recap", "--exit-code").Expect(0)
		})
	}
}

func TestAKilledOnceJobWhoseJournalIsLostDoesNotStartAgain(t *testing.T) {
	s := newSite(t, migration, "h1")
	s.publish("--once").Expect(0)
	s.touch("hold")
	run := s.Agent("h1", "run")
	rig.Await(t, "the job is under way", func() bool { return s.Read("log") != "" })
	run.Kill()

	s.removeAll(journalOfH1, "hold")

	s.wantHeld()
}

func TestAOnceJobThatNeverBeganRunsThoughItsLedgerIsLost(t *testing.T) {
	s := migrated(t)
	s.publish("--once").Expect(0)
	s.removeAll(folderOfH1)

	s.Agent("h1", "run").Expect(0)

	s.wantFile("log", "migrated\nmigrated\n")
}

func TestPendingHandlersOutlastTheLossOfTheirFolder(t *testing.T) {
	s := failOnce(t, mendable)
	s.touch("mended")

	s.removeAll(folderOfH1)

	s.Agent("h1", "run").Expect(0)
	s.wantShown(`handler "restart" has not run, and its record was lost`, "lost")
	s.Controller("handlers", "run", "h1").Expect(0)
	s.wantSettled("restarted\n")
}

// rewriteCached changes the content of h1's cached files/conf, and leaves its length and time.
func (s site) rewriteCached(root, content string) {
	s.t.Helper()
	path := filepath.Join(s.Dir, root, s.Dir, "case/files/conf")
	before, err := os.Stat(path)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o600)
	}
	if err == nil {
		err = os.Chtimes(path, before.ModTime(), before.ModTime())
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestACachedFileThatHasChangedIsNotDeployed(t *testing.T) {
	for root, flags := range map[string][]string{folderOfH1 + "/current/root": nil, "state/h1/projects/site/root": {"--localhost", "each"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			s := newSite(t, `
-- site.yml --
- {hosts: h1, gather_facts: false, tasks: [copy: {src: conf, dest: $FLEET/conf}]}
-- files/conf --
good
`, "h1")
			s.publish(flags...).Expect(0)
			s.runInTurn(0, "h1", "h1")

			s.rewriteCached(root, "evil\n")

			s.Agent("h1", "run").Expect(0, "unpacked again", "has been changed", "changed=0")
			s.wantFile("conf", "good\n")
			s.rewriteCached(root, "good\n")
			if shown := s.Agent("h1", "run").Expect(0).Stderr; strings.Contains(shown, "unpacked again") {
				t.Fatalf("a file with the right content is unpacked again:\n%s", shown)
			}
		})
	}
}
