package actions

import (
	"context"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// namePython tells the module which interpreter the play chose, if it chose one.
func namePython(t *Task) error {
	v, defined, err := t.Run.Var("ansible_python_interpreter")
	if defined && err == nil {
		t.Python = value.Text(v)
	}
	if t.Python != "" && !strings.HasPrefix(t.Python, "auto") {
		t.Env = append(slices.Clip(t.Env), module.PythonVariable+"="+strings.TrimPrefix(t.Python, "/usr/bin/env "))
	}
	return err
}

// withPython runs a module that describes or uses the host's Python.
func withPython(ctx context.Context, t *Task) (*module.Result, error) {
	if err := namePython(t); err != nil {
		return nil, err
	}
	return t.Run.Module(ctx, &t.Call, Streams{})
}

// gatherFacts runs the modules that ansible_facts_modules names, by default
// setup, and joins their facts. They are quick, so they run in turn even if parallel is set.
func gatherFacts(ctx context.Context, t *Task) (*module.Result, error) {
	args, _ := takeArg(t, "parallel")
	names := []value.Value{value.Str("smart")}
	chosen, _, err := t.Run.Var("ansible_facts_modules")
	if list, ok := chosen.(*value.List); ok {
		names = list.Items()
	}
	if err == nil {
		err = namePython(t)
	}
	if err != nil {
		return nil, err
	}
	joined := (&module.Result{}).Set("ansible_facts", value.NewDict().Set("_ansible_facts_gathered", value.Bool(true)))
	for _, item := range names {
		name, own := shortModule(value.Text(item)), value.NewDict()
		if name == "smart" || name == "setup" {
			name, own = "setup", args
		}
		if !strings.Contains(name, ".") {
			name = "ansible.builtin." + name
		}
		result, err := handOver(ctx, t, name, own)
		if err != nil || result.Failed {
			return result, err
		}
		joined.Fields = value.Merge(joined.Fields, result.Fields.Clone()).(*value.Dict)
		joined.Warnings, joined.Invocation = append(joined.Warnings, result.Warnings...), result.Invocation
	}
	return joined, nil
}
