package catalog

import (
	_ "embed"
	"strings"

	"krikri/internal/ansible/fqcn"
)

// native lists the modules and actions that the agent has. A test keeps it current.
//
//go:embed native.txt
var native string

// IsNative reports whether the agent itself can run a module, given its full name.
func IsNative(module string) bool { return strings.Contains("\n"+native, "\n"+module+"\n") }

// Native returns the full name of the agent's module of a short or full name,
// or the empty string.
func Native(name string) string {
	short := fqcn.Short(name)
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
