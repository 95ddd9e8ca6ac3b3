package actions

import (
	"context"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/module"
)

// FactsGathered is the fact which says that a host's facts have been gathered.
const FactsGathered = "_ansible_facts_gathered"

// namePython tells the module which interpreter the play chose, if it chose one.
func namePython(t *Task) error {
	chosen, defined, err := t.Run.Var(magic.PythonInterpreter)
	if err != nil {
		return err
	}
	if defined {
		t.Python = value.Text(chosen)
	}
	if t.Python != "" && !strings.HasPrefix(t.Python, "auto") {
		setting := module.PythonVariable + "=" + strings.TrimPrefix(t.Python, "/usr/bin/env ")
		t.Env = append(slices.Clip(t.Env), setting)
	}
	return nil
}

// withPython runs a module that describes or uses the host's Python.
func withPython(ctx context.Context, t *Task) (*module.Result, error) {
	if err := namePython(t); err != nil {
		return nil, err
	}
	return t.Run.Module(ctx, &t.Call, Streams{})
}

// gatherFacts runs the modules that ansible_facts_modules names, by default setup, and
// joins their facts. They are quick, so they run one after another even if parallel is set.
func gatherFacts(ctx context.Context, t *Task) (*module.Result, error) {
	chosen, _, err := t.Run.Var(magic.FactsModules)
	if err != nil {
		return nil, err
	}
	names := []value.Value{value.Str("smart")}
	if list, ok := chosen.(*value.List); ok {
		names = list.Items()
	}
	if err := namePython(t); err != nil {
		return nil, err
	}
	joined := &module.Result{}
	joined.Set("ansible_facts", value.NewDict().Set(FactsGathered, value.Bool(true)))
	for _, name := range names {
		result, err := runFactsModule(ctx, t, fqcn.Short(value.Text(name)))
		if err != nil || result.Failed {
			return result, err
		}
		joined.Fields = value.Merge(joined.Fields, result.Fields.Clone()).(*value.Dict)
		joined.Warnings = append(joined.Warnings, result.Warnings...)
		joined.Invocation = result.Invocation
	}
	return joined, nil
}

// runFactsModule runs one of the modules of gather_facts. Only setup gets the task's arguments.
func runFactsModule(ctx context.Context, t *Task, name string) (*module.Result, error) {
	if name == "smart" || name == "setup" {
		return handOver(ctx, t, catalog.Builtin+"setup", without(t.Args, "parallel"))
	}
	if !strings.Contains(name, ".") {
		name = catalog.Builtin + name
	}
	return handOver(ctx, t, name, value.NewDict())
}
