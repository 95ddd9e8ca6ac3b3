package sdk

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

// HashNames lists the algorithms that NewHash knows.
const HashNames = "md5, sha1, sha224, sha256, sha384, sha512, sha3_224, sha3_256, sha3_384, sha3_512"

// NewHash returns the hash with one of Python's names, or nil if there is none such.
func NewHash(algorithm string) hash.Hash {
	switch algorithm {
	case "md5":
		return md5.New()
	case "sha1":
		return sha1.New()
	case "sha224":
		return sha256.New224()
	case "sha256":
		return sha256.New()
	case "sha384":
		return sha512.New384()
	case "sha512":
		return sha512.New()
	case "sha3_224":
		return sha3.New224()
	case "sha3_256":
		return sha3.New256()
	case "sha3_384":
		return sha3.New384()
	case "sha3_512":
		return sha3.New512()
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Checksum returns the digest of a file, in hex.
func Checksum(path, algorithm string) (string, error) {
	digest := NewHash(algorithm)
	if digest == nil {
		return "", fmt.Errorf("cannot compute a %q checksum: there is no such algorithm", algorithm)
	}
	file, err := openPlain(path)
	if err != nil {
		return "", err
	}
	defer file.close()
	buf := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buf)
	if _, err := io.CopyBuffer(digest, file, buf[:]); err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
