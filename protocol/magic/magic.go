// Package magic is the one table of Ansible's magic variables: those that describe
// the invocation, the inventory, the host, the play, the role and the task.
//
// The agent, the compiler, the inventory and the analysis of needs all compute
// these variables here, so what the publisher predicts is what a host finds. Each
// fills in the fields of [Variables] that it has. A variable whose inputs are
// missing is not defined.
//
// On the agent, keep a Variables inside the struct that holds a task's scope, and
// point its interfaces back at that struct. Nothing is computed until Lookup asks
// for it, and a name that is not magic costs one map access and no allocation.
//
// The publisher also reads a variable's entry, through [Find], to learn whether the
// value that it computes will still hold in a run.
package magic

import (
	"path/filepath"
	"slices"
	"sync"

	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Variables computes the magic variables from its fields, any of which may be left
// out. A pointer to it is a scope for templates.
type Variables struct {
	Settings  *play.Settings
	Inventory Inventory
	// Paths says where the project lies. If it is nil, paths are the publisher's.
	Paths Paths
	// PlaybookDir is the play's folder on the publisher.
	PlaybookDir string

	// Host is the host's inventory name, and HostVars its inventory variables.
	Host     string
	HostVars *value.Dict

	// Run is nil before a host runs.
	Run Run
	// Play is nil before a host runs, and for the variables that hostvars shows.
	Play Play
	// Task is nil outside a task, and Role outside a role.
	Task *play.Task
	Role *Role
}

// Inventory is the hosts and groups as they are now.
type Inventory interface {
	// Groups returns the hosts of every group. It is called for each use of the
	// variable, so it should keep its answer.
	Groups() *value.Dict
	GroupNames(host string) []string
}

// Paths turns a path on the publisher into the path of the same file here.
type Paths interface {
	Local(published string) string
}

// Run is what only a running host knows.
type Run interface {
	// Facts returns the host's facts, without the prefix of their names.
	Facts() *value.Dict
	Hostvars() *value.Dict
}

// Play is what only a running play knows.
type Play interface {
	PlayName() value.Value
	PlayHosts(which HostSet) []string
	// PlayRoles returns the compiled play, and the uses of roles that it has come to know.
	PlayRoles() (*play.Play, []*play.RoleUse)
	// AllVars returns every variable of the scope as one value.
	AllVars() value.Value
	// Environment returns the environment keywords around the task, the outermost
	// first. It returns nil if an ordinary variable has the name "environment".
	Environment() value.Value
}

// HostSet picks some of a play's hosts.
type HostSet uint8

// The sets of a play's hosts. A host is active until it fails or is unreachable.
const (
	AllHosts HostSet = iota
	ActiveHosts
	ActiveBatch
)

// Role is a role as it was reached.
type Role struct {
	*play.Role
	// Outer is the role that brought this one in, or nil.
	Outer *Role
	// Included is set if a task brought it in, and not a list of roles or dependencies.
	Included bool
}

// Lookup returns the value of a magic variable, if it is defined here.
func (v *Variables) Lookup(name string) (value.Value, bool) {
	variable := byName[name]
	if variable == nil {
		return nil, false
	}
	result := variable.Value(v)
	return result, result != nil
}

// Names lists the defined variables, as the varnames lookup and vars show them.
func (v *Variables) Names() []string {
	var names []string
	for _, variable := range table {
		if variable.unlisted {
			continue
		}
		if variable.Value(v) != nil {
			names = append(names, variable.Name)
		}
	}
	return names
}

// OfHost returns the defined variables that describe the host alone.
func (v *Variables) OfHost() *value.Dict {
	own := value.NewDict()
	for _, variable := range table {
		if !variable.PerHost {
			continue
		}
		if result := variable.Value(v); result != nil {
			own.Set(variable.Name, result)
		}
	}
	return own
}

// SearchDirs returns the publisher's folders in which a task's files are looked for,
// before the playbook's: those of the roles that led to it, and that of its own file.
// role is nil outside a role.
func SearchDirs(task *play.Task, role *Role) []string {
	var dirs []string
	for ; role != nil; role = role.Outer {
		if !slices.Contains(dirs, role.Path) {
			dirs = append(dirs, role.Path)
		}
	}
	// A task from the command line has no file.
	dir := filepath.Dir(task.Origin.File)
	if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// FixedInventory returns the Inventory of a graph that no longer changes.
func FixedInventory(graph *hosts.Graph) Inventory {
	return fixedInventory{graph, sync.OnceValue(graph.Groups)}
}

type fixedInventory struct {
	*hosts.Graph
	groups func() *value.Dict
}

func (f fixedInventory) Groups() *value.Dict { return f.groups() }
