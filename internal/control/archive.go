package control

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"krikri/internal/diag"
)

// typeLacking marks a private file of the project, which the machine that packs was not given.
const typeLacking = tar.TypeFifo

// Packing says how a task takes its source.
type Packing struct {
	// KeepsLinks is set if the links within a folder stay links. Otherwise only those
	// do that lead nowhere, or back to a folder around them.
	KeepsLinks bool
	// Decrypts is set if a vaulted file gives its plain text.
	Decrypts bool
}

// Pack writes a file or folder of this machine as a tar archive, under its base name. The
// same files give the same bytes. secret is set if one of them was vaulted.
func (m *Machine) Pack(to io.Writer, path string, how Packing) (secret bool, err error) {
	p := &packer{machine: m, Packing: how, archive: tar.NewWriter(to)}
	info, err := m.Tree.Stat(path)
	if err != nil {
		return false, err
	}
	if err := p.add(path, filepath.Base(path), info, nil); err != nil {
		return false, err
	}
	return p.secret, p.archive.Close()
}

// A packer writes one archive. In its methods, above holds the folders around a path.
type packer struct {
	Packing
	machine *Machine
	archive *tar.Writer
	secret  bool
}

func (p *packer) add(path, name string, info fs.FileInfo, above []fs.FileInfo) error {
	switch {
	case info.IsDir():
		return p.addFolder(path, name, info, above)
	case !info.Mode().IsRegular():
		return diag.Errorf(diag.Pos{}, "cannot copy %q: it is not a regular file", p.machine.Tree.Published(path))
	case p.machine.IsPassword(path):
		return Withheld("cannot copy %s: a vault password never leaves the control machine", path).Failure()
	}
	return p.addFile(path, name, info)
}

func (p *packer) addFolder(path, name string, info fs.FileInfo, above []fs.FileInfo) error {
	if err := p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: int64(info.Mode().Perm())}); err != nil {
		return err
	}
	children, err := p.machine.Tree.List(path)
	if err != nil {
		return err
	}
	above = append(slices.Clip(above), info)
	for _, child := range children {
		if err := p.addChild(filepath.Join(path, child), name+"/"+child, above); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) addChild(path, name string, above []fs.FileInfo) error {
	info, err := p.machine.Tree.Stat(path)
	if target, notLink := p.machine.Tree.Readlink(path); notLink == nil {
		leadsBack := err == nil && slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return SameFile(outer, info) })
		if p.KeepsLinks || leadsBack || errors.Is(err, fs.ErrNotExist) {
			return p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target})
		}
	}
	if err != nil {
		return err
	}
	return p.add(path, name, info, above)
}

func (p *packer) addFile(path, name string, info fs.FileInfo) error {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	if p.machine.Lacks(path) {
		header.Typeflag = typeLacking
		return p.archive.WriteHeader(header)
	}
	file, vaulted, err := p.machine.openAs(path, p.Packing)
	if err != nil {
		return err
	}
	defer file.Close()
	p.secret = p.secret || vaulted
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	header.Size = opened.Size()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(p.archive, file, header.Size)
	return err
}

// openAs opens a file of this machine as a task takes it.
func (m *Machine) openAs(path string, how Packing) (file *os.File, vaulted bool, err error) {
	if how.Decrypts {
		return m.Tree.Open(path)
	}
	if err := m.Tree.Withheld(path); err != nil {
		return nil, false, err
	}
	file, err = os.Open(path)
	return file, false, err
}

// Unpack is the inverse of Pack. It writes nothing outside dir. A file that the other machine
// lacks is taken from this one's own copy of the source, which lies at the path own.
// secret is set if such a file was vaulted.
func (m *Machine) Unpack(from io.Reader, dir, own string, how Packing) (secret bool, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	u := &unpacker{machine: m, Packing: how, root: root, own: own}
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, from)
			return u.secret, err
		}
		if err == nil {
			err = u.add(header, archive)
		}
		if err != nil {
			return false, err
		}
	}
}

// An unpacker reads one archive.
type unpacker struct {
	Packing
	machine *Machine
	root    *os.Root
	own     string
	secret  bool
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return errors.Join(u.root.Mkdir(header.Name, 0o700), u.root.Chmod(header.Name, permissions(header)|0o700))
	case tar.TypeSymlink:
		return u.root.Symlink(header.Linkname, header.Name)
	case typeLacking:
		return u.addOwn(header)
	}
	return u.addFile(header, content)
}

func (u *unpacker) addOwn(header *tar.Header) error {
	top, rest, _ := strings.Cut(header.Name, "/")
	if !filepath.IsLocal(header.Name) || filepath.Clean(header.Name) != header.Name || top != filepath.Base(u.own) {
		return fmt.Errorf("the archive of %s names %q", u.own, header.Name)
	}
	file, vaulted, err := u.machine.openAs(filepath.Join(u.own, rest), u.Packing)
	if err != nil {
		return err
	}
	defer file.Close()
	u.secret = u.secret || vaulted
	return u.addFile(header, file)
}

func (u *unpacker) addFile(header *tar.Header, content io.Reader) error {
	file, err := u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(permissions(header)|0o400), file.Close(), u.root.Chtimes(header.Name, time.Time{}, header.ModTime))
}

func permissions(header *tar.Header) fs.FileMode { return fs.FileMode(header.Mode) & fs.ModePerm }
