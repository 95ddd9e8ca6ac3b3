package peers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

// stopover is a shell command that says that a host has come to it, and lasts while the test holds that host.
const stopover = `touch $FLEET/at-{{ inventory_hostname }}; while [ -e $FLEET/hold-{{ inventory_hostname }} ]; do sleep 0.05; done`

// site is a fleet whose project has the playbook site.yml.
type site struct {
	*rig.Fleet
	t *testing.T
}

// newSite enrols some hosts, and lists them in the inventory unless the archive has one.
func newSite(t *testing.T, archive string, hosts ...string) site {
	t.Parallel()
	s := site{rig.NewFleet(t, programs), t}
	s.Write("-- inventory --\n" + strings.Join(hosts, "\n"))
	s.Write(strings.ReplaceAll(strings.ReplaceAll(archive, "$STOPOVER", stopover), "$FLEET", s.Dir))
	s.Enrol(hosts...)
	return s
}

func (s site) publish(flags ...string) {
	s.t.Helper()
	s.Controller(append([]string{"publish", "-i", "inventory", "site.yml"}, flags...)...).Expect(0)
}

// play runs the playbook live, on hosts whose agents watch only for that long.
func (s site) play(hosts ...string) {
	s.t.Helper()
	for _, host := range hosts {
		defer s.Agent(host, "watch").Kill()
	}
	s.Controller("play", "-i", "inventory", "site.yml").Expect(0)
}

// run runs some hosts side by side, and wants each to succeed.
func (s site) run(hosts ...string) {
	s.t.Helper()
	for _, run := range s.RunAll(hosts...) {
		run.Expect(0)
	}
}

// runToStopover starts a run, and returns when that is held at the stopover.
func (s site) runToStopover(host string) *rig.Process {
	s.t.Helper()
	s.hold(host)
	run := s.Agent(host, "run")
	s.awaitStopover(host)
	return run
}

func (s site) hold(host string) {
	s.remove("at-" + host)
	rig.WriteFiles(s.t, s.Dir, map[string]string{"hold-" + host: ""})
}

func (s site) awaitStopover(host string) {
	s.t.Helper()
	rig.Await(s.t, host+" is at the stopover", func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "at-"+host))
		return err == nil
	})
}

func (s site) letGo(host string) { s.remove("hold-" + host) }

func (s site) remove(name string) {
	s.t.Helper()
	if err := os.RemoveAll(filepath.Join(s.Dir, name)); err != nil {
		s.t.Fatal(err)
	}
}

// take checks a file and removes it, so that the next check sees only what a further run writes.
func (s site) take(name, want string) {
	s.t.Helper()
	if got := s.Read(name); got != want {
		s.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
	s.remove(name)
}

func (s site) awaitFile(name, want string) {
	s.t.Helper()
	rig.Await(s.t, fmt.Sprintf("%s holds %q", name, want), func() bool { return s.Read(name) == want })
}

// snapshot copies some state folders, and returns a function that puts them back as they were.
// The controller is stopped for each of the two.
func (s site) snapshot(names ...string) (putBack func()) {
	replace := func(fromSuffix, toSuffix string) {
		s.Server.Kill()
		for _, name := range names {
			s.remove("state/" + name + toSuffix)
			rig.Start(s.t, exec.Command("cp", "-a", s.State(name)+fromSuffix, s.State(name)+toSuffix)).Expect(0)
		}
		s.Serve()
	}
	replace("", ".old")
	return func() { replace(".old", "") }
}
