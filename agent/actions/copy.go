package actions

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/module"
)

func copyFiles(ctx context.Context, t *Task) (*module.Result, error) {
	src, dest := textArg(t.Args, "src"), textArg(t.Args, "dest")
	content, _ := t.Args.Get("content")
	switch hasContent := !value.IsNone(content); {
	case src == "" && !hasContent:
		return refusef("src (or content) is required")
	case dest == "":
		return refusef("dest is required")
	case src != "" && hasContent:
		return refusef("src and content are mutually exclusive")
	case hasContent && strings.HasSuffix(dest, "/"):
		return refusef("can not use content with a dir as dest")
	case hasContent:
		return copyContent(ctx, t, content)
	case flagArg(t.Args, "remote_src", false):
		return t.Run.Module(ctx, legacy(t), Streams{})
	}
	found, err := t.Files.Find("files", src)
	if err != nil {
		return nil, failf("Unexpected AnsibleActionFail error: %v", err)
	}
	info, err := t.Files.Stat(found)
	if err != nil {
		return nil, err
	}
	args, walk := without(t.Args, "decrypt"), sourceWalk{task: t, follow: flagArg(t.Args, "local_follow", true)}
	shown, name := t.Files.Published(found), filepath.Base(found)
	if info.IsDir() {
		if strings.HasSuffix(src, "/") {
			shown, name = shown+"/", ""
		}
		args.Set("_tree", value.Bool(true))
		_, err = walk.directory(found, name, []fs.FileInfo{info})
	} else {
		args.Set("_original_basename", value.Str(name))
		err = walk.file(found, name, info)
	}
	if err != nil {
		return nil, err
	}
	return walk.copy(ctx, t, args.Set("src", value.Str(shown)))
}

func copyContent(ctx context.Context, t *Task, content value.Value) (_ *module.Result, err error) {
	var text string
	switch content := content.(type) {
	case *value.Dict, *value.List:
		asText := func(v value.Value) (value.Value, error) { return value.Str(value.Text(v)), nil }
		if text, err = (value.JSONStyle{ASCII: true, Other: asText}).Format(content); err != nil {
			return nil, err
		}
	case value.Bytes:
		text = string(content)
	default:
		text = value.Text(content)
	}
	var o offer
	if err := o.addText("", "", text, 0o600); err != nil {
		return nil, err
	}
	return o.copy(ctx, t, without(t.Args, "content", "decrypt"))
}

// sourceWalk offers a directory of the project.
type sourceWalk struct {
	offer
	task   *Task
	follow bool
}

func (w *sourceWalk) file(local, name string, info fs.FileInfo) error {
	shown := w.task.Files.Published(local)
	if !info.Mode().IsRegular() {
		return fmt.Errorf("cannot copy %q: it is not a regular file", shown)
	}
	return w.add(name, shown, info.Mode(), func() (io.ReadCloser, error) { return openSource(w.task, local) })
}

// directory reports whether it holds a file at any depth. Such a directory comes about with its files.
func (w *sourceWalk) directory(local, name string, ancestors []fs.FileInfo) (hasFiles bool, err error) {
	children, err := w.task.Files.List(local)
	if err != nil {
		return false, err
	}
	for _, child := range children {
		childPath, childName := filepath.Join(local, child), path.Join(name, child)
		target, _ := os.Readlink(childPath)
		info, err := w.task.Files.Stat(childPath)
		isAncestor := func(above fs.FileInfo) bool { return os.SameFile(above, info) }
		holdsFiles := false
		switch {
		case target != "" && (!w.follow || os.IsNotExist(err) || slices.ContainsFunc(ancestors, isAncestor)):
			w.entries, err = append(w.entries, value.NewDict().Set("name", value.Str(childName)).Set("target", value.Str(target))), nil
		case err != nil:
		case info.IsDir():
			if holdsFiles, err = w.directory(childPath, childName, append(ancestors, info)); !holdsFiles {
				w.entries = append(w.entries, value.NewDict().Set("name", value.Str(childName)).Set("dir", value.Bool(true)))
			}
		default:
			holdsFiles, err = true, w.file(childPath, childName, info)
		}
		if err != nil {
			return false, err
		}
		hasFiles = hasFiles || holdsFiles
	}
	return hasFiles, nil
}
