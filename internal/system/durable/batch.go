package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Batch replaces several files. Each is first written in full beside its place, so that a
// full disk or a closed folder is met before any file has changed.
type Batch struct {
	staged []stagedFile
}

type stagedFile struct{ partial, path string }

// Stage writes and flushes the next content of a file. The file gets the mode of like, and its
// owner and group as far as this user may give them. With a nil like, its mode is 0600.
func (b *Batch) Stage(path string, data []byte, like fs.FileInfo) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return &fs.PathError{Op: "replace", Path: path, Err: errors.New("it is not a regular file")}
	}
	file, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil && like != nil {
		err = imitate(file, like)
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	b.staged = append(b.staged, stagedFile{file.Name(), path})
	return nil
}

func imitate(file *os.File, like fs.FileInfo) error {
	owner := like.Sys().(*syscall.Stat_t)
	// Only root may give a file away, but a member of its group may keep that.
	if file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = file.Chown(-1, int(owner.Gid))
	}
	return file.Chmod(like.Mode())
}

// Commit puts the staged files in place, in their order, and returns how many it has replaced.
func (b *Batch) Commit() (replaced int, err error) {
	for len(b.staged) > 0 {
		next := b.staged[0]
		if err := os.Rename(next.partial, next.path); err != nil {
			return replaced, err
		}
		b.staged = b.staged[1:]
		replaced++
		if err := Sync(filepath.Dir(next.path)); err != nil {
			return replaced, err
		}
	}
	return replaced, nil
}

// Discard removes what is staged and not in place.
func (b *Batch) Discard() {
	for _, file := range b.staged {
		_ = os.Remove(file.partial)
	}
	b.staged = nil
}

// Shred overwrites an open file with zeros, unless it still has a name.
func Shred(file *os.File) error {
	info, err := file.Stat()
	if err != nil || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return err
	}
	zeros := make([]byte, 64<<10)
	from := io.NewOffsetWriter(file, 0)
	for left := info.Size(); left > 0; left -= int64(len(zeros)) {
		if _, err := from.Write(zeros[:min(left, int64(len(zeros)))]); err != nil {
			return err
		}
	}
	return file.Sync()
}
