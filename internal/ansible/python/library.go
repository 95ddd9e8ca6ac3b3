package python

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/protocol/play"
)

const (
	moduleUtils = "ansible.module_utils"
	collections = "ansible_collections"
)

// Library finds Python's modules by name. One goroutine may use it at a time.
type Library struct {
	// Paths gives the folders to search, which grow as roles are loaded.
	Paths func() play.PluginPaths
	// Site gives the folder that holds Ansible, or "". It is called only if that is needed.
	Site func() string
	// Local turns a path of the publisher's into one of this machine. It may be nil.
	Local func(string) string
	// Cache may be shared by libraries over the same files. It may be nil.
	Cache *Cache

	followed []string
	// located and dirs hold what has been found while Paths had these folders.
	dirs    map[string][]string
	located map[string]location
	folders []string
}

type location struct {
	file  string
	found bool
}

func (l *Library) local(path string) string {
	if l.Local == nil || path == "" {
		return path
	}
	return l.Local(path)
}

// SiteDir returns where Ansible's installation lies on this machine, or "".
func (l *Library) SiteDir() string { return l.local(l.Site()) }

// Dirs lists the existing folders of a name such as module_utils.
func (l *Library) Dirs(name string) []string {
	paths := l.refresh()
	dirs, known := l.dirs[name]
	if !known {
		for _, folder := range paths.Folders {
			dirs = append(dirs, l.local(filepath.Join(folder, name)))
		}
		for _, dir := range paths.Configured[name] {
			dirs = append(dirs, l.local(dir))
		}
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !isDir(dir) })
		l.dirs[name] = dirs
	}
	return dirs
}

// CollectionRoots lists the ansible_collections folders. They need not exist.
func (l *Library) CollectionRoots() []string {
	roots := l.projectRoots()
	if site := l.SiteDir(); site != "" {
		roots = append(roots, filepath.Join(site, collections))
	}
	return roots
}

func (l *Library) projectRoots() (roots []string) {
	for _, root := range l.Paths().Collections {
		if filepath.Base(root) != collections {
			root = filepath.Join(root, collections)
		}
		roots = append(roots, l.local(root))
	}
	return roots
}

// Collection returns the folder of a collection, or "".
func (l *Library) Collection(name string) string {
	for _, roots := range []func() []string{l.projectRoots, l.CollectionRoots} {
		for _, root := range roots() {
			if dir := filepath.Join(root, strings.Replace(name, ".", "/", 1)); isDir(dir) {
				return dir
			}
		}
	}
	return ""
}

// locate returns the file of a module of Ansible or of a collection. A package
// that has no file is found with none. own lists the project's module_utils folders.
func (l *Library) locate(name string, own []string) (file string, found bool) {
	at, known := l.located[name]
	if !known {
		at.file, at.found = l.seek(name, own)
		l.located[name] = at
	}
	return at.file, at.found
}

// refresh returns the paths, and forgets what was found before more roles or playbooks were loaded.
func (l *Library) refresh() play.PluginPaths {
	paths := l.Paths()
	if l.located == nil || !slices.Equal(paths.Folders, l.folders) {
		l.located, l.dirs, l.folders = map[string]location{}, map[string][]string{}, paths.Folders
	}
	return paths
}

func (l *Library) seek(name string, own []string) (file string, found bool) {
	parts := strings.Split(name, ".")
	var bases []string
	switch {
	case name == "ansible" || name == moduleUtils || (parts[0] == collections && len(parts) <= 3):
		return "", true
	case parts[0] == collections:
		if dir := l.Collection(parts[1] + "." + parts[2]); dir != "" {
			bases = append(bases, filepath.Join(dir, filepath.Join(parts[3:]...)))
		}
	case within(name, moduleUtils):
		for _, dir := range own {
			bases = append(bases, filepath.Join(dir, filepath.Join(parts[2:]...)))
		}
	}
	if parts[0] == "ansible" && l.SiteDir() != "" {
		bases = append(bases, filepath.Join(l.SiteDir(), filepath.Join(parts...)))
	}
	for _, base := range bases {
		for _, file := range []string{base + "/__init__.py", base + ".py"} {
			if isFile(file) {
				return file, true
			}
		}
	}
	return "", slices.ContainsFunc(bases, isDir)
}
