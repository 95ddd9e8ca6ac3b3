package catalog

import (
	"slices"
	"strings"
)

// WritesAnywhere reports whether a module can write files that its arguments do not name,
// as a command can. The name is empty for a module that only a run can tell.
func WritesAnywhere(module string) bool {
	runsPrograms := []string{"", Builtin + "expect", "community.general.make", "community.general.terraform"}
	return Of(module).FreeForm || slices.Contains(runsPrograms, module)
}

// NamesWrittenPath reports whether an argument of a module can name a file or folder that
// the module writes. It goes by the usual names, so that it holds for any module.
func NamesWrittenPath(module, argument string) bool {
	traits := Of(module)
	switch {
	case traits.Destination != nil:
		return slices.Contains(traits.Destination, argument)
	case traits.runsOnEachHost != nil:
		// A module that each host may run for localhost, and that has no destination, only reads.
		return false
	}
	endsIn := func(ending string) bool { return strings.HasSuffix(argument, ending) }
	return argument == "destfile" || slices.ContainsFunc([]string{"dest", "path", "dir", "directory"}, endsIn)
}
