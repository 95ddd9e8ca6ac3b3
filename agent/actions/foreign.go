package actions

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/python"
	"krikri/internal/value"
	"krikri/protocol/module"
)

// Foreign runs a module that is not native but a file, whose path on the publisher is
// published. The file is an action plugin, a Go plugin, a Python module or any other program.
func Foreign(ctx context.Context, t *Task, published string) (*module.Result, error) {
	if source, isAction := t.Library.ActionSource(t.Module, t.Files.Tree.Local(published)); isAction {
		return runPlugin(ctx, t, source)
	}
	call, err := foreignCall(t, published)
	if err != nil {
		return nil, err
	}
	return foreignResult(t.Run.Module(ctx, call, Streams{}))
}

// ExploreForeign is Explore for a task whose module is a file.
func ExploreForeign(t *Task, published string) Explored {
	if source, isAction := t.Library.ActionSource(t.Module, t.Files.Tree.Local(published)); isAction {
		return explorePlugin(t, source)
	}
	return Explored{}
}

// foreignCall returns the call that runs such a module.
func foreignCall(t *Task, published string) (*module.Call, error) {
	path := t.Files.Tree.Local(published)
	if stem, ok := module.ProgramStem(published); ok {
		return goPluginCall(t, stem+runtime.GOARCH)
	}
	content, _, err := t.Files.Tree.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !python.IsModule(content) {
		return programCall(t, content, false)
	}
	gathered, obstacle := t.Library.Module(t.Module, path)
	if obstacle != nil {
		obstacle.Origin = t.Compiled.Origin
		return nil, obstacle
	}
	archive, err := gathered.Archive()
	if err != nil {
		return nil, err
	}
	return programCall(t, archive, true)
}

// goPluginCall is for a module of a third party's plugin, whose binary the publisher has at published.
func goPluginCall(t *Task, published string) (*module.Call, error) {
	call := t.Call
	call.Module = fqcn.Short(call.Module)
	call.Program = &module.Program{Path: t.Files.Tree.Local(published), Digest: t.Compiled.Digests[published]}
	if _, err := os.Stat(call.Program.Path); err != nil {
		return nil, fmt.Errorf("cannot run the module '%s' on this architecture: build it with GOARCH=%s, as %s", call.Module, runtime.GOARCH, published)
	}
	return &call, nil
}

// programCall is for a module that is a program of its own. isArchive is set for a Python
// module's zip file. The program travels with the call, so that it can run as a job.
func programCall(t *Task, content []byte, isArchive bool) (*module.Call, error) {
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
	return &call, nil
}

// foreignResult tidies what such a module has answered. It may not say which interpreter the host has.
func foreignResult(answer *module.Result, err error) (*module.Result, error) {
	if answer == nil {
		return nil, err
	}
	if invocation, ok := get(answer.Fields, "invocation").(*value.Dict); ok {
		answer.Invocation, _ = get(invocation, "module_args").(*value.Dict)
		answer.Fields.Delete("invocation")
	}
	facts, _ := get(answer.Fields, "ansible_facts").(*value.Dict)
	for name := range facts.Clone().Named() {
		if strings.HasPrefix(strings.TrimPrefix(name, "ansible_"), "discovered_interpreter_") {
			facts.Delete(name)
		}
	}
	return answer, err
}
