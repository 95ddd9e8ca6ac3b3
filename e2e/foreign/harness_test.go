package foreign

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/python"
)

var (
	programs rig.Programs
	site     = sync.OnceValue(python.FindSite)
)

func TestMain(m *testing.M) { rig.Main(m, &programs) }

func fleet(t *testing.T, archive string) *rig.Fleet {
	t.Parallel()
	return newFleet(t, archive)
}

func newFleet(t *testing.T, archive string) *rig.Fleet {
	f := rig.NewFleet(t, programs)
	f.Write(archive + "-- inventory --\nweb1\n")
	return f
}

// lacks skips a test for want of a program, which CI must have.
func lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal("needs " + what)
	}
	t.Skip("needs " + what)
}

func needPython(t testing.TB) {
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		lacks(t, "/usr/bin/python3")
	}
}

// withAnsible is fleet for a publisher who has this machine's Ansible in its home.
func withAnsible(t *testing.T, archive string) *rig.Fleet {
	f := fleet(t, archive)
	giveAnsible(t, f)
	return f
}

func giveAnsible(t testing.TB, f *rig.Fleet) {
	needPython(t)
	if site() == "" {
		lacks(t, "ansible-playbook on PATH")
	}
	lib := filepath.Join(f.Dir, ".local/lib/python3")
	if err := errors.Join(os.MkdirAll(lib, 0o755), os.Symlink(site(), lib+"/site-packages")); err != nil {
		t.Fatal(err)
	}
}

func play(f *rig.Fleet, flags ...string) *rig.Process {
	return f.Controller(append([]string{"play", "-i", "inventory", "-c", "local", "site.yml"}, flags...)...)
}

// publish leaves the enrolled host nothing but the release, and returns its run.
func publish(t *testing.T, f *rig.Fleet, texts ...string) *rig.Process {
	t.Helper()
	f.Enrol("web1")
	f.Controller("publish", "-i", "inventory", "site.yml").Expect(0, texts...)
	if err := errors.Join(os.RemoveAll(f.Project), os.Mkdir(f.Project, 0o755), os.RemoveAll(filepath.Join(f.Dir, ".local"))); err != nil {
		t.Fatal(err)
	}
	return f.Agent("web1", "run")
}
