package actions

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/python"
	"krikri/internal/value"
	"krikri/protocol/module"
)

// Foreign runs a module that is not native but a file, whose path on the publisher is
// published. The file is a Go plugin, a Python module or any other program.
func Foreign(ctx context.Context, t *Task, library *python.Library, published string) (*module.Result, error) {
	path := t.Files.Tree.Local(published)
	if obstacle := python.ActionObstacle(t.Module, path); obstacle != nil {
		return nil, &UnrunnableError{obstacle}
	}
	if stem, ok := module.ProgramStem(published); ok {
		return goPlugin(ctx, t, stem+runtime.GOARCH)
	}
	content, _, err := t.Files.Tree.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !python.IsModule(content) {
		return program(ctx, t, content, false)
	}
	gathered, obstacle := library.Module(t.Module, path)
	if obstacle != nil {
		return nil, &UnrunnableError{obstacle}
	}
	archive, err := gathered.Archive()
	if err != nil {
		return nil, err
	}
	return program(ctx, t, archive, true)
}

// goPlugin runs a module of a third party's plugin, whose binary the publisher has at published.
func goPlugin(ctx context.Context, t *Task, published string) (*module.Result, error) {
	call := t.Call
	call.Module = fqcn.Short(call.Module)
	call.Program = &module.Program{Path: t.Files.Tree.Local(published), Digest: t.Compiled.Digests[published]}
	if _, err := os.Stat(call.Program.Path); err != nil {
		return nil, fmt.Errorf("cannot run the module '%s' on this architecture: build it with GOARCH=%s, as %s", call.Module, runtime.GOARCH, published)
	}
	return t.Run.Module(ctx, &call, Streams{})
}

// program runs a module that is a program of its own. isArchive is set for a Python
// module's zip file. The program travels with the call, so that it can run as a job.
func program(ctx context.Context, t *Task, content []byte, isArchive bool) (*module.Result, error) {
	if err := namePython(t); err != nil {
		return nil, err
	}
	call := t.Call
	call.Module = "krikri.internal.program"
	call.NoInvocation = true
	call.Args = value.NewDict().
		Set("name", value.Str(t.Written)).
		Set("args", t.Args).
		Set("program", value.Bytes(content)).
		Set("archive", value.Bool(isArchive))
	answer, err := t.Run.Module(ctx, &call, Streams{})
	if answer == nil {
		return nil, err
	}
	if invocation, ok := get(answer.Fields, "invocation").(*value.Dict); ok {
		answer.Invocation, _ = get(invocation, "module_args").(*value.Dict)
		answer.Fields.Delete("invocation")
	}
	return answer, err
}
