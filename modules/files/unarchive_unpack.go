package files

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

// unpacking reads an archive twice: plan finds what differs and proves the
// archive whole, and only then does extract write.
type unpacking struct {
	*sdk.Task
	*unarchiveParams
	selection
	each    func(visitor) error
	command []string
	root    string
	buffers [2][]byte
	ids     map[string]int

	names     []string
	differing map[string]bool // by path
	last      map[string]int  // the number of the member that has the last word on a path
	links     map[string]bool // the paths of the archive's own symbolic links
	summary   strings.Builder
	changed   bool
}

// item is a member with its place and the attributes that it is to have there.
type item struct {
	*tar.Header
	number     int
	path, name string
	uid, gid   int // -1 for whatever it gets
	mode       uint32
}

func newUnpacking(t *sdk.Task, p *unarchiveParams, archive *archiveFile) (u *unpacking, err error) {
	size := min(max(p.IOBufferSize, 512), 16<<20)
	u = &unpacking{
		Task: t, unarchiveParams: p, selection: p.selection(archive.isZip()), each: archive.each, root: sdk.RealPath(p.Dest),
		buffers: [2][]byte{make([]byte, size), make([]byte, size)},
		ids:     map[string]int{}, differing: map[string]bool{}, last: map[string]int{}, links: map[string]bool{},
	}
	if u.foreign != nil {
		u.each, u.command, err = archive.unpackByProgram(&u.selection)
	}
	return u, err
}

// eachItem returns the entries of include that chose nothing.
func (u *unpacking) eachItem(visit func(*item, io.Reader) error) (unmatched []string, err error) {
	unmatched, number := slices.Clone(u.include), 0
	err = u.each(func(member *tar.Header, content io.Reader) error {
		number++
		chosenBy, wanted := u.choose(member.Name)
		name := u.shorten(member.Name)
		if unmatched = slices.DeleteFunc(unmatched, func(pattern string) bool { return pattern == chosenBy }); !wanted || (name == "" && u.zip) {
			return u.Err()
		}
		if name != "" && !filepath.IsLocal(name) {
			return sdk.Failf("cannot unpack %q from %q: it would lie outside dest", member.Name, u.Src)
		}
		it := &item{Header: member, number: number, path: filepath.Join(u.root, name), name: name}
		if err := cmp.Or(u.Err(), u.resolve(it)); err != nil {
			return err
		}
		return visit(it, content)
	})
	return unmatched, err
}

func (u *unpacking) resolve(it *item) (err error) {
	it.uid, it.gid, it.mode = -1, -1, uint32(it.Mode)&0o7777
	if u.applyUmask {
		it.mode &= 0o777 &^ u.Umask()
	}
	if !u.ownOwner {
		it.uid, it.gid = u.id("user", it.Uname, it.Uid), u.id("group", it.Gname, it.Gid)
	}
	if u.Owner != nil {
		it.uid, err = u.OwnerID(*u.Owner, u.Dest)
	}
	if u.Group != nil && err == nil {
		it.gid, err = u.GroupID(*u.Group, u.Dest)
	}
	if u.Mode != nil && err == nil {
		it.mode, err = u.ParseMode(u.Mode, it.mode|sdk.Pick[uint32](it.Typeflag == tar.TypeDir, syscall.S_IFDIR, syscall.S_IFREG))
	}
	return err
}

// id prefers the host's number for a name to the archive's, as tar does.
func (u *unpacking) id(kind, name string, archived int) int {
	if name == "" || u.numericOwner {
		return archived
	}
	id, known := u.ids[kind+name]
	if !known {
		id = -1
		if user, ok := u.UserByName(name); ok && kind == "user" {
			id = user.UID
		} else if group, ok := u.GroupByName(name); ok && kind == "group" {
			id = group.GID
		}
		u.ids[kind+name] = id
	}
	return sdk.Pick(id < 0, archived, id)
}

func (u *unpacking) plan() error {
	unmatched, err := u.eachItem(func(it *item, content io.Reader) error {
		if u.names = append(u.names, it.name); it.name == "" {
			return nil
		}
		if u.last[it.path] = it.number; it.Typeflag == tar.TypeSymlink {
			u.links[it.path] = true
		}
		delete(u.differing, it.path)
		if err := u.compare(it, content); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, content)
		return err
	})
	if err == nil && len(unmatched) > 0 {
		err = fmt.Errorf("%s: Not found in archive", unmatched[0])
	}
	if _, worded := errors.AsType[*sdk.Failure](err); err != nil && !worded {
		return sdk.Failf("Failed to find handler for \"%s\". It cannot be read as a zip or tar archive: %v", u.Src, err)
	}
	u.changed = u.changed || len(u.differing) > 0
	return err
}

func (u *unpacking) compare(it *item, content io.Reader) error {
	isDir := it.Typeflag == tar.TypeDir
	info, err := sdk.Pick(isDir, os.Stat, os.Lstat)(it.path)
	kind, same := sdk.Pick(isDir, "d", sdk.Pick(it.Typeflag == tar.TypeSymlink, "L", "f")), false
	switch {
	case err != nil:
		u.differing[it.path] = true
		fmt.Fprintf(&u.summary, ">%s++++++.?? %s\n", kind, it.name)
		return nil //nolint:nilerr // it is missing
	case isDir && u.keepDirs, u.keepOld:
		return nil
	case u.keepNewer && !isDir && info.ModTime().Unix() > it.ModTime.Unix():
		u.changed = u.changed || !u.zip // Ansible counts what tar would have found to differ
		return nil
	case isDir:
		same = info.IsDir()
	case it.Typeflag == tar.TypeSymlink:
		target, _ := os.Readlink(it.path)
		same = target == it.Linkname
	case it.Typeflag == tar.TypeLink:
		source := filepath.Join(u.root, u.shorten(it.Linkname))
		original, err := os.Lstat(source)
		same = err == nil && os.SameFile(info, original) && !u.differing[source]
	case info.Mode().Type() != it.FileInfo().Mode().Type():
	case !info.Mode().IsRegular():
		same = true
	case info.Size() == it.Size && info.ModTime().Unix() == it.ModTime.Unix():
		if same, err = u.sameContent(it.path, content); err != nil {
			return err
		}
	}
	if !same || !it.fits(sdk.Sys(info)) {
		u.differing[it.path] = true
		fmt.Fprintf(&u.summary, "%s%s.......?? %s\n", sdk.Pick(same, ".", ">"), kind, it.name)
	}
	return nil
}

func (it *item) fits(sys *syscall.Stat_t) bool {
	const inherited = 0o2000 // a directory takes this bit from its parent
	mode := sys.Mode & 0o7777
	if it.Typeflag == tar.TypeDir && it.mode&inherited == 0 {
		mode &^= inherited
	}
	return it.Typeflag == tar.TypeLink || (it.uid < 0 || it.uid == int(sys.Uid)) && (it.gid < 0 || it.gid == int(sys.Gid)) &&
		(it.Typeflag == tar.TypeSymlink || it.mode == mode)
}

func (u *unpacking) sameContent(path string, content io.Reader) (bool, error) {
	file, err := sdk.OpenFile(path)
	if err != nil {
		return false, nil //nolint:nilerr // what cannot be read is written anew
	}
	defer file.Close()
	for {
		n, err := content.Read(u.buffers[0])
		if got, _ := io.ReadFull(file, u.buffers[1][:n]); !bytes.Equal(u.buffers[0][:n], u.buffers[1][:got]) {
			return false, nil
		}
		if errors.Is(err, io.EOF) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
}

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
	staged := filepath.Join(filepath.Dir(it.path), fmt.Sprintf(".krikri-%d", rand.Uint32()))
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
