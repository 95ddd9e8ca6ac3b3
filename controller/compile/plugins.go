package compile

import (
	"os"
	"path/filepath"
	"slices"

	"krikri/controller/project/config"
	"krikri/protocol/play"
)

// PluginPaths says where the plugins of all that has been compiled so far lie.
func (c *compiler) PluginPaths() play.PluginPaths {
	return play.PluginPaths{
		Folders:     slices.Clone(c.Router.Folders),
		Collections: slices.Clone(c.Router.Roots),
		Configured:  c.configured,
	}
}

// configuredPlugins returns the folders of each kind of plugin that the configuration gives.
func configuredPlugins(c *config.Config) map[string][]string {
	return map[string][]string{
		"library":        withSubfolders(c.Library),
		"action_plugins": withSubfolders(c.ActionPlugins),
		"module_utils":   c.ModuleUtils,
		"filter_plugins": withSubfolders(c.FilterPlugins),
		"test_plugins":   withSubfolders(c.TestPlugins),
		"lookup_plugins": withSubfolders(c.LookupPlugins),
	}
}

// withSubfolders puts the two levels of folders within each folder before it, as Ansible searches them.
func withSubfolders(dirs []string) (all []string) {
	for _, dir := range dirs {
		children := subfolders(dir)
		all = append(all, children...)
		for _, child := range children {
			all = append(all, subfolders(child)...)
		}
		all = append(all, dir)
	}
	return all
}

// subfolders lists the folders within one, but for the hidden ones and Python's cache.
func subfolders(dir string) (found []string) {
	entries, _ := os.ReadDir(dir) // most of the default folders do not exist
	for _, entry := range entries {
		name := entry.Name()
		if path := filepath.Join(dir, name); name[0] != '.' && name != "__pycache__" && isDir(path) {
			found = append(found, path)
		}
	}
	return found
}
