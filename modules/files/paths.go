package files

import (
	"bytes"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

// join, base and dirOf keep a path as the task spelled it, since results show
// it and a final slash has meaning.

func join(dir, name string) string {
	switch {
	case dir == "" || strings.HasPrefix(name, "/"):
		return name
	case strings.HasSuffix(dir, "/"):
		return dir + name
	}
	return dir + "/" + name
}

func base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func dirOf(path string) string {
	dir := path[:strings.LastIndexByte(path, '/')+1]
	if trimmed := strings.TrimRight(dir, "/"); trimmed != "" {
		return trimmed
	}
	return dir
}

// readDir lists a directory in the file system's order, and an unreadable one as empty.
func readDir(path string) []fs.DirEntry {
	entries, _ := listDir(path)
	return entries
}

func listDir(path string) ([]fs.DirEntry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// walkLevels visits a directory's entries together, then its subdirectories'. It follows no links.
func walkLevels(dir string, visit func(dir string, entries []fs.DirEntry) error) error {
	entries := readDir(dir)
	if err := visit(dir, entries); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := walkLevels(join(dir, entry.Name()), visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeDirs makes a directory and its parents, and calls made for each new one.
// After an error it names the one that failed.
func makeDirs(path string, made func(dir string) error) (failed string, err error) {
	if path == "" {
		return "", os.Mkdir(path, 0o777)
	}
	end := 0
	for part := range strings.SplitAfterSeq(path, "/") {
		end += len(part)
		name := strings.TrimRight(path[:end], "/")
		if name == "" || sdk.Exists(name) {
			continue
		}
		if err := os.Mkdir(name, 0o777); err != nil && !sdk.IsDir(name) {
			return name, err
		}
		if err := made(name); err != nil {
			return name, err
		}
	}
	return "", nil
}

func touchNow(path string) error { return unix.Utimes(path, nil) }

// binaryProbe is how much of a file decides whether it is text.
const binaryProbe = 8192

func looksBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

func readHead(path string, limit int64) ([]byte, error) {
	file, err := sdk.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }
