package project

import (
	"path/filepath"
	"strings"

	"krikri/internal/ansible/searchpath"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
)

// Search finds the files that one task names.
type Search struct {
	*Tree
	// Dirs is ansible_search_path: the task's role, the roles that led to it,
	// and the folder of the task's file.
	Dirs []string
	// Playbook is playbook_dir, which is searched last.
	Playbook string
}

// Candidates lists, in order, the paths at which Find looks for name.
func (s Search) Candidates(sub, name string) []string {
	name = ospath.ExpandUser(name)
	if filepath.IsAbs(name) {
		return []string{filepath.Clean(name)}
	}
	return searchpath.Candidates(s.Dirs, s.Playbook, sub, name)
}

// Find returns the first existing path for name, looking in each folder's
// subfolder sub ("files", "templates" or "vars") and then in the folder itself.
// The path may be withheld, which shows when it is opened. If there is none, the
// error is of kind diag.NotFound and lists the places searched.
func (s Search) Find(sub, name string) (string, error) {
	candidates := s.Candidates(sub, name)
	for _, path := range candidates {
		if s.Exists(path) {
			return path, nil
		}
	}
	where := ""
	if !ospath.IsRooted(name) {
		where = "\nSearched in:\n\t" + strings.Join(candidates, "\n\t")
	}
	return "", diag.Errorf(diag.Pos{}, "Could not find or access '%s'%s on the Ansible Controller.\n"+
		"If you are using a module and expect the file to exist on the remote, see the remote_src option", name, where).
		Of(diag.NotFound)
}
