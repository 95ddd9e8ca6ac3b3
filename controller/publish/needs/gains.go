package needs

import (
	"slices"

	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// gains holds the variables that the hosts of a play can gain from the groups that group_by puts them in.
type gains struct {
	// joined holds the groups that have been taken in, also those of earlier plays.
	joined map[membership]bool
	// values holds the distinct values of each variable, by host and then by name.
	values map[string]map[string][]value.Value
	// patterns holds, by host or AnyHost, those of the groups that the play's own tasks can put it in.
	patterns map[string][]string
}

type membership struct{ host, group string }

func newGains() gains {
	return gains{joined: map[membership]bool{}, values: map[string]map[string][]value.Value{}, patterns: map[string][]string{}}
}

// joinGroups takes in the groups that the play's group_by tasks can name on each host.
func (l *includeLoader) joinGroups() {
	for _, task := range l.within.Tasks() {
		if !catalog.Of(task.Module).GroupsHost {
			continue
		}
		for _, argument := range []string{catalog.GroupKey, catalog.GroupParents} {
			l.joinGroupsOf(task, argument)
		}
	}
}

func (l *includeLoader) joinGroupsOf(task *play.Task, argument string) {
	graph := l.project.Inventory.Graph()
	groups := l.project.Inventory.GroupsWithVars(l.within.Dirs, KnownGroups(l.allNames(task, l.argument(task, argument))))
	l.eachName(task, nil, l.argument(task, argument), func(hosts []string, key string) {
		if slices.Contains(hosts, AnyHost) {
			hosts = l.hosts
		}
		pattern := catalog.GroupName(key)
		for _, host := range hosts {
			l.gains.patterns[host] = appendNew(l.gains.patterns[host], pattern)
		}
		for _, group := range groups {
			// A wildcard must not bring a host the secrets that the inventory gives to others.
			isOthers := IsPattern(pattern) && len(graph.Members(group)) > 0
			if isOthers || !Matches(pattern, group) {
				continue
			}
			for _, host := range hosts {
				l.join(membership{host, group})
			}
		}
	})
}

// KnownGroups returns the groups that some keys of group_by name in full.
func KnownGroups(keys []string) (groups []string) {
	for _, key := range keys {
		if !IsPattern(key) {
			groups = append(groups, catalog.GroupName(key))
		}
	}
	return groups
}

// carryOverGroups takes in the groups that earlier plays can have put the play's hosts in.
func (l *includeLoader) carryOverGroups() {
	var earlier []membership
	for _, analysed := range l.files.analysed {
		for joined := range analysed.gains.joined {
			if l.has(joined.host) {
				earlier = append(earlier, joined)
			}
		}
	}
	// The order of the definitions is that of the calls, which must be the same at each publish.
	slices.SortFunc(earlier, func(a, b membership) int {
		return slices.Compare([]string{a.group, a.host}, []string{b.group, b.host})
	})
	for _, joined := range earlier {
		l.join(joined)
	}
}

// join defines the variables that a host gains from a group.
func (l *includeLoader) join(m membership) {
	if l.gains.joined[m] {
		return
	}
	l.gains.joined[m] = true
	if l.gains.values[m.host] == nil {
		l.gains.values[m.host] = map[string][]value.Value{}
	}
	own := l.gains.values[m.host]
	// A fault in the group's variables is reported when the host's share is made.
	gained, _ := l.project.Inventory.Gain(m.host, m.group, l.within.Dirs)
	for name, v := range gained.Named() {
		isSame := func(known value.Value) bool { return value.Repr(known) == value.Repr(v) }
		if slices.ContainsFunc(own[name], isSame) {
			continue
		}
		own[name] = append(own[name], v)
		l.variables.inInventory[name] = true
		if value.HasTemplate(v) {
			defined := l.variables.define(name, v, true)
			defined.hosts = append(defined.hosts, m.host)
		}
	}
}
