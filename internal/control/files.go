package control

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
)

// Abs returns a path that is relative to the control machine's working folder as an absolute one.
func (m *Machine) Abs(path string) (string, error) {
	if filepath.IsAbs(path) || m.Tree.WorkDir == "" {
		return ospath.Abs(path)
	}
	return filepath.Join(m.ShownPath(m.Tree.WorkDir), path), nil
}

// locate returns where a path is looked up, and whether this machine holds it. A path that
// it holds keeps its form, since a trailing slash or a ".." after a link has a meaning.
func (m *Machine) locate(kind Kind, path string) (located string, isHeld bool) {
	if path == "" {
		return path, true
	}
	if m.Tree.WorkDir != "" {
		path = ospath.Join(m.Tree.WorkDir, path)
	}
	if m.Link == nil {
		return path, true
	}
	absolute, err := ospath.Abs(path)
	if err != nil {
		return path, true
	}
	if local := m.InRelease(absolute); local != absolute {
		path = local
		absolute = local
	}
	if m.Link.Holds(kind, absolute) {
		return path, true
	}
	return absolute, false
}

// InRelease returns where a path lies in the release. That differs for a path of the
// project as the publisher or the control machine has it.
func (m *Machine) InRelease(path string) string {
	if _, isWithin := m.Tree.Within(path); isWithin || m.IsOwn {
		return path
	}
	if local := m.Local(path); m.Tree.Covers(local) {
		return local
	}
	return path
}

// Holds reports whether this machine has the control machine's answer to a query about a path.
func (m *Machine) Holds(kind Kind, path string) bool {
	_, isHeld := m.locate(kind, path)
	return isHeld
}

// askPath returns the answer to a query about a path. What is missing is an error.
func (m *Machine) askPath(kind Kind, path string) (*Answer, error) {
	answer := m.Ask(Query{Kind: kind, Text: path}, func(context.Context) *Answer { return m.Inspect(kind, path) })
	if answer.Missing {
		return nil, &fs.PathError{Op: "open", Path: m.Tree.Published(path), Err: syscall.ENOENT}
	}
	return answer, answer.Failure()
}

// Inspect answers a query about a path from this machine's files.
func (m *Machine) Inspect(kind Kind, path string) *Answer {
	answer := &Answer{}
	var err error
	switch kind {
	case Status:
		answer.Entry, answer.Target, err = m.entries(path)
	case Listing:
		answer.Names, err = m.Tree.List(path)
	case Vaulted:
		answer.Vaulted, err = m.Tree.IsVaulted(path)
	case RealPath:
		answer.Data = []byte(m.ShownPath(m.realPathHere(path)))
	default:
		return m.content(path)
	}
	return orFailure(answer, err)
}

func orFailure(answer *Answer, err error) *Answer {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &Answer{Missing: true}
	case err != nil:
		return Failure(err)
	}
	return answer
}

// entries describes what is at a path and, if that is a link, what it leads to.
func (m *Machine) entries(path string) (entry, target *Entry, err error) {
	info, err := m.Tree.Lstat(path)
	if err != nil {
		return nil, nil, err
	}
	entry = entryOf(info)
	if info.Mode()&fs.ModeSymlink == 0 {
		return entry, nil, nil
	}
	entry.Link, err = m.Tree.Readlink(path)
	if followed, broken := m.Tree.Stat(path); broken == nil {
		target = entryOf(followed)
	}
	return entry, target, err
}

// content reads a file for another machine.
func (m *Machine) content(path string) *Answer {
	shown := m.Tree.Published(path)
	if m.IsPassword(path) {
		return Withheld("cannot read %s: a vault password never leaves the control machine", shown)
	}
	info, err := m.Tree.Stat(path)
	switch {
	case err == nil && m.Lacks(path):
		return &Answer{Lacks: true}
	case err != nil || info.IsDir() || path == os.DevNull:
		// Reading gives the error, or nothing.
	case !info.Mode().IsRegular():
		return Withheld("cannot read %s on the control machine: it is no regular file, and may never end", shown)
	case info.Size() > MaxAnswer:
		answer := Withheld("cannot take %s from the control machine: it is over %d MiB, and only the source of a task that is not delegated can be", shown, MaxAnswer>>20)
		answer.Entry = entryOf(info)
		return answer
	}
	data, vaulted, err := m.Tree.ReadFile(path)
	return orFailure(&Answer{Data: data, Vaulted: vaulted, Secret: vaulted}, err)
}

// Lacks reports whether this machine is a control machine that was not given a file of the project.
func (m *Machine) Lacks(path string) bool { return m.Tree.Checkout && m.Tree.Withheld(path) != nil }

// IsPassword reports whether a path leads to a vault password's file.
func (m *Machine) IsPassword(path string) bool {
	if len(m.Passwords) == 0 {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(m.Passwords, func(password string) bool {
		known, err := os.Stat(password)
		return err == nil && os.SameFile(info, known)
	})
}

// Lstat describes what is at a path, and follows no link.
func (m *Machine) Lstat(path string) (fs.FileInfo, error) {
	path, isHeld := m.locate(Status, path)
	if isHeld {
		return m.Tree.Lstat(path)
	}
	answer, err := m.status(path)
	if err != nil {
		return nil, err
	}
	return entryInfo{path, answer.Entry}, nil
}

func (m *Machine) status(path string) (*Answer, error) {
	answer, err := m.askPath(Status, path)
	if err == nil && answer.Entry == nil {
		return nil, fmt.Errorf("the control machine did not describe %s", path)
	}
	return answer, err
}

// Stat is Lstat for what a link leads to.
func (m *Machine) Stat(path string) (fs.FileInfo, error) {
	path, isHeld := m.locate(Status, path)
	if isHeld {
		return m.Tree.Stat(path)
	}
	answer, err := m.status(path)
	switch {
	case err != nil:
		return nil, err
	case answer.Entry.Link == "":
		return entryInfo{path, answer.Entry}, nil
	case answer.Target == nil:
		return nil, &fs.PathError{Op: "stat", Path: m.Tree.Published(path), Err: syscall.ENOENT}
	}
	return entryInfo{path, answer.Target}, nil
}

// Readlink returns the target of a link.
func (m *Machine) Readlink(path string) (string, error) {
	path, isHeld := m.locate(Status, path)
	if isHeld {
		return m.Tree.Readlink(path)
	}
	answer, err := m.status(path)
	if err != nil {
		return "", err
	}
	if answer.Entry.Link == "" {
		return "", &fs.PathError{Op: "readlink", Path: path, Err: syscall.EINVAL}
	}
	return answer.Entry.Link, nil
}

// Exists reports whether a path names something. It fails only if that cannot be known.
func (m *Machine) Exists(path string) (bool, error) {
	if located, isHeld := m.locate(Status, path); isHeld {
		return m.Tree.Exists(located), nil
	}
	_, err := m.Stat(path)
	return err == nil, IfWithheld(err)
}

// IsDir reports whether a path names a folder. It fails only if that cannot be known.
func (m *Machine) IsDir(path string) (bool, error) {
	if located, isHeld := m.locate(Status, path); isHeld {
		return m.Tree.IsDir(located), nil
	}
	info, err := m.Stat(path)
	return err == nil && info.IsDir(), IfWithheld(err)
}

// IsFile reports whether a path leads to a regular file. It fails only if that cannot be known.
func (m *Machine) IsFile(path string) (bool, error) {
	info, err := m.Stat(path)
	return err == nil && info.Mode().IsRegular(), IfWithheld(err)
}

// GlobFiles returns the files that a shell pattern matches, in order of name. A wildcard
// does not match a leading dot. It fails only if they cannot be known.
func (m *Machine) GlobFiles(pattern string) (paths []string, unknown error) {
	list := func(dir string) ([]string, error) {
		names, err := m.List(dir)
		unknown = cmp.Or(unknown, IfWithheld(err))
		return names, err
	}
	isFile := func(path string) bool {
		isFile, err := m.IsFile(path)
		unknown = cmp.Or(unknown, err)
		return isFile
	}
	paths = ospath.Glob(pattern, list, isFile)
	return paths, unknown
}

// IfWithheld returns an error if it says that something cannot be known, and otherwise nil.
func IfWithheld(err error) error {
	if diag.Is(err, diag.Withheld) {
		return err
	}
	return nil
}

// List returns the sorted names in a folder.
func (m *Machine) List(dir string) ([]string, error) {
	dir, isHeld := m.locate(Listing, dir)
	if isHeld {
		return m.Tree.List(dir)
	}
	answer, err := m.askPath(Listing, dir)
	if err != nil {
		return nil, err
	}
	return answer.Names, nil
}

// A File is an open file of the control machine. A vaulted one gives its plain text.
type File struct {
	io.ReadCloser
	Vaulted, Secret bool
}

// Open opens a file.
func (m *Machine) Open(path string) (File, error) {
	path, isHeld := m.locate(Content, path)
	if isHeld {
		return m.openHere(path)
	}
	answer, err := m.askPath(Content, path)
	if answer != nil && (answer.Lacks || m.hasAsDescribed(path, answer.Entry)) {
		return m.openHere(path)
	}
	if err != nil {
		return File{}, err
	}
	// A file of the project is no more secret for being read afresh.
	secret := answer.Vaulted || (answer.Secret && !m.Tree.Covers(path))
	return File{ReadCloser: io.NopCloser(bytes.NewReader(answer.Data)), Vaulted: answer.Vaulted, Secret: secret}, nil
}

// hasAsDescribed reports whether the release has a file with the size and time of an entry, which may be nil.
func (m *Machine) hasAsDescribed(path string, entry *Entry) bool {
	if entry == nil || !m.Tree.Covers(path) {
		return false
	}
	info, err := m.Tree.Stat(path)
	return err == nil && info.Size() == entry.Size && info.ModTime().Unix() == time.Unix(0, entry.Modified).Unix()
}

func (m *Machine) openHere(path string) (File, error) {
	file, vaulted, err := m.Tree.Open(path)
	return File{ReadCloser: file, Vaulted: vaulted, Secret: vaulted}, err
}

// ReadFile returns all of what Open opens.
func (m *Machine) ReadFile(path string) (data []byte, secret bool, err error) {
	file, err := m.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	data, err = io.ReadAll(file)
	return data, file.Secret, err
}

// IsVaulted reports whether a file is vaulted.
func (m *Machine) IsVaulted(path string) (bool, error) {
	path, isHeld := m.locate(Vaulted, path)
	if isHeld {
		return m.Tree.IsVaulted(path)
	}
	answer, err := m.askPath(Vaulted, path)
	return err == nil && answer.Vaulted, err
}

// RealPath follows the links of a path, which need not exist.
func (m *Machine) RealPath(path string) (string, error) {
	showing := m.ShowingAs(value.Str(path))
	path, isHeld := m.locate(RealPath, path)
	if isHeld {
		return showing.ShownPath(m.realPathHere(path)), nil
	}
	answer, err := m.askPath(RealPath, path)
	if err != nil {
		return "", err
	}
	return showing.ShownPath(m.InRelease(string(answer.Data))), nil
}

// realPathHere follows the links of a release as they lay on the publisher, so that the
// way to the release itself does not count.
func (m *Machine) realPathHere(path string) string {
	published := m.Tree.Published(path)
	if published == path {
		return ospath.RealPath(path, m.Tree.Readlink)
	}
	readlink := func(link string) (string, error) { return m.Tree.Readlink(m.Tree.Local(link)) }
	real := ospath.RealPath(published, readlink)
	if real != filepath.Clean(published) && !m.Tree.Covers(m.Tree.Local(real)) {
		// A link has led out of the release.
		return real
	}
	return m.Tree.Local(real)
}
