package ospath

import (
	"os"
	"path/filepath"
	"syscall"
)

// WorkDir is os.getcwd. Unlike Go's os.Getwd it does not go by $PWD, so its result has no link in it.
func WorkDir() (string, error) {
	dir, err := syscall.Getwd()
	return dir, os.NewSyscallError("getcwd", err)
}

// Abs is os.path.abspath, which starts a relative path at WorkDir.
func Abs(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	dir, err := WorkDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, path), nil
}
