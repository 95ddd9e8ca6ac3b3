package standing

import (
	"os"
	"path/filepath"
	"testing"

	"krikri/e2e/rig"
)

// overtaken returns a site where h3 is in the second play ahead of the rollout's first batch, since
// its first run has failed before that play. It stays there while the file "slow" exists, and then fails.
func overtaken(t *testing.T, serial string) (site, *rig.Process) {
	s := newSite(t, `
-- site.yml --
- {hosts: all, gather_facts: false, tasks: [shell: test ! -e $FLEET/early]}
- hosts: all
  gather_facts: false
  serial: `+serial+`
  max_fail_percentage: 0
  tasks:
    - shell: echo in >$FLEET/in-$AGENT; while test $AGENT = h3 -a -e $FLEET/slow; do sleep 0.02; done
    - shell: test $AGENT != h3 -o ! -e $FLEET/sick
`, "h1", "h2", "h3")
	rig.WriteFiles(t, s.Dir, map[string]string{"early": "", "slow": "", "sick": ""})
	s.publish().Expect(0)
	s.runInTurn(2, "h3")
	s.removeFlag("early")
	run := s.Agent("h3", "run")
	rig.Await(t, "h3 is in the play", func() bool { return s.Read("in-h3") != "" })
	return s, run
}

func (s site) removeFlag(name string) {
	if err := os.Remove(filepath.Join(s.Dir, name)); err != nil {
		s.t.Fatal(err)
	}
}

func TestARetryDoesNotWaitForABatchThatItsHaltKeepsOut(t *testing.T) {
	s, ahead := overtaken(t, "1")
	s.removeFlag("slow")
	ahead.Expect(2)
	s.wantHalt("h3")

	s.removeFlag("sick")
	s.runInTurn(0, "h3")

	s.wantNoHalt()
	s.runInTurn(0, "h1", "h2")
}

func TestAHostInThePlayDoesNotWaitForAMemberThatAHaltKeepsOut(t *testing.T) {
	s, ahead := overtaken(t, "2")
	member := s.Agent("h1", "run")
	member.AwaitOutput("Waiting for h2")
	s.removeFlag("slow")
	ahead.Expect(2)
	s.wantHalt("h3")
	member.Expect(0)

	s.removeFlag("sick")
	s.runInTurn(0, "h3")

	s.wantNoHalt()
	s.runInTurn(0, "h2")
}
