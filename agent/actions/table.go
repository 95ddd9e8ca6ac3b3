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
	}
	return nil
}
