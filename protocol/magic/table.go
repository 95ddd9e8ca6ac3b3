package magic

import (
	"slices"

	"krikri/internal/value"
)

// Known says from when a variable's value is known.
type Known uint8

// The times from which a value can be known.
const (
	// InRun marks a value that only the running host knows, and that may change as it runs.
	InRun Known = iota
	// AtPublish marks a value that is the same in every run of a release.
	AtPublish
	// UnlessInventoryChanges marks a value that is known at publish, unless the
	// playbook has an add_host or a group_by.
	UnlessInventoryChanges
	// ByRoute marks a list that depends on which roles led to the task. The publisher
	// knows the items that it can have, but not which of them, nor their order.
	ByRoute
)

// Variable describes one magic variable.
type Variable struct {
	Name  string
	Known Known
	// PerHost is set if the value comes from the host's entry in the inventory.
	PerHost bool
	// FromHostName is set if it comes from the host's name, which the publisher does
	// not know for a member of a pool.
	FromHostName bool
	// ListsHosts is set if the value names other hosts.
	ListsHosts bool
	// NamesFolders is set if the value is one or more folders of the project.
	NamesFolders bool

	// Weak is set if an ordinary variable of the same name takes its place. Any other
	// magic variable beats all but a loop's.
	Weak bool

	// unlisted keeps the variable out of Variables.Names.
	unlisted bool
	// from holds the inputs that compute needs.
	from    input
	compute func(*Variables) value.Value
}

// The variables that other packages have to name.
const (
	Hostname = "inventory_hostname"
	Hostvars = "hostvars"
	AllVars  = "vars"
)

// table lists the variables in the order in which Variables.Names gives them.
var table = []*Variable{
	{Name: Hostname, Known: AtPublish, PerHost: true, FromHostName: true, from: host, compute: hostname},
	{Name: "inventory_hostname_short", Known: AtPublish, PerHost: true, FromHostName: true, from: host, compute: shortHostname},
	{Name: "group_names", Known: UnlessInventoryChanges, PerHost: true, from: host | inventory, compute: groupNames},
	{Name: "groups", Known: UnlessInventoryChanges, ListsHosts: true, from: inventory, compute: groups},
	{Name: "playbook_dir", Known: AtPublish, NamesFolders: true, from: playbook, compute: playbookDir},
	// The inventory holds these two as ordinary variables, and so lists them itself.
	{Name: InventoryDir, Known: AtPublish, PerHost: true, NamesFolders: true, unlisted: true, compute: inventoryPath(InventoryDir)},
	{Name: InventoryFile, Known: AtPublish, PerHost: true, unlisted: true, compute: inventoryPath(InventoryFile)},
	{Name: "ansible_facts", from: run, compute: facts},

	// A host's own flags can switch these on for one run.
	{Name: "ansible_check_mode", from: settings, compute: checkMode},
	{Name: "ansible_diff_mode", from: settings, compute: diffMode},
	{Name: "ansible_verbosity", from: settings, compute: verbosity},

	{Name: "ansible_play_name", from: runningPlay, compute: playName},
	{Name: "ansible_play_hosts", ListsHosts: true, from: runningPlay, compute: playHosts(ActiveHosts)},
	{Name: "ansible_play_hosts_all", ListsHosts: true, from: runningPlay, compute: playHosts(AllHosts)},
	{Name: "ansible_play_batch", ListsHosts: true, from: runningPlay, compute: playHosts(ActiveBatch)},
	{Name: "play_hosts", ListsHosts: true, from: runningPlay, compute: playHosts(ActiveBatch)},
	{Name: "role_names", from: runningPlay, compute: roleNames(ownRoles)},
	{Name: "ansible_role_names", from: runningPlay, compute: roleNames(ownRoles | dependencies)},
	{Name: "ansible_play_role_names", from: runningPlay, compute: roleNames(ownRoles)},
	{Name: "ansible_dependent_role_names", from: runningPlay, compute: roleNames(dependencies)},
	{Name: AllVars, unlisted: true, from: runningPlay, compute: allVars},

	{Name: "role_name", Known: AtPublish, from: role, compute: roleName},
	{Name: "role_path", Known: AtPublish, NamesFolders: true, from: role, compute: rolePath},
	{Name: "ansible_role_name", Known: AtPublish, from: role, compute: fullRoleName},
	{Name: "ansible_collection_name", Known: AtPublish, from: role, compute: collectionName},
	{Name: "ansible_parent_role_names", Known: ByRoute, from: role, compute: parentRoleNames},
	{Name: "ansible_parent_role_paths", Known: ByRoute, NamesFolders: true, from: role, compute: parentRolePaths},
	{Name: "ansible_search_path", Known: ByRoute, NamesFolders: true, unlisted: true, from: task | playbook, compute: searchPath},
	{Name: "environment", Weak: true, from: task | runningPlay, compute: environment},

	recorded(versionName),
	recorded(forksName),
	recorded(PlaybookPython),
	recorded(configFileName),
	recorded(runTagsName),
	recorded(skipTagsName),
	recorded(limitName),
	recorded(sourcesName),

	{Name: Hostvars, from: run | runningPlay, compute: hostvars},
}

var byName = func() map[string]*Variable {
	index := make(map[string]*Variable, len(table))
	for _, variable := range table {
		index[variable.Name] = variable
	}
	return index
}()

// Find returns the entry of a magic variable, or nil for any other name.
func Find(name string) *Variable { return byName[name] }

// All returns every entry.
func All() []*Variable { return slices.Clone(table) }

// Value computes the variable. It returns nil if the variable is not defined there.
func (variable *Variable) Value(v *Variables) value.Value {
	if variable.from&^v.inputs() != 0 {
		return nil
	}
	return variable.compute(v)
}

// input is a set of the fields of Variables.
type input uint8

const (
	settings input = 1 << iota
	inventory
	playbook
	host
	run
	runningPlay
	task
	role
)

// inputs returns the fields that are set.
func (v *Variables) inputs() input {
	return settings.when(v.Settings != nil) |
		inventory.when(v.Inventory != nil) |
		playbook.when(v.PlaybookDir != "") |
		host.when(v.Host != "") |
		run.when(v.Run != nil) |
		runningPlay.when(v.Play != nil) |
		task.when(v.Task != nil) |
		role.when(v.Role != nil)
}

func (i input) when(set bool) input {
	if set {
		return i
	}
	return 0
}
