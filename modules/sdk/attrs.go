package sdk

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// FileAttrs is the options that every module that makes files shares. Embed it
// in the module's parameters.
type FileAttrs struct {
	Mode         Value   `arg:"mode" doc:"The permissions: octal in quotes, such as '0644', or symbolic, such as u=rw,go=r."`
	Owner        *string `arg:"owner" doc:"The owning user, by name or number."`
	Group        *string `arg:"group" doc:"The owning group, by name or number."`
	SEUser       string  `arg:"seuser" doc:"The user in the SELinux label, or _default for the policy's."`
	SERole       string  `arg:"serole" doc:"The role in the SELinux label, or _default for the policy's."`
	SELevel      string  `arg:"selevel" doc:"The level in the SELinux label, or _default for the policy's."`
	SEType       string  `arg:"setype" doc:"The type in the SELinux label, or _default for the policy's."`
	Attributes   string  `arg:"attributes" aliases:"attr" doc:"Flags as chattr takes them, such as +i."`
	UnsafeWrites bool    `arg:"unsafe_writes" default:"false" env:"ANSIBLE_UNSAFE_WRITES" doc:"Overwrite a file in place if it cannot be replaced atomically, as when it is a mount point."`
}

// ApplyAttrs gives path, without following a link, the attributes that are set,
// and reports whether any differed. In check mode it only reports, and counts a
// missing path as differing. Differences are noted in diff, which may be nil.
func (t *Task) ApplyAttrs(path string, a *FileAttrs, diff *Dict) (changed bool, err error) {
	if a.Mode == nil && a.Owner == nil && a.Group == nil && a.Attributes == "" && !t.SELinuxEnabled() {
		return false, nil
	}
	f := attrTarget{Task: t, path: path, shown: path, diff: diff}
	if err := f.look(); t.Check && errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if err = f.applyAllButFlags(a); err == nil {
		err = f.setFlags(a.Attributes)
	}
	return f.changed, err
}

// attrTarget is a file whose attributes are being set.
type attrTarget struct {
	*Task
	path    string
	shown   string // the path that failures name: for a staged file, its destination
	stat    syscall.Stat_t
	diff    *Dict
	changed bool
}

func (f *attrTarget) look() error {
	if err := syscall.Lstat(f.path, &f.stat); err != nil {
		return &fs.PathError{Op: "lstat", Path: f.path, Err: err}
	}
	return nil
}

func (f *attrTarget) failf(format string, args ...any) *Failure {
	return Failf(format, args...).With("path", f.shown)
}

// change notes a difference and, unless in check mode, removes it.
func (f *attrTarget) change(property string, before, after any, apply func() error) error {
	NoteChange(f.diff, property, before, after)
	f.changed = true
	return f.Change(func() error {
		if err := apply(); err != nil {
			return err
		}
		return f.look()
	})
}

func (f *attrTarget) applyAllButFlags(a *FileAttrs) error {
	if err := f.setLabel(a); err != nil {
		return err
	}
	if err := f.setOwner(a.Owner); err != nil {
		return err
	}
	if err := f.setGroup(a.Group); err != nil {
		return err
	}
	return f.setMode(a.Mode)
}

// OwnerID returns the number for an owner option. Its error is Ansible's failure for path.
func (t *Task) OwnerID(owner, path string) (int, error) {
	if uid, err := strconv.Atoi(strings.TrimSpace(owner)); err == nil {
		return uid, checkID("uid", uid)
	}
	if user, ok := t.UserByName(owner); ok {
		return user.UID, nil
	}
	if t.Check {
		t.Warnf("failed to look up user %s. Create user up to this point in real play", owner)
	}
	return 0, Failf("chown failed: failed to look up user %s", owner).With("path", path)
}

// checkID refuses a number that the kernel would cut down to that of another account, such as root.
func checkID(kind string, id int) error {
	if id < -1 || int64(id) > math.MaxUint32 {
		return Failf("cannot use %d as a %s: it must lie between 0 and %d", id, kind, uint32(math.MaxUint32))
	}
	return nil
}

// GroupID returns the number for a group option. Its error is Ansible's failure for path.
func (t *Task) GroupID(group, path string) (int, error) {
	if gid, err := strconv.Atoi(strings.TrimSpace(group)); err == nil {
		return gid, checkID("gid", gid)
	}
	if found, ok := t.GroupByName(group); ok {
		return found.GID, nil
	}
	if t.Check {
		t.Warnf("failed to look up group %s. Create group up to this point in real play", group)
	}
	return 0, Failf("chgrp failed: failed to look up group %s", group).With("path", path)
}

func (f *attrTarget) setOwner(owner *string) error {
	if owner == nil {
		return nil
	}
	uid, err := f.OwnerID(*owner, f.shown)
	if err != nil || uid == int(f.stat.Uid) {
		return err
	}
	return f.change("owner", f.stat.Uid, uid, func() error {
		if err := os.Lchown(f.path, uid, -1); err != nil {
			return f.failf("chown failed").Because(err)
		}
		return nil
	})
}

func (f *attrTarget) setGroup(group *string) error {
	if group == nil {
		return nil
	}
	gid, err := f.GroupID(*group, f.shown)
	if err != nil || gid == int(f.stat.Gid) {
		return err
	}
	return f.change("group", f.stat.Gid, gid, func() error {
		if err := os.Lchown(f.path, -1, gid); err != nil {
			return f.failf("chgrp failed")
		}
		return nil
	})
}

func (f *attrTarget) setMode(option Value) error {
	if option == nil {
		return nil
	}
	mode, err := f.ParseMode(option, f.stat.Mode)
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.With("path", f.shown)
	}
	before := f.stat.Mode & permissionBits
	if mode == before {
		return nil
	}
	if f.stat.Mode&syscall.S_IFMT == syscall.S_IFLNK { // a link has no permissions of its own
		NoteChange(f.diff, "mode", FormatMode(before), FormatMode(mode))
		return nil
	}
	return f.change("mode", FormatMode(before), FormatMode(mode), func() error { return Chmod(f.path, mode) })
}

// Chmod sets the permission bits, as the system numbers them. It announces nothing.
func Chmod(path string, mode uint32) error {
	if err := syscall.Chmod(path, mode&permissionBits); err != nil {
		return &fs.PathError{Op: "chmod", Path: path, Err: err}
	}
	return nil
}
