package files

import (
	"os"
	"path/filepath"
	"syscall"

	"krikri/modules/sdk"
)

func (f *fileTask) symlink() (*sdk.Result, error) {
	current, _ := os.Readlink(f.Path)
	if f.Src == nil && f.Follow && f.was == "link" && sdk.Exists(f.Path) {
		f.Src = &current
	}
	if err := f.checkSymlink(); err != nil {
		return nil, err
	}
	r := new(sdk.Result).Set("dest", f.Path).Set("src", f.Src)
	if f.Src != nil && (f.was != "link" || current != *f.Src) {
		if f.changed = true; f.was == "link" {
			sdk.NoteChange(f.diff, "src", current, *f.Src)
		}
		if err := f.link(os.Symlink); err != nil {
			return nil, err
		}
	}
	switch {
	case f.Check && !sdk.Exists(f.Path):
		return r, nil
	case !f.Follow:
		return r, f.apply(f.Path, f.diff)
	case !sdk.Exists(f.Path):
		f.Warnf("Cannot set fs attributes on a non-existent symlink target. follow should be set to False to avoid this.")
		return r, nil
	}
	return r, f.apply(sdk.RealPath(f.Path), f.diff)
}

func (f *fileTask) checkSymlink() error {
	if f.Src == nil {
		if f.was != "link" {
			return sdk.Failf("src is required for creating new symlinks")
		}
		return nil
	}
	target := join(sdk.Pick(f.was == "directory", f.Path, dirOf(f.Path)), *f.Src)
	switch {
	case !f.Force && !sdk.Exists(target):
		return f.failf("src file does not exist, use 'force=yes' if you really want to create the link: %s", target).With("src", *f.Src)
	case !f.Force && f.was != "link" && f.was != "absent":
		return f.failf("refusing to convert from %s to symlink for %s", f.was, f.Path)
	case f.was == "directory" && len(readDir(f.Path)) > 0:
		return f.failf("the directory %s is not empty, refusing to convert it", f.Path)
	}
	return nil
}

func (f *fileTask) hardLink() (*sdk.Result, error) {
	r := new(sdk.Result).Set("dest", f.Path).Set("src", f.Src)
	if f.Src == nil {
		if f.was != "hard" {
			return nil, sdk.Failf("src is required for creating new hardlinks")
		}
		return r, f.apply(f.Path, f.diff)
	}
	source, err := os.Stat(*f.Src)
	if err != nil {
		return nil, r.Failf("src does not exist")
	}
	switch existing, _ := os.Lstat(f.Path); {
	case existing != nil && os.SameFile(source, existing):
		return r, f.apply(f.Path, f.diff)
	case f.was == "link":
		current, _ := os.Readlink(f.Path)
		sdk.NoteChange(f.diff, "src", current, *f.Src)
	case f.was == "hard" && !f.Force:
		return nil, r.Failf("Cannot link, different hard link exists at destination")
	case f.was != "absent" && !f.Force:
		return nil, r.Failf("Cannot link, %s exists at destination", f.was)
	}
	f.changed = true
	if err := f.link(os.Link); err != nil || (f.Check && f.was == "absent") {
		return r, err
	}
	return r, f.apply(f.Path, f.diff)
}

func (f *fileTask) link(create func(target, path string) error) error {
	return f.Change(func() error {
		if f.was == "absent" {
			if err := create(*f.Src, f.Path); err != nil {
				return f.failf("Error while linking: %s", sdk.OSError(err))
			}
		} else if err := replaceWithLink(f.Task, create, *f.Src, f.Path); err != nil {
			return f.failf("Error while replacing: %s", sdk.OSError(err))
		}
		return nil
	})
}

// replaceWithLink is atomic, unless an empty directory is in the way.
func replaceWithLink(t *sdk.Task, create func(target, path string) error, target, path string) error {
	path = filepath.Clean(path)
	staged := t.StagingPath(path)
	if err := create(target, staged); err != nil {
		return err
	}
	defer os.Remove(staged)
	_ = syscall.Rmdir(path) // if something is still there, renaming tells why
	return os.Rename(staged, path)
}
