package control

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
)

func TestPlaySaysWhenAbsentHostsLastCalled(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write("-- inventory --\na\nb\nc\nd\ne\n-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [ping: ]}\n")
	hosts := []string{"a", "b", "c", "d", "e"}
	f.Enrol(hosts...)
	f.Agent("a", "run").Expect(0)
	play := f.Controller("play", "-i", "inventory", "site.yml")
	play.AwaitOutput("--wait-for")
	f.RunAll(hosts...)
	said := play.Expect(0, "Waiting for a", "  a last called ", "on a five-minute timer is due within", "it is unreachable in 15m",
		"  b has not called since it enrolled ", "krikri-agent run", "--limit").Stderr
	if strings.Count(said, "unreachable in 15m") != 1 || strings.Contains(said, "  e has") {
		t.Errorf("want a short message, and a shorter wait for those that have never called, in:\n%s", said)
	}
}
