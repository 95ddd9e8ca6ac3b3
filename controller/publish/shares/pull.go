package shares

import (
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
)

// isForLocalhostAlone reports whether the release is one that every enrolled host runs as
// localhost, as under ansible-pull. A limit that leaves only localhost makes it so, but only
// with --localhost each: nobody expects a limit by itself to reach more hosts.
func (b *Builder) isForLocalhostAlone() (bool, error) {
	if len(b.namedHosts()) == 0 {
		return true, nil
	}
	limited, err := b.project.QuietHosts([]string{hosts.All, b.localhost()})
	if err != nil || len(limited) == 0 || len(withoutLocalhost(limited)) > 0 {
		return false, err
	}
	if b.options.Localhost == "" {
		return false, diag.Errorf(diag.Pos{}, "cannot publish to localhost alone: it is no enrolled host").WithHelp(
			"Add --localhost each to have every enrolled host run as localhost, as under ansible-pull,\n" +
				"or --localhost HOST to have that host do so. To run it on this machine, use play.")
	}
	return b.options.Localhost == "each", nil
}

// runsOnlyAsLocalhost reports whether every host takes the place of a localhost that the inventory
// names. No host then runs under its own name, and none has to do with another.
func (b *Builder) runsOnlyAsLocalhost() bool { return b.noInventory && b.graph().Has(b.localhost()) }

// groupsLocalhost reports whether the host runs a play for localhost that has a group_by.
func (s *hostShare) groupsLocalhost() bool {
	return s.actsAsLocalhost() && len(localhostsGroups(s.b.plays)) > 0
}

// localhostsGroups returns the patterns of the groups that some plays can put localhost in.
func localhostsGroups(plays []*plannedPlay) (groups []string) {
	for _, planned := range plays {
		if !planned.local {
			continue
		}
		for _, task := range planned.Tasks {
			if task.Traits().GroupsHost {
				groups = append(groups, task.Groups...)
			}
		}
	}
	return groups
}
