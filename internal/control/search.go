package control

import (
	"path/filepath"
	"strings"

	"krikri/internal/ansible/searchpath"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
)

// Search finds the files that one task names.
type Search struct {
	*Machine
	// Dirs is ansible_search_path: the task's role, the roles that led to it,
	// and the folder of the task's file.
	Dirs []string
	// Playbook is playbook_dir, which is searched last.
	Playbook string
}

// Candidates lists, in order, the paths at which Find looks for name.
func (s Search) Candidates(sub, name string) ([]string, error) {
	name, err := s.ExpandUser(name)
	if err != nil {
		return nil, err
	}
	if filepath.IsAbs(name) {
		return []string{filepath.Clean(name)}, nil
	}
	return searchpath.Candidates(s.Dirs, s.Playbook, sub, name), nil
}

// Find returns the first existing path for name, looking in each folder's
// subfolder sub ("files", "templates" or "vars") and then in the folder itself.
// The path may be withheld, which shows when it is opened. If there is none, the
// error is of kind diag.NotFound and lists the places searched.
func (s Search) Find(sub, name string) (string, error) {
	candidates, err := s.Candidates(sub, name)
	if err != nil {
		return "", err
	}
	for _, path := range candidates {
		exists, err := s.Exists(path)
		if exists || err != nil {
			return s.InRelease(path), err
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
