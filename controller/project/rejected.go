package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// defaultPluginFilters is read if the configuration names no other file. It need not exist.
const defaultPluginFilters = "/etc/ansible/plugin_filters.yml"

// readRejectedModules returns the modules that the file of plugin_filters_cfg forbids. A file
// that cannot be understood is an error, since passing over it would allow them all.
func (p *Project) readRejectedModules() (play.Rejected, error) {
	path := cmp.Or(p.Config.PluginFilters, defaultPluginFilters)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if p.Config.PluginFilters != "" {
			p.Console.Warn(diag.Errorf(diag.Pos{}, "The plugin filter file, %s does not exist. Skipping.", path))
		}
		return nil, nil
	}
	loaded, err := p.Loader.Load(path)
	if err != nil {
		return nil, err
	}
	filters, _ := loaded.(*value.Dict)
	version, _ := filters.Get("filter_version")
	names, isGiven := filters.Get("module_rejectlist")
	if value.Text(version) != "1.0" || !isGiven || (names.Type() != "list" && !value.IsNone(names)) {
		return nil, diag.Errorf(diag.Pos{File: path}, "cannot understand the plugin filter file").
			WithHelp(`Give it "filter_version: '1.0'", and a list of modules as module_rejectlist.`)
	}
	var rejected play.Rejected
	for _, name := range play.AsList(names) {
		rejected = append(rejected, value.Text(name))
	}
	if slices.Contains(rejected, "stat") {
		return nil, diag.Errorf(diag.Pos{}, "The stat module was specified in the module reject list file, %s, but Ansible will not "+
			"function without the stat module.  Please remove stat from the reject list.", path)
	}
	return rejected, nil
}
