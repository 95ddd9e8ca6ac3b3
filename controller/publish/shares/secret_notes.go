package shares

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/protocol/play"
)

// maxNamedSecrets bounds the secrets that one note names.
const maxNamedSecrets = 5

// noteOpen tells of the secrets that a computed name may mean, and that its host is not given.
func (p secretPlanner) noteOpen(open []openRead) {
	withheld := map[*needs.ReachedTask][]string{}
	var tasks []*needs.ReachedTask
	held := map[string]map[string]bool{}
	for _, read := range open {
		if held[read.host] == nil {
			held[read.host] = map[string]bool{}
			for key := range p.secretPlan.of(read.host).variables {
				held[read.host][key.name] = true
			}
		}
		for _, name := range read.names {
			if held[read.host][name] || p.isShared(name) || play.IsPassword(name) || slices.Contains(withheld[read.task], name) {
				continue
			}
			if withheld[read.task] == nil {
				tasks = append(tasks, read.task)
			}
			withheld[read.task] = append(withheld[read.task], name)
		}
	}
	for _, task := range tasks {
		names := sortedSet(withheld[task])
		listed := strings.Join(names[:min(len(names), maxNamedSecrets)], ", ")
		if len(names) > maxNamedSecrets {
			listed += fmt.Sprintf(" and %d more", len(names)-maxNamedSecrets)
		}
		noter(p).note("a name that only a run can tell may mean a secret, which is withheld and fails if it is read; --share NAME sends it: "+listed, task.Origin)
	}
}

// noteUnnamedFiles tells of each file of variables whose secrets a task reads, and which only a wildcard matches.
func (p secretPlanner) noteUnnamedFiles() {
	agents := slices.Sorted(maps.Keys(p.secretPlan.byHost))
	for _, planned := range p.plays {
		for _, path := range slices.Sorted(maps.Keys(planned.Common.Vars)) {
			written := planned.Play.Units.VarsFiles[path]
			if isRolePart(planned.Play.Play, path) || planned.asReceived(path, planned.Common.Vars[path]) == written {
				continue
			}
			for name, v := range written.Vars.Named() {
				key := keyOf(name, v)
				at := slices.IndexFunc(agents, func(agent string) bool { return p.secretPlan.byHost[agent].variables[key] != nil })
				if at >= 0 && !planned.isNamedForAny(path) {
					cause := fmt.Sprintf("the vaulted values of %s are withheld, since its name rests on a fact or a result; name it literally, or --include it", path)
					noter(p).note(cause, p.secretPlan.byHost[agents[at]].variables[key].task.Origin)
				}
			}
		}
	}
}

// isNamedForAny reports whether a file of variables is named in full for any one host.
func (planned *plannedPlay) isNamedForAny(path string) bool {
	for _, own := range planned.Own {
		if own.Vars[path].Has(needs.Named) {
			return true
		}
	}
	return false
}
