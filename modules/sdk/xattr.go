package sdk

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// sized calls a system call that tells the size of its answer when given no buffer.
func sized(call func(buf []byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buf := make([]byte, size)
	size, err = call(buf)
	return buf[:max(size, 0)], err
}

func readXattr(path, name string) ([]byte, error) {
	return sized(func(buf []byte) (int, error) { return unix.Lgetxattr(path, name, buf) })
}

// copyXattrs carries over extended attributes, which include ACLs and the
// SELinux label, but not those that vouch for the old content.
func copyXattrs(from, to string) error {
	names, _ := sized(func(buf []byte) (int, error) { return unix.Llistxattr(from, buf) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name == "" || name == "security.ima" || name == "security.evm" {
			continue
		}
		data, err := readXattr(from, name)
		if err == nil {
			err = unix.Lsetxattr(to, name, data, 0)
		}
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			return err
		}
	}
	return nil
}
