package inventory

import (
	"fmt"

	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// pluginError is the failure of an inventory plugin that a source is meant for.
type pluginError struct{ error }

func (e pluginError) Unwrap() error { return e.error }

// errDeclined says that a source is not for a plugin.
var errDeclined = diag.Errorf(diag.Pos{}, "the source is not for this plugin")

// python returns the process that runs the plugins which are written in Python.
func (inv *Inventory) python() *helper.Sources {
	if inv.Plugins.ExtraVars == nil {
		inv.Plugins.ExtraVars = inv.ExtraVars
	}
	inv.Plugins.Warn = inv.Warn
	inv.Plugins.Decrypt = inv.Loader.Decrypt
	return inv.Plugins
}

// readWithPlugin has one of Ansible's inventory plugins read the source.
func (r *reader) readWithPlugin(plugin string) error {
	added, err := r.python().ParseInventory(plugin, r.name, !r.FlushCache, r.soFar())
	switch {
	case err != nil:
		return pluginError{err}
	case added == nil:
		return errDeclined
	}
	r.secret = r.secret || r.Loader.Vaulted(r.name)
	for _, host := range added.Hosts {
		if !r.graph.Has(host.Name) {
			r.addHost(host.Name, hosts.All, 0)
		}
		host.Vars.Delete(magic.InventoryFile)
		host.Vars.Delete(magic.InventoryDir)
		r.Loader.Secrets.AddMarked(host.Vars)
		r.setHostVars(host.Name, host.Vars)
	}
	// The plugin has made the names of its groups valid, as far as it should.
	for _, group := range added.Groups {
		r.graph.AddGroup(group.Name)
	}
	for _, group := range added.Groups {
		if err := r.addMembers(group); err != nil {
			return pluginError{err}
		}
	}
	return nil
}

func (r *reader) addMembers(group helper.Group) error {
	for _, host := range group.Hosts {
		r.graph.AddHost(host, group.Name)
	}
	for _, child := range group.Children {
		if _, err := r.graph.AddChild(group.Name, child); err != nil {
			return err
		}
	}
	if group.Vars.Len() == 0 {
		return nil
	}
	r.Loader.Secrets.AddMarked(group.Vars)
	return r.setGroupVars(group.Name, group.Vars)
}

// soFar returns what the sources have said.
func (inv *Inventory) soFar() (earlier helper.Inventory) {
	for _, name := range inv.graph.Names() {
		earlier.Hosts = append(earlier.Hosts, helper.Host{Name: name, Vars: inv.hostVars[name]})
	}
	for name := range inv.graph.Groups().Named() {
		group := helper.Group{Name: name, Vars: inv.groupVars[name].Clone()}
		group.Hosts, group.Children = inv.graph.Direct(name)
		if priority, has := inv.priority[name]; has {
			group.Vars.Set("ansible_group_priority", value.Int(priority))
		}
		earlier.Groups = append(earlier.Groups, group)
	}
	return earlier
}

// sourceVars returns the variables that the sources themselves give a host and its groups.
func (inv *Inventory) sourceVars(host string) *value.Dict {
	groups := inv.graph.GroupNames(host)
	inv.sortGroups(groups)
	vars := inv.groupVars[hosts.All].Clone()
	for _, group := range groups {
		inv.combine(vars, inv.groupVars[group])
	}
	return inv.combine(vars, inv.hostVars[host])
}

// pluginFailed returns the error for a source whose plugin has failed.
func (r *reader) pluginFailed(cause error) error {
	return fmt.Errorf("cannot read the inventory %q: %w", r.name, cause)
}
