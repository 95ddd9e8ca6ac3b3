// Package searchpath says where Ansible looks for a file that a task names. The
// compiler ships what lies there, and the agent looks in the same places.
package searchpath

import (
	"path/filepath"
	"strings"
)

// Candidates lists the paths for a relative name: in each of dirs and then in
// playbook, first under the subfolder sub and then directly.
func Candidates(dirs []string, playbook, sub, name string) []string {
	first, _, _ := strings.Cut(name, "/")
	var paths []string
	for _, dir := range append(dirs[:len(dirs):len(dirs)], playbook) {
		if first != sub {
			paths = append(paths, filepath.Join(dir, sub, name))
		}
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}
