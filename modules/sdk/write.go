package sdk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Write holds the options of WriteFile.
type Write struct {
	// Attrs is given to the new file before it takes the old one's place, all but
	// the inode flags, which ApplyAttrs sets afterwards. It may be nil.
	Attrs *FileAttrs
	// Validate is a command line, with %s for a file, that must accept the content.
	Validate string
	// AttrDiff notes how Attrs differs from what the file would otherwise have had.
	AttrDiff *Dict
	// Fresh treats the file as new: it inherits nothing from what it replaces.
	Fresh bool
}

// WriteFile announces a change and replaces path atomically: readers see the old
// content or all of the new, and any failure leaves the old. The file keeps its
// owner, mode, extended attributes and SELinux label. A link at path is
// replaced; pass RealPath to follow it.
func (t *Task) WriteFile(path string, content io.Reader, w Write) error {
	if err := t.WillChange(); err != nil {
		return err
	}
	if w.Attrs == nil {
		w.Attrs = &FileAttrs{}
	}
	if w.Validate != "" {
		checked, err := t.validated(path, content, w)
		if err != nil {
			return err
		}
		defer checked.Close()
		content = checked
	}
	staged, err := os.OpenFile(t.StagingPath(path), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil && w.Attrs.UnsafeWrites {
		if staged, err = t.spool(path, content); err != nil {
			return err
		}
		defer staged.Close()
		return overwrite(path, staged)
	} else if err != nil {
		return Failf("The destination directory (%s) is not writable by the current user.", filepath.Dir(path)).Because(err)
	}
	defer staged.Close()
	if err = t.stage(staged, path, content, w); err == nil {
		if err = os.Rename(staged.Name(), path); err == nil {
			return nil
		}
		if w.Attrs.UnsafeWrites && errors.Is(err, syscall.EBUSY) {
			err = overwrite(path, staged)
		} else {
			advice := Pick(errors.Is(err, syscall.EBUSY), ". It is a mount point: set unsafe_writes to overwrite it in place", "")
			err = Failf("cannot replace %q: %s%s", path, Strerror(err), advice)
		}
	}
	os.Remove(staged.Name())
	return err
}

func writeFailure(path string, err error) error {
	if _, ok := errors.AsType[*Failure](err); ok || err == nil {
		return err
	}
	return Failf("cannot write %q, which is left as it was: %s", path, Strerror(err))
}

func (t *Task) stage(staged *os.File, path string, content io.Reader, w Write) error {
	if _, err := io.Copy(staged, content); err != nil {
		return writeFailure(path, err)
	}
	mode := uint32(0o666 &^ t.runner.umask)
	if old, err := os.Stat(path); err == nil && !w.Fresh {
		mode = Sys(old).Mode & permissionBits
		if err := inherit(staged, path, old); err != nil {
			return writeFailure(path, err)
		}
	} else {
		t.labelByPolicy(staged.Name(), path)
	}
	f := attrTarget{Task: t, path: staged.Name(), shown: path, diff: w.AttrDiff}
	if err := f.look(); err != nil {
		return err
	}
	// Until it is renamed the file is private, so that no wider mode shows on the way.
	attrs := *w.Attrs
	attrs.Mode = nil
	if err := f.applyAllButFlags(&attrs); err != nil {
		return err
	}
	if f.changed { // as chown does
		mode &^= Pick[uint32](mode&0o010 != 0, 0o6000, 0o4000)
	}
	if w.Attrs.Mode != nil {
		wanted, err := t.ParseMode(w.Attrs.Mode, syscall.S_IFREG|mode)
		if failure, ok := errors.AsType[*Failure](err); ok {
			return failure.With("path", path)
		}
		if wanted != mode {
			NoteChange(w.AttrDiff, "mode", FormatMode(mode), FormatMode(wanted))
		}
		mode = wanted
	}
	// Some file systems, such as FAT, have no modes to set.
	if err := Chmod(staged.Name(), mode); err != nil && !errors.Is(err, syscall.EPERM) && !errors.Is(err, syscall.EOPNOTSUPP) {
		return err
	}
	return writeFailure(path, staged.Sync())
}

// inherit gives a staged file the owner and extended attributes of the one that it replaces.
func inherit(staged *os.File, path string, info fs.FileInfo) error {
	old := Sys(info)
	if err := staged.Chown(int(old.Uid), int(old.Gid)); errors.Is(err, fs.ErrPermission) {
		_ = staged.Chown(-1, int(old.Gid)) // a user may replace a file that it cannot give away
	} else if err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EOPNOTSUPP) {
		return err
	}
	if IsLink(path) {
		path = RealPath(path)
	}
	// The staged file has been given its folder's default list, which the old one may lack.
	_ = unix.Fremovexattr(int(staged.Fd()), "system.posix_acl_access")
	return copyXattrs(path, staged.Name())
}

// spool returns content as a rewound file in the task's own folder, with path's extension.
func (t *Task) spool(path string, content io.Reader) (*os.File, error) {
	dir, err := t.TempDir()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "source-*"+strings.ReplaceAll(filepath.Ext(path), "*", ""))
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(file, content); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, writeFailure(path, err)
	}
	return file, nil
}

// overwrite writes in place. The space is claimed first, so a full disk leaves the file whole.
func overwrite(path string, content *os.File) error {
	size, err := content.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return writeFailure(path, err)
	}
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return writeFailure(path, err)
	}
	if _, err := io.Copy(file, io.NewSectionReader(content, 0, size)); err != nil {
		return Failf("Could not write data to file (%s): %s", path, OSError(err))
	}
	// Files of /proc and /sys can be neither cut nor flushed.
	for _, err := range []error{file.Truncate(size), file.Sync()} {
		if err != nil && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return nil
}
