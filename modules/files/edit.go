package files

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// editOptions is what the modules that edit a text file share.
type editOptions struct {
	Path     string `arg:"path,required,path" aliases:"dest,destfile,name" doc:"The file to edit. Through a link its target is edited, but as in Ansible the attributes go to the link."`
	Backup   bool   `arg:"backup" default:"false" doc:"Keep a dated copy of the file if it changes."`
	Validate string `arg:"validate" doc:"A command, with %s for the new file, that must succeed before it is put in place."`
	sdk.FileAttrs
}

// edit is a text file on its way from one content to another.
type edit struct {
	*sdk.Task
	*editOptions
	existed       bool
	before, after string
	changed       bool
	msg, backup   string
	attrDiff      *sdk.Dict
}

func openEdit(t *sdk.Task, options *editOptions) (*edit, error) {
	if sdk.IsDir(options.Path) {
		return nil, sdk.Failf("Path %s is a directory !", options.Path).With("rc", 256)
	}
	e := &edit{Task: t, editOptions: options, existed: sdk.Exists(options.Path), attrDiff: sdk.NewDict()}
	if !e.existed {
		return e, nil
	}
	content, err := sdk.ReadFile(options.Path)
	e.before, e.after = string(content), string(content)
	return e, err
}

func (e *edit) lines() []string { return slices.Collect(strings.Lines(e.before)) }

// set records the new content, and why it differs if it does.
func (e *edit) set(content, msg string) {
	if e.after = content; content != e.before {
		e.changed, e.msg = true, msg
	}
}

// save writes the file if it changed, and sets its attributes.
func (e *edit) save() error {
	path, attrs := e.Path, &e.FileAttrs
	if e.changed && !e.Check {
		if err := e.write(); err != nil {
			return err
		}
		if !sdk.IsLink(path) {
			attrs = &sdk.FileAttrs{Attributes: e.Attributes}
		}
	} else if e.Check && !e.existed {
		return nil
	}
	staged := e.attrDiff.Len() > 0
	adjusted, err := e.ApplyAttrs(path, attrs, e.attrDiff)
	if adjusted || staged {
		e.msg += sdk.Pick(e.changed, " and ", "") + "ownership, perms or SE linux context changed"
		e.changed = true
	}
	return err
}

func (e *edit) write() (err error) {
	if err := e.WillChange(); err != nil {
		return err
	}
	if dir := dirOf(e.Path); !e.existed && dir != "" {
		if _, err := makeDirs(dir, func(string) error { return nil }); err != nil {
			return sdk.Failf("Error creating %s (%s)", dir, sdk.OSError(err))
		}
	}
	if e.editOptions.Backup {
		if e.backup, err = e.Task.Backup(e.Path); err != nil {
			return err
		}
	}
	path, attrs := e.Path, &e.FileAttrs
	if info, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Mode()&fs.ModeSymlink != 0) {
		path, attrs = sdk.RealPath(path), &sdk.FileAttrs{UnsafeWrites: e.UnsafeWrites}
	}
	return e.WriteFile(path, strings.NewReader(e.after), sdk.Write{Attrs: attrs, Validate: e.Validate, AttrDiff: e.attrDiff})
}

func (e *edit) contentDiff() *sdk.Dict {
	header := e.Path + " (content)"
	if !e.Diff {
		return sdk.TextDiff(header, "", header, "")
	}
	return sdk.TextDiff(header, e.before, header, e.after)
}

// diffs returns the diff of the content, then that of the attributes.
func (e *edit) diffs() *sdk.List {
	header := e.Path + " (file attributes)"
	return sdk.NewList(e.contentDiff(), e.attrDiff.Update(sdk.DictOf("before_header", header, "after_header", header)))
}

// insertLines ends the line before the new ones, if it is the file's last and lacks its newline.
func insertLines(lines []string, at int, added ...string) []string {
	if at > 0 && !strings.HasSuffix(lines[at-1], "\n") {
		lines[at-1] += "\n"
	}
	return slices.Insert(lines, at, added...)
}

func chomp(line string) string { return strings.TrimRight(line, "\r\n") }
