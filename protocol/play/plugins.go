package play

// PluginPaths says where the modules and plugins that are files lie.
type PluginPaths struct {
	// Folders lists the folders of playbooks and roles. Each may hold library, module_utils,
	// filter_plugins, test_plugins and lookup_plugins.
	Folders []string `cbor:"1,keyasint,omitempty"`
	// Configured holds the folders that ansible.cfg adds, under those same names.
	Configured map[string][]string `cbor:"2,keyasint,omitempty"`
	// Collections lists the folders that may hold ansible_collections.
	Collections []string `cbor:"3,keyasint,omitempty"`
	// Site is the folder that holds the publisher's Ansible. It is set only in a
	// release that has files from there.
	Site string `cbor:"4,keyasint,omitempty"`
}
