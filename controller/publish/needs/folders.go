package needs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/ospath"
)

// Folders returns the folders that make up the project: those of its roles, those of
// its plays, and its top. It is complete only once every play has been analysed.
func (f *Finder) Folders() []string {
	folders := f.roleFolders()
	for _, p := range f.project.Playbook.Plays {
		folders = appendNew(folders, p.Dir)
	}
	return appendNew(folders, f.Top())
}

func (f *Finder) roleFolders() []string {
	var folders []string
	for _, p := range f.project.Playbook.Plays {
		for _, role := range p.Units.Roles {
			if role.Path != "" {
				folders = append(folders, role.Path)
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// playbookDir returns the folder of the first playbook that the command names.
func (f *Finder) playbookDir() string {
	playbook := f.project.Playbook
	if len(playbook.Files) > 0 {
		path, _ := ospath.Abs(playbook.Files[0].Name)
		return filepath.Dir(path)
	}
	return playbook.Plays[0].Dir
}

// Top returns the folder that is plainly the project's top: that of its git work tree,
// that of its ansible.cfg, the working folder, or else the playbook's own.
func (f *Finder) Top() string { return f.top }

func (f *Finder) findTop() string {
	dir := f.playbookDir()
	for _, top := range []string{workTreeOf(dir), filepath.Dir(f.project.Config.File), f.WorkDir} {
		if filepath.IsAbs(top) && holds(top, dir) && !isCommonFolder(top) {
			return top
		}
	}
	return dir
}

// workTreeOf returns the top of the nearest git work tree that holds a folder, or "".
func workTreeOf(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if isWorkTree(dir) {
			return dir
		}
	}
	return ""
}

// systemFolders are those that a system has for all its users and programs.
var systemFolders = []string{"/", "/etc", "/home", "/mnt", "/opt", "/root", "/srv", "/usr", "/usr/local", "/var", "/var/lib"}

// isCommonFolder reports whether a folder holds much that is no project's, as a home
// folder and /tmp do.
func isCommonFolder(dir string) bool {
	if slices.Contains(systemFolders, dir) || filepath.Dir(dir) == "/home" {
		return true
	}
	if home, err := os.UserHomeDir(); err == nil && holds(dir, filepath.Clean(home)) {
		return true
	}
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0
}

// holds reports whether a path is a folder, or lies within it.
func holds(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// folderSet is a set of folders, each of which stands for all within it. It can hold files too.
type folderSet map[string]bool

func newFolderSet(folders []string) folderSet {
	set := folderSet{}
	for _, folder := range folders {
		set[folder] = true
	}
	return set
}

// around returns the innermost of the folders that is or holds a path, or "".
func (s folderSet) around(path string) string {
	for !s[path] {
		above := filepath.Dir(path)
		if above == path {
			return ""
		}
		path = above
	}
	return path
}
