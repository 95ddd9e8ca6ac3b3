// Package routing resolves the names of modules, roles and playbooks, through
// library folders, installed collections and their redirects.
package routing

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// The two collections that are Ansible itself, and lie in no folder.
const (
	builtin = "ansible.builtin"
	legacy  = "ansible.legacy"
)

// Router resolves names for one project.
type Router struct {
	// Roots lists the folders that may hold ansible_collections.
	Roots []string
	// Libraries lists the folders of modules beside the playbooks and in roles. Those of
	// the configuration, in Configured, are searched after them.
	Libraries, Configured []string
	// Actions and ConfiguredActions are the same for action plugins, which come before modules.
	Actions, ConfiguredActions []string
	// Folders lists the folders of the playbooks and roles.
	Folders []string
	// Site gives the folder of this machine's Ansible, or "". It is searched after Roots.
	Site func() string
	Warn func(*diag.Error)
	// ChecksGroups is set if a fault in an action group's metadata gets a warning.
	ChecksGroups bool

	library *python.Library
}

// Module is a resolved module.
type Module struct {
	Name string // the full name
	File string // set if the module is a file of the project or of a collection
}

// withFolder adds a folder to a list, if it exists.
func withFolder(dirs []string, dir string) []string {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return append(dirs, dir)
	}
	return dirs
}

// AddFolder adds the modules that lie beside a playbook, or in a role.
func (r *Router) AddFolder(dir string) {
	if !slices.Contains(r.Folders, dir) {
		r.Folders = append(r.Folders, dir)
		r.Actions = withFolder(r.Actions, filepath.Join(dir, python.ActionFolder))
		r.Libraries = withFolder(r.Libraries, filepath.Join(dir, "library"))
	}
}

// CollectionDir returns where a collection is installed, or the empty string.
func (r *Router) CollectionDir(collection string) string {
	if collection == "" || collection == builtin || collection == legacy {
		return ""
	}
	return r.installed().Collection(collection)
}

func (r *Router) installed() *python.Library {
	if r.library == nil {
		paths := func() play.PluginPaths { return play.PluginPaths{Collections: r.Roots} }
		r.library = &python.Library{Site: r.Site, Paths: paths}
	}
	return r.library
}

// Module resolves a name as a task wrote it, under its collections keyword.
// An error is a name that has been removed.
func (r *Router) Module(name string, collections []string) (module Module, found bool, err error) {
	if collection, short, ok := python.SplitName(name); ok {
		module, found, err = r.inCollection(collection, short, 0)
		if !found {
			r.warnIfUnknown(name, collection)
		}
		return module, found, err
	}
	for _, collection := range append(slices.Clip(collections), legacy) {
		if module, found, err = r.inCollection(collection, name, 0); found || err != nil {
			break
		}
	}
	return module, found, err
}

// warnIfUnknown gives Ansible's warning for a module of a collection that is neither
// installed nor part of the distribution.
func (r *Router) warnIfUnknown(name, collection string) {
	_, distributed := section(collection)
	if distributed || collection == legacy || r.CollectionDir(collection) != "" {
		return
	}
	// Python names the first package that it cannot import.
	missing, _, _ := strings.Cut(collection, ".")
	if missing == "ansible" || r.CollectionDir(missing) != "" {
		missing = collection
	}
	r.Warn(&diag.Error{Msg: "Error loading plugin '" + name + "': No module named 'ansible_collections." + missing + "'"})
}

// inCollection resolves a collection's module. redirects counts those that led here.
func (r *Router) inCollection(collection, name string, redirects int) (Module, bool, error) {
	if collection == legacy {
		if file := r.ownFile(name); file != "" {
			return Module{Name: fqcn.Legacy + name, File: file}, true, nil
		}
		collection = builtin
	}
	full := collection + "." + name
	if full == catalog.Builtin+"include" {
		return Module{}, false, diag.Errorf(diag.Pos{}, "The 'ansible.builtin.include' action plugin has been removed. "+
			"Use include_tasks or import_tasks instead. This feature was removed from ansible-core in a release after 2023-05-16.")
	}
	// community.mysql goes on under this name, which the ansible 12 distribution does not yet have.
	if collection == "ansible.mysql" && redirects == 0 {
		if catalog.IsNative("community.mysql."+name) || r.CollectionDir(collection) == "" {
			return r.inCollection("community.mysql", name, redirects+1)
		}
	}
	if catalog.IsNative(full) {
		return Module{Name: full}, true, nil
	}
	target, found := known(collection, name)
	if r.CollectionDir(collection) != "" || (collection == builtin && !found) {
		redirect, err := r.redirect(collection, name)
		if err != nil {
			return Module{}, false, err
		}
		if action, file := r.installed().CollectionAction(collection, name); file != "" && !catalog.IsNative(action) {
			return Module{Name: action, File: file}, true, nil
		}
		if redirect != "" {
			target = redirect
			found = true
		} else if file := r.installed().CollectionModule(collection, name); file != "" {
			return Module{Name: full, File: file}, true, nil
		}
	}
	if next, short, ok := python.SplitName(target); ok && target != full && redirects < python.MaxRedirects {
		return r.inCollection(next, short, redirects+1)
	}
	if found && collection == builtin {
		return Module{Name: full, File: r.installed().CollectionModule(collection, name)}, true, nil
	}
	return Module{Name: full}, found && target == full, nil
}

// ownFile returns the project's own action plugin or module of a name, or "".
func (r *Router) ownFile(name string) string {
	traits := catalog.Of(catalog.Builtin + name)
	// Ansible gives these their effect by their names, whichever plugin runs.
	isFixed := traits.Kind != play.Module || traits.ImportsPlaybook || traits.Store != catalog.AsFacts || traits.ChangesInventory()
	if file := python.FindAction(slices.Concat(r.Actions, r.ConfiguredActions), name); file != "" && !isFixed {
		return file
	}
	// No module replaces one of the executor's own actions.
	if traits.Inside {
		return ""
	}
	return python.FindProgram(slices.Concat(r.Libraries, r.Configured), name)
}

// RunsOnce reports whether a file is an action plugin that one host runs for the whole batch.
func (r *Router) RunsOnce(file string) bool { return r.installed().RunsOnce(file) }

// redirect returns the full name to which an installed collection sends a module on, or
// the empty string. It is an error if the collection has removed the module.
func (r *Router) redirect(collection, name string) (string, error) {
	route := r.installed().Runtime(collection, "plugin_routing", "modules", name)
	if route == nil {
		route = r.installed().Runtime(collection, "plugin_routing", "action", name)
	}
	if tombstone := value.At(route, "tombstone"); tombstone != nil {
		reason := value.Text(value.At(tombstone, "warning_text"))
		return "", diag.Errorf(diag.Pos{}, "The '%s.%s' module has been removed. %s", collection, name, reason)
	}
	if redirect := value.At(route, "redirect"); redirect != nil {
		return value.Text(redirect), nil
	}
	return "", nil
}

// Playbook returns the file of a collection's playbook, and that collection.
func (r *Router) Playbook(name string) (file, collection string) {
	collection, short, ok := python.SplitName(name)
	dir := r.CollectionDir(collection)
	if !ok || dir == "" {
		return "", ""
	}
	short = strings.TrimSuffix(strings.TrimSuffix(short, ".yml"), ".yaml")
	for _, ext := range []string{".yml", ".yaml"} {
		file = filepath.Join(dir, "playbooks", strings.ReplaceAll(short, ".", "/")+ext)
		if _, err := os.Stat(file); err == nil {
			return file, collection
		}
	}
	return "", ""
}

// CollectionOf returns the installed collection within which a file lies, or "".
func (r *Router) CollectionOf(file string) string {
	const marker = "/ansible_collections/"
	root, rest, _ := strings.Cut(file, marker)
	parts := strings.SplitN(rest, "/", 3)
	if len(parts) < 3 {
		return ""
	}
	collection := parts[0] + "." + parts[1]
	// Another copy of the collection may hide this one.
	if r.CollectionDir(collection) != filepath.Join(root+marker, parts[0], parts[1]) {
		return ""
	}
	return collection
}
