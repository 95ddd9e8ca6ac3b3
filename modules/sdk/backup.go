package sdk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// Backup announces a change and copies a file, with its attributes, to a dated
// name beside it, which it returns. It returns "" if there is no such file.
func (t *Task) Backup(path string) (string, error) {
	from, err := OpenFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer from.Close()
	if err := t.WillChange(); err != nil {
		return "", err
	}
	// One process serves many tasks, so the number counts on from its id until a name is free.
	for n := os.Getpid(); ; n++ {
		name := fmt.Sprintf("%s.%d.%s~", path, n, time.Now().Format("2006-01-02@15:04:05"))
		to, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err == nil {
			if err = errors.Join(t.duplicate(from, to), to.Close()); err == nil {
				return name, nil
			}
			os.Remove(name)
		}
		return "", Failf("Could not make backup of '%s' to '%s'.", path, name).Because(err)
	}
}

func (t *Task) duplicate(from, to *os.File) error {
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	if err := inherit(to, from.Name(), info); err != nil {
		return err
	}
	return errors.Join(to.Chmod(info.Mode()), os.Chtimes(to.Name(), time.Unix(Sys(info).Atim.Unix()), info.ModTime()), to.Sync())
}

// BackupIf does what a backup option asks, and names any copy in the result's backup_file.
func (t *Task) BackupIf(wanted bool, path string, r *Result) error {
	if !wanted {
		return nil
	}
	name, err := t.Backup(path)
	if name != "" {
		r.Set("backup_file", name)
	}
	return err
}
