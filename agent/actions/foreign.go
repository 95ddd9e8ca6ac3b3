package actions

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// Foreign runs a module that is a file of the project.
func Foreign(ctx context.Context, t *Task, path string) (*module.Result, error) {
	program, _, err := t.Files.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(program, []byte("ansible.module_utils")) || filepath.Base(filepath.Dir(path)) == "action" {
		return nil, fmt.Errorf("%w: %s needs Ansible's Python library", module.ErrUnknown, t.Files.Published(path))
	}
	call := t.Call
	call.Module, call.Args = "krikri.internal.program", value.NewDict().Set("name", value.Str(t.Written)).Set("args", t.Args)
	answer, err := t.Run.Module(ctx, &call, Streams{Open: func(string) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(program)), nil
	}})
	if answer != nil {
		answer.Invocation = nil
	}
	return answer, err
}
