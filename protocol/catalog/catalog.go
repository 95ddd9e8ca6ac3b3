// Package catalog holds what both the compiler and the executor must know of a
// module before it runs. All else is declared by the module itself.
package catalog

import (
	_ "embed"
	"strings"
)

// Builtin starts the full name of each of ansible-core's own modules.
const Builtin = "ansible.builtin."

// Store says where the ansible_facts of a module's result are kept.
type Store uint8

// The stores, which differ in precedence.
const (
	AsFacts Store = iota
	AsIncluded
	AsSet
)

// Traits describes a module.
type Traits struct {
	// FreeForm is set if its text is a command, from which only a few options
	// are taken out.
	FreeForm bool
	// RawParams is set if it takes text that is no key=value pair.
	RawParams bool
	// Once is set if one host runs it for the whole batch.
	Once bool
	// Inside is set if it runs within the executor, so delegate_to does not move it.
	Inside bool
	// Terse is set if the console shows only the message of its result.
	Terse bool
	// Repeatable is set if it may run again after a crash cut it short.
	Repeatable bool
	// Reads is set if it changes nothing but a downloaded or unpacked copy, so
	// every host can do it for itself in place of the control machine.
	Reads bool
	Store Store
	// Source is the argument that names a file of the project, which is looked
	// for in the subfolder SourceDir.
	Source, SourceDir string
	// Unevaluated is the argument that the action renders itself.
	Unevaluated string
	// Direct is set if Ansible runs it as an action, with no module: it cannot be
	// a background job, and its failure is the action's.
	Direct bool
}

// Of returns the traits of a module, given its full name.
func Of(module string) Traits {
	switch strings.TrimPrefix(module, Builtin) {
	case "command", "shell", "ansible.windows.win_command", "ansible.windows.win_shell":
		return Traits{FreeForm: true, RawParams: true}
	case "raw":
		return Traits{FreeForm: true, RawParams: true, Direct: true}
	case "reboot":
		return Traits{Direct: true}
	case "script":
		return Traits{FreeForm: true, RawParams: true, Direct: true, Source: "cmd", SourceDir: "files"}
	case "copy", "assemble", "ansible.posix.patch", "ansible.posix.synchronize":
		return Traits{Source: "src", SourceDir: "files"}
	case "unarchive", "uri":
		return Traits{Source: "src", SourceDir: "files", Reads: true}
	case "template":
		return Traits{Source: "src", SourceDir: "templates"}
	case "get_url", "stat", "find", "slurp", "tempfile", "file", "setup", "gather_facts", "ping", "getent":
		return Traits{Reads: true}
	case "wait_for", "wait_for_connection":
		return Traits{Reads: true, Repeatable: true}
	case "debug":
		return Traits{Inside: true, Terse: true, Reads: true}
	case "assert":
		return Traits{Inside: true, Reads: true, Unevaluated: "that"}
	case "fail", "set_stats", "validate_argument_spec":
		return Traits{Inside: true, Reads: true}
	case "set_fact":
		return Traits{Inside: true, Reads: true, RawParams: true, Store: AsSet}
	case "include_vars":
		return Traits{Inside: true, Reads: true, RawParams: true, Store: AsIncluded}
	case "pause":
		return Traits{Inside: true, Reads: true, Once: true, Repeatable: true}
	case "add_host":
		return Traits{Inside: true, Once: true, RawParams: true}
	case "group_by", "meta", "include_tasks", "include_role", "import_tasks", "import_role":
		return Traits{Inside: true, Reads: true, RawParams: true}
	}
	return Traits{}
}

// FactsOf reports whether a native module gives facts, with shell patterns for
// those whose names do not begin with "ansible_".
func FactsOf(module string) (unprefixed []string, gives bool) {
	switch strings.TrimPrefix(module, Builtin) {
	case "setup", "gather_facts":
		return []string{"_ansible_facts_gathered", "gather_subset", "module_setup"}, true
	case "hostname":
		return nil, true
	case "package_facts":
		return []string{"packages"}, true
	case "service_facts":
		return []string{"services"}, true
	case "mount_facts":
		return []string{"aggregate_mounts", "mount_points"}, true
	case "getent":
		return []string{"getent_*"}, true
	}
	return nil, false
}

// native lists the modules and actions that the agent has. A test keeps it current.
//
//go:embed native.txt
var native string

// IsNative reports whether the agent itself can run a module.
func IsNative(module string) bool { return strings.Contains("\n"+native, "\n"+module+"\n") }

// Native returns the full name of the agent's module of a short or full name,
// or the empty string.
func Native(name string) string {
	short := strings.TrimPrefix(name, "ansible.legacy.")
	if IsNative(Builtin + short) {
		return Builtin + short
	}
	for full := range strings.FieldsSeq(native) {
		if full == name || strings.HasSuffix(full, "."+short) {
			return full
		}
	}
	return ""
}
