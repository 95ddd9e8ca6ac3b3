// Package durable keeps private state files whole across crashes.
package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// tempPrefix marks files that are not yet complete.
const tempPrefix = ".partial-"

// WriteFile replaces a file atomically with one of mode 0600, and flushes it to disk.
func WriteFile(path string, data []byte) error { return Write(path, true, Bytes(data)) }

// Bytes returns a function for Write that writes data.
func Bytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// Write replaces a file atomically with what fill writes. Without flush, a loss
// of power may leave the former content or a damaged file.
func Write(path string, flush bool, fill func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return &fs.PathError{Op: "replace", Path: path, Err: errors.New("it is not a regular file")}
	}
	file, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if err != nil {
		return err
	}
	err = fill(file)
	if err == nil && flush {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	if flush {
		return Sync(filepath.Dir(path))
	}
	return nil
}

// IsPartial reports whether name is that of a file which Write did not finish.
func IsPartial(name string) bool { return strings.HasPrefix(name, tempPrefix) }

// Sweep removes from a folder the files that Write did not finish. No Write may be
// under way there.
func Sweep(dir string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if IsPartial(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Sync flushes a file or folder to disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// RemoveAll removes a tree, also when its folders are read-only.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// ErrLocked is returned by TryLock when another process holds the lock.
var ErrLocked = errors.New("the lock is held")

// TryLock takes an exclusive lock on a file, which it creates if need be. The
// lock ends with Close or with the process, so none is ever stale.
func TryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}
