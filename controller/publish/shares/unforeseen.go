package shares

import (
	"maps"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/catalog"
)

// unforeseen holds those of Ansible's own variables, such as ansible_connection, whose
// value in a play only a run can tell.
type unforeseen struct {
	// setByTasks holds those that a task of the play or of an earlier one can set, and
	// setByFiles those that the play's files of variables hold.
	setByTasks, setByFiles map[string]bool
}

// findUnforeseen fills in each play's unforeseen variables.
func (b *Builder) findUnforeseen() {
	mark := func(set map[string]bool, vars *value.Dict) {
		for name := range vars.Named() {
			if strings.HasPrefix(name, factPrefix) {
				set[name] = true
			}
		}
	}
	byTasks := map[string]bool{}
	for _, planned := range b.plays {
		byFiles := map[string]bool{}
		for _, file := range planned.Play.Units.VarsFiles {
			mark(byFiles, file.Vars)
		}
		for _, task := range planned.Play.Tasks() {
			switch traits := catalog.Of(task.Module); {
			case traits.Store == catalog.AsIncluded:
				maps.Copy(byTasks, byFiles)
			case traits.Store == catalog.AsSet || traits.AddsHost:
				mark(byTasks, task.Args)
			}
		}
		planned.unforeseen = unforeseen{maps.Clone(byTasks), byFiles}
	}
}
