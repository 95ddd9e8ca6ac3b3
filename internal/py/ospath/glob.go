package ospath

import (
	"os"
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
)

// Glob is glob.glob: it returns the paths that a shell would expand a pattern to. A
// wildcard matches neither a slash nor a leading dot.
//
// list gives the names in a folder, in the order that the result is to have. wanted says
// whether a path counts, and must be false for one that does not exist.
func Glob(pattern string, list func(dir string) ([]string, error), wanted func(path string) bool) []string {
	paths := slices.DeleteFunc(expand(pattern, list), func(path string) bool { return !wanted(path) })
	if len(paths) == 0 {
		return nil
	}
	return paths
}

// expand replaces each wildcard by the names that it matches. The other parts stay, whether or not they exist.
func expand(pattern string, list func(dir string) ([]string, error)) (paths []string) {
	parent, base := Split(pattern)
	if !fnmatch.HasWildcard(pattern) || parent == pattern {
		return []string{pattern}
	}
	for _, dir := range expand(parent, list) {
		if !fnmatch.HasWildcard(base) {
			paths = append(paths, Join(dir, base))
			continue
		}
		// A folder that cannot be listed has no match.
		names, _ := list(Join(".", dir))
		for _, name := range names {
			hidden := strings.HasPrefix(name, ".") && !strings.HasPrefix(base, ".")
			if !hidden && fnmatch.Match(base, name) {
				paths = append(paths, Join(dir, name))
			}
		}
	}
	return paths
}

// GlobOnDisk is Glob for all that is on this machine, broken links included, in order of name.
func GlobOnDisk(pattern string) []string {
	list := func(dir string) (names []string, err error) {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names, err
	}
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	return Glob(pattern, list, exists)
}
