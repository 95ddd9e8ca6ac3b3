package executor

import (
	"slices"

	"krikri/agent/vars"
	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// fleetView is what the run knows of other hosts.
type fleetView struct {
	gate.View
	graph   *hosts.Graph
	members map[string][]string // of each pool
	peers   gate.Peers

	// The rest is derived. generation counts the changes to facts and inventory.
	generation       int
	settled          *hosts.Graph // graph with its pools and changes
	groups, hostvars *value.Dict
	facts            *value.Dict // the host's own, as ansible_facts
	inventories      map[[2]string]*value.Dict
}

// enter sets the play's hosts for a standing run, until a gate says more.
func (f *fleetView) enter(all []string, self string, asLocalhost bool) {
	if asLocalhost {
		all = []string{play.Localhost}
	} else if len(all) == 0 {
		all = []string{self}
	}
	f.All, f.Batch, f.Out = all, all, nil
}

func (f *fleetView) changed() {
	f.generation++
	f.settled, f.groups, f.hostvars, f.inventories = nil, nil, nil, nil
}

// graph returns the inventory's hosts and groups as they are now.
func (e *Executor) graph() *hosts.Graph {
	f := &e.fleet
	if f.settled != nil {
		return f.settled
	}
	f.settled = f.graph
	if len(e.Changes) == 0 && len(e.Fleet.Pools) == 0 && (f.graph.Has(e.Host) || e.Live || hosts.IsLocalhost(e.Host)) {
		return f.settled
	}
	f.settled = f.graph.Replace(e.poolMembers())
	f.settled.AddHost(e.Host)
	for _, change := range e.Changes {
		change.ApplyTo(f.settled)
	}
	return f.settled
}

// poolMembers returns the live members of each pool, this host among them.
func (e *Executor) poolMembers() map[string][]string {
	members := map[string][]string{}
	for _, pool := range e.Fleet.Pools {
		members[pool] = e.fleet.members[pool]
		if pool == e.Pool && !slices.Contains(members[pool], e.Host) {
			members[pool] = append(slices.Clip(members[pool]), e.Host)
		}
	}
	return members
}

// playHosts returns names, with each pool's members in its place, less those that are out.
func (e *Executor) playHosts(names, out []string) []string {
	members := e.poolMembers()
	var list []string
	for _, name := range names {
		if pool, isPool := members[name]; isPool {
			list = append(list, pool...)
		} else if !slices.Contains(out, name) {
			list = append(list, name)
		}
	}
	return list
}

// inPlay reports whether the host is now among those that a play's pattern selects.
func (e *Executor) inPlay(index int) bool {
	names, _, _ := e.graph().Match(e.Fleet.Plays[index].Pattern)
	e.fleet.All, e.fleet.Batch = names, names
	return slices.Contains(names, e.Host)
}

func (e *Executor) groups() *value.Dict {
	if e.fleet.groups == nil {
		e.fleet.groups = e.graph().Groups()
	}
	return e.fleet.groups
}

// inventory returns the inventory variables of one of the agent's identities.
func (e *Executor) inventory(identity string) *value.Dict {
	f, key := &e.fleet, [2]string{identity, e.play.Dir}
	if known, ok := f.inventories[key]; ok {
		return known
	}
	signed := e.Share.Identities[e.inventoryName(identity)].For(e.play.Dir)
	if identity != e.Host {
		f.remember(key, signed)
	} else if e.Temporary {
		f.remember(key, f.Inventory)
	} else {
		f.remember(key, e.withChanges(identity, signed))
	}
	return f.inventories[key]
}

// inventoryName returns the pool that a host is a member of, or else its own name.
func (e *Executor) inventoryName(host string) string {
	for pool, members := range e.poolMembers() {
		if slices.Contains(members, host) {
			return pool
		}
	}
	return host
}

func (f *fleetView) remember(key [2]string, inventory *value.Dict) {
	if f.inventories == nil {
		f.inventories = map[[2]string]*value.Dict{}
	}
	f.inventories[key] = inventory
}

// withChanges adds what add_host and group_by have given a host to its variables.
func (e *Executor) withChanges(name string, inventory *value.Dict) *value.Dict {
	merge := e.Fleet.Settings.MergeHashes
	if name == e.Host {
		for _, group := range e.graph().GroupNames(name) {
			inventory = vars.Combine(merge, inventory, e.Share.GroupVars[group])
		}
	}
	for _, change := range e.Changes {
		if change.Host == name {
			inventory = vars.Combine(merge, inventory, change.Vars)
		}
	}
	return inventory
}
