package python

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
)

// A closure is all that some files import, at any depth.
type closure struct {
	*Library
	files   map[string]string // by module; "" for a package that has no file
	aliases map[string]string // the new name of each module that has moved
	others  []imported        // what is imported, outside module_utils, and not followed
	missing []string
	own     []string // the project's module_utils folders
	err     error
}

func (l *Library) newClosure() *closure {
	return &closure{Library: l, own: l.Dirs("module_utils"), files: map[string]string{}, aliases: map[string]string{}}
}

// follows reports whether a module belongs in a closure.
func follows(name string) bool { return within(name, moduleUtils) || within(name, collections) }

func (c *closure) addFile(name, file string) {
	c.files[name] = file
	if file == "" {
		return
	}
	source := c.read(file)
	if source.err != nil {
		c.err = source.err
		return
	}
	pkg := parent(name)
	if filepath.Base(file) == "__init__.py" {
		pkg = name
	}
	for _, next := range source.imports(pkg) {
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
	if outer := c.files[parent(module.name)]; !module.certain && outer != "" && filepath.Base(outer) != "__init__.py" {
		return // a name within a file
	}
	file, found := c.locate(module.name, c.own)
	if found {
		c.addFile(module.name, file)
	} else if target := c.movedModule(module.name); target != "" {
		c.files[module.name], c.aliases[module.name] = "", target
		c.add(imported{target, module.certain})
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
