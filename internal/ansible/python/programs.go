package python

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
)

// notPrograms lists the extensions of the files that may lie beside a module under its name.
var notPrograms = []string{".yml", ".yaml", ".ini", ".md", ".txt", ".rst", ".pyc", ".pyo", ".bak", ".swp", ".rpm", ".ps1"}

// FindProgram returns the file called name, with any extension, in the first of
// dirs that has one.
func FindProgram(dirs []string, name string) string {
	for _, dir := range dirs {
		folder, base := filepath.Split(filepath.Join(dir, name))
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			ext := filepath.Ext(entry.Name())
			document := slices.Contains(notPrograms, ext) || strings.HasSuffix(ext, "~")
			if !entry.IsDir() && !document && (entry.Name() == base || entry.Name() == base+ext) {
				return filepath.Join(folder, entry.Name())
			}
		}
	}
	return ""
}

// FindAction returns the action plugin called name in the first of dirs that has one, or "".
func FindAction(dirs []string, name string) string {
	for _, dir := range dirs {
		if file := filepath.Join(dir, name+".py"); isFile(file) {
			return file
		}
	}
	return ""
}

// ModuleFile returns the full name and the file of an action plugin, or else of a module that
// is not native, for a name that is computed. The file is empty if there is none.
func (l *Library) ModuleFile(name string) (full, file string) {
	if full, file := l.ActionFile(name); file != "" {
		return full, file
	}
	return l.PlainModuleFile(name)
}

// ActionFile is ModuleFile for action plugins alone. Ansible's own do not count.
func (l *Library) ActionFile(name string) (full, file string) {
	collection, short, isOwn := splitOwn(name)
	if isOwn && filepath.IsLocal(short) {
		if file := FindAction(l.Dirs(ActionFolder), short); file != "" {
			return fqcn.Legacy + short, file
		}
	}
	return l.CollectionAction(collection, short)
}

// PlainModuleFile is ModuleFile for modules alone, as an action plugin calls them.
func (l *Library) PlainModuleFile(name string) (full, file string) {
	collection, short, isOwn := splitOwn(name)
	if isOwn && !filepath.IsLocal(short) {
		return name, ""
	}
	if isOwn {
		if file := FindProgram(l.Dirs("library"), short); file != "" {
			return fqcn.Legacy + short, file
		}
	}
	collection, short = l.follow(collection, "modules", short)
	return collection + "." + short, l.CollectionModule(collection, short)
}

// splitOwn is SplitName for a name that may be the project's own. That is otherwise Ansible's.
func splitOwn(name string) (collection, short string, isOwn bool) {
	collection, short, isFull := SplitName(name)
	if !isFull || collection == "ansible.legacy" {
		return builtin, short, true
	}
	return collection, short, false
}

// CollectionAction returns the action plugin that runs for a collection's name, and the full name
// by which module_defaults knows that. The file is empty if there is none.
func (l *Library) CollectionAction(collection, name string) (full, file string) {
	home, module := l.follow(collection, "modules", name)
	shared, isNamed := value.At(l.Runtime(home, "plugin_routing", "modules", module), "action_plugin").(value.String)
	if isNamed {
		l.noteFollowed(home)
		other, short, _ := SplitName(shared.Text)
		_, file = l.routedAction(cmp.Or(other, home), short)
		return home + "." + module, file
	}
	if full, file = l.routedAction(collection, name); file != "" {
		return full, file
	}
	return l.routedAction(home, module)
}

// routedAction returns the action plugin at the end of a name's redirects.
func (l *Library) routedAction(collection, name string) (full, file string) {
	collection, name = l.follow(collection, "action", name)
	if dir := l.Collection(collection); dir != "" {
		file = FindAction([]string{dir + "/plugins/action"}, strings.ReplaceAll(name, ".", "/"))
	}
	return collection + "." + name, file
}

// CollectionModule returns the file of a module that a collection holds, or "".
func (l *Library) CollectionModule(collection, name string) string {
	var dirs []string
	if collection != builtin {
		if dir := l.Collection(collection); dir != "" {
			dirs = []string{dir + "/plugins/modules"}
		}
	} else if site := l.SiteDir(); site != "" {
		dirs = []string{site + "/ansible/modules"}
	}
	return FindProgram(dirs, strings.ReplaceAll(name, ".", "/"))
}
