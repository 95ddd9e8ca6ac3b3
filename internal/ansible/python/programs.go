package python

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// ModuleFile returns the full name and the file of a module that is not native,
// for a task that computes the name. The file is empty if there is none.
func (l *Library) ModuleFile(name string) (full, file string) {
	collection, short, ok := SplitName(name)
	if !ok || collection == "ansible.legacy" {
		if !filepath.IsLocal(short) {
			return name, ""
		}
		if file := FindProgram(l.Dirs("library"), short); file != "" {
			return "ansible.legacy." + short, file
		}
		collection = builtin
	}
	collection, short = l.follow(collection, "modules", short)
	return collection + "." + short, l.CollectionModule(collection, short)
}

// CollectionModule returns the file of a module, or of an action plugin, that a collection holds, or "".
func (l *Library) CollectionModule(collection, name string) string {
	var dirs []string
	if collection != builtin {
		if dir := l.Collection(collection); dir != "" {
			dirs = []string{dir + "/plugins/action", dir + "/plugins/modules"}
		}
	} else if site := l.SiteDir(); site != "" {
		dirs = []string{site + "/ansible/plugins/action", site + "/ansible/modules"}
	}
	return FindProgram(dirs, strings.ReplaceAll(name, ".", "/"))
}
