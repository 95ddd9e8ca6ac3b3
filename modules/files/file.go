package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"krikri/modules/sdk"
)

type fileParams struct {
	Path     string  `arg:"path,required,path" aliases:"dest,name" doc:"The file to manage."`
	State    string  `arg:"state" choices:"absent,directory,file,hard,link,touch" doc:"What the path must be. By default it stays what it is; file creates nothing."`
	Src      *string `arg:"src,path" doc:"What a link or hard link leads to."`
	Recurse  bool    `arg:"recurse" default:"false" doc:"Set the attributes on all that a directory holds."`
	Force    bool    `arg:"force" default:"false" doc:"Make a link even if its target is missing, or a file is in the way."`
	Follow   bool    `arg:"follow" default:"true" doc:"Set the attributes on a link's target, not on the link."`
	Basename string  `arg:"_original_basename,hidden"`
	DiffPeek *bool   `arg:"_diff_peek,hidden"`
	timeOptions
	sdk.FileAttrs
}

func fileModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.file", Check: true, Diff: true,
		Doc: "Makes or removes directories and links, and sets the attributes of any file.",
	}, file)
}

// fileTask is one run of the file module.
type fileTask struct {
	*sdk.Task
	*fileParams
	was     string // the path's state at the start
	times   wantedTimes
	diff    *sdk.Dict // nil outside diff mode
	changed bool
}

func file(t *sdk.Task, p *fileParams) (r *sdk.Result, err error) {
	f := &fileTask{Task: t, fileParams: p}
	if err := f.settle(); err != nil {
		return nil, err
	}
	if p.DiffPeek != nil {
		head, _ := readHead(p.Path, binaryProbe)
		return sdk.Changed(false).Set("path", p.Path).Set("appears_binary", looksBinary(head)), nil
	}
	switch p.State {
	case "absent":
		r, err = f.remove()
	case "directory":
		r, err = f.directory()
	case "link":
		r, err = f.symlink()
	case "hard":
		r, err = f.hardLink()
	case "touch":
		r, err = f.touch()
	default:
		r, err = f.existing()
	}
	if err != nil {
		return nil, err
	}
	if r.Changed = f.changed; f.diff != nil {
		r.Set("diff", f.diff)
	}
	return r, nil
}

// settle fills in what the options leave open.
func (f *fileTask) settle() (err error) {
	if f.State != "link" && f.State != "absent" && (f.Basename != "" || f.Src != nil) && sdk.IsDir(f.Path) {
		f.Path = join(f.Path, sdk.Pick(f.Basename != "", f.Basename, base(sdk.Or(f.Src, ""))))
	}
	if f.was, err = stateOf(f.Path); err != nil {
		return err
	}
	if f.State == "" {
		f.State = sdk.Pick(f.was != "absent", f.was, sdk.Pick(f.Recurse, "directory", "file"))
	}
	if f.Recurse && f.State != "directory" {
		return f.failf("recurse option requires state to be 'directory'")
	}
	if sdk.Or(f.Src, "") != "" && f.State != "link" && f.State != "hard" {
		return f.failf("src option requires state to be 'link' or 'hard'")
	}
	if f.was == "link" && f.Follow && (f.State == "file" || f.State == "directory" || f.State == "touch") {
		f.Path = sdk.RealPath(f.Path)
		if f.State != "touch" { // which creates no link's target
			f.was, err = stateOf(f.Path)
		}
	}
	if err != nil {
		return err
	}
	if f.Diff {
		f.diff = sdk.DictOf("before", sdk.DictOf("path", f.Path), "after", sdk.DictOf("path", f.Path))
		if f.was != f.State && (f.State != "file" || f.was != "hard") {
			sdk.NoteChange(f.diff, "state", f.was, f.State)
		}
	}
	if f.Check && f.State != "absent" {
		warnOfMissingAccounts(f.Task, &f.FileAttrs)
	}
	f.times, err = f.resolve(f.State == "touch")
	return err
}

// warnOfMissingAccounts is for check mode, where an earlier task may have been about to create them.
func warnOfMissingAccounts(t *sdk.Task, attrs *sdk.FileAttrs) {
	if attrs.Owner != nil {
		_, _ = t.OwnerID(*attrs.Owner, "")
	}
	if attrs.Group != nil {
		_, _ = t.GroupID(*attrs.Group, "")
	}
}

func stateOf(path string) (string, error) {
	info, err := os.Lstat(path)
	switch {
	case err == nil:
		return sdk.StateOf(info), nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrPermission):
		return "absent", nil
	}
	return "", err
}

func (f *fileTask) failf(format string, args ...any) *sdk.Failure {
	return sdk.Failf(format, args...).With("path", f.Path)
}

// apply sets the attributes and times of a path.
func (f *fileTask) apply(path string, diff *sdk.Dict) error {
	changed, err := f.ApplyAttrs(path, &f.FileAttrs, diff)
	if err != nil {
		return err
	}
	retimed, err := f.times.apply(f.Task, path, diff)
	f.changed = f.changed || changed || retimed
	return err
}

func (f *fileTask) existing() (*sdk.Result, error) {
	if f.was != "file" && f.was != "hard" {
		return nil, f.failf("file (%s) is %s, cannot continue", f.Path, f.was).With("state", f.was)
	}
	return new(sdk.Result).Set("path", f.Path), f.apply(f.Path, f.diff)
}

func (f *fileTask) touch() (*sdk.Result, error) {
	r := new(sdk.Result).Set("dest", f.Path)
	if f.was != "absent" {
		return r, f.apply(f.Path, f.diff)
	}
	if f.changed = true; f.Check {
		f.diff = nil
		return r, nil
	}
	if err := f.WillChange(); err != nil {
		return nil, err
	}
	created, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return r, f.apply(f.Path, f.diff)
	} else if err != nil {
		return nil, f.failf("Error, could not touch target.").Because(err)
	}
	created.Close()
	if err = f.apply(f.Path, f.diff); err != nil {
		os.Remove(f.Path)
	}
	return r, err
}

func (f *fileTask) remove() (*sdk.Result, error) {
	r := new(sdk.Result).Set("path", f.Path).Set("state", "absent")
	if f.was == "absent" {
		f.diff = nil
		return r, nil
	}
	if f.was == "directory" {
		if sdk.RealPath(f.Path) == "/" {
			return nil, sdk.Failf("cannot remove %q: it is the root of the file system. Check the variables in the task's path", f.Path)
		}
		if sdk.IsLink(strings.TrimRight(f.Path, "/")) {
			return nil, sdk.Failf("cannot remove %q: it is a link to a directory. Drop the final slash to remove the link", f.Path)
		}
		f.noteContent()
	}
	f.changed = true
	return r, f.Change(func() error {
		if f.was == "directory" {
			if err := os.RemoveAll(f.Path); err != nil {
				return sdk.Failf("rmtree failed: %s", sdk.OSErrorText(err))
			}
		} else if err := os.Remove(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f.failf("Unlinking failed.").Because(err)
		}
		return nil
	})
}

// noteContent lists in the diff what goes with a directory.
func (f *fileTask) noteContent() {
	if f.diff == nil {
		return
	}
	var directories, files []string
	_ = walkLevels(f.Path, func(dir string, entries []fs.DirEntry) error {
		for _, entry := range entries {
			if path := join(dir, entry.Name()); sdk.IsDir(path) {
				directories = append(directories, path)
			} else {
				files = append(files, path)
			}
		}
		return nil
	})
	before, _ := f.diff.Get("before")
	before.(*sdk.Dict).Set("path_content", sdk.DictOf("directories", directories, "files", files))
}

func (f *fileTask) directory() (*sdk.Result, error) {
	r := new(sdk.Result).Set("path", f.Path)
	switch {
	case f.was == "absent":
		f.changed = true
		return r, f.Change(func() error {
			failed, err := makeDirs(f.Path, func(dir string) error { return f.apply(dir, f.diff) })
			if _, worded := errors.AsType[*sdk.Failure](err); err != nil && !worded {
				return f.failf("There was an issue creating %s as requested: %s", failed, sdk.OSError(err))
			}
			return err
		})
	case f.was != "directory":
		return nil, f.failf("%s already exists as a %s", f.Path, f.was)
	}
	if err := f.apply(f.Path, f.diff); err != nil || !f.Recurse {
		return r, err
	}
	return r, f.recurse(f.Path, map[string]bool{sdk.RealPath(f.Path): true})
}

// recurse follows each link's target once, so a loop of links ends.
func (f *fileTask) recurse(root string, seen map[string]bool) error {
	return walkLevels(root, func(dir string, entries []fs.DirEntry) error {
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if err := errors.Join(f.Err(), f.apply(path, nil)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if entry.Type()&fs.ModeSymlink == 0 || !f.Follow || !sdk.Exists(path) {
				continue
			}
			if path = sdk.RealPath(path); !seen[path] {
				seen[path] = true
				if err := errors.Join(f.recurse(path, seen), f.apply(path, nil)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
