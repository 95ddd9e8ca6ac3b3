package lookups

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// storePassword writes a password's file, and returns what that then holds. Hosts on one
// machine take turns, and each keeps the password and the salt that an earlier one has stored.
func (c *call) storePassword(path string, made stored, scheme string) (stored, error) {
	lock, err := lockFolderOf(path)
	if err != nil {
		return made, fmt.Errorf("cannot create the password file %q: %w", path, err)
	}
	defer lock.Close()
	if text, err := os.ReadFile(path); err == nil {
		found := parseStored(string(text))
		made = found
		if scheme != "" {
			c.addSalt(&made, scheme, false)
		}
		if made == found || c.err != nil {
			return made, nil
		}
	}
	return made, writePrivate(path, made.String())
}

// lockFolderOf makes a file's folder, and locks it until the result is closed.
func lockFolderOf(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}
