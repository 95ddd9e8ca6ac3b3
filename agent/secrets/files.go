// Package secrets keeps track of the secrets on a host, so that no report holds one: the
// values that a release has brought, and the files that tasks have written from any.
package secrets

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"krikri/internal/system/durable"
	"krikri/protocol/seal"
)

// Files is the record of the host's files that have been written from a secret. It outlives
// releases, since a file keeps an old secret until it is written again. A nil one records nothing.
//
// Its folder has an entry for each file, so that runs which go on side by side need no lock.
type Files struct {
	Dir string
	// isPruned is set once the entries of files that are gone have been removed.
	isPruned bool
}

// locate returns a regular file's own path, with links resolved, and its entry. Both are empty for anything else.
func (f *Files) locate(path string) (real, entry string) {
	if f == nil || !filepath.IsAbs(path) {
		return "", ""
	}
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", ""
	}
	if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() {
		return "", ""
	}
	return real, filepath.Join(f.Dir, seal.Sum([]byte(real)).String())
}

// IsEmpty reports whether no file has ever been recorded.
func (f *Files) IsEmpty() bool { return f == nil || !exists(f.Dir) }

// Has reports whether a file has been written from a secret.
func (f *Files) Has(path string) bool {
	_, entry := f.locate(path)
	return entry != "" && exists(entry)
}

// Add records a file, if there is one at a path.
func (f *Files) Add(path string) error {
	real, entry := f.locate(path)
	if entry == "" || exists(entry) {
		return nil
	}
	f.prune()
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return err
	}
	return durable.WriteFile(entry, []byte(real))
}

func (f *Files) prune() {
	if f.isPruned {
		return
	}
	f.isPruned = true
	entries, _ := os.ReadDir(f.Dir)
	for _, each := range entries {
		entry := filepath.Join(f.Dir, each.Name())
		if path, err := os.ReadFile(entry); err == nil && !exists(string(path)) {
			_ = os.Remove(entry) // One that stays only hides a diff.
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
