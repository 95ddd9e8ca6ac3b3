package survey

import (
	"slices"

	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// Hosts lists the hosts that a query selects. factsOf returns what a host has sent of its facts.
func (v *Survey) Hosts(q operator.HostQuery, factsOf func(host string) []byte) (list operator.Hosts, err error) {
	names, err := v.machines(q.Pattern)
	if err != nil {
		return list, err
	}
	names, err = v.byGroups(names, q.Groups)
	if err != nil {
		return list, err
	}
	if len(q.States) > 0 || q.Drifting || q.Cause != "" {
		names = slices.DeleteFunc(names, func(name string) bool {
			standings := v.standings(name)
			return !v.passes(q, name, standings)
		})
	}
	if names, err = byFacts(names, q.Facts, factsOf); err != nil {
		return list, err
	}
	list.Hosts = make([]operator.Host, len(names))
	var drifting []operator.Standing
	for i, name := range names {
		list.Hosts[i] = v.host(name)
		if q.Platforms {
			list.Hosts[i].Platform = platformOf(ReadFacts(factsOf(name)))
		}
		if list.Hosts[i].Drifting {
			drifting = append(drifting, list.Hosts[i].Assignments...)
		}
	}
	list.Drift = v.drift(drifting)
	return list, nil
}

// passes reports whether a host has the state, the drift and the failure that a query asks for.
func (v *Survey) passes(q operator.HostQuery, name string, standings []operator.Standing) bool {
	if len(q.States) > 0 && !slices.Contains(q.States, v.stateOf(name, standings)) {
		return false
	}
	if q.Drifting && !v.drifting(standings) {
		return false
	}
	if q.Cause == "" {
		return true
	}
	return slices.ContainsFunc(operator.Failures(standings), func(f operator.Failure) bool { return f.ID == q.Cause })
}

// Host describes the host of exactly this name.
func (v *Survey) Host(name string) (operator.Host, []operator.Drift, error) {
	if !v.knows(name) {
		return operator.Host{}, nil, NoHost(name)
	}
	host := v.host(name)
	return host, v.drift(host.Assignments), nil
}

// NoHost is the refusal of a name that the controller does not know.
func NoHost(name string) error {
	return api.Errorf(api.NotFound, "cannot find host %.300q; see krikri-controller hosts", name)
}

func (v *Survey) host(name string) operator.Host {
	groups := slices.Compact(slices.Sorted(slices.Values(v.groupsOf(name))))
	entry := operator.Host{Name: name, Groups: append([]string{}, groups...), Disabled: v.disabled(name), Assignments: v.standings(name)}
	if host := v.hosts[name]; host != nil {
		entry.Pool = host.Pool
		entry.Enrolled = host.Enrolled
		entry.Offline = host.Offline
		entry.LastSeen = host.Seen
		entry.Version = host.Version
		entry.ClockSkew = host.Skew
		entry.Cloned = host.Cloned
	}
	entry.State = v.stateOf(name, entry.Assignments)
	entry.Drifting = v.drifting(entry.Assignments)
	return entry
}

// byGroups keeps the names that are in one of the groups, each of which must have a host.
func (v *Survey) byGroups(names, groups []string) ([]string, error) {
	if len(groups) == 0 {
		return names, nil
	}
	in := func(name, group string) bool { return group == "all" || slices.Contains(v.groupsOf(name), group) }
	for _, group := range groups {
		if !slices.ContainsFunc(v.names, func(name string) bool { return in(name, group) }) {
			return nil, api.Errorf(api.NotFound, "cannot find the group %.100q: no host was in it when it was last published to", group)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(groups, func(group string) bool { return in(name, group) })
	}), nil
}

// Glances returns the hosts that a pattern selects, but for those that have left their pool.
func (v *Survey) Glances(pattern string) ([]operator.Glance, error) {
	names, err := v.machines(pattern)
	glances := make([]operator.Glance, 0, len(names))
	for _, name := range slices.DeleteFunc(names, v.gone) {
		standings := v.standings(name)
		host := v.hosts[name]
		glances = append(glances, operator.Glance{Name: name, State: v.stateOf(name, standings), Drifting: v.drifting(standings), Cloned: host != nil && host.Cloned})
	}
	return glances, err
}
