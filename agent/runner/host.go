package runner

import (
	"context"
	"errors"
	"os"

	"krikri/agent/plugins"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

// newPool returns plugins that are this program, started again.
func newPool() *plugins.Pool {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return plugins.NewPool(plugins.Config{Command: []string{self, "plugin"}})
}

// Saved returns the name of the unfinished run in a job's state folder, if there is one.
func Saved(stateDir string) string {
	if last := (&journal{dir: stateDir}).last(); last != nil {
		return last.Run
	}
	return ""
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
