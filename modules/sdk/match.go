package sdk

import (
	"krikri/internal/py/fnmatch"
	"krikri/internal/py/ospath"
)

// MatchName reports whether a name fits a shell wildcard, in which a star also matches slashes.
func MatchName(pattern, name string) bool { return fnmatch.Match(pattern, name) }

// Glob returns the paths that a shell would expand pattern to: a wildcard
// matches neither a slash nor a leading dot.
func Glob(pattern string) []string { return ospath.GlobOnDisk(pattern) }
