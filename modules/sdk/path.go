package sdk

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Exists reports whether path leads to something, following links.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsFile reports whether path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsLink reports whether path is a symbolic link.
func IsLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// Sys returns the system's record behind what os.Stat returned.
func Sys(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// StateOf names a kind of file as results do: link, directory, hard or file.
func StateOf(info fs.FileInfo) string {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return "link"
	case info.IsDir():
		return "directory"
	case Sys(info).Nlink > 1:
		return "hard"
	}
	return "file"
}

// RealPath returns the absolute path with every link followed, as far as it exists.
func RealPath(path string) string {
	const maxLinks = 64
	done, links := "/", 0
	if !filepath.IsAbs(path) {
		done, _ = syscall.Getwd()
	}
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(done, name)
		target, err := "", error(syscall.EINVAL)
		if name != "" && links < maxLinks {
			target, err = os.Readlink(next)
		}
		if err != nil {
			done = next
			continue
		}
		links++
		if path = target + "/" + path; filepath.IsAbs(target) {
			done = "/"
		}
	}
	return done
}
