package project

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// InMemory returns a path that reads as data for as long as this process lives,
// with the mode of the file like. The data never reaches a disk.
func InMemory(like string, data []byte) (string, error) {
	fd, err := unix.MemfdCreate("krikri", unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("cannot hold the plain text of %q: %w", like, err)
	}
	path := fmt.Sprintf("/proc/self/fd/%d", fd)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return "", err
	}
	if info, err := os.Stat(like); err == nil {
		return path, unix.Fchmod(fd, uint32(info.Mode().Perm()))
	}
	return path, nil
}
