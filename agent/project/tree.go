// Package project gives a run its view of files: those of the release, and
// through the same calls those of the host.
//
// A release's files lie under a root folder, at the paths that they had on the
// publishing machine, so relative paths between them keep their meaning. With an
// empty root the project folder itself is used.
package project

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	// Absent maps the publisher's path of each file or folder that exists in the
	// project, but is not in the release, to the error that reading it gives.
	Absent map[string]*diag.Error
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

func (t *Tree) key(path string) (string, bool) {
	path = filepath.Clean(path)
	published := t.Published(path)
	return published, t.Root == "" || published != path
}

// Withheld returns the error for a path that the release left out, else nil.
func (t *Tree) Withheld(path string) error {
	if key, ok := t.key(path); ok && t.Absent[key] != nil && t.Opened[key] == "" {
		return t.Absent[key]
	}
	return nil
}

// Exists reports whether path names something, be it withheld.
func (t *Tree) Exists(path string) bool {
	_, err := t.Stat(path)
	return err == nil || diag.Is(err, diag.Withheld)
}

// Stat follows links as os.Stat does. For a vaulted file it describes the plain
// text, and for a withheld one it returns a diag.Withheld error.
func (t *Tree) Stat(path string) (fs.FileInfo, error) {
	actual, _ := t.plain(path)
	info, err := os.Stat(actual)
	if errors.Is(err, fs.ErrNotExist) {
		if withheld := t.Withheld(path); withheld != nil {
			return nil, withheld
		}
	}
	return info, err
}

func (t *Tree) plain(path string) (actual string, secret bool) {
	if key, ok := t.key(path); ok && t.Opened[key] != "" {
		return t.Opened[key], true
	}
	return path, false
}

// Open opens a file, a vaulted one as its plain text. secret tells that it was.
func (t *Tree) Open(path string) (file *os.File, secret bool, err error) {
	if err := t.Withheld(path); err != nil {
		return nil, false, err
	}
	actual, secret := t.plain(path)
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

// List returns the sorted names in a folder, withheld ones included.
func (t *Tree) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if key, ok := t.key(dir); ok {
		for path := range t.Absent {
			if filepath.Dir(path) == key {
				names = append(names, filepath.Base(path))
			}
		}
	}
	if len(names) == 0 {
		return nil, err
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
