package py

import (
	"fmt"
	"os"
	"os/user"
	"strings"

	"krikri/internal/value"
)

// JoinPath is os.path.join: an absolute part starts the path anew, and nothing is cleaned.
func JoinPath(parts ...string) (path string) {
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

// SplitPath is os.path.split.
func SplitPath(path string) (dir, base string) {
	cut := strings.LastIndexByte(path, '/') + 1
	if dir = strings.TrimRight(path[:cut], "/"); dir == "" {
		dir = path[:cut]
	}
	return dir, path[cut:]
}

// ExpandUser is os.path.expanduser.
func ExpandUser(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, ok := os.LookupEnv("HOME")
	if name != "" || !ok {
		account, err := user.Current()
		if name != "" {
			account, err = user.Lookup(name)
		}
		if err != nil {
			return path
		}
		home = account.HomeDir
	}
	if expanded := strings.TrimRight(home, "/") + path[1+len(name):]; expanded != "" {
		return expanded
	}
	return "/"
}

// PathOf returns a value that must be a path.
func (c *Call) PathOf(v value.Value) string {
	path, ok := AsText(v)
	if !ok {
		c.Fail(fmt.Errorf("expected str, bytes or os.PathLike object, not %s", v.Type()))
	}
	return path
}
