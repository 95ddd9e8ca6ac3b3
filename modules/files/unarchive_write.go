package files

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

func (u *unpacking) extract() error {
	var dirs []*item
	_, err := u.eachItem(func(it *item, content io.Reader) error {
		if u.last[it.path] != it.number || !u.differing[it.path] {
			return nil
		}
		if err := u.makeWay(it); err != nil {
			return err
		}
		if it.Typeflag != tar.TypeDir {
			return u.write(it, content)
		}
		if dirs = append(dirs, it); sdk.IsDir(it.path) {
			return nil
		}
		os.Remove(it.path)
		return os.Mkdir(it.path, 0o700)
	})
	// Directories come last, since filling one changes its time and may need a mode that it is not to keep.
	for _, it := range slices.Backward(dirs) {
		err = cmp.Or(err, it.stamp(sdk.RealPath(it.path)))
	}
	if root, openErr := os.Open(u.root); openErr == nil { // one flush for all files
		err = cmp.Or(err, unix.Syncfs(int(root.Fd())))
		root.Close()
	}
	if _, worded := errors.AsType[*sdk.Failure](err); err != nil && !worded {
		return sdk.Changed(true).Failf("failed to unpack %s to %s: %s", u.Src, u.Dest, sdk.OSErrorText(err))
	}
	return err
}

// confine refuses a path that the archive's own links lead out of dest. The host's links are followed.
func (u *unpacking) confine(path string) error {
	for above := path; len(above) > len(u.root); above = filepath.Dir(above) {
		if below, err := filepath.Rel(u.root, sdk.RealPath(path)); u.links[above] && (err != nil || !filepath.IsLocal(below)) {
			return sdk.Failf("cannot unpack into %q: a link in %q leads it out of dest", path, u.Src)
		}
	}
	return nil
}

func (u *unpacking) makeWay(it *item) error {
	parent := filepath.Dir(it.path)
	if len(u.links) > 0 {
		if err := u.confine(sdk.Pick(it.Typeflag == tar.TypeDir, it.path, parent)); err != nil {
			return err
		}
	}
	_, err := makeDirs(parent, func(made string) error {
		_, err := u.ApplyAttrs(made, &sdk.FileAttrs{Owner: u.Owner, Group: u.Group}, nil)
		return err
	})
	return err
}

// write makes a member under another name, and renames it once it is whole.
func (u *unpacking) write(it *item, content io.Reader) (err error) {
	staged := u.StagingPath(it.path)
	defer os.Remove(staged)
	switch it.Typeflag {
	case tar.TypeSymlink:
		err = os.Symlink(it.Linkname, staged)
	case tar.TypeLink:
		source := u.shorten(it.Linkname)
		if !filepath.IsLocal(source) {
			return sdk.Failf("cannot unpack %q from %q: it is a hard link to a file outside dest", it.Name, u.Src)
		}
		if source = filepath.Join(u.root, source); u.confine(filepath.Dir(source)) != nil {
			return u.confine(filepath.Dir(source))
		}
		err = os.Link(source, staged)
	case tar.TypeFifo, tar.TypeChar, tar.TypeBlock:
		kind := map[byte]uint32{tar.TypeFifo: unix.S_IFIFO, tar.TypeChar: unix.S_IFCHR, tar.TypeBlock: unix.S_IFBLK}[it.Typeflag]
		err = unix.Mknod(staged, kind|0o600, int(unix.Mkdev(uint32(it.Devmajor), uint32(it.Devminor))))
	default:
		var file *os.File
		if file, err = os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, err = io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{content}, u.buffers[0])
			err = cmp.Or(err, file.Close())
		}
	}
	if err == nil && it.Typeflag != tar.TypeLink {
		err = it.stamp(staged)
	}
	if err != nil {
		return err
	}
	_ = syscall.Rmdir(it.path) // an empty directory gives way
	return os.Rename(staged, it.path)
}

func (it *item) stamp(path string) error {
	info, err := os.Lstat(path)
	if err == nil && (it.uid >= 0 || it.gid >= 0) {
		err = os.Lchown(path, it.uid, it.gid)
	}
	if err == nil && info.Mode()&fs.ModeSymlink == 0 {
		err = sdk.Chmod(path, it.mode|sdk.Pick(info.IsDir(), sdk.Sys(info).Mode&0o2000, 0))
	}
	if err != nil {
		return err
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(it.ModTime.UnixNano())}
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW)
}

// adjust gives the task's attributes to the top directories that the archive only
// implies, as dest does for one that is stripped, and gives every member its SELinux label and flags.
func (u *unpacking) adjust() error {
	rest := u.FileAttrs
	rest.Mode, rest.Owner, rest.Group = nil, nil, nil
	done := map[string]bool{}
	apply := func(path string, attrs *sdk.FileAttrs) error {
		if _, err := os.Lstat(path); err != nil || done[path] || u.Check {
			return nil //nolint:nilerr // it was left out
		}
		changed, err := u.ApplyAttrs(path, attrs, nil)
		done[path], u.changed = true, u.changed || changed
		return err
	}
	for _, name := range u.names {
		top, _, nested := strings.Cut(name, "/")
		if top = filepath.Join(u.root, top); (nested || name == "") && u.last[top] == 0 {
			if err := apply(top, &u.FileAttrs); err != nil {
				return err
			}
		}
		if rest != (sdk.FileAttrs{}) {
			if err := apply(filepath.Join(u.root, name), &rest); err != nil {
				return err
			}
		}
	}
	return nil
}
