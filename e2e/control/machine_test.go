package control

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/e2e/rig"
)

// A machineCase is a project in testdata/machine, for the hosts h1 and h2. The files under
// home/ lie in the control machine's home, and want/HOST/ holds what each host's home must
// have afterwards. There "<control>" stands for the name of the control machine's program.
// A comment that ends in the line "live" says that the case needs a live control machine.
type machineCase struct {
	needsLive           bool
	project, home, want map[string]string
}

func readMachineCase(t *testing.T, path string) machineCase {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	c := machineCase{
		needsLive: strings.HasSuffix(string(archive.Comment), "\nlive\n"),
		project:   map[string]string{"inventory": "ctl\n[web]\nh1\nh2\n"},
		home:      map[string]string{},
		want:      map[string]string{},
	}
	for _, file := range archive.Files {
		if name, ok := strings.CutPrefix(file.Name, "home/"); ok {
			c.home[name] = string(file.Data)
		} else if name, ok := strings.CutPrefix(file.Name, "want/"); ok {
			c.want[name] = string(file.Data)
		} else {
			c.project[file.Name] = string(file.Data)
		}
	}
	return c
}

// watchedFleet returns a fleet whose hosts are enrolled, and whose agents have nothing of the operator's.
func watchedFleet(t *testing.T, watching ...string) *rig.Fleet {
	t.Helper()
	rig.NeedMounts(t)
	f := rig.NewFleetApart(t, programs, rig.ThisMachine, rig.TempDir(t))
	f.Enrol(watching...)
	for _, host := range watching {
		f.Agent(host, "watch")
	}
	return f
}

// check compares the hosts' homes with what is wanted, and then takes that away for the next run.
func (c machineCase) check(t *testing.T, f *rig.Fleet, control string) {
	t.Helper()
	for name, want := range c.want {
		host, file, _ := strings.Cut(name, "/")
		path := filepath.Join(f.Home(host), file)
		got, err := os.ReadFile(path)
		if want = strings.ReplaceAll(want, "<control>", control); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
		_ = os.Remove(path)
	}
}

func (c machineCase) underPlay(t *testing.T) {
	f := watchedFleet(t, "h1", "h2")
	rig.WriteFiles(t, f.Project, c.project)
	rig.WriteFiles(t, f.Dir, c.home)
	for range 2 {
		f.Controller("play", "-i", "inventory", "site.yml").Expect(0)
		c.check(t, f, "controller")
	}
}

// published runs the case twice in a standing state. Every host but h1 is there to be delegated to.
func (c machineCase) published(t *testing.T, control string, flags ...string) {
	f := watchedFleet(t, "ctl")
	f.Enrol("h1", "h2")
	rig.WriteFiles(t, f.Project, c.project)
	home := f.Dir
	if control != "controller" {
		home = f.Home(control)
	}
	rig.WriteFiles(t, home, c.home)
	publishInventoryAndSite(f, flags...).Expect(0)
	if control == "controller" {
		for name := range c.home {
			_ = os.Remove(filepath.Join(home, name))
		}
	}
	for range 2 {
		runPair(t, f, c)
		c.check(t, f, control)
	}
}

// runPair runs h1 and h2. If h1 delegates to h2, that one watches for it.
func runPair(t *testing.T, f *rig.Fleet, c machineCase) {
	t.Helper()
	if strings.Contains(c.project["site.yml"], "delegate_to: h2") {
		delegate := f.Agent("h2", "watch")
		defer delegate.Kill()
		f.Agent("h1", "run").Expect(0)
		return
	}
	for _, run := range f.RunAll("h1", "h2") {
		run.Expect(0)
	}
}

func TestTheControlMachine(t *testing.T) {
	paths, _ := filepath.Glob("testdata/machine/*.txtar")
	for _, path := range paths {
		c := readMachineCase(t, path)
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(name+"/play", func(t *testing.T) {
			t.Parallel()
			c.underPlay(t)
		})
		t.Run(name+"/host", func(t *testing.T) {
			t.Parallel()
			c.published(t, "ctl", "--localhost", "ctl")
		})
		t.Run(name+"/publish", func(t *testing.T) {
			t.Parallel()
			if !c.needsLive {
				c.published(t, "controller")
				return
			}
			f := watchedFleet(t)
			rig.WriteFiles(t, f.Project, c.project)
			publishInventoryAndSite(f).Expect(1, "--localhost")
		})
	}
}
