package generated

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// workspace is a case's files on disk.
type workspace struct {
	Case
	t testing.TB
	// private is the operator's folder, which no agent can see. shared holds the
	// hosts' facts and their records.
	private, shared string
}

func newWorkspace(t testing.TB, c Case, private, shared string) *workspace {
	t.Helper()
	w := &workspace{Case: c, t: t, private: private, shared: shared}
	for name, content := range c.Files {
		dir := private
		if strings.HasPrefix(name, "facts/") {
			dir = shared
		}
		rig.WriteFiles(t, dir, map[string]string{name: content})
	}
	for _, host := range c.Hosts {
		w.must(os.MkdirAll(filepath.Join(w.out(), host), 0o755))
	}
	w.must(os.MkdirAll(filepath.Join(private, "home"), 0o755))
	return w
}

func (w *workspace) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) out() string { return filepath.Join(w.shared, "out") }

func (w *workspace) remove() {
	// An agent that has been killed may have left a module that still writes.
	_ = os.RemoveAll(w.private)
	_ = os.RemoveAll(w.shared)
}

// arguments returns what ansible-playbook, play and publish all take.
func (w *workspace) arguments() []string {
	args := []string{"-i", "inventory.yml", "site.yml", "-e", "out_dir=" + w.out(), "-e", "facts_dir=" + filepath.Join(w.shared, "facts")}
	if w.Files[extraVarsFile] != "" {
		args = append(args, "-e", "@../"+extraVarsFile)
	}
	if w.Files[passwordFile] != "" {
		args = append(args, "--vault-password-file", "../"+passwordFile)
	}
	return args
}

// enrolledArguments adds the flag without which a vaulted file whose name rests on a fact is withheld.
func (w *workspace) enrolledArguments() []string {
	args := w.arguments()
	for _, name := range slices.Sorted(maps.Keys(w.Files)) {
		isByFact, _ := path.Match("project/vars/part*-*.yml", name)
		if isByFact && strings.Contains(w.Files[name], "!vault") {
			args = append(args, "--include", strings.TrimPrefix(name, "project/"))
		}
	}
	return args
}

// operate starts a command of the operator's in the project, with a controller's state folder.
func (w *workspace) operate(state, program string, args ...string) *rig.Process {
	w.t.Helper()
	env := append(rig.Env(filepath.Join(w.private, "home")), "KRIKRI_STATE_DIR="+state, operatorVariable+"=from-the-operator")
	return rig.Start(w.t, thrifty(filepath.Join(w.private, "project"), env, append([]string{program}, args...)...))
}

// takeRecords returns the files that the tasks have written, as HOST/NAME, and removes them.
func (w *workspace) takeRecords() map[string]string {
	w.t.Helper()
	// The pattern leaves out the temporary files of a module that is still at work.
	names, err := fs.Glob(os.DirFS(w.out()), "*/[^.]*")
	w.must(err)
	records := map[string]string{}
	for _, name := range names {
		path := filepath.Join(w.out(), name)
		content, err := os.ReadFile(path)
		w.must(err)
		w.must(os.Remove(path))
		records[name] = string(content)
	}
	return records
}
