package actions

import "krikri/protocol/catalog"

// table holds every built-in action, by its module's full name. The checks of an
// entry run in the order given, and the first error is the task's.
var table = map[string]Action{
	// These run in place of a module.
	catalog.Builtin + "add_host":     addHost,
	catalog.Builtin + "assert":       withOptions(assert, required("that"), supportedOnly),
	catalog.Builtin + "debug":        withOptions(debug, supportedOnly, exclusive("msg", "var")),
	catalog.Builtin + "fail":         withOptions(fail, validOnly),
	catalog.Builtin + "group_by":     withOptions(groupBy, validOnly),
	catalog.Builtin + "include_vars": withOptions(includeVars, fileOrFolderOnly),
	catalog.Builtin + "pause":        withOptions(pause, exclusive("minutes", "seconds"), convertible, supportedOnly),
	catalog.Builtin + "reboot":       withOptions(reboot, validOnly),
	catalog.Builtin + "set_fact":     withOptions(setFact),
	catalog.Builtin + "set_stats":    withOptions(setStats, validOnly),

	// These choose a module, or give it what only the agent knows.
	catalog.Builtin + "async_status":           asyncStatus,
	catalog.Builtin + "command":                command,
	catalog.Builtin + "gather_facts":           withOptions(gatherFacts),
	catalog.Builtin + "package":                withOptions(packageAction),
	catalog.Builtin + "pip":                    withPython,
	catalog.Builtin + "raw":                    raw,
	catalog.Builtin + "service":                withOptions(serviceAction),
	catalog.Builtin + "setup":                  withPython,
	catalog.Builtin + "shell":                  shell,
	catalog.Builtin + "validate_argument_spec": withOptions(validateArguments),
	catalog.Builtin + "wait_for_connection":    withOptions(waitForConnection, secondsOnly),

	// These move a file between the control machine and the host.
	catalog.Builtin + "assemble":  withOptions(assemble),
	catalog.Builtin + "copy":      withOptions(copyFiles),
	catalog.Builtin + "fetch":     withOptions(fetch),
	catalog.Builtin + "script":    script,
	catalog.Builtin + "template":  withOptions(template),
	catalog.Builtin + "unarchive": withOptions(unarchive),
	catalog.Builtin + "uri":       uri,
	"ansible.posix.synchronize":   withOptions(synchronize),
}

// For returns the action of a module, given its full name. It returns nil if the
// module is called directly.
func For(name string) Action { return table[name] }
