package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"krikri/agent/job"
	"krikri/agent/plugins"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

// Process runs the jobs of one agent, one at a time, with this program as the plugin.
type Process struct {
	// warm has been started for the next job, or is nil.
	warm    *plugins.Pool
	closing sync.WaitGroup
}

// Prepare starts the plugin of a job that is likely to come. done ends what is left of any.
func (p *Process) Prepare() (done func()) {
	p.warm = newPool()
	p.warm.Warm()
	return func() {
		if p.warm != nil {
			p.warm.Close()
		}
		p.warm = nil
		p.closing.Wait()
	}
}

// Run implements job.Func.
func (p *Process) Run(ctx context.Context, j job.Job) job.Outcome {
	p.closing.Wait()
	pool := p.warm
	p.warm = nil
	if pool != nil {
		// The plugin exits while the report is sent.
		defer p.closing.Go(pool.Close)
	} else {
		pool = newPool()
		defer pool.Close()
		pool.Warm()
	}
	// Tasks run one at a time, and more threads would only wake each other.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	return RunWith(ctx, j, pool)
}

// Serve runs a job that only serves delegations. It may run beside any other.
func Serve(ctx context.Context, j job.Job) job.Outcome {
	pool := newPool()
	defer pool.Close()
	return RunWith(ctx, j, pool)
}

// newPool returns plugins that are this program, started again.
func newPool() *plugins.Pool { return plugins.NewPool(pluginConfig()) }

func pluginConfig() plugins.Config {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return plugins.Config{Command: []string{self, "plugin"}, Note: func(text string) { fmt.Fprintln(os.Stderr, text) }}
}

// Saved returns the name of the unfinished run in a job's state folder, if there is one.
func Saved(stateDir string) string {
	j := &journal{dir: stateDir}
	records := j.read()
	if len(records) == 0 {
		return ""
	}
	return records[0].Run
}

// Facts gathers what a host tells its peers before it has run anything. The
// agent's environment, which may hold its token, is left out.
func Facts(ctx context.Context) ([]byte, error) {
	pool := newPool()
	defer pool.Close()
	answer, err := pool.As("").Run(ctx, &module.Call{Module: catalog.Builtin + "setup", Args: value.NewDict()}, nil)
	if err != nil {
		return nil, err
	}
	gathered, _ := answer.Fields.Get("ansible_facts")
	facts, ok := gathered.(*value.Dict)
	if !ok {
		return nil, errors.New("cannot gather facts: the setup module gave none")
	}
	facts.Delete("ansible_env")
	return gate.SharedFormat.Marshal(map[string]*gate.Values{"": {Facts: facts}})
}
