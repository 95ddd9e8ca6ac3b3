package inventory

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// implicitVars returns the variables of the localhost that no source names.
func (inv *Inventory) implicitVars() *value.Dict {
	vars := value.NewDict()
	if inv.Python != "" {
		vars.Set(magic.PythonInterpreter, value.Str(inv.Python))
	}
	return vars.Set("ansible_connection", value.Str("local"))
}

// Vars returns a host's variables from all inventory levels, with the group_vars
// and host_vars beside the sources and in playbookDirs. The dict is the
// caller's; the values in it are shared.
func (inv *Inventory) Vars(host string, playbookDirs []string) (*value.Dict, error) {
	return inv.varsIn(inv.graph.GroupNames(host), host, playbookDirs)
}

func (inv *Inventory) varsIn(groups []string, host string, playbookDirs []string) (*value.Dict, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	layer, err := inv.groupLayer(groups, playbookDirs)
	if err != nil {
		return nil, err
	}
	vars := inv.combine(layer.Clone(), inv.hostVars[host])
	if inv.IsImplicit(host) {
		vars.Update(inv.implicitVars())
	}
	return vars, inv.addFromPlugins(vars, slices.Concat(inv.sourceDirs(), playbookDirs), entities{host, groups})
}

// forget drops all that has been worked out, after the inventory or its files have changed.
func (inv *Inventory) forget() {
	inv.layers = map[string]*value.Dict{}
	inv.folders = map[string]bool{}
	inv.fromPython = map[string]*value.Dict{}
	inv.entries = map[string]map[string]bool{}
}

// mayHold reports whether a folder can have a file for a host or group. It spares a
// look at the disk for each of the many hosts with no file of their own.
func (inv *Inventory) mayHold(folder, name string) bool {
	names, listed := inv.entries[folder]
	if !listed {
		if entries, err := os.ReadDir(folder); err == nil {
			names = map[string]bool{}
			for _, entry := range entries {
				file := entry.Name()
				names[file] = true
				names[strings.TrimSuffix(file, filepath.Ext(file))] = true
			}
		}
		inv.entries[folder] = names
	}
	// A name with a slash lies in a subfolder, which the listing does not show.
	inSubfolder := strings.Contains(name, "/") && filepath.IsLocal(name)
	return names == nil || names[name] || inSubfolder
}

func (inv *Inventory) isFolder(path string) bool {
	is, known := inv.folders[path]
	if !known {
		info, err := os.Stat(path)
		is = err == nil && info.IsDir()
		inv.folders[path] = is
	}
	return is
}

func (inv *Inventory) sourceDirs() []string {
	var dirs []string
	for _, name := range inv.sources {
		switch {
		case inv.isFolder(name):
			dirs = append(dirs, name)
		case filepath.IsAbs(name):
			dirs = append(dirs, filepath.Dir(name))
		}
	}
	return dirs
}

// sortGroups puts groups in the order in which their variables apply.
func (inv *Inventory) sortGroups(groups []string) {
	priority := func(group string) int {
		if n, ok := inv.priority[group]; ok {
			return n
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b string) int {
		return cmp.Or(cmp.Compare(inv.graph.Depth(a), inv.graph.Depth(b)), cmp.Compare(priority(a), priority(b)))
	})
}

// groupLayer merges the levels below the host's own, which hosts in the same groups share.
func (inv *Inventory) groupLayer(groups, playbookDirs []string) (*value.Dict, error) {
	key := strings.Join(groups, "\x00") + "\n" + strings.Join(playbookDirs, "\x00")
	if layer, ok := inv.layers[key]; ok {
		return layer, nil
	}
	inv.sortGroups(groups)
	layer := value.NewDict()
	for _, level := range inv.Config.Precedence {
		names := groups
		scope, from, _ := strings.Cut(level, "_")
		if scope == hosts.All {
			names = []string{hosts.All}
		}
		var err error
		switch from {
		case "inventory":
			for _, group := range names {
				inv.combine(layer, inv.groupVars[group])
			}
		case "plugins_inventory":
			err = inv.addFromPlugins(layer, inv.sourceDirs(), entities{groups: names})
		case "plugins_play":
			err = inv.addFromPlugins(layer, playbookDirs, entities{groups: names})
		default:
			inv.warn("Ignoring unknown variable precedence entry: %s", level)
		}
		if err != nil {
			return nil, err
		}
	}
	inv.layers[key] = layer
	return layer, nil
}

// addFiles lays over vars the files for names in a folder.
func (inv *Inventory) addFiles(vars *value.Dict, folder string, names []string) error {
	if !inv.isFolder(folder) {
		return nil
	}
	for _, name := range names {
		if !inv.mayHold(folder, name) {
			continue
		}
		files, err := inv.Loader.VarsFiles(folder, name)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := inv.addFile(vars, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (inv *Inventory) addFile(vars *value.Dict, file string) error {
	v, err := inv.Loader.Load(file)
	if err != nil {
		return err
	}
	dict, ok := v.(*value.Dict)
	if !ok && value.Truth(v) {
		return diag.Errorf(diag.Pos{File: file}, "failed to combine variables, expected dicts but got a 'dict' and a '%s'.", v.Type()).
			WithHelp("A variable file holds lines such as 'name: value'.").Of(diag.Parse)
	}
	inv.combine(vars, dict)
	return nil
}

// combine lays over on vars, as hash_behaviour says, and returns vars.
func (inv *Inventory) combine(vars, over *value.Dict) *value.Dict {
	for key, v := range over.All() {
		inv.set(vars, key, v)
	}
	return vars
}

func (inv *Inventory) set(vars *value.Dict, key, v value.Value) {
	if inv.Config.HashBehaviour == "merge" {
		old, _ := vars.GetKey(key)
		v = value.Merge(old, v)
	}
	vars.SetKey(key, v)
}

// GroupsWithVars lists the groups that have variables, whether or not they have hosts. named holds the
// groups that tasks make, for any of which a vars plugin may have some.
func (inv *Inventory) GroupsWithVars(playbookDirs, named []string) []string {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	groups := slices.Collect(maps.Keys(inv.groupVars))
	hasPlugins := slices.ContainsFunc(inv.varsPlugins, func(name string) bool { return !isOwnVarsPlugin(name) })
	if hasPlugins {
		groups = append(groups, named...)
	}
	for _, dir := range slices.Concat(inv.sourceDirs(), playbookDirs) {
		entries, _ := os.ReadDir(filepath.Join(dir, "group_vars"))
		for _, entry := range entries {
			name := entry.Name()
			if ext := filepath.Ext(name); slices.Contains(inv.Loader.Extensions, ext) {
				name = strings.TrimSuffix(name, ext)
			}
			// A vars plugin has extensions of its own, such as .sops.yml.
			if hasPlugins && !inv.graph.HasGroup(name) {
				name, _, _ = strings.Cut(name, ".")
			}
			groups = append(groups, name)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// OfGroup returns the variables that a group gives a host in it, over those of all.
func (inv *Inventory) OfGroup(group string, playbookDirs []string) (*value.Dict, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if group == hosts.All {
		return inv.groupLayer(nil, playbookDirs)
	}
	return inv.groupLayer([]string{group}, playbookDirs)
}

// Gain returns the variables that would be new or different if a host joined a group.
func (inv *Inventory) Gain(host, group string, playbookDirs []string) (*value.Dict, error) {
	before, err := inv.Vars(host, playbookDirs)
	if err != nil {
		return nil, err
	}
	after, err := inv.varsIn(append(inv.graph.GroupNames(host), group), host, playbookDirs)
	gain := value.NewDict()
	for name, v := range after.Named() {
		if old, ok := before.Get(name); !ok || !value.Equal(old, v) {
			gain.Set(name, v)
		}
	}
	return gain, err
}
