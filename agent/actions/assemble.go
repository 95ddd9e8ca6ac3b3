package actions

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"krikri/internal/ansible/fragments"
	"krikri/internal/value"
	"krikri/protocol/module"
)

func assemble(ctx context.Context, t *Task) (*module.Result, error) {
	src := textArg(t.Args, "src")
	if src == "" || textArg(t.Args, "dest") == "" {
		return nil, failf("src and dest are required")
	}
	if flagArg(t.Args, "remote_src", true) {
		return t.Run.Module(ctx, legacy(t), Streams{})
	}
	dir, err := t.Files.Find("files", src)
	if err != nil {
		return nil, err
	}
	if info, err := t.Files.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, failf("Source (%s) is not a directory", t.Files.Published(dir))
	}
	names, err := t.Files.List(dir)
	if err != nil {
		return nil, err
	}
	var joined strings.Builder
	err = fragments.Join(&joined, names, func(name string) (io.ReadCloser, error) {
		path := filepath.Join(dir, name)
		if info, err := t.Files.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil, t.Files.Withheld(path)
		}
		return openSource(t, path)
	}, fragments.Options{
		Regexp: textArg(t.Args, "regexp"), IgnoreHidden: flagArg(t.Args, "ignore_hidden", false), Delimiter: textArg(t.Args, "delimiter"),
		EndDelimiter: true,
	})
	var o offer
	if err == nil {
		err = o.addText("src", stagedLabel(filepath.Base(dir)), joined.String(), 0o600)
	}
	if err != nil {
		return nil, err
	}
	args := without(t.Args, "remote_src", "regexp", "ignore_hidden", "delimiter", "decrypt")
	return o.copy(ctx, t, args.Set("src", value.Str(t.Files.Published(dir))))
}
