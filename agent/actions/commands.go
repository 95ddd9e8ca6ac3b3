package actions

import (
	"context"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
	"krikri/protocol/module"
)

func command(ctx context.Context, t *Task) (*module.Result, error) {
	return t.Run.Module(ctx, t.legacyCall(), Streams{})
}

func shell(ctx context.Context, t *Task) (*module.Result, error) {
	if t.Args.Has("expand_argument_vars") {
		return nil, failf("Unsupported parameters for (%s) module: expand_argument_vars", t.Written)
	}
	call := t.Call
	call.Written = fqcn.Legacy + "command"
	call.Args = t.Args.Clone().Set("_uses_shell", value.Bool(true))
	return t.Run.Module(ctx, &call, Streams{})
}

func raw(ctx context.Context, t *Task) (*module.Result, error) {
	call := t.Call
	if len(call.Env) > 0 {
		t.Run.Warn("raw module does not support the environment keyword")
		call.Env = nil
	}
	return withoutInvocation(t.Run.Module(ctx, &call, Streams{}))
}

func script(ctx context.Context, t *Task) (*module.Result, error) {
	result, err := onDemand(ctx, t, &t.Call)
	if err == nil && result.Failed && !result.Fields.Has("rc") {
		return nil, failf("%s", getText(result.Fields, "msg"))
	}
	return withoutInvocation(result, err)
}

// withoutInvocation passes on the result of work that Ansible does without a module,
// and so without an invocation.
func withoutInvocation(result *module.Result, err error) (*module.Result, error) {
	if result != nil {
		result.Invocation = nil
	}
	return result, err
}
