package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/py/shlex"
)

// reads is what local play read for one host.
type reads struct {
	// files holds paths within the project, with links resolved.
	files     []string
	variables []variable
}

// variable is a line of an agent's trace of variables.
type variable struct{ owner, name, source string }

// ownCopy covers the project with a copy that no file has been read from. Its
// file system notes every access, whatever the options of the one beneath.
const ownCopy = `
mount -t tmpfs -o strictatime copy "$COPY"
cp -a "$HOME/case/." "$COPY"
find "$COPY" -type f -exec touch -a -d @0 {} +
mount --bind "$COPY" "$HOME/case"
cd "$HOME/case"`

// listReads runs a command, and then lists the project's files that have been read.
const listReads = `"$@"; find "$COPY" -type f -newerat @1 -printf '%P\n' >"$KRIKRI_TRACE_VARIABLES.files"`

// observedPrograms returns a folder with krikri-controller, and beside it a script
// in the place of krikri-agent, which play starts once for each host. The script
// gives the real agent a copy of the project to itself, so that every read there
// is that host's, be it by the agent, a module or a command.
var observedPrograms = sync.OnceValues(func() (rig.Programs, error) {
	observed := rig.Programs(filepath.Join(string(programs), "observed"))
	script := `#!/bin/sh -e
export KRIKRI_TRACE_VARIABLES="$(mktemp -d "$HOME/traces/XXXXXX")" COPY="$HOME/copy"
exec ` + shlex.Join(rig.WithMounts(ownCopy, "sh", "-c", listReads, "sh", programs.Agent())) + ` "$@"
`
	if err := os.Mkdir(string(observed), 0o755); err != nil {
		return "", err
	}
	if err := os.Link(programs.Controller(), observed.Controller()); err != nil {
		return "", err
	}
	return observed, os.WriteFile(observed.Agent(), []byte(script), 0o755)
})

// reads runs a case under local play, and returns what was read for each host.
func (c recorded) reads(t *testing.T, on machine) map[string]*reads {
	t.Helper()
	observed, err := observedPrograms()
	if err != nil {
		t.Fatal(err)
	}
	w := newWorkspace(t, c, on, changes{playbookDir: expectations(t)[c.name].changes().playbookDir})
	w.start(w.home, "mkdir", "traces", "copy").Expect(0)
	played := w.output(w.run(observed.Controller(), c.args(t, "play")...))

	byHost := map[string]*reads{}
	traces, _ := filepath.Glob(filepath.Join(w.home, "traces/*/*"))
	for _, trace := range traces {
		r := &reads{}
		for _, file := range lines(t, filepath.Dir(trace)+".files") {
			// A file that only the copy has was made by the run.
			if _, err := os.Lstat(filepath.Join(w.project, file)); err == nil {
				r.files = append(r.files, file)
			}
		}
		for _, line := range lines(t, trace) {
			words := strings.Fields(line)
			r.variables = append(r.variables, variable{words[0], words[1], words[2]})
		}
		byHost[filepath.Base(trace)] = r
	}
	if played.RC != c.want.RC {
		t.Fatalf("play ends otherwise when it is observed: %+v", played)
	}
	// The operator reads a file of tasks, on behalf of the host that includes it.
	for host, steps := range played.parts() {
		if byHost[host] == nil {
			t.Fatalf("%s has left no trace: %+v", host, played)
		}
		for _, step := range steps {
			if rest, ok := strings.CutPrefix(step, "included: <case>/"); ok {
				path, _, _ := strings.Cut(rest, " for ")
				byHost[host].files = append(byHost[host].files, w.within(filepath.Join(w.project, path)))
			}
		}
	}
	return byHost
}

func lines(t *testing.T, file string) []string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

// within returns a file's path within the project, with links resolved.
func (w *workspace) within(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return strings.TrimPrefix(path, w.project+"/")
}
