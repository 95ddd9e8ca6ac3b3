// Package sdktest runs modules in tests, with no agent.
//
//	h := sdktest.New(t, greet())
//	h.Converge("greet", sdktest.Args{"path": "hello.txt"})
//	h.WantFile("hello.txt", "hello\n")
package sdktest

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"krikri/modules/sdk"
	"krikri/protocol/module"
)

// Args is a task's arguments, as Go data that sdk.ValueOf converts.
type Args map[string]any

// Harness runs modules in a temporary folder, which is also the test's working
// folder, so tests that use one cannot be parallel.
type Harness struct {
	Dir string
	// Runner runs the modules. A test may put a plugin process in its place.
	Runner module.Runner
	// Env is the tasks' environment keyword, as NAME=value.
	Env []string
	// Address makes the host's connection one that is not local.
	Address string
	// Offered is the files that a module can receive, by name.
	Offered map[string]string

	t     testing.TB
	names map[string]string
}

// New returns a harness for some modules. Each is called by its full name or by the last part of it.
func New(t testing.TB, modules ...*sdk.Module) *Harness {
	t.Helper()
	h := &Harness{Dir: sdk.RealPath(t.TempDir()), Runner: sdk.NewRunner(modules...), Offered: map[string]string{}, t: t, names: map[string]string{}}
	for _, m := range modules {
		h.names[m.Name[strings.LastIndexByte(m.Name, '.')+1:]] = m.Name
	}
	t.Setenv("HOME", t.TempDir())
	t.Chdir(h.Dir)
	return h
}

// Run runs a module in diff mode.
func (h *Harness) Run(name string, args Args) *Result {
	h.t.Helper()
	return h.run(name, args, false)
}

// Check runs a module in check mode, and fails the test if Dir changes.
func (h *Harness) Check(name string, args Args) *Result {
	h.t.Helper()
	before := h.Snapshot()
	result := h.run(name, args, true)
	if after := h.Snapshot(); after != before || result.Announced {
		h.t.Errorf("%s changed something in check mode:\nbefore:\n%safter:\n%s", name, before, after)
	}
	return result
}

// Converge tests a task's whole life, and returns the result that made the
// change: check mode predicts one, a run announces and makes it, and then neither finds another.
func (h *Harness) Converge(name string, args Args) *Result {
	h.t.Helper()
	if predicted := h.Check(name, args); !predicted.Skipped {
		predicted.WantChanged(true)
	}
	result := h.Run(name, args).WantChanged(true)
	if !result.Announced {
		h.t.Errorf("%s changed the host without announcing it", name)
	}
	h.Run(name, args).WantChanged(false)
	h.Check(name, args).WantChanged(false)
	return result
}

func (h *Harness) run(name string, args Args, check bool) *Result {
	h.t.Helper()
	call := &module.Call{
		Module: sdk.Pick(h.names[name] != "", h.names[name], name), Written: name, Args: sdk.ValueOf(args).(*sdk.Dict),
		Check: check, Diff: true, Env: h.Env, Dir: h.Dir, Address: h.Address,
	}
	result := &Result{Sent: map[string]string{}, t: h.t, name: name}
	var err error
	if result.Result, err = h.Runner.Run(h.t.Context(), call, &host{offered: h.Offered, result: result}); err != nil {
		h.t.Fatalf("%s: %v", name, err)
	}
	return result
}

// Path returns the absolute path of a name in Dir.
func (h *Harness) Path(name string) string { return filepath.Join(h.Dir, name) }

// Write makes a file in Dir, with its folders, and returns its path. One that starts with #! can be run.
func (h *Harness) Write(name, content string) string {
	h.t.Helper()
	path := h.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), sdk.Pick[fs.FileMode](strings.HasPrefix(content, "#!"), 0o755, 0o644)); err != nil {
		h.t.Fatal(err)
	}
	return path
}

// Program puts a shell script first on the tasks' PATH, in place of a real program.
func (h *Harness) Program(name, script string) {
	h.t.Helper()
	h.Write("bin/"+name, "#!/bin/sh\n"+script+"\n")
	h.Env = append(h.Env, "PATH="+h.Path("bin")+":"+os.Getenv("PATH"))
}

// Read returns the content of a file in Dir.
func (h *Harness) Read(name string) string {
	h.t.Helper()
	content, err := os.ReadFile(h.Path(name))
	if err != nil {
		h.t.Fatal(err)
	}
	return string(content)
}

// WantFile fails the test unless a file in Dir has this content.
func (h *Harness) WantFile(name, want string) {
	h.t.Helper()
	if got := h.Read(name); got != want {
		h.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// WantMode fails the test unless a file in Dir has this mode, such as "0644".
func (h *Harness) WantMode(name, want string) {
	h.t.Helper()
	info, err := os.Stat(h.Path(name))
	if err != nil {
		h.t.Fatal(err)
	}
	if got := sdk.FormatMode(sdk.Sys(info).Mode); got != want {
		h.t.Errorf("%s has mode %s, want %s", name, got, want)
	}
}

// Snapshot describes everything in Dir, so that any change to it shows.
func (h *Harness) Snapshot() string {
	var out strings.Builder
	_ = filepath.Walk(h.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			stat := sdk.Sys(info)
			fmt.Fprintln(&out, path, info.Mode(), stat.Uid, stat.Gid, stat.Size, stat.Ino, stat.Mtim, stat.Ctim)
		}
		return nil
	})
	return out.String()
}

// Result is a module's answer, with what it asked of the agent.
type Result struct {
	*module.Result
	Announced  bool // it called WillChange
	Transcript string
	Sent       map[string]string

	t    testing.TB
	name string
}

// Get returns a field, or None. Dots lead into dicts and lists, as in "files.0.path".
func (r *Result) Get(path string) sdk.Value {
	var v sdk.Value = r.Fields
	for key := range strings.SplitSeq(path, ".") {
		switch container := v.(type) {
		case *sdk.Dict:
			v, _ = container.Get(key)
		case *sdk.List:
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= container.Len() {
				return sdk.None
			}
			v = container.At(i)
		default:
			return sdk.None
		}
	}
	return v
}

// Text returns a field as text.
func (r *Result) Text(path string) string { return sdk.Text(r.Get(path)) }

// Want fails the test unless a field has this value.
func (r *Result) Want(path string, want any) *Result {
	r.t.Helper()
	if got := r.Get(path); !sdk.Equal(got, sdk.ValueOf(want)) {
		r.t.Errorf("%s: %s is %s, want %s\nin %s", r.name, path, sdk.Repr(got), sdk.Repr(want), sdk.Repr(r.Fields))
	}
	return r
}

// WantChanged fails the test unless the task succeeded, with or without a change.
func (r *Result) WantChanged(want bool) *Result {
	r.t.Helper()
	if r.Failed || r.Changed != want {
		r.t.Fatalf("%s: failed=%v changed=%v, want changed=%v: %s %s", r.name, r.Failed, r.Changed, want, sdk.Repr(r.Fields), r.Cause)
	}
	return r
}

// WantFailure fails the test unless the task failed with this message.
func (r *Result) WantFailure(msg string) *Result {
	r.t.Helper()
	if !r.Failed {
		r.t.Fatalf("%s succeeded, want the failure %q: %s", r.name, msg, sdk.Repr(r.Fields))
	}
	return r.Want("msg", msg)
}

type host struct {
	mu      sync.Mutex
	offered map[string]string
	result  *Result
}

func (h *host) Open(name string) (io.ReadCloser, error) {
	content, ok := h.offered[name]
	if !ok {
		return nil, fmt.Errorf("cannot receive %q: the test offers no such file", name)
	}
	return io.NopCloser(strings.NewReader(content)), nil
}

func (h *host) Create(name string) (io.WriteCloser, error) { return &upload{host: h, name: name}, nil }

func (h *host) WillChange() error {
	h.result.Announced = true
	return nil
}

func (h *host) Transcript(output []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.result.Transcript += string(output)
}

type upload struct {
	bytes.Buffer
	host *host
	name string
}

func (u *upload) Close() error {
	u.host.mu.Lock()
	defer u.host.mu.Unlock()
	u.host.result.Sent[u.name] = u.String()
	return nil
}
