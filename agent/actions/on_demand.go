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
	var missing error
	result, err := t.Run.Module(ctx, call, Streams{Open: func(name string) (file io.ReadCloser, _ error) {
		found := ""
		if !namesFile(t.Args, name) {
			missing = failf("cannot send %q to the module: the task does not name that file", name)
		} else if found, missing = t.Files.Find("files", name); missing == nil {
			file, missing = openSource(t, found)
		}
		return file, missing
	}})
	if missing != nil {
		return nil, missing
	}
	return result, err
}

// namesFile keeps a module that runs as another user from reading whatever the agent can.
func namesFile(args *value.Dict, name string) bool {
	return value.Contains(args, func(v value.Value) bool {
		s, _ := v.(value.String)
		first, _ := shlex.Split(s.Text)
		return s.Text == name || (len(first) > 0 && first[0] == name)
	})
}

func unarchive(ctx context.Context, t *Task) (*module.Result, error) {
	if t.Args.Has("copy") && t.Args.Has("remote_src") {
		return nil, failf("parameters are mutually exclusive: ('copy', 'remote_src')")
	}
	if textArg(t.Args, "src") == "" || textArg(t.Args, "dest") == "" {
		return nil, failf("src (or content) and dest are required")
	}
	result, err := onDemand(ctx, t, legacy(t))
	if err == nil && result.Failed && strings.HasSuffix(textArg(result.Fields, "msg"), "must be an existing dir") {
		return nil, failf("%s", textArg(result.Fields, "msg"))
	}
	return result, err
}

func uri(ctx context.Context, t *Task) (*module.Result, error) {
	if t.Check {
		return (&module.Result{Skipped: true}).Set("msg", value.Str("This action (uri) does not support check mode.")), nil
	}
	return onDemand(ctx, t, legacy(t))
}
