package routing

import (
	"krikri/internal/ansible/python"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Group returns the full names of the modules in an action group. found is
// false for a group that Ansible would not know either.
func (r *Router) Group(name string) (modules []string, found bool) {
	return r.group(name, map[string]bool{})
}

func (r *Router) group(name string, seen map[string]bool) (modules []string, found bool) {
	collection, short, ok := python.SplitName(name)
	if !ok || collection == builtin {
		return r.builtinGroup(short, seen)
	}
	dir := r.CollectionDir(collection)
	if dir == "" || seen[name] {
		_, distributed := section(collection)
		return nil, distributed || seen[name]
	}
	seen[name] = true
	members := r.installed().Runtime(collection, "action_groups", short)
	qualify := func(v value.Value) string {
		if _, _, full := python.SplitName(value.Text(v)); full {
			return value.Text(v)
		}
		return collection + "." + value.Text(v)
	}
	for _, member := range play.AsList(members) {
		if entry, ok := member.(*value.Dict); ok {
			for _, other := range play.AsList(value.At(entry, "metadata", "extend_group")) {
				more, _ := r.group(qualify(other), seen)
				modules = append(modules, more...)
			}
		} else if module, ok, _ := r.Module(qualify(member), nil); ok {
			modules = append(modules, module.Name)
		}
	}
	return modules, members != nil
}

// shortGroups holds, for each action group that has a short name, the collections that make it up.
var shortGroups = map[string][]string{
	"acme":   {"community.crypto"},
	"aws":    {"amazon.aws", "community.aws"},
	"azure":  {"azure.azcollection"},
	"cpm":    {"wti.remote"},
	"docker": {"community.docker"},
	"gcp":    {"google.cloud"},
	"k8s":    {"kubernetes.core"},
	"os":     {"openstack.cloud"},
	"ovirt":  {"ovirt.ovirt"},
	"vmware": {"community.vmware"},
}

// builtinGroup resolves a group that has a short name.
func (r *Router) builtinGroup(name string, seen map[string]bool) (modules []string, found bool) {
	collections, found := shortGroups[name]
	for _, collection := range collections {
		more, _ := r.group(collection+"."+name, seen)
		modules = append(modules, more...)
	}
	return modules, found
}
