package files

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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
