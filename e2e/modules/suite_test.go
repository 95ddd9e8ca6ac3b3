package modules

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"krikri/agent/actions"
	"krikri/agent/plugins"
	"krikri/agent/vars"
	"krikri/internal/control"
	"krikri/internal/jinja"
	"krikri/internal/value"
	builtin "krikri/modules"
	"krikri/modules/sdk/sdktest"
	"krikri/protocol/module"
)

// The test program is also the plugin.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args[1:], "plugin") {
		builtin.Serve()
	}
	if len(os.Args) == 3 && os.Args[1] == plugins.LimitedCommand {
		plugins.ExecLimited(os.Args[2])
	}
	os.Exit(m.Run())
}

type args = sdktest.Args

// life is how a task behaves when it is run again.
type life int

const (
	converges life = iota // it changes the host once
	repeats               // it changes the host each time
	reads                 // it never does
)

// row is one task. Its arguments and setup may hold $DIR, the folder that it works in, and $URL, which serves that folder.
type row struct {
	module string
	args   args
	life   life
	needs  []string // programs without which it is skipped
	root   bool
	setup  string            // a shell script
	fields args              // of the result that made the change
	files  map[string]string // their content afterwards
	prints map[string]string // what shell scripts print afterwards
}

func TestCheckApplyAndApplyAgain(t *testing.T) {
	pool := newPool(t)
	for _, r := range rows() {
		t.Run(r.module, func(t *testing.T) { r.run(t, pool) })
	}
}

func newPool(t testing.TB) *plugins.Pool {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pool := plugins.NewPool(plugins.Config{Command: []string{program, "plugin"}, Log: os.Stderr})
	t.Cleanup(pool.Close)
	return pool
}

func newHarness(t testing.TB, pool *plugins.Pool) (*sdktest.Harness, *agent) {
	h := sdktest.New(t, builtin.All()...)
	a := &agent{plugin: pool.As("")}
	h.Runner = a
	return h, a
}

func (r row) run(t *testing.T, pool *plugins.Pool) {
	for _, program := range r.needs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("it needs " + program)
		}
	}
	if r.root && os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	h, _ := newHarness(t, pool)
	fill := strings.NewReplacer("$DIR", h.Dir, "$URL", serve(t, h.Dir))
	if out, err := exec.Command("sh", "-ec", "umask 022\n"+fill.Replace(r.setup)).CombinedOutput(); err != nil {
		t.Fatalf("setup: %v: %s", err, out)
	}
	given := args{}
	for name, v := range r.args {
		if text, ok := v.(string); ok {
			v = fill.Replace(text)
		}
		given[name] = v
	}
	var result *sdktest.Result
	switch r.life {
	case converges:
		result = h.Converge(r.module, given)
	case repeats:
		h.Check(r.module, given)
		result = h.Run(r.module, given).WantChanged(true)
	case reads:
		h.Check(r.module, given).WantChanged(false)
		result = h.Run(r.module, given).WantChanged(false)
	}
	for field, want := range r.fields {
		result.Want(field, want)
	}
	for name, want := range r.files {
		h.WantFile(name, want)
	}
	for script, want := range r.prints {
		if got, err := exec.Command("sh", "-c", script).CombinedOutput(); string(got) != want {
			t.Errorf("%s prints %q (%v), want %q", script, got, err, want)
		}
	}
}

// agent is the least of an executor that actions need.
type agent struct {
	plugin module.Runner
	host   module.Host
	// calls and opened count the module calls, and the files that they asked for.
	calls, opened int
}

func (a *agent) Run(ctx context.Context, call *module.Call, host module.Host) (*module.Result, error) {
	a.host = host
	action := actions.For(call.Module)
	if action == nil {
		return a.Module(ctx, call, actions.Streams{})
	}
	files := control.Search{Machine: control.This(), Playbook: call.Dir}
	templates := jinja.New(jinja.Config{}).Context(&vars.Scope{})
	return action(ctx, &actions.Task{Call: *call, Host: "h1", Files: files, Templates: templates, Run: run{agent: a}})
}

func (a *agent) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	a.calls++
	return a.plugin.Run(ctx, call, streamHost{a.host, a, streams})
}

// run panics on whatever these actions have no reason to ask.
type run struct {
	actions.Run
	agent *agent
}

func (r run) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	return r.agent.Module(ctx, call, streams)
}

func (run) Defaults(_ string, args *value.Dict) (*value.Dict, error) { return args, nil }

func (run) Var(string) (value.Value, bool, error) { return nil, false, nil }

// Template stands in for the engine by shouting.
func (run) Template(path string, _ *value.Dict) (string, error) {
	text, err := os.ReadFile(path)
	return strings.ToUpper(string(text)), err
}

type streamHost struct {
	module.Host
	agent   *agent
	streams actions.Streams
}

func (h streamHost) Open(name string) (io.ReadCloser, error) {
	h.agent.opened++
	return h.streams.Open(name)
}

func (h streamHost) Create(name string) (io.WriteCloser, error) { return h.streams.Create(name) }
