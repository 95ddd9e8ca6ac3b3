package actions

import (
	"context"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// Foreign runs a module that is a program of its own. archive tells that it is a
// Python module's zip file. The program travels with the call, so it can run as a job.
func Foreign(ctx context.Context, t *Task, program []byte, archive bool) (*module.Result, error) {
	if err := namePython(t); err != nil {
		return nil, err
	}
	call := t.Call
	call.Module, call.NoInvocation = "krikri.internal.program", true
	call.Args = value.NewDict().Set("name", value.Str(t.Written)).Set("args", t.Args).
		Set("program", value.Bytes(program)).Set("archive", value.Bool(archive))
	answer, err := t.Run.Module(ctx, &call, Streams{})
	if answer != nil {
		invocation, _ := answer.Fields.Get("invocation")
		if given, ok := invocation.(*value.Dict); ok {
			args, _ := given.Get("module_args")
			answer.Invocation, _ = args.(*value.Dict)
			answer.Fields.Delete("invocation")
		}
	}
	return answer, err
}
