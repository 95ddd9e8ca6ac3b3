// Package fqcn knows the prefixes that Ansible puts before the names of its own
// modules and plugins, to make them fully qualified collection names.
package fqcn

import "strings"

const (
	// Builtin starts the full name of a module or plugin of ansible-core.
	Builtin = "ansible.builtin."
	// Legacy starts a name that means the project's own module or plugin if it has
	// one of that name, and otherwise ansible-core's.
	Legacy = "ansible.legacy."
)

// Short returns a name without the prefix Builtin or Legacy. The name of anything
// in another collection is returned whole.
func Short(name string) string {
	if short, ok := strings.CutPrefix(name, Builtin); ok {
		return short
	}
	return strings.TrimPrefix(name, Legacy)
}
