package actions

// For returns the action of a module, given its full name, or nil if the module
// is called directly.
func For(name string) Action {
	switch name {
	case "ansible.builtin.gather_facts":
		return gatherFacts
	case "ansible.builtin.setup", "ansible.builtin.pip":
		return withPython
	case "ansible.builtin.package":
		return packageAction
	case "ansible.builtin.service":
		return serviceAction
	case "ansible.builtin.wait_for_connection":
		return waitForConnection
	case "ansible.builtin.assemble":
		return assemble
	case "ansible.builtin.async_status":
		return asyncStatus
	case "ansible.builtin.command":
		return command
	case "ansible.builtin.copy":
		return copyFiles
	case "ansible.builtin.fetch":
		return fetch
	case "ansible.builtin.raw":
		return raw
	case "ansible.builtin.script":
		return script
	case "ansible.builtin.shell":
		return shell
	case "ansible.builtin.template":
		return template
	case "ansible.builtin.unarchive":
		return unarchive
	case "ansible.posix.synchronize":
		return synchronize
	case "ansible.builtin.uri":
		return uri
	}
	return nil
}
