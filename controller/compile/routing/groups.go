package routing

import (
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/diag"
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
	return r.members(collection, short, seen)
}

// members returns the modules that an installed collection lists for a group.
func (r *Router) members(collection, short string, seen map[string]bool) (modules []string, found bool) {
	seen[collection+"."+short] = true
	members := r.installed().Runtime(collection, "action_groups", short)
	qualify := func(v value.Value) string {
		if _, _, full := python.SplitName(value.Text(v)); full {
			return value.Text(v)
		}
		return collection + "." + value.Text(v)
	}
	hasMetadata := false
	for _, member := range play.AsList(members) {
		if entry, ok := member.(*value.Dict); ok {
			if faults := metadataFaults(entry, hasMetadata); r.ChecksGroups && faults != nil {
				r.Warn(diag.Errorf(diag.Pos{}, "Invalid metadata was found for action_group %s.%s while loading module_defaults. %s",
					collection, short, strings.Join(faults, " ")))
			}
			hasMetadata = true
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

// metadataFaults says what is wrong with an entry of a group that is no name. isSecond is set if the group has had one.
func metadataFaults(entry *value.Dict, isSecond bool) (faults []string) {
	keysOf := func(dict *value.Dict, except string) string {
		var names []string
		for name := range dict.Named() {
			if name != except {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return strings.Join(names, ", ")
	}
	written, _ := entry.Get("metadata")
	metadata, isDict := written.(*value.Dict)
	switch {
	case keysOf(entry, "") != "metadata":
		return []string{"The only expected key is metadata, but got keys: " + keysOf(entry, "")}
	case isSecond:
		return []string{"The group contains multiple metadata entries."}
	case !isDict:
		return []string{"The metadata is not a dictionary. Got " + value.Repr(written)}
	}
	if others := keysOf(metadata, "extend_group"); others != "" {
		faults = append(faults, "The metadata contains unexpected keys: "+others)
	}
	if extended, has := metadata.Get("extend_group"); has && extended.Type() != "list" && extended.Type() != "str" {
		faults = append(faults, "The metadata contains unexpected key types: extend_group is "+value.Repr(extended)+" (expected type list)")
	}
	return faults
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
	if !found && !seen[builtin+"."+name] {
		return r.members(builtin, name, seen)
	}
	for _, collection := range collections {
		more, _ := r.group(collection+"."+name, seen)
		modules = append(modules, more...)
	}
	return modules, found
}
