// Package ospath treats paths as Python's os.path and glob do. Unlike path/filepath, it
// cleans nothing, so a trailing slash or a ".." keeps the meaning that its author gave it.
package ospath

import "strings"

// Join is os.path.join: an absolute part starts the path anew.
func Join(parts ...string) (path string) {
	for _, part := range parts {
		switch {
		case path == "" || strings.HasPrefix(part, "/"):
			path = part
		case strings.HasSuffix(path, "/"):
			path += part
		default:
			path += "/" + part
		}
	}
	return path
}

// Split is os.path.split.
func Split(path string) (dir, base string) {
	cut := strings.LastIndexByte(path, '/') + 1
	dir = strings.TrimRight(path[:cut], "/")
	if dir == "" {
		dir = path[:cut]
	}
	return dir, path[cut:]
}
