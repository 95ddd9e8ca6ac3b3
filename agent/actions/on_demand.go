package actions

import (
	"context"
	"io"
	"strings"

	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/module"
)

// onDemand runs a module that asks for files of the project by the names that
// the task gives. So a file need not exist if creates or removes stops the module first.
func onDemand(ctx context.Context, t *Task, call *module.Call) (*module.Result, error) {
	var openErr error
	open := func(name string) (file io.ReadCloser, _ error) {
		file, openErr = openNamed(t, name)
		return file, openErr
	}
	result, err := t.Run.Module(ctx, call, Streams{Open: open})
	if openErr != nil {
		return nil, openErr
	}
	return result, err
}

// openNamed opens a file only if the task names it. That keeps a module which runs
// as another user from reading whatever the agent can.
func openNamed(t *Task, name string) (io.ReadCloser, error) {
	if !namesFile(t.Args, name) {
		return nil, failf("cannot send %q to the module: the task does not name that file", name)
	}
	found, err := t.findSource(name)
	if err != nil {
		return nil, err
	}
	return openSource(t, found)
}

// namesFile reports whether any text among the arguments is name, or has it as its first word.
func namesFile(args *value.Dict, name string) bool {
	return value.Contains(args, func(v value.Value) bool {
		text, _ := v.(value.String)
		words, _ := shlex.Split(text.Text)
		return text.Text == name || (len(words) > 0 && words[0] == name)
	})
}

type unarchiveOptions struct {
	Src  string `option:"src"`
	Dest string `option:"dest"`
}

func unarchive(ctx context.Context, t *Task, o *unarchiveOptions) (*module.Result, error) {
	if t.Args.Has("copy") && t.Args.Has("remote_src") {
		return nil, failf("parameters are mutually exclusive: ('copy', 'remote_src')")
	}
	if o.Src == "" || o.Dest == "" {
		return nil, failf("src (or content) and dest are required")
	}
	result, err := onDemand(ctx, t, t.legacyCall())
	if err != nil || !result.Failed {
		return result, err
	}
	// Ansible's action raises this failure itself, before it calls the module.
	if msg := getText(result.Fields, "msg"); strings.HasSuffix(msg, "must be an existing dir") {
		return nil, failf("%s", msg)
	}
	return result, nil
}

func uri(ctx context.Context, t *Task) (*module.Result, error) {
	if t.Check {
		r := &module.Result{Skipped: true}
		return r.Set("msg", value.Str("This action (uri) does not support check mode.")), nil
	}
	return onDemand(ctx, t, t.legacyCall())
}
