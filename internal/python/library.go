package python

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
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

	sources  map[string]string
	imported map[string][]imported
	listings map[string][]string
}

func (l *Library) local(path string) string {
	if l.Local == nil || path == "" {
		return path
	}
	return l.Local(path)
}

// SiteDir returns where Ansible's installation lies on this machine, or "".
func (l *Library) SiteDir() string { return l.local(l.Site()) }

// Dirs lists the folders of a name such as module_utils. They need not exist.
func (l *Library) Dirs(name string) (dirs []string) {
	paths := l.Paths()
	for _, folder := range paths.Folders {
		dirs = append(dirs, l.local(filepath.Join(folder, name)))
	}
	for _, dir := range paths.Configured[name] {
		dirs = append(dirs, l.local(dir))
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
// that has no file is found with none.
func (l *Library) locate(name string) (file string, found bool) {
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
		for _, dir := range l.Dirs("module_utils") {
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

func (l *Library) read(file string) (string, error) {
	source, known := l.sources[file]
	if known {
		return source, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	if l.sources == nil {
		l.sources, l.imported = map[string]string{}, map[string][]imported{}
	}
	l.sources[file] = string(data)
	return l.sources[file], nil
}

// A closure is all that some files import, at any depth.
type closure struct {
	*Library
	files   map[string]string // by module; "" for a package that has no file
	others  []imported        // what is imported, outside module_utils, and not followed
	missing []string
	err     error
}

func (l *Library) newClosure() *closure { return &closure{Library: l, files: map[string]string{}} }

// follows reports whether a module belongs in a closure.
func follows(name string) bool { return within(name, moduleUtils) || within(name, collections) }

func (c *closure) addFile(name, file string) {
	c.files[name] = file
	if file == "" {
		return
	}
	source, err := c.read(file)
	if err != nil {
		c.err = err
		return
	}
	pkg := parent(name)
	if filepath.Base(file) == "__init__.py" {
		pkg = name
	}
	if _, known := c.imported[file]; !known {
		c.imported[file] = imports(source, pkg)
	}
	for _, next := range c.imported[file] {
		if follows(next.name) {
			c.add(next)
		} else if !within(name, moduleUtils) {
			c.others = append(c.others, next)
		}
	}
}

func (c *closure) add(module imported) {
	if _, done := c.files[module.name]; done || !follows(module.name) {
		return
	}
	c.add(imported{name: parent(module.name)})
	file, found := c.locate(module.name)
	if found {
		c.addFile(module.name, file)
	} else if module.certain && !strings.Contains(module.name, "six.moves") { // six makes those up
		c.missing = append(c.missing, module.name)
	}
}

// paths lists the closure's files, sorted.
func (c *closure) paths() (paths []string) {
	for _, file := range c.files {
		if file != "" {
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	return paths
}

// obstacle returns why what, such as "the module 'x'", cannot load, or nil.
func (c *closure) obstacle(what string) *diag.Error {
	if c.err != nil {
		return diag.Errorf(diag.Pos{}, "cannot run %s: %v", what, c.err)
	}
	if len(c.missing) == 0 {
		return nil
	}
	name := c.missing[0]
	err := diag.Errorf(diag.Pos{}, "cannot run %s: it imports %s, which was not found", what, name)
	if parts := strings.Split(name, "."); parts[0] == collections {
		return err.WithHelp("Install or upgrade its collection where you publish: ansible-galaxy collection install --upgrade %s.%s", parts[1], parts[2])
	}
	if c.SiteDir() == "" {
		return err.WithHelp("Install ansible-core where you publish (pip install 'ansible-core==2.19.*'), with ansible-playbook on PATH. Hosts do not need it.")
	}
	return err.WithHelp("Put it in a module_utils folder beside the playbook, or in the role.")
}
