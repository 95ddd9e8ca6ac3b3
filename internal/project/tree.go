// Package project gives a run its view of files: those of the release, and
// through the same calls those of the host.
//
// A release's files lie under a root folder, at the paths that they had on the
// publishing machine, so relative paths between them keep their meaning. With an
// empty root the project folder itself is used.
//
// A host has only some of the project's files, and a listing of them all. So a Tree
// answers truly what there is, and fails with an error of kind diag.Withheld where the
// content of a file that the host lacks is asked for.
package project

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/project/listing"
)

// Tree is the files that a run can see. Its zero value is the host's files alone.
// Its methods take paths on this host.
type Tree struct {
	// Root is the folder that stands for the publisher's "/".
	Root string
	// Move says where under Root the publisher's paths lie.
	Move Move
	// Opened maps the publisher's path of each vaulted file to its plain text's path. Reveal, if
	// set, returns where this process reads such a path, which is then the release's.
	Opened map[string]string
	Reveal func(opened string) (string, error)
	// Unseal, if set, returns the path of the plain text of a vaulted file that
	// is not in Opened.
	Unseal func(path string) (string, error)
	// Listing describes the project's entries, be they under Root or withheld. It is nil
	// if there is no release.
	Listing *listing.Listing
	// Checkout is set if this host is a control machine. Every listed entry, or a
	// placeholder for it, has then been laid out under Root, and tasks may change them.
	Checkout bool
	// WorkDir is where the publisher's working folder lies on this host. It is empty if
	// there is no release, or the release does not say.
	WorkDir string
}

// Local returns where a path of the publisher's lies on this host.
func (t *Tree) Local(published string) string {
	if t.Root == "" || !filepath.IsAbs(published) {
		return published
	}
	return filepath.Join(t.Root, t.Move.Apply(filepath.Clean(published)))
}

// Published is the inverse of Local. It returns other paths as they are.
func (t *Tree) Published(local string) string {
	if rest, ok := strings.CutPrefix(local, t.Root); ok && strings.HasPrefix(rest, "/") {
		return t.Move.Undone().Apply(rest)
	}
	return local
}

// laidAt is Local for a path that must keep its form.
func (t *Tree) laidAt(published string) string { return t.Root + t.Move.Apply(published) }

// Within returns the publisher's path for a path in the release.
func (t *Tree) Within(path string) (published string, ok bool) {
	path = filepath.Clean(path)
	published = t.Published(path)
	return published, t.Root == "" || published != path
}

// Covers reports whether the tree's answers for a path are the publisher's: the path
// lies in a folder of the project, or the release holds it. A tree with no release
// covers nothing.
func (t *Tree) Covers(path string) bool {
	e := t.find(path, false)
	switch {
	case e.place == nil:
		return false
	case !e.place.IsOutside():
		return true
	case e.place.Node != nil:
		return false
	}
	// A link of the project that leads nowhere is known to do so.
	return len(e.place.Links) > 0 || e.onDisk != nil || t.opened(e) != ""
}

// opened returns the path of the plain text that the release holds for an entry, or "".
func (t *Tree) opened(e entry) string {
	plain := t.Opened[e.published]
	if e.place != nil {
		plain = cmp.Or(t.Opened[e.place.Path], plain)
	}
	if plain == "" || !t.Checkout || e.withheld || e.node() == nil {
		return plain
	}
	// The tasks of a control machine may have replaced or removed the file.
	switch {
	case e.onDisk != nil && e.onDisk.Mode().IsRegular() && !vaulted(e.disk):
		return e.disk
	case e.onDisk == nil && len(e.place.Links) == 0:
		return ""
	}
	return plain
}

// Withheld returns the error for a file that the release left out, or a folder of which
// it does not tell the entries. For any other path it returns nil.
func (t *Tree) Withheld(path string) error {
	e := t.find(path, true)
	if !e.withheld || t.opened(e) != "" {
		return nil
	}
	if node := e.node(); node != nil && node.Mode.IsDir() && node.Extent != listing.Cut {
		return nil
	}
	return e.withheldError()
}

// NotOnDisk returns the error for a path of the project that a module would not find as
// the publisher has it. Unlike Withheld, it counts a vaulted file of which the release
// holds only the plain text. For any other path it returns nil.
func (t *Tree) NotOnDisk(path string) error {
	e := t.find(path, true)
	if !e.withheld || e.place.IsOutside() {
		return nil
	}
	return e.withheldError()
}

// IsNeverSent reports whether a path is the inventory or its like, which no flag sends.
func (t *Tree) IsNeverSent(path string) bool {
	node := t.find(path, true).node()
	return node != nil && node.NeverSent
}

// Exists reports whether path names something, be it withheld. It is also true where the
// listing is cut off, so that opening the path gives the error.
func (t *Tree) Exists(path string) bool {
	e := t.find(path, true)
	return e.err == nil || e.withheld || t.opened(e) != ""
}

// IsDir reports whether path names a folder, be it withheld.
func (t *Tree) IsDir(path string) bool {
	info, err := t.describe(t.find(path, true))
	return err == nil && info.IsDir()
}

// Stat follows links as os.Stat does, and answers for a withheld file too. A vaulted
// file that is opened has the size of its plain text. Where the listing is cut off, the
// error is of kind diag.Withheld.
func (t *Tree) Stat(path string) (fs.FileInfo, error) {
	e := t.find(path, true)
	actual, secret, err := t.plain(e)
	if !secret {
		return t.describe(e)
	}
	if err != nil {
		return nil, err
	}
	plain, err := os.Stat(actual)
	if err != nil {
		return nil, err
	}
	if node := e.node(); node != nil && node.Owner != 0 {
		info := t.listed(e)
		info.size = plain.Size()
		return info, nil
	}
	if e.onDisk != nil {
		return resizedInfo{e.onDisk, plain.Size()}, nil
	}
	return plain, nil
}

// Lstat is Stat for a link itself.
func (t *Tree) Lstat(path string) (fs.FileInfo, error) {
	info, err := t.describe(t.find(path, false))
	if err == nil && !info.Mode().IsRegular() {
		return info, nil
	}
	return t.Stat(path)
}

// Readlink returns a link's target, as the publisher has it.
func (t *Tree) Readlink(path string) (string, error) {
	e := t.find(path, false)
	switch {
	case t.isAsListed(e) && e.node().IsLink():
		return e.node().Link, nil
	case t.isAsListed(e):
		return "", &fs.PathError{Op: "readlink", Path: path, Err: syscall.EINVAL}
	case e.withheld:
		return "", e.withheldError()
	case e.err != nil:
		return "", e.err
	}
	return os.Readlink(e.disk)
}

// plain returns the path of an entry's plain text.
func (t *Tree) plain(e entry) (actual string, secret bool, err error) {
	opened := t.opened(e)
	if opened != "" && opened != e.disk && t.Reveal != nil {
		actual, err = t.Reveal(opened)
		return actual, true, err
	}
	if opened != "" {
		return opened, true, nil
	}
	if t.Unseal == nil || !vaulted(e.disk) {
		return e.disk, false, nil
	}
	if actual, err = t.Unseal(e.disk); err != nil {
		return e.disk, false, err
	}
	return actual, true, nil
}

func vaulted(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 64)
	n, _ := io.ReadFull(file, head)
	return vaultfmt.IsVaulted(head[:n])
}

// IsVaulted reports whether a file is vaulted, without opening the vault. The listing
// answers for a withheld file.
func (t *Tree) IsVaulted(path string) (bool, error) {
	e := t.find(path, true)
	if opened := t.opened(e); (opened != "" && opened != e.disk) || vaulted(e.disk) {
		return true, nil
	}
	if node := e.node(); e.withheld && node != nil && node.Vaulted != nil {
		return *node.Vaulted, nil
	}
	// What is no readable file gives its error.
	file, _, err := t.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if _, err := file.Read(make([]byte, 1)); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return false, nil
}

// Open opens a file, a vaulted one as its plain text. secret tells that it was.
func (t *Tree) Open(path string) (file *os.File, secret bool, err error) {
	e := t.find(path, true)
	actual, secret, err := t.plain(e)
	switch {
	case err != nil:
		return nil, false, err
	case secret:
	case e.withheld && e.node() != nil && e.node().Mode.IsDir():
		return nil, false, &fs.PathError{Op: "read", Path: path, Err: syscall.EISDIR}
	case e.withheld:
		return nil, false, e.withheldError()
	case e.place != nil && e.err != nil:
		return nil, false, e.err
	}
	file, err = os.Open(actual)
	return file, secret, err
}

// ReadFile returns all of what Open opens.
func (t *Tree) ReadFile(path string) (data []byte, secret bool, err error) {
	file, secret, err := t.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	data, err = io.ReadAll(file)
	return data, secret, err
}

// List returns the sorted names in a folder, withheld ones included. If the listing does
// not tell them all, the error is of kind diag.Withheld.
func (t *Tree) List(dir string) ([]string, error) {
	e := t.find(dir, true)
	node := e.node()
	switch {
	case node != nil && node.Extent == listing.Cut && t.isStillCut(e.place.Entry):
		return nil, e.withheldError()
	case e.withheld && node == nil:
		return nil, e.withheldError()
	case e.withheld && !node.Mode.IsDir():
		return nil, &fs.PathError{Op: "open", Path: dir, Err: syscall.ENOTDIR}
	case !e.withheld && e.err != nil:
		return nil, e.err
	}
	var names []string
	if !e.withheld {
		entries, err := os.ReadDir(e.disk)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	if node != nil && !t.Checkout {
		for _, child := range node.Children {
			names = append(names, child.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
