package py

import (
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
)

// IsFile reports whether a path is a regular file, or one that was withheld.
func IsFile(files Files, path string) bool {
	info, err := files.Stat(path)
	return err == nil && info.Mode().IsRegular() || diag.Is(err, diag.Withheld)
}

// GlobFiles returns the files that a shell pattern matches, in order of name. A
// wildcard does not match a leading dot.
func GlobFiles(files Files, pattern string) []string {
	return ospath.Glob(pattern, files.List, func(path string) bool { return IsFile(files, path) })
}
