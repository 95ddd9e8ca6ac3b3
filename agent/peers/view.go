package peers

import (
	"cmp"
	"slices"

	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

// View is what a run knows of the fleet. It never asks: replies bring it up to date.
type View struct {
	release        *job.Release
	trust          trust
	controlMachine controlMachine
	// addsSelf is set if the host is to be in the inventory though the release does not list it.
	addsSelf bool

	// current holds the hosts of the current play. Its Graph and Inventory are nil unless
	// the controller has sent them. saved is what it was when it was last saved.
	current, saved gate.View
	// play is the index of the current play of a standing run.
	play int
	// members lists the live members of each pool.
	members map[string][]string
	// changes holds what add_host and group_by have done, on any host.
	changes []gate.InventoryChange
	peers   gate.Peers
	// delegatedFacts holds what this host's tasks have set on others in a standing run.
	delegatedFacts vars.Changes

	// generation counts the changes to the inventory, each of which empties derived.
	generation int
	derived    derivedInventory
}

// derivedInventory holds what has been computed from the inventory as it is now.
type derivedInventory struct {
	graph     *hosts.Graph
	groups    *value.Dict
	variables map[inventoryKey]*value.Dict
}

type inventoryKey struct{ identity, dir string }

// controlMachine says which agents stand for localhost. The zero value says that none
// does, as under play, where localhost has an agent of its own.
type controlMachine struct {
	everyHost bool
	host      string
}

// controlMachineOf returns who stands for localhost in a standing run.
func controlMachineOf(release *job.Release) controlMachine {
	host := release.Fleet.Settings.Localhost
	return controlMachine{everyHost: host == "", host: host}
}

func (c controlMachine) is(host string) bool {
	return c.everyHost || (c.host != "" && c.host == host)
}

// ResumePlay tells a view that has been restored which play the run is in.
func (v *View) ResumePlay(index int) { v.play = index }

// Generation returns a number that grows whenever the inventory changes.
func (v *View) Generation() int { return v.generation }

func (v *View) inventoryChanged() {
	v.generation++
	v.derived = derivedInventory{}
}

// Graph returns the inventory's hosts and groups as they are now.
func (v *View) Graph() *hosts.Graph {
	if v.derived.graph == nil {
		v.derived.graph = v.computeGraph()
	}
	return v.derived.graph
}

func (v *View) computeGraph() *hosts.Graph {
	self := v.release.Host
	graph := cmp.Or(v.current.Graph, v.release.Fleet.Graph)
	lacksSelf := v.addsSelf && !v.isOnlyLocalhost() && !graph.Has(self) && !hosts.IsLocalhost(self)
	if len(v.changes) == 0 && len(v.release.Fleet.Pools) == 0 && !lacksSelf {
		return graph
	}
	graph = graph.Replace(v.poolMembers())
	if !v.isOnlyLocalhost() {
		graph.AddHost(self)
	}
	for _, change := range v.changes {
		change.ApplyTo(graph)
	}
	return graph
}

// isOnlyLocalhost reports whether the release is for every host, and has no place for one but localhost's.
func (v *View) isOnlyLocalhost() bool {
	return v.release.Pool == release.Everyone && !slices.Contains(v.release.Fleet.Pools, release.Everyone)
}

// Groups returns the hosts of every group.
func (v *View) Groups() *value.Dict {
	if v.derived.groups == nil {
		v.derived.groups = v.Graph().Groups()
	}
	return v.derived.groups
}

// GroupNames returns the groups that a host is in.
func (v *View) GroupNames(host string) []string { return v.Graph().GroupNames(host) }

// Identity returns the agent's own identity that a name means, if it means one. That is
// the host's name, or localhost if the host stands for the control machine.
func (v *View) Identity(name string) (identity string, ok bool) {
	switch self := v.release.Host; {
	case name == self && !v.isOnlyLocalhost():
		return self, true
	case hosts.IsLocalhost(name) && v.controlMachine.is(self):
		return play.Localhost, true
	}
	return "", false
}

// Canonical returns the inventory's name for a host. It differs only among the names of localhost.
func (v *View) Canonical(name string) string { return v.Graph().Canonical(name) }

// Inventory returns the inventory variables of one of the agent's identities, for a play
// in the folder dir.
func (v *View) Inventory(identity, dir string) *value.Dict {
	key := inventoryKey{identity, dir}
	if known, ok := v.derived.variables[key]; ok {
		return known
	}
	variables := v.release.Share.Identities[v.inventoryName(identity)].For(dir)
	if identity == v.release.Host {
		variables = v.trust.ownInventory(v.withChanges(identity, variables, v.release.Share.GroupVars), v.current.Inventory)
	} else {
		variables = v.withChanges(identity, variables, v.release.Share.LocalGroupVars)
	}
	if v.derived.variables == nil {
		v.derived.variables = map[inventoryKey]*value.Dict{}
	}
	v.derived.variables[key] = variables
	return variables
}

// withChanges adds what add_host and group_by have given a host to its variables. groupVars
// holds what it gains from each group.
func (v *View) withChanges(name string, inventory *value.Dict, groupVars map[string]*value.Dict) *value.Dict {
	merge := v.release.Fleet.Settings.MergeHashes
	if len(groupVars) > 0 {
		for _, group := range v.GroupNames(name) {
			inventory = vars.Combine(merge, inventory, groupVars[group])
		}
	}
	for _, change := range v.changes {
		if change.Host == name {
			inventory = vars.Combine(merge, inventory, change.Vars)
		}
	}
	return inventory
}

// poolMembers returns the live members of each pool, this host among them.
func (v *View) poolMembers() map[string][]string {
	self := v.release.Host
	members := map[string][]string{}
	for _, pool := range v.release.Fleet.Pools {
		members[pool] = v.members[pool]
		if pool == v.release.Pool && !slices.Contains(members[pool], self) {
			members[pool] = append(slices.Clip(members[pool]), self)
		}
	}
	return members
}

// inventoryName returns the pool that a host is a member of, or else its own name.
func (v *View) inventoryName(host string) string {
	for pool, members := range v.poolMembers() {
		if slices.Contains(members, host) {
			return pool
		}
	}
	return host
}

// change makes this host's own change to the inventory of a standing run, and reports
// whether it has changed anything.
func (v *View) change(change gate.InventoryChange) bool {
	wasKnown := v.Graph().Has(change.Host)
	groupsBefore := v.GroupNames(change.Host)
	v.showAdded(change)
	v.changes = append(v.changes, change)
	v.inventoryChanged()
	return !wasKnown || change.Vars.Len() > 0 || !slices.Equal(groupsBefore, v.GroupNames(change.Host))
}

// checkAdded returns an error if a change makes a host that a later play is for. No agent would run that play.
func (v *View) checkAdded(change gate.InventoryChange) error {
	if change.IsGroupBy() || v.release.Fleet.Graph.Has(change.Host) || v.inventoryName(change.Host) != change.Host || hosts.IsLocalhost(change.Host) {
		return nil
	}
	graph := v.Graph().Replace(nil)
	change.ApplyTo(graph)
	for _, later := range v.release.Fleet.Plays[v.play+1:] {
		matched := graph.MatchWithin(later.Pattern, v.release.Fleet.Limit)
		if slices.Contains(matched, change.Host) && change.Host != v.release.Host {
			return play.UnknownAddedHost(diag.Pos{}, change.Host, later.Pattern)
		}
	}
	return nil
}

// PlayHosts returns hosts of the current play, with each pool's members in its place.
func (v *View) PlayHosts(which magic.HostSet) []string {
	names := v.current.All
	if which == magic.ActiveBatch {
		names = v.current.Batch
	}
	pools := v.poolMembers()
	var list []string
	for _, name := range names {
		if members, isPool := pools[name]; isPool {
			list = append(list, members...)
		} else {
			list = append(list, name)
		}
	}
	if which == magic.AllHosts || len(v.current.Out) == 0 {
		return list
	}
	isOut := map[string]bool{}
	for _, name := range v.current.Out {
		isOut[name] = true
	}
	return slices.DeleteFunc(list, func(name string) bool { return isOut[name] })
}

// WrittenBatch returns the hosts of the current batch, with those that have failed.
func (v *View) WrittenBatch() []string { return v.current.Batch }

// playHosts returns the hosts of the current play, as a delegation carries them.
func (v *View) playHosts() *gate.View {
	return &gate.View{All: v.current.All, Batch: v.current.Batch, Out: v.current.Out}
}

func (v *View) setPlayHosts(all, batch, out []string) {
	v.current.All = all
	v.current.Batch = batch
	v.current.Out = out
}

// showRequesters shows the fleet as the sender of a delegation sees it, until restore is
// called. A play host that the inventory lacks is left out, since the requester made it up.
func (v *View) showRequesters(d *gate.Delegation) (restore func()) {
	playHosts, peers, changes, delegatedFacts := v.playHosts(), v.peers, v.changes, v.delegatedFacts
	v.peers = nil
	v.delegatedFacts = nil
	// Hosts of a standing release are at different moments.
	swapsChanges := v.addsSelf && v.trust.knowsPeers() && len(changes)+len(d.Changes)+len(d.Grouped) > 0
	if swapsChanges {
		v.changes = nil
		v.inventoryChanged()
		v.updateChanges(d.Changes)
	}
	if claimed := d.View; claimed != nil {
		v.setPlayHosts(v.known(claimed.All), v.known(claimed.Batch), v.known(claimed.Out))
	}
	return func() {
		v.setPlayHosts(playHosts.All, playHosts.Batch, playHosts.Out)
		v.peers = peers
		v.delegatedFacts = delegatedFacts
		if swapsChanges {
			v.changes = changes
			v.inventoryChanged()
		}
	}
}

// known returns those of names that are in the inventory.
func (v *View) known(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !v.Graph().Has(name) && !hosts.IsLocalhost(name) && !slices.Contains(v.release.Fleet.Pools, name)
	})
}
