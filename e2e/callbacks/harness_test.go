package callbacks

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"krikri/e2e/rig"
	"krikri/internal/ansible/python"
)

var (
	programs rig.Programs
	site     = sync.OnceValue(python.FindSite)
)

func TestMain(m *testing.M) { rig.Main(m, &programs) }

// newFleet returns a project whose operator has no Ansible. Unless the archive says otherwise, it has one local host.
func newFleet(t *testing.T, archive string) *rig.Fleet {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write("-- inventory --\nh1 ansible_connection=local\n")
	f.Write(archive)
	return f
}

// withAnsible is newFleet for an operator who has this machine's Ansible in their home.
func withAnsible(t *testing.T, archive string) *rig.Fleet {
	if site() == "" && os.Getenv("CI") != "" {
		t.Fatal("needs ansible-playbook on PATH")
	}
	if site() == "" {
		t.Skip("needs ansible-playbook on PATH")
	}
	f := newFleet(t, archive)
	lib := filepath.Join(f.Dir, ".local/lib/python3")
	if err := errors.Join(os.MkdirAll(lib, 0o755), os.Symlink(site(), lib+"/site-packages")); err != nil {
		t.Fatal(err)
	}
	return f
}

// configure replaces the project's ansible.cfg with some lines under [defaults].
func configure(f *rig.Fleet, lines ...string) {
	f.Write("-- ansible.cfg --\n[defaults]\n" + strings.Join(lines, "\n") + "\n")
}

// watch enrols hosts, and keeps their agents running.
func watch(f *rig.Fleet, hosts ...string) {
	f.Enrol(hosts...)
	for _, host := range hosts {
		f.Agent(host, "watch")
	}
}

func play(f *rig.Fleet, args ...string) *rig.Process {
	return f.Controller(append([]string{"play", "-i", "inventory"}, args...)...)
}

// read returns a file of the project, or the empty string.
func read(f *rig.Fleet, name string) string { return f.Read("case/" + name) }

func same(t *testing.T, what, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s", what, diff)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%s", part, text)
		}
	}
}

// archive returns a file of testdata.
func archive(t *testing.T, name string) string {
	t.Helper()
	parsed, err := txtar.ParseFile("testdata/" + name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	return string(txtar.Format(parsed))
}

// recorded returns what Ansible gave for the project, from a file under want/.
func recorded(f *rig.Fleet, name string) string {
	return strings.ReplaceAll(read(f, "want/"+name), "$PROJECT", f.Project)
}
