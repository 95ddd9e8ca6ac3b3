package magic

import (
	"slices"
	"sync"

	"krikri/internal/ansible/become"
	"krikri/protocol/play"
)

// The variables in which the inventory stores where it found a host.
const (
	InventoryDir  = "inventory_dir"
	InventoryFile = "inventory_file"
)

// The variables that a host is given when it enters a rescue part. They are stored
// like the result of set_fact, and so have no entry in the table.
const (
	FailedResult = "ansible_failed_result"
	FailedTask   = "ansible_failed_task"
)

// PlaybookPython is the variable that holds the path of the control machine's interpreter.
const PlaybookPython = "ansible_playbook_python"

// The ordinary variables that actions read, though no template names them.
const (
	AsyncDir          = "ansible_async_dir"
	FactsModules      = "ansible_facts_modules"
	FactsParallel     = "ansible_facts_parallel"
	NetworkOS         = "ansible_network_os"
	PackageUse        = "ansible_package_use"
	PythonInterpreter = "ansible_python_interpreter"
)

// overrides holds the connection variables, by the keyword that they override.
var overrides = map[play.Keyword][]string{
	play.Connection: {"ansible_connection"},
	play.RemoteUser: {"ansible_user", "ansible_ssh_user"},
	play.Become:     {"ansible_become"},
	play.BecomeUser: {"ansible_become_user"},
}

var addressVars = []string{"ansible_host", "ansible_ssh_host"}

// Overrides lists the variables that beat a keyword, of which the first that is set
// counts. The caller must not change the list.
func Overrides(keyword play.Keyword) []string { return overrides[keyword] }

// AddressVars lists the variables that hold a host's address, in the same way.
func AddressVars() []string { return addressVars }

// Implicit lists the variables, besides AddressVars, that a task can read without
// naming them. They say how its module runs.
func Implicit() []string {
	names := []string{AsyncDir, FactsModules, FactsParallel, NetworkOS, PackageUse, PythonInterpreter}
	for _, more := range overrides {
		names = append(names, more...)
	}
	names = append(names, become.Vars()...)
	slices.Sort(names)
	return slices.Compact(names)
}

// Settings lists the variables that say where and how a task's module runs, which no task need name.
// The caller must not change the list.
var Settings = sync.OnceValue(func() []string { return slices.Concat(Implicit(), AddressVars(), []string{"ansible_port"}) })
