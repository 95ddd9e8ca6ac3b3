package peers

import (
	"slices"

	"krikri/agent/vars"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// published returns what the release says of another host's variables.
func (v *View) published(name string) play.Inventory {
	if hosts.IsLocalhost(name) {
		name = v.Canonical(name)
	}
	return v.release.Fleet.Peers[v.inventoryName(name)]
}

// Published returns another host as it is before it has learnt anything.
func (v *View) Published(name, dir string) vars.Host {
	signed := v.published(name)
	inventory := v.withChanges(name, signed.For(dir), nil)
	if v.isAdded(name) {
		forAdded := v.release.Fleet.ForAdded
		inventory = v.withChanges(name, forAdded[hosts.All].Clone().Update(signed.For(dir)), forAdded)
	}
	return vars.Host{Name: name, Inventory: inventory, Values: &gate.Values{}, Address: signed.Address}
}

// isAdded reports whether a host is one that the inventory lacks, in a release that tells what its groups give it.
func (v *View) isAdded(name string) bool {
	fleet := v.release.Fleet
	return len(fleet.ForAdded) > 0 && !hosts.IsLocalhost(name) && !fleet.Graph.Has(v.inventoryName(name))
}

// WithLocalhostsAnswers returns localhost's inventory variables as this host reads them in hostvars. Those that
// rest on the inventory alone are as the publisher has rendered them, since only it can answer their lookups.
func (v *View) WithLocalhostsAnswers(inventory *value.Dict, dir string) *value.Dict {
	if !v.controlMachine.everyHost || v.release.Share.Control == nil {
		return inventory
	}
	provisional := v.Provisional(play.Localhost)
	answered := inventory.Clone()
	for name, rendered := range v.published(play.Localhost).For(dir).Named() {
		written, _ := inventory.Get(name)
		failure, hasFailed := rendered.(value.Unavailable)
		isWithheld := hasFailed && failure.Err.Kind == diag.Withheld
		if value.HasTemplate(written) && !isWithheld && !slices.Contains(provisional, name) {
			answered.Set(name, rendered)
		}
	}
	return answered
}

// Provisional names the inventory variables that a host renders for its peers.
func (v *View) Provisional(host string) []string {
	signed := v.published(host)
	return slices.Concat(signed.Provisional, signed.Gained)
}

// KnowsPeers reports whether the release tells what other hosts' inventory variables come to.
func (v *View) KnowsPeers() bool { return v.trust.knowsPeers() }

// MayChange reports whether a variable of another host can differ from what the release says.
func (v *View) MayChange(host, variable string) bool {
	if !v.trust.knowsPeers() {
		return true
	}
	if magic.Find(variable) != nil {
		return variable == "ansible_facts"
	}
	// A fact cache can hold any name, and not only those that this release's tasks set.
	mayBeCached := v.release.Fleet.Settings.CachesFacts && v.release.Fleet.Sharing.Has(variable)
	return mayBeCached || v.release.Fleet.Grants.MayChange(variable) || slices.Contains(v.Provisional(host), variable)
}

// CheckShared returns an error unless the release shares a variable of another host.
func (v *View) CheckShared(host, variable string) *diag.Error {
	if !v.trust.knowsPeers() || v.release.Fleet.Sharing.Has(variable) || v.published(host).Vars.Has(variable) {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "cannot read %q of %s: no play reads it from hostvars by name, so the release does not share it", variable, host).
		WithHelp("Write hostvars[host].%s in a task.", variable).Of(diag.Withheld)
}

// peer returns another host's variables as far as they have been read.
func (v *View) peer(name, dir string) vars.Host {
	host := v.Published(name, dir)
	isWhole := false
	if shared := v.peers[name]; shared != nil {
		isWhole = shared.IsWhole
		host.Values = shared.Values
		if shared.Inventory != nil {
			// A temporary agent has all of the host's variables, and renders them itself.
			host.Inventory = shared.Inventory
			return host
		}
	}
	host.Values.Apply(v.delegatedFacts[name])
	if !host.Values.IsEmpty() && !isWhole {
		host.Inventory = withoutOutdated(host, v.published(name).Provisional)
	}
	return host
}

// withoutOutdated returns the inventory variables of a host that has learnt something. An
// error takes the place of each provisional one that the host has not rendered.
func withoutOutdated(host vars.Host, provisional []string) *value.Dict {
	inventory := host.Inventory
	for _, name := range provisional {
		if inventory.Has(name) && !host.Values.Included.Has(name) {
			err := diag.Errorf(diag.Pos{}, "cannot read %q of %s: only that host can render it, and it has not run since the playbook reads it", name, host.Name).
				WithHelp("Let %s run the playbook, or give the value to set_fact in a play of its own.", host.Name).Of(diag.Withheld)
			inventory = inventory.Clone().Set(name, value.Unavailable{Err: err})
		}
	}
	return inventory
}

// ForgetPeers makes the next task read afresh the peers that may have moved on.
func (v *View) ForgetPeers() {
	for name, peer := range v.peers {
		if !peer.Final {
			delete(v.peers, name)
		}
	}
}

// forgetPeer has a peer read afresh, after this host has set something on it.
func (v *View) forgetPeer(name string) { delete(v.peers, name) }

// keepFacts lays what this host has set on a peer over what the peer shares, for the
// rest of a run in which no controller keeps them in order.
func (v *View) keepFacts(name string, values *gate.Values) {
	v.delegatedFacts.Add(name, values)
	v.forgetPeer(name)
}
