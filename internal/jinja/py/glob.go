package py

import (
	"strings"

	"krikri/internal/diag"
	"krikri/internal/py/fnmatch"
)

// IsFile reports whether a path is a regular file, or one that was withheld.
func IsFile(files Files, path string) bool {
	info, err := files.Stat(path)
	return err == nil && info.Mode().IsRegular() || diag.Is(err, diag.Withheld)
}

// GlobFiles returns the files that a shell pattern matches, in order of name. A
// wildcard does not match a leading dot.
func GlobFiles(files Files, pattern string) (found []string) {
	for _, path := range glob(files, pattern) {
		if IsFile(files, path) {
			found = append(found, path)
		}
	}
	return found
}

func glob(files Files, pattern string) (paths []string) {
	parent, base := SplitPath(pattern)
	if !fnmatch.HasWildcard(pattern) || parent == pattern {
		return []string{pattern}
	}
	for _, dir := range glob(files, parent) {
		if !fnmatch.HasWildcard(base) {
			paths = append(paths, JoinPath(dir, base))
			continue
		}
		names, _ := files.List(JoinPath(".", dir)) // what cannot be listed matches nothing
		for _, name := range names {
			if fnmatch.Match(base, name) && (name[0] != '.' || strings.HasPrefix(base, ".")) {
				paths = append(paths, JoinPath(dir, name))
			}
		}
	}
	return paths
}
