// Package routing resolves the names of modules, roles and playbooks, through
// library folders, installed collections and their redirects.
package routing

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/source"
	"krikri/internal/diag"
	"krikri/internal/python"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

const maxRedirects = 20

// Router resolves names for one project.
type Router struct {
	Loader *source.Loader
	// Roots lists the folders that may hold ansible_collections.
	Roots []string
	// Libraries lists the folders of modules outside collections.
	Libraries []string
	// Folders lists those of the playbooks and roles.
	Folders []string
	// Site gives the folder of this machine's Ansible, or "". It is searched after Roots.
	Site func() string
	Warn func(*diag.Error)
}

// Module is a resolved module.
type Module struct {
	Name string // the full name
	File string // set if the module is a file of the project or of a collection
}

// Split parts a full name into its collection and the rest.
func Split(name string) (collection, short string, ok bool) {
	parts := strings.SplitN(name, ".", 3)
	if len(parts) < 3 || strings.ContainsAny(name, "/ ") || slices.Contains(parts, "") {
		return "", name, false
	}
	return parts[0] + "." + parts[1], parts[2], true
}

// AddLibrary adds a folder of modules, if it exists.
func (r *Router) AddLibrary(dir string) {
	if info, err := os.Stat(dir); err == nil && info.IsDir() && !slices.Contains(r.Libraries, dir) {
		r.Libraries = append(r.Libraries, dir)
	}
}

// AddFolder adds the modules that lie beside a playbook, or in a role.
func (r *Router) AddFolder(dir string) {
	if !slices.Contains(r.Folders, dir) {
		r.Folders = append(r.Folders, dir)
		r.AddLibrary(filepath.Join(dir, "action_plugins"))
		r.AddLibrary(filepath.Join(dir, "library"))
	}
}

// CollectionDir returns where a collection is installed, or the empty string.
func (r *Router) CollectionDir(collection string) string {
	if collection == "" || collection == "ansible.builtin" || collection == "ansible.legacy" {
		return ""
	}
	library := python.Library{Site: r.Site, Paths: func() play.PluginPaths { return play.PluginPaths{Collections: r.Roots} }}
	return library.Collection(collection)
}

// Module resolves a name as a task wrote it, under its collections keyword.
// An error is a name that has been removed.
func (r *Router) Module(name string, collections []string) (module Module, found bool, err error) {
	if collection, short, ok := Split(name); ok {
		module, found, err = r.inCollection(collection, short, 0)
		if _, distributed := section(collection); !found && !distributed && collection != "ansible.legacy" && r.CollectionDir(collection) == "" {
			namespace, _, _ := strings.Cut(collection, ".")
			r.Warn(&diag.Error{Msg: "Error loading plugin '" + name + "': No module named 'ansible_collections." + namespace + "'"})
		}
		return module, found, err
	}
	for _, collection := range append(slices.Clip(collections), "ansible.legacy") {
		if module, found, err = r.inCollection(collection, name, 0); found || err != nil {
			break
		}
	}
	return module, found, err
}

func (r *Router) inCollection(collection, name string, redirects int) (Module, bool, error) {
	if collection == "ansible.legacy" {
		if file := findModule(r.Libraries, name); file != "" && !catalog.Of(catalog.Builtin+name).Inside {
			return Module{Name: "ansible.legacy." + name, File: file}, true, nil
		}
		collection = "ansible.builtin"
	}
	full := collection + "." + name
	if full == catalog.Builtin+"include" {
		return Module{}, false, diag.Errorf(diag.Pos{}, "The 'ansible.builtin.include' action plugin has been removed. "+
			"Use include_tasks or import_tasks instead. This feature was removed from ansible-core in a release after 2023-05-16.")
	}
	if catalog.IsNative(full) {
		return Module{Name: full}, true, nil
	}
	target, found := known(collection, name)
	if dir := r.CollectionDir(collection); dir != "" {
		route := r.route(dir, name)
		if tombstone := dictAt(route, "tombstone"); tombstone != nil {
			advice, _ := tombstone.Get("warning_text")
			return Module{}, false, diag.Errorf(diag.Pos{}, "The '%s' module has been removed. %s", full, value.Text(advice))
		}
		if redirect, ok := route.Get("redirect"); ok {
			target, found = value.Text(redirect), true
		} else if file := findModule([]string{filepath.Join(dir, "plugins/action"), filepath.Join(dir, "plugins/modules")},
			strings.ReplaceAll(name, ".", "/")); file != "" {
			return Module{Name: full, File: file}, true, nil
		}
	}
	if next, short, ok := Split(target); ok && target != full && redirects < maxRedirects {
		return r.inCollection(next, short, redirects+1)
	}
	if found && collection == "ansible.builtin" && r.Site() != "" {
		dir := filepath.Join(r.Site(), "ansible")
		return Module{Name: full, File: findModule([]string{dir + "/plugins/action", dir + "/modules"}, name)}, true, nil
	}
	return Module{Name: full}, found && target == full, nil
}

func (r *Router) runtime(dir string) *value.Dict {
	loaded, _ := r.Loader.Load(filepath.Join(dir, "meta/runtime.yml"))
	runtime, _ := loaded.(*value.Dict)
	return runtime
}

func (r *Router) route(dir, name string) *value.Dict {
	routing := dictAt(r.runtime(dir), "plugin_routing")
	if route := dictAt(dictAt(routing, "modules"), name); route != nil {
		return route
	}
	return dictAt(dictAt(routing, "action"), name)
}

func dictAt(d *value.Dict, key string) *value.Dict {
	v, _ := d.Get(key)
	inner, _ := v.(*value.Dict)
	return inner
}

// findModule returns the file called name, with any extension, in the first of
// dirs that has one.
func findModule(dirs []string, name string) string {
	for _, dir := range dirs {
		folder, base := filepath.Split(filepath.Join(dir, name))
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			ext := filepath.Ext(entry.Name())
			document := slices.Contains([]string{".yml", ".yaml", ".md", ".txt", ".rst", ".pyc", ".bak", ".swp", ".ps1"}, ext)
			if !entry.IsDir() && !document && (entry.Name() == base || entry.Name() == base+ext) {
				return filepath.Join(folder, entry.Name())
			}
		}
	}
	return ""
}

// Group returns the full names of the modules in an action group. found is
// false for a group that Ansible would not know either.
func (r *Router) Group(name string) (modules []string, found bool) {
	return r.group(name, map[string]bool{})
}

func (r *Router) group(name string, seen map[string]bool) (modules []string, found bool) {
	collection, short, ok := Split(name)
	if !ok || collection == "ansible.builtin" {
		return r.builtinGroup(short, seen)
	}
	dir := r.CollectionDir(collection)
	if dir == "" || seen[name] {
		_, distributed := section(collection)
		return nil, distributed || seen[name]
	}
	seen[name] = true
	members, found := dictAt(r.runtime(dir), "action_groups").Get(short)
	qualify := func(v value.Value) string {
		if _, _, full := Split(value.Text(v)); full {
			return value.Text(v)
		}
		return collection + "." + value.Text(v)
	}
	for _, member := range play.AsList(members) {
		if entry, ok := member.(*value.Dict); ok {
			extends, _ := dictAt(entry, "metadata").Get("extend_group")
			for _, other := range play.AsList(extends) {
				more, _ := r.group(qualify(other), seen)
				modules = append(modules, more...)
			}
		} else if module, ok, _ := r.Module(qualify(member), nil); ok {
			modules = append(modules, module.Name)
		}
	}
	return modules, found
}

// builtinGroup resolves the groups that have short names.
func (r *Router) builtinGroup(name string, seen map[string]bool) (modules []string, found bool) {
	collections, found := map[string][]string{
		"aws": {"amazon.aws", "community.aws"}, "acme": {"community.crypto"}, "azure": {"azure.azcollection"},
		"cpm": {"wti.remote"}, "docker": {"community.docker"}, "gcp": {"google.cloud"}, "k8s": {"kubernetes.core"},
		"os": {"openstack.cloud"}, "ovirt": {"ovirt.ovirt"}, "vmware": {"community.vmware"},
	}[name]
	for _, collection := range collections {
		more, _ := r.group(collection+"."+name, seen)
		modules = append(modules, more...)
	}
	return modules, found
}

// Playbook returns the file of a collection's playbook, and that collection.
func (r *Router) Playbook(name string) (file, collection string) {
	collection, short, ok := Split(name)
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
