package play

import (
	"fmt"
	"slices"

	"krikri/internal/ansible/fqcn"
)

// PluginPaths says where the modules and plugins that are files lie.
type PluginPaths struct {
	// Folders lists the folders of playbooks and roles. Each may hold library, module_utils,
	// action_plugins, filter_plugins, test_plugins and lookup_plugins.
	Folders []string `cbor:"1,keyasint,omitempty"`
	// Configured holds the folders that ansible.cfg adds, under those same names.
	Configured map[string][]string `cbor:"2,keyasint,omitempty"`
	// Collections lists the folders that may hold ansible_collections.
	Collections []string `cbor:"3,keyasint,omitempty"`
	// Site is the folder that holds the publisher's Ansible. It is set only in a
	// release that has files from there.
	Site string `cbor:"4,keyasint,omitempty"`
}

// PluginOptionsSetting lists, among a release's settings, the options of ansible.cfg that are
// none of Ansible's own. Each is written as section.key, and has no value there.
const PluginOptionsSetting = "PLUGIN_OPTIONS"

// Rejected holds the short names of modules that no task may run. They mean Ansible's own
// modules and the project's, and none of a collection.
type Rejected []string

// Check returns an error if a module is rejected, given its full name.
func (r Rejected) Check(module string) error {
	if short := fqcn.Short(module); slices.Contains(r, short) {
		return fmt.Errorf("cannot run the module '%s': the file of plugin_filters_cfg rejects it", short)
	}
	return nil
}
