package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/module"
)

// FactsGathered is the fact which says that a host's facts have been gathered.
const FactsGathered = "_ansible_facts_gathered"

// unlimitedGathering is how long a module that runs beside others may take, without gather_timeout.
const unlimitedGathering = 24 * time.Hour

type gatherOptions struct {
	Parallel  value.Value `option:"parallel"`
	NetworkOS string      `option:"network_os"`
	Timeout   int         `option:"gather_timeout"`
}

// A gathering gives the result of one module of gather_facts, which may be running already.
type gathering func(ctx context.Context) (*module.Result, error)

// gatherFacts runs the modules that ansible_facts_modules names, by default setup, and
// joins their facts in the order of that list.
func gatherFacts(ctx context.Context, t *Task, o *gatherOptions) (*module.Result, error) {
	names, err := factsModules(t, o)
	if err != nil {
		return nil, err
	}
	limit, err := parallelLimit(t, o, len(names))
	if err != nil {
		return nil, err
	}
	if err := namePython(t); err != nil {
		return nil, err
	}
	gatherings := make([]gathering, len(names))
	for i, name := range names {
		if gatherings[i], err = beginGathering(ctx, t, name, limit); err != nil {
			return nil, err
		}
	}
	return joinGatherings(ctx, gatherings)
}

// factsModules lists the modules to run.
func factsModules(t *Task, o *gatherOptions) ([]string, error) {
	asked, defined, err := t.Run.Var(magic.FactsModules)
	if err != nil {
		return nil, err
	}
	if !defined {
		asked = cmp.Or(value.At(t.Config, catalog.FactsModulesSetting), value.Value(value.Str("smart")))
	}
	system, defined, err := t.Run.Var(magic.NetworkOS)
	if err != nil {
		return nil, err
	}
	if o.NetworkOS == "" && defined && value.Truth(system) {
		o.NetworkOS = value.Text(system)
	}
	return catalog.FactsModules(toWords(asked), o.NetworkOS)
}

// parallelLimit returns how long each of count modules may take if they run side by side,
// and zero if they run one after another.
func parallelLimit(t *Task, o *gatherOptions, count int) (time.Duration, error) {
	asked, defined, err := t.Run.Var(magic.FactsParallel)
	if err != nil {
		return 0, err
	}
	if !defined {
		asked = o.Parallel
	}
	isParallel, err := toBool("parallel", asked)
	if value.IsNone(asked) {
		isParallel = count > 1
	}
	if !isParallel {
		return 0, err
	}
	return cmp.Or(time.Duration(o.Timeout)*time.Second, unlimitedGathering), nil
}

// beginGathering prepares one module. Given a limit, one that is a file starts at once, as a
// job. The native ones are quick, and wait for their turn.
func beginGathering(ctx context.Context, t *Task, name string, limit time.Duration) (gathering, error) {
	if native := catalog.Native(name); native != "" {
		args := factsArguments(t, native)
		return func(ctx context.Context) (*module.Result, error) { return handOver(ctx, t, native, args) }, nil
	}
	full, file := t.Library.PlainModuleFile(name)
	if file == "" {
		return nil, fmt.Errorf("The module %s was not found in configured module paths", name)
	}
	args, err := t.Run.Defaults(full, factsArguments(t, name))
	if err != nil {
		return nil, err
	}
	own := *t
	own.Module = full
	own.Written = name
	own.Args = args
	call, err := foreignCall(&own, t.Files.Tree.Published(file))
	if err != nil {
		return nil, err
	}
	if limit == 0 {
		return func(ctx context.Context) (*module.Result, error) {
			return foreignResult(t.Run.Module(ctx, call, Streams{}))
		}, nil
	}
	job, err := t.Run.Job(call, limit)
	if err != nil {
		return nil, err
	}
	wait, err := job.begin(ctx, t)
	return func(ctx context.Context) (*module.Result, error) { return foreignResult(wait(ctx)) }, err
}

// factsArguments returns those of the task's arguments that a module is given. Some are for setup alone.
func factsArguments(t *Task, name string) *value.Dict {
	args := without(t.Args, "parallel", "network_os")
	if name == catalog.Builtin+"setup" {
		return args
	}
	for _, option := range []string{"gather_subset", "gather_timeout", "filter"} {
		v := get(args, option)
		args.Delete(option)
		if !value.IsNone(v) && !slices.Equal(toWords(v), []string{"all"}) {
			t.Run.Warn(fmt.Sprintf("Not passing %s(%s) to %s", strings.TrimPrefix(option, "gather_"), value.Text(v), name))
		}
	}
	return args
}

// joinGatherings waits for every module, and returns the first failure, or else all their facts.
func joinGatherings(ctx context.Context, gatherings []gathering) (*module.Result, error) {
	joined := &module.Result{}
	var facts value.Value = value.NewDict().Set(FactsGathered, value.Bool(true))
	var failure *module.Result
	for _, gather := range gatherings {
		result, err := gather(ctx)
		if err != nil {
			return nil, err
		}
		if result.Failed {
			failure = cmp.Or(failure, result)
			continue
		}
		if more, ok := get(result.Fields, "ansible_facts").(*value.Dict); ok {
			facts = joinFacts(facts, more)
		}
		joined.Warnings = append(joined.Warnings, result.Warnings...)
		joined.Deprecations = append(joined.Deprecations, result.Deprecations...)
		joined.Invocation = result.Invocation
	}
	return cmp.Or(failure, joined.Set("ansible_facts", facts)), nil
}

// joinFacts lays a later module's fact over an earlier one's. Dicts are merged, and a list
// follows those items of the earlier one that it lacks.
func joinFacts(earlier, later value.Value) value.Value {
	switch later := later.(type) {
	case *value.Dict:
		if joined, ok := earlier.(*value.Dict); ok {
			joined = joined.Clone()
			for key, v := range later.All() {
				old, _ := joined.GetKey(key)
				joined.SetKey(key, joinFacts(old, v))
			}
			return joined
		}
	case *value.List:
		if old, ok := earlier.(*value.List); ok {
			isRepeated := func(item value.Value) bool {
				return slices.ContainsFunc(later.Items(), func(other value.Value) bool { return value.Equal(item, other) })
			}
			kept := slices.DeleteFunc(slices.Clone(old.Items()), isRepeated)
			return value.NewList(append(kept, later.Items()...)...)
		}
	}
	return later
}
