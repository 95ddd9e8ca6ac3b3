package conformance

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"krikri/agent/executor"
	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/e2e/rig"
	files "krikri/internal/project"
	"krikri/internal/terminal/console"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/module"
)

// echo stands in for the modules: each answers with its arguments.
type echo struct{}

func (echo) As(string) module.Runner { return echo{} }
func (echo) Reset()                  {}

func (echo) Run(_ context.Context, call *module.Call, _ module.Host) (*module.Result, error) {
	r := &module.Result{Changed: true, Failed: strings.Contains(value.Repr(call.Args.Clone()), "exit")}
	return r.Set("rc", value.Int(0)).Set("stdout", value.Str(value.Repr(call.Args.Clone()))), nil
}

func (e echo) StartJob(ctx context.Context, _ string, call *module.Call, _ time.Duration, _ string) (*module.Result, error) {
	return module.Fail("no jobs"), nil
}

// transcript prints events, less the warnings, which a new process gives again.
type transcript struct{ *console.Console }

func (t transcript) Emit(identity string, e event.Event) { t.Event(identity, e) }

// configure opens a release's documents anew, as a new process does.
func configure(t *testing.T, share []byte, bundles [][]byte, events executor.Events) executor.Config {
	j := job.Job{Host: "h1", Share: share, Bundles: bundles}
	release, err := j.Open()
	if err != nil {
		t.Fatal(err)
	}
	// The run reads the project folder itself, since the release's files are not unpacked.
	release.Files = &files.Tree{}
	return executor.Config{
		Release:   release,
		JoinFleet: func(run peers.Run) *peers.Fleet { return peers.Ungated(release, run) },
		Modules:   echo{},
		Events:    events,
		Backlog:   &executor.HandlerList{},
	}
}

// TestSavedAfterEveryTask runs each one-host case straight through, and again with
// the executor saved and restored after every step.
func TestSavedAfterEveryTask(t *testing.T) {
	restores := 0
	for _, c := range cases(t, "playbooks") {
		site := c.inputs["site.yml"]
		if c.inputs["inventory"] != "h1 ansible_connection=local\n" || c.inputs["args"] != "" || c.inputs["setup.sh"] != "" ||
			!strings.Contains(c.want.Stdout, "TASK [") || strings.Contains(site, "pause") || strings.Contains(site, "random") || strings.Contains(site, "password") {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(rig.TempDir(t))
			rig.WriteFiles(t, ".", c.inputs)
			share, bundles := compiled(t)
			run := func(restore bool) (string, executor.Summary) {
				var out bytes.Buffer
				events := transcript{console.New(console.Options{Out: &out, Err: io.Discard})}
				var journal states
				config := func() executor.Config {
					c := configure(t, share, bundles, events)
					c.Journal = &journal
					return c
				}
				e := executor.New(config())
				for more := true; more; {
					var err error
					if more, err = e.Step(t.Context()); err != nil {
						out.WriteString(err.Error())
					} else if restore {
						e = journal.restore(t, e, config())
						restores++
					}
				}
				return out.String(), e.Summary()
			}
			want, straight := run(false)
			got, interrupted := run(true)
			byNames := cmp.Transformer("names", func(variables *value.Dict) string { return value.Repr(value.NewList(variables.Keys()...)) })
			diff := cmp.Diff(want, got) + cmp.Diff(straight.Stats, interrupted.Stats)
			diff += cmp.Diff(straight.PendingHandlers, interrupted.PendingHandlers, byNames)
			if diff != "" || want == "" {
				t.Errorf("the runs differ (-straight +restored):\n%s", diff)
			}
		})
	}
	if restores < 500 {
		t.Errorf("only %d restores were tried", restores)
	}
}

func compiled(t *testing.T) (share []byte, bundles [][]byte) {
	p, err := project.Open(project.Flags{Inventory: []string{"inventory"}, NoPrompts: true}, io.Discard, io.Discard)
	if err == nil {
		err = p.Compile([]string{"site.yml"})
	}
	if err != nil {
		t.Fatal(err)
	}
	content, err := shares.New(p, shares.Options{Localhost: "each", Once: true}).Standing(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, bundle := range content.Bundles {
		bundles = append(bundles, bundle.Document)
		bundles = append(bundles, bundle.Annexes...)
	}
	return content.Shares[0].Document, bundles
}

// states is a journal in memory.
type states [][]byte

func (s *states) Note(state executor.State) error {
	data, err := state(len(*s) == 0)
	*s = append(*s, data)
	return err
}

func (s *states) Save(state executor.State) error { return s.Note(state) }
func (s *states) Suspend() error                  { return nil }

func (s *states) restore(t *testing.T, e *executor.Executor, config executor.Config) *executor.Executor {
	err := s.Note(e.State)
	if err == nil {
		e, err = executor.Restore(config, *s...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}
