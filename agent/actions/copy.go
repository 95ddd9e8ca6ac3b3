package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/module"
)

type copyOptions struct {
	Src         string      `option:"src"`
	Dest        string      `option:"dest"`
	Content     value.Value `option:"content"`
	LocalFollow lenientBool `option:"local_follow" default:"true"`
}

func copyFiles(ctx context.Context, t *Task, o *copyOptions) (*module.Result, error) {
	hasContent := !value.IsNone(o.Content)
	switch {
	case o.Src == "" && !hasContent:
		return refusef("src (or content) is required")
	case o.Dest == "":
		return refusef("dest is required")
	case o.Src != "" && hasContent:
		return refusef("src and content are mutually exclusive")
	case hasContent && strings.HasSuffix(o.Dest, "/"):
		return refusef("can not use content with a dir as dest")
	case hasContent:
		return copyContent(ctx, t, o.Content)
	case t.sendsSource():
		return copySource(ctx, t, o)
	}
	return t.Run.Module(ctx, t.legacyCall(), Streams{})
}

// copySource copies a file or a folder of the project.
func copySource(ctx context.Context, t *Task, o *copyOptions) (*module.Result, error) {
	found, err := t.findSource(o.Src)
	if err != nil {
		return nil, failf("Unexpected AnsibleActionFail error: %v", err)
	}
	info, err := t.Files.Stat(found)
	if err != nil {
		return nil, err
	}
	args := without(t.Args, "decrypt")
	walk := sourceWalk{task: t, followLinks: bool(o.LocalFollow)}
	shown := t.Files.Tree.Published(found)
	name := filepath.Base(found)
	if info.IsDir() {
		// A trailing slash means the folder's content, without the folder itself.
		if strings.HasSuffix(o.Src, "/") {
			shown += "/"
			name = ""
		}
		args.Set("_tree", value.Bool(true))
		_, err = walk.folder(found, name, []fs.FileInfo{info})
	} else {
		args.Set("_original_basename", value.Str(name))
		err = walk.file(found, name, info)
	}
	if err != nil {
		return nil, err
	}
	args.Set("src", value.Str(shown))
	return walk.files.copy(ctx, t, args)
}

func copyContent(ctx context.Context, t *Task, content value.Value) (*module.Result, error) {
	text, err := contentText(content)
	if err != nil {
		return nil, err
	}
	var files offer
	if err := files.addText("", "", text, 0o600); err != nil {
		return nil, err
	}
	return files.copy(ctx, t, without(t.Args, "content", "decrypt"))
}

// contentText returns what the content option writes. A list or a dict is written as JSON.
func contentText(content value.Value) (string, error) {
	switch content := content.(type) {
	case *value.Dict, *value.List:
		asText := func(v value.Value) (value.Value, error) { return value.Str(value.Text(v)), nil }
		return value.JSONStyle{ASCII: true, Other: asText}.Format(content)
	case value.Bytes:
		return string(content), nil
	}
	return value.Text(content), nil
}

// sourceWalk offers the files of a folder of the project. In its methods, local is a
// path on this host, and name is the same path relative to the task's dest.
type sourceWalk struct {
	files       offer
	task        *Task
	followLinks bool
}

func (w *sourceWalk) file(local, name string, info fs.FileInfo) error {
	shown := w.task.Files.Tree.Published(local)
	if !info.Mode().IsRegular() {
		return fmt.Errorf("cannot copy %q: it is not a regular file", shown)
	}
	return w.files.add(name, shown, info.Mode(), func() (io.ReadCloser, error) { return openSource(w.task, local) })
}

// folder offers a folder's content, and reports whether that has a file at any depth.
func (w *sourceWalk) folder(local, name string, ancestors []fs.FileInfo) (hasFiles bool, err error) {
	children, err := w.task.Files.List(local)
	if err != nil {
		return false, err
	}
	for _, child := range children {
		childHasFiles, err := w.entry(filepath.Join(local, child), path.Join(name, child), ancestors)
		if err != nil {
			return false, err
		}
		hasFiles = hasFiles || childHasFiles
	}
	return hasFiles, nil
}

// entry offers a link, a folder or a file, and reports whether it is or has a file.
func (w *sourceWalk) entry(local, name string, ancestors []fs.FileInfo) (hasFiles bool, err error) {
	info, err := w.task.Files.Stat(local)
	if target, _ := w.task.Files.Readlink(local); target != "" {
		isBroken := os.IsNotExist(err) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR)
		isLoop := slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return control.SameFile(above, info) })
		if !w.followLinks || isBroken || isLoop {
			w.files.addLink(name, target)
			return false, nil
		}
	}
	if err != nil {
		return false, err
	}
	if !info.IsDir() {
		return true, w.file(local, name, info)
	}
	hasFiles, err = w.folder(local, name, append(ancestors, info))
	// A folder that has files comes about with them.
	if !hasFiles {
		w.files.addFolder(name)
	}
	return hasFiles, err
}
