package executor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"krikri/agent/actions"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// newLibrary returns the Python files of the release, or under a temporary agent those of this machine.
func (e *Executor) newLibrary() *python.Library {
	ownSite := sync.OnceValue(python.FindSite)
	return &python.Library{Local: e.Files.Local, Paths: e.pluginPaths, Site: func() string {
		if e.Temporary {
			return ownSite()
		}
		return e.pluginPaths().Site
	}}
}

// pluginPaths returns the current play's paths, with the roles that it has loaded since it was compiled.
func (e *Executor) pluginPaths() play.PluginPaths {
	if e.play == nil {
		return play.PluginPaths{}
	}
	paths, roles := e.play.Plugins, e.play.Units.Roles
	for _, key := range slices.Sorted(maps.Keys(roles)) {
		if !slices.Contains(paths.Folders, roles[key].Path) {
			paths.Folders = append(slices.Clip(paths.Folders), roles[key].Path)
		}
	}
	return paths
}

// foreign runs a module that is a file.
func (a *attempt) foreign(ctx context.Context, task *actions.Task) (*module.Result, error) {
	path := a.e.Files.Local(a.library)
	if obstacle := python.ActionObstacle(a.module, path); obstacle != nil {
		return nil, a.cannotRun(obstacle)
	}
	if stem, ok := module.ProgramStem(a.library); ok {
		return a.goPlugin(ctx, task.Call, stem+runtime.GOARCH)
	}
	program, _, err := a.e.Files.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !python.IsModule(program) {
		return actions.Foreign(ctx, task, program, false)
	}
	gathered, obstacle := a.e.library.Module(a.module, path)
	if obstacle != nil {
		return nil, a.cannotRun(obstacle)
	}
	if program, err = gathered.Archive(); err != nil {
		return nil, err
	}
	return actions.Foreign(ctx, task, program, true)
}

// goPlugin runs a module of a third party's plugin, whose binary the publisher has at path.
func (a *attempt) goPlugin(ctx context.Context, call module.Call, path string) (*module.Result, error) {
	call.Module = strings.TrimPrefix(call.Module, "ansible.legacy.")
	call.Program = &module.Program{Path: a.e.Files.Local(path), Digest: a.task.Digests[path]}
	if _, err := os.Stat(call.Program.Path); err != nil {
		return nil, fmt.Errorf("cannot run the module '%s' on this architecture: build it with GOARCH=%s, as %s", call.Module, runtime.GOARCH, path)
	}
	return a.Module(ctx, &call, actions.Streams{})
}

// cannotRun ends the run for a task that no host could run.
func (a *attempt) cannotRun(obstacle *diag.Error) error {
	obstacle.Origin = a.task.Origin
	return abort(obstacle.Of(diag.Parse))
}
