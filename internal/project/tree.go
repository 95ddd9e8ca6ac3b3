// Package project gives a run its view of files: those of the release, and
// through the same calls those of the host.
//
// A release's files lie under a root folder, at the paths that they had on the
// publishing machine, so relative paths between them keep their meaning. With an
// empty root the project folder itself is used.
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

	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
)

// Tree is the files that a run can see. Its zero value is the host's files alone.
// Its methods take paths on this host.
type Tree struct {
	// Root is the folder that stands for the publisher's "/".
	Root string
	// Opened maps the publisher's path of each vaulted file to its plain text's
	// path on this host.
	Opened map[string]string
	// Unseal, if set, returns the path of the plain text of a vaulted file that
	// is not in Opened.
	Unseal func(path string) (string, error)
	// Project lists, sorted, the publisher's paths of the project's files. One
	// that ends in a slash stands for all that its folder may hold. Those that
	// are not under Root were withheld.
	Project []string
}

// Local returns where a path of the publisher's lies on this host.
func (t *Tree) Local(published string) string {
	if t.Root == "" || !filepath.IsAbs(published) {
		return published
	}
	return filepath.Join(t.Root, published)
}

// Published is the inverse of Local. It returns other paths as they are.
func (t *Tree) Published(local string) string {
	if rest, ok := strings.CutPrefix(local, t.Root); ok && strings.HasPrefix(rest, "/") {
		return rest
	}
	return local
}

// Within returns the publisher's path for a path in the release.
func (t *Tree) Within(path string) (published string, ok bool) {
	path = filepath.Clean(path)
	published = t.Published(path)
	return published, t.Root == "" || published != path
}

// under returns the project's files within a folder.
func (t *Tree) under(dir string) []string {
	from, _ := slices.BinarySearch(t.Project, dir+"/")
	to, _ := slices.BinarySearch(t.Project, dir+"0") // "0" follows "/"
	return t.Project[from:to]
}

func (t *Tree) inProject(published string) bool {
	at, found := slices.BinarySearch(t.Project, published)
	if found || len(t.under(published)) > 0 {
		return true
	}
	return at > 0 && strings.HasSuffix(t.Project[at-1], "/") && strings.HasPrefix(published, t.Project[at-1])
}

// Withheld returns the error for a path that the release left out, else nil.
func (t *Tree) Withheld(path string) error {
	published, ok := t.Within(path)
	if !ok || !t.inProject(published) || t.Opened[published] != "" {
		return nil
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "cannot read %q: it is in the project, but the release does not give it to this host", published).
		WithHelp("Publish with --include %q to send it.", published).Of(diag.Withheld)
}

// Exists reports whether path names something, be it withheld.
func (t *Tree) Exists(path string) bool {
	if _, err := os.Stat(path); err == nil {
		return true
	}
	published, ok := t.Within(path)
	return ok && (t.Opened[published] != "" || t.inProject(published))
}

// Stat follows links as os.Stat does. For a vaulted file it describes the plain
// text, and for a withheld one it returns a diag.Withheld error.
func (t *Tree) Stat(path string) (fs.FileInfo, error) {
	actual, _, _ := t.plain(path)
	info, err := os.Stat(actual)
	return info, t.explain(path, err)
}

// explain returns the error for a withheld path in place of one that it is missing.
func (t *Tree) explain(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(t.Withheld(path), err)
	}
	return err
}

// plain returns the path of a file's plain text.
func (t *Tree) plain(path string) (actual string, secret bool, err error) {
	if published, ok := t.Within(path); ok && t.Opened[published] != "" {
		return t.Opened[published], true, nil
	}
	if t.Unseal == nil || !vaulted(path) {
		return path, false, nil
	}
	if actual, err = t.Unseal(path); err != nil {
		return path, false, err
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

// Open opens a file, a vaulted one as its plain text. secret tells that it was.
func (t *Tree) Open(path string) (file *os.File, secret bool, err error) {
	actual, secret, err := t.plain(path)
	if err != nil {
		return nil, false, err
	}
	file, err = os.Open(actual)
	return file, secret, t.explain(path, err)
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

// List returns the sorted names in a folder, withheld ones included.
func (t *Tree) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if published, ok := t.Within(dir); ok {
		for _, path := range t.under(published) {
			if name, _, _ := strings.Cut(path[len(published)+1:], "/"); name != "" {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil, err
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// IsDir reports whether path names a folder, be it withheld.
func (t *Tree) IsDir(path string) bool {
	if info, err := os.Stat(path); err == nil {
		return info.IsDir()
	}
	published, ok := t.Within(path)
	return ok && len(t.under(published)) > 0
}
