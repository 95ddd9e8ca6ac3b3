package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/agent/actions"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// act runs the task's action, or its module, on this host.
func (a *attempt) act(ctx context.Context) (*module.Result, error) {
	a.called, a.failedModule = false, nil
	task := &actions.Task{Call: a.call, Origin: a.task.Origin, Host: a.host.name, Files: a.search(), Python: a.e.configuredPython(), Run: a, Unread: a.unread()}
	task.Args = a.call.Args.Clone()
	if a.link.host.name != a.host.name {
		task.Delegate = a.link.host.name
	}
	if err := a.checkAsync(); err != nil {
		return nil, err
	}
	if own := a.builtin(); own != nil {
		return own(ctx, task.Args)
	}
	if a.library != "" {
		return a.foreign(ctx, task)
	}
	if action := actions.For(a.module); action != nil {
		return a.across(ctx, task, action)
	}
	task.NoFields = task.Unread
	return a.Module(ctx, &task.Call, actions.Streams{})
}

// unread reports whether nothing will look at a result's fields, unless it fails.
func (a *attempt) unread() bool {
	if !a.call.NoInvocation || a.call.Verbosity > 0 || a.call.Diff {
		return false
	}
	for _, keyword := range []play.Keyword{play.ChangedWhen, play.FailedWhen, play.Until, play.Async} {
		if len(a.e.written(a.task, a.scope, keyword)) > 0 {
			return false
		}
	}
	// An item is shown if its loop_control fails, and a rescue part sees them all.
	return a.task.Loop == nil || (a.task.Loop.Control.Len() == 0 && !a.scope.rescued)
}

func (a *attempt) search() project.Search {
	return project.Search{Tree: a.e.Files, Dirs: a.e.searchDirs(a.task, a.scope), Playbook: a.e.Files.Local(a.e.play.Dir)}
}

// reachable returns an error if the agent only stands in for the task's host.
func (a *attempt) reachable() error {
	if !a.e.Temporary || a.link.local || a.traits.Inside {
		return nil
	}
	return &unreachableError{fmt.Sprintf("Task failed: %[1]s has no agent. Enrol it (krikri-controller token %[1]s), "+
		"or set ansible_connection=local if it is this machine.", a.link.host.name)}
}

// Module implements actions.Run.
func (a *attempt) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	if err := a.reachable(); err != nil {
		return nil, err
	}
	user := a.link.user
	if a.traits.Inside {
		user = ""
	}
	call.Vendored = slices.Collect(maps.Keys(a.e.Fleet.Settings.Vendored))
	var answer *module.Result
	limit, err := a.asyncLimit(call)
	if limit > 0 {
		answer, err = a.background(ctx, call, limit)
	} else if err == nil {
		answer, err = a.e.Modules.As(user).Run(ctx, call, &moduleHost{a, streams})
	}
	if errors.Is(err, module.ErrUnknown) && call.Program != nil {
		return nil, fmt.Errorf("cannot run '%s': its plugin offers no module of that name. Make it the Name of the module's sdk.Spec", call.Module)
	}
	if errors.Is(err, module.ErrUnknown) {
		return nil, a.cannotRun(play.NoModule(call.Module, a.task.Origin))
	}
	if a.called = true; err == nil && answer.Failed {
		a.failedModule, a.moduleSaid = answer, get(answer.Fields, "msg")
	}
	return answer, err
}

// Defaults implements actions.Run.
func (a *attempt) Defaults(name string, args *value.Dict) (*value.Dict, error) {
	defaults, err := a.render(a.defaultsFor(name))
	if err != nil {
		return nil, err
	}
	return defaults.Update(args), nil
}

// Var implements actions.Run.
func (a *attempt) Var(name string) (value.Value, bool, error) {
	if a.link.host.name == a.host.name || !strings.HasPrefix(name, "ansible_") {
		return a.c.Var(name)
	}
	return a.e.engine.Context(a.e.variablesOn(a.link.host, a.task, a.scope)).Var(name)
}

// Template implements actions.Run.
func (a *attempt) Template(path string, options *value.Dict) (string, error) {
	return a.e.lookups.RenderTemplate(a.c, path, options)
}

// UsedSecret implements actions.Run.
func (a *attempt) UsedSecret() { a.c.MarkSecret() }

// Warn implements actions.Run.
func (a *attempt) Warn(msg string) { a.warnings = append(a.warnings, msg) }

// builtin returns the action of a module that the executor itself runs, or nil.
func (a *attempt) builtin() func(context.Context, *value.Dict) (*module.Result, error) {
	switch strings.TrimPrefix(a.module, catalog.Builtin) {
	case "debug":
		return a.debug
	case "assert":
		return a.assert
	case "fail":
		return a.failAction
	case "set_fact":
		return a.setFact
	case "set_stats":
		return a.setStats
	case "include_vars":
		return a.includeVars
	case "validate_argument_spec":
		return a.validateArguments
	case "pause":
		return a.pause
	case "add_host":
		return a.addHost
	case "group_by":
		return a.groupBy
	case "reboot":
		return a.reboot
	}
	return nil
}
