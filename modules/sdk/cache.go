package sdk

import (
	"os"
	"reflect"
	"syscall"
	"time"
)

// settled is how old a file's last change must be before its timestamps can
// prove that no other followed.
const settled = 2 * time.Second

type cacheKey struct {
	path string
	kind reflect.Type
}

type fileVersion struct {
	device, inode uint64
	size          int64
	changed       syscall.Timespec
}

type cacheEntry struct {
	version fileVersion
	parsed  any
}

// Cached returns what parse makes of a file's content. Later tasks share that
// answer, which nobody may change, for as long as the file stays the same. One
// answer is kept for each path and type.
func Cached[T any](t *Task, path string, parse func(content []byte) (T, error)) (parsed T, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return parsed, err
	}
	stat := Sys(info)
	key, version := cacheKey{path, reflect.TypeFor[T]()}, fileVersion{stat.Dev, stat.Ino, stat.Size, stat.Ctim}
	if held, ok := t.runner.cache.Load(key); ok && held.(cacheEntry).version == version {
		return held.(cacheEntry).parsed.(T), nil
	}
	trusted := time.Since(time.Unix(stat.Ctim.Unix())) > settled
	content, err := os.ReadFile(path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(content); err == nil && trusted {
		t.runner.cache.Store(key, cacheEntry{version, parsed})
	}
	return parsed, err
}
