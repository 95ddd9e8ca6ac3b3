package ospath

import (
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// RealPath is os.path.realpath: it follows the links of a path, which need not exist.
// readlink fails for what is no link.
func RealPath(path string, readlink func(path string) (string, error)) string {
	done := "/"
	if !filepath.IsAbs(path) {
		done, _ = WorkDir() // a path under a folder that is gone stays relative
	}
	todo := strings.Split(path, "/")
	for links := 0; len(todo) > 0; {
		next := filepath.Join(done, todo[0])
		todo = todo[1:]
		target, err := readlink(next)
		if err != nil || links == maxLinks {
			done = next
			continue
		}
		links++
		todo = slices.Concat(strings.Split(target, "/"), todo)
		if filepath.IsAbs(target) {
			done = "/"
		}
	}
	return done
}
