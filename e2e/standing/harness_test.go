package standing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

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
	s.Write(strings.ReplaceAll(archive, "$FLEET", s.Dir))
	s.Enrol(hosts...)
	return s
}

func (s site) publish(flags ...string) *rig.Process {
	return s.Controller(append([]string{"publish", "-i", "inventory", "site.yml"}, flags...)...)
}

// edit replaces a text in the playbook, and publishes it.
func (s site) edit(from, to string) {
	s.t.Helper()
	s.Write("-- site.yml --\n" + strings.Replace(s.Read("case/site.yml"), from, to, 1))
	s.publish().Expect(0)
}

func (s site) touch(name string) { rig.WriteFiles(s.t, s.Dir, map[string]string{name: ""}) }

func (s site) remove(name string) {
	s.t.Helper()
	if err := os.Remove(filepath.Join(s.Dir, name)); err != nil {
		s.t.Fatal(err)
	}
}

func (s site) wantFile(name, want string) {
	s.t.Helper()
	if got := s.Read(name); got != want {
		s.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (s site) exists(name string) bool {
	_, err := os.Stat(filepath.Join(s.Dir, name))
	return err == nil
}
