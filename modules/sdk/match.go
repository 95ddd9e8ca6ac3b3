package sdk

import (
	"os"
	"strings"

	"krikri/internal/py/fnmatch"
)

// MatchName reports whether a name fits a shell wildcard, in which a star also matches slashes.
func MatchName(pattern, name string) bool { return fnmatch.Match(pattern, name) }

// Glob returns the paths that a shell would expand pattern to: a wildcard
// matches neither a slash nor a leading dot.
func Glob(pattern string) []string {
	paths := []string{""}
	for part := range strings.SplitAfterSeq(pattern, "/") {
		name := strings.TrimSuffix(part, "/")
		var next []string
		for _, dir := range paths {
			if !fnmatch.HasWildcard(name) {
				if _, err := os.Lstat(dir + part); err == nil {
					next = append(next, dir+part)
				}
				continue
			}
			entries, _ := os.ReadDir(Pick(dir == "", ".", dir))
			for _, entry := range entries {
				path := dir + entry.Name() + part[len(name):]
				if (entry.Name()[0] != '.' || name[0] == '.') && fnmatch.Match(name, entry.Name()) && (name == part || IsDir(path)) {
					next = append(next, path)
				}
			}
		}
		paths = next
	}
	return paths
}
