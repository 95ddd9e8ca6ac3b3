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

type assembleOptions struct {
	Src          string      `option:"src"`
	Dest         string      `option:"dest"`
	Regexp       string      `option:"regexp"`
	Delimiter    string      `option:"delimiter"`
	IgnoreHidden lenientBool `option:"ignore_hidden"`
}

// assemble joins the files of a folder of the project, and copies the result. For a
// folder of the host, the module does that.
func assemble(ctx context.Context, t *Task, o *assembleOptions) (*module.Result, error) {
	if o.Src == "" || o.Dest == "" {
		return nil, failf("src and dest are required")
	}
	if !t.sendsSource() {
		return t.Run.Module(ctx, t.legacyCall(), Streams{})
	}
	dir, err := t.findSource(o.Src)
	if err != nil {
		return nil, err
	}
	joined, err := joinFragments(t, o, dir)
	if err != nil {
		return nil, err
	}
	var files offer
	if err := files.addText("src", stagedLabel(filepath.Base(dir)), joined, 0o600); err != nil {
		return nil, err
	}
	args := without(t.Args, "remote_src", "regexp", "ignore_hidden", "delimiter", "decrypt")
	args.Set("src", value.Str(t.Files.Tree.Published(dir)))
	result, err := files.copy(ctx, t, args)
	if err != nil {
		return nil, err
	}
	// copy has a diff for each file, and assemble has one.
	if diffs, isList := get(result.Fields, "diff").(*value.List); isList && diffs.Len() == 1 {
		result.Set("diff", diffs.At(0))
	}
	return result, nil
}

func joinFragments(t *Task, o *assembleOptions, dir string) (string, error) {
	info, err := t.Files.Stat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", failf("Source (%s) is not a directory", t.Files.Tree.Published(dir))
	}
	names, err := t.Files.List(dir)
	if err != nil {
		return "", err
	}
	// A fragment that is no regular file is passed over, unless it is withheld.
	open := func(name string) (io.ReadCloser, error) {
		path := filepath.Join(dir, name)
		info, err := t.Files.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return nil, t.Files.Tree.Withheld(path)
		}
		return openSource(t, path)
	}
	options := fragments.Options{Regexp: o.Regexp, IgnoreHidden: bool(o.IgnoreHidden), Delimiter: o.Delimiter, EndDelimiter: true}
	var joined strings.Builder
	err = fragments.Join(&joined, names, open, options)
	return joined.String(), err
}
