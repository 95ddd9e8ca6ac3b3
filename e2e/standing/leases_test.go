package standing

import (
	"testing"

	"krikri/e2e/rig"
)

// restarting returns a site that has rolled out a play which takes h1 and h2 down and up,
// one at a time. The task that brings a host up has the given keyword.
func restarting(t *testing.T, keyword string) site {
	s := newSite(t, `
-- site.yml --
- name: Restart
  hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - shell: echo $AGENT down >>$FLEET/log; while [ -e $FLEET/hold-$AGENT ]; do sleep 0.05; done
    - shell: test ! -e $FLEET/sick-$AGENT && echo $AGENT up >>$FLEET/log
      `+keyword, "h1", "h2")
	s.publish().Expect(0)
	s.runInTurn(0, "h1", "h2")
	s.remove("log")
	return s
}

// takeDown starts a run, and returns when its host is down. It stays so while the file hold-HOST exists.
func (s site) takeDown(host string) *rig.Process {
	s.t.Helper()
	s.touch("hold-" + host)
	run := s.Agent(host, "run")
	rig.Await(s.t, host+" is down", func() bool { return s.Read("log") == host+" down\n" })
	return run
}

// runBehind starts a run, and returns when that waits for the holder of the lease.
func (s site) runBehind(host, holder string) *rig.Process {
	s.t.Helper()
	run := s.Agent(host, "run")
	run.AwaitOutput("Waiting for " + holder + "\n")
	s.wantFile("log", holder+" down\n")
	return run
}

func TestALeaseHoldsAcrossReleases(t *testing.T) {
	for name, flags := range map[string][]string{"for all": nil, "for the other host": {"--limit", "h1"}} {
		t.Run(name, func(t *testing.T) {
			s := restarting(t, "")
			holder := s.takeDown("h2")

			s.publish(flags...).Expect(0)

			next := s.runBehind("h1", "h2")
			s.remove("hold-h2")
			holder.Expect(0)
			next.Expect(0)
			s.wantFile("log", "h2 down\nh2 up\nh1 down\nh1 up\n")
		})
	}
}

func TestAnOperatorFreesTheLeaseOfAKilledHost(t *testing.T) {
	for _, command := range [][]string{{"revoke", "h2"}, {"retire", "site", "h2"}} {
		t.Run(command[0], func(t *testing.T) {
			s := restarting(t, "")
			s.takeDown("h2").Kill()
			next := s.runBehind("h1", "h2")

			s.Controller(command...).Expect(0)

			next.Expect(0)
			s.wantFile("log", "h2 down\nh1 down\nh1 up\n")
		})
	}
}

func TestResumeFreesALeaseInAFormerRelease(t *testing.T) {
	s := restarting(t, "")
	s.takeDown("h2").Kill()
	s.publish("--wait-for", "2s").Expect(0)
	s.Agent("h1", "run").Expect(4, `h2 entered the play "Restart" in release 1 and has not left it`, "krikri-controller resume")
	s.wantFile("log", "h2 down\n")

	s.Controller("resume").Expect(0)

	s.runInTurn(0, "h1")
	s.wantFile("log", "h2 down\nh1 down\nh1 up\n")
}

func TestAHostThatAHaltLeftHalfDoneGoesFirstInTheNextRelease(t *testing.T) {
	// The throttle is a gate in the middle of the play, at which a halt stops a run.
	s := restarting(t, "throttle: 1")
	halfDone := s.takeDown("h2")
	s.Controller("halt").Expect(0)
	s.remove("hold-h2")
	halfDone.Expect(4)

	s.publish().Expect(0)

	next := s.runBehind("h1", "h2")
	s.runInTurn(0, "h2")
	next.Expect(0)
	s.wantFile("log", "h2 down\nh2 down\nh2 up\nh1 down\nh1 up\n")
}
