// Package scratch gives a process a private folder that does not stay for ever if the process is
// killed. The process holds a lock on the folder, by which a sweep tells a folder that is in use
// from one that was left.
package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"krikri/internal/system/durable"
)

const prefix = "krikri-scratch-"

// Folder is a locked folder of mode 0700.
type Folder struct {
	Path string
	lock *os.File

	mu sync.Mutex
	// stagedNames holds, by folder, how the names of the staged files there start.
	stagedNames map[string]string
	stagedCount int
}

// Places lists where a folder for plain secrets may be made, best first. The last is the temporary folder.
func Places() []string {
	places := []string{os.Getenv("XDG_RUNTIME_DIR"), "/dev/shm"}
	places = slices.DeleteFunc(places, func(dir string) bool { return !inMemory(dir) })
	return append(places, os.TempDir())
}

func inMemory(dir string) bool {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil {
		return false
	}
	kind := uint32(system.Type)
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}

// New makes a folder in the first of Places that takes one.
func New() (folder *Folder, err error) {
	for _, place := range Places() {
		if folder, err = NewIn(place); err == nil {
			return folder, nil
		}
	}
	return nil, err
}

// NewIn makes a folder in a given place.
func NewIn(place string) (folder *Folder, err error) {
	if place, err = filepath.Abs(place); err != nil {
		return nil, err
	}
	// Another process's Sweep may take a new folder before it is locked.
	const attempts = 5
	for range attempts {
		var path string
		if path, err = os.MkdirTemp(place, prefix); err != nil {
			return nil, err
		}
		if folder, err = claim(path); err == nil {
			return folder, nil
		}
		_ = os.Remove(path)
	}
	return nil, err
}

// claim locks a folder of this user's that no other process holds.
func claim(path string) (*Folder, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var info fs.FileInfo
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		info, err = os.Lstat(path)
	}
	if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		err = fs.ErrPermission
	}
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot lock %q: %w", path, err)
	}
	return &Folder{Path: path, lock: lock, stagedNames: map[string]string{}}, nil
}

// Lock returns the descriptor that holds the lock. A process that inherits it keeps the folder from being swept.
func (f *Folder) Lock() *os.File { return f.lock }

// Remove removes the folder.
func (f *Folder) Remove() error {
	defer f.lock.Close()
	return durable.RemoveAll(f.Path)
}

// Wipe overwrites every file in the folder, and removes it. It follows no link.
func (f *Folder) Wipe() error {
	defer f.lock.Close()
	var failures []error
	_ = filepath.WalkDir(f.Path, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
			// The removal below reports what stays.
		case entry.IsDir():
			_ = os.Chmod(path, 0o700)
		case entry.Type().IsRegular():
			failures = append(failures, wipeFile(path))
		}
		return nil
	})
	return errors.Join(append(failures, durable.RemoveAll(f.Path))...)
}

func wipeFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(path, 0o600) == nil {
		file, err = os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(path); err != nil {
		return err
	}
	// A file that has another name is still in use under that.
	if info, err := file.Stat(); err != nil || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return err
	}
	return durable.Shred(file)
}

// Sweep wipes this user's folders in Places whose processes have ended.
func Sweep() (err error) {
	// The process may have had a login's runtime folder where this one has none.
	login := "/run/user/" + strconv.Itoa(os.Geteuid())
	for _, place := range append(Places(), login) {
		err = errors.Join(err, SweepIn(place))
	}
	return err
}

// SweepIn is Sweep for a given place.
func SweepIn(place string) (err error) {
	for _, name := range namesIn(place, prefix) {
		if folder, unclaimed := claim(filepath.Join(place, name)); unclaimed == nil {
			folder.removeStaged()
			err = errors.Join(err, folder.Wipe())
		}
	}
	return err
}

// namesIn returns the names in a folder that have a prefix.
func namesIn(dir, prefix string) []string {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}
