package shares

import (
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/protocol/play"
)

// checkAddedHosts refuses a play for a host that only add_host makes. No agent would run it,
// since a release is sealed for the hosts of the inventory.
func checkAddedHosts(b *Builder) error {
	graph := b.graph().Replace(nil)
	addedBy := map[string]*needs.ReachedTask{}
	for _, planned := range b.plays {
		if len(addedBy) > 0 {
			matched, _, _ := graph.Match(strings.Join(planned.schedule.Patterns, ","))
			for _, host := range matched {
				if task := addedBy[host]; task != nil {
					return play.UnknownAddedHost(task.Origin, host, planned.schedule.Name)
				}
			}
		}
		for _, task := range planned.Tasks {
			if task.Conditional() || !b.selects(planned, task.Task) {
				continue
			}
			for _, host := range task.Added {
				if !needs.IsPattern(host) && !b.graph().Has(host) && !hosts.IsLocalhost(host) {
					addedBy[host] = task
					graph.AddHost(host, slices.DeleteFunc(slices.Clone(task.Groups), needs.IsPattern)...)
				}
			}
		}
	}
	return nil
}
