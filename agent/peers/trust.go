package peers

import (
	"slices"

	"krikri/agent/job"
	"krikri/agent/peers/delegation"
	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// trust decides what a host takes from others, and what it gives them.
type trust interface {
	// setByPeer returns what is kept of the values that another host's task has set on
	// this one, and the names of the variables that are not.
	setByPeer(values *gate.Values) (kept *gate.Values, refused []string)
	// sharedByPeer returns what is kept of the values that another host has shared.
	sharedByPeer(values *gate.Values) *gate.Values
	// changedByPeer returns what is kept of another host's change to the inventory, if anything is.
	changedByPeer(change gate.InventoryChange) (kept gate.InventoryChange, ok bool)
	// sentInventory returns the inventory variables that the controller has sent, or
	// nil if they are to be ignored.
	sentInventory(sent *value.Dict) *value.Dict
	// ownInventory chooses the host's own inventory variables.
	ownInventory(signed, sent *value.Dict) *value.Dict

	// maySteer reports whether another host's task can end this one's play, or clear its errors.
	maySteer() bool
	// knowsPeers reports whether the release says which of a peer's variables can change, and
	// which are shared.
	knowsPeers() bool

	// sharesValues reports whether any of the host's values are sent.
	sharesValues() bool
	// forPeers returns the part of an identity's values that other hosts may read.
	forPeers(values *gate.Values) *gate.Values
	// forDelegate returns the part that is sent with a task which reads the given variables.
	// render renders variables as that task sees them.
	forDelegate(values *gate.Values, reads []string, render func(*value.Dict) *value.Dict) *gate.Values

	// admit reports whether a host may delegate tasks of a play here. inventoryName is
	// the name under which the release knows that host.
	admit(request *gate.Delegation, inventoryName string) (admitted delegation.Admission, ok bool)
	// allowsTransfer reports whether this host moves a file for another host's task.
	allowsTransfer(task *play.Task) bool
}

// enrolledTrust is the policy of an enrolled host, which trusts only its signed release.
// Whatever another host or the controller sends is data, and is cut to the release's grants.
type enrolledTrust struct {
	release *job.Release
}

func (t enrolledTrust) setByPeer(values *gate.Values) (*gate.Values, []string) {
	return values.Within(t.release.Fleet.Grants.OnPeers)
}

func (enrolledTrust) sharedByPeer(values *gate.Values) *gate.Values { return values.AsData() }

func (t enrolledTrust) changedByPeer(change gate.InventoryChange) (gate.InventoryChange, bool) {
	return change.Within(t.release.Fleet.Grants)
}

func (enrolledTrust) sentInventory(*value.Dict) *value.Dict { return nil }

func (enrolledTrust) ownInventory(signed, _ *value.Dict) *value.Dict { return signed }

func (t enrolledTrust) sharesValues() bool {
	return t.release.Fleet.Sharing.Any() || t.release.Fleet.Settings.CachesFacts
}

// forPeers keeps all facts for the operator's cache. The operator's process cuts them down for each reader.
func (t enrolledTrust) forPeers(values *gate.Values) *gate.Values {
	shared := values.Shared(t.release.Fleet.Sharing)
	if t.release.Fleet.Settings.CachesFacts {
		shared.Facts = values.Facts
	}
	return shared.AsData()
}

// forDelegate renders what include_vars has left unrendered, since the delegate takes it as data.
func (enrolledTrust) forDelegate(values *gate.Values, reads []string, render func(*value.Dict) *value.Dict) *gate.Values {
	shared := values.Shared(play.Sharing{Names: reads})
	shared.Included = render(shared.Included)
	return shared
}

func (t enrolledTrust) maySteer() bool { return t.release.Fleet.Grants.Steers }

func (t enrolledTrust) knowsPeers() bool { return t.release.Fleet.Ties.Has(play.Marked) }

func (t enrolledTrust) admit(request *gate.Delegation, inventoryName string) (delegation.Admission, bool) {
	admission := delegation.Admission{Grant: &t.release.Fleet.Grants.Own}
	requesters := t.release.Requesters[request.Play]
	if requesters == nil {
		return admission, false
	}
	inventory, listed := requesters.Hosts[inventoryName]
	admission.Inventory = inventory
	return admission, listed
}

func (t enrolledTrust) allowsTransfer(task *play.Task) bool {
	return task.Transfers && t.release.Fleet.Settings.Localhost == t.release.Host
}

// temporaryTrust is the policy of a temporary agent. It shares a machine, a user and a
// project with the operator's process, and so trusts it. That process has already cut what
// enrolled hosts send, and adds a grant to each of their delegations.
type temporaryTrust struct {
	grants *play.Grants
}

func (temporaryTrust) setByPeer(values *gate.Values) (*gate.Values, []string) { return values, nil }

func (temporaryTrust) sharedByPeer(values *gate.Values) *gate.Values { return values }

func (t temporaryTrust) changedByPeer(change gate.InventoryChange) (gate.InventoryChange, bool) {
	return change.Within(*t.grants)
}

func (temporaryTrust) sentInventory(sent *value.Dict) *value.Dict { return sent }

func (temporaryTrust) ownInventory(_, sent *value.Dict) *value.Dict { return sent }

func (temporaryTrust) maySteer() bool { return true }

func (temporaryTrust) knowsPeers() bool { return false }

func (temporaryTrust) sharesValues() bool { return true }

func (temporaryTrust) forPeers(values *gate.Values) *gate.Values { return values }

func (temporaryTrust) forDelegate(values *gate.Values, _ []string, _ func(*value.Dict) *value.Dict) *gate.Values {
	return values
}

// admit passes a delegation's grant on, so that an enrolled requester meets all the checks
// that it would meet on an enrolled delegate.
func (temporaryTrust) admit(request *gate.Delegation, _ string) (delegation.Admission, bool) {
	return delegation.Admission{Inventory: request.Inventory, Grant: request.Grant, Units: request.Units}, true
}

func (temporaryTrust) allowsTransfer(*play.Task) bool { return true }

// delegationPolicy gives both ends of a delegation the decisions of a trust policy.
type delegationPolicy struct {
	trust trust
	view  *View
}

// ForDelegate implements delegation.Policy.
func (p delegationPolicy) ForDelegate(values *gate.Values, reads []string, render func(*value.Dict) *value.Dict) *gate.Values {
	return p.trust.forDelegate(values, reads, render)
}

// Admit implements delegation.Policy. A requester counts as localhost only if the release
// lets it stand for the control machine.
func (p delegationPolicy) Admit(request *gate.Delegation) (delegation.Admission, bool) {
	name := request.From
	if request.AsLocalhost && p.view.controlMachine.is(name) {
		name = play.Localhost
	}
	admission, ok := p.trust.admit(request, p.view.inventoryName(name))
	admission.Name = name
	var groupVars map[string]*value.Dict
	if requesters := p.view.release.Requesters[request.Play]; ok && requesters != nil {
		groupVars = requesters.GroupVars[p.view.inventoryName(name)]
		p.takeGrouped(name, request.Grouped)
	}
	admission.Inventory = p.view.withChanges(name, admission.Inventory, groupVars)
	return admission, ok
}

// takeGrouped puts a requester in the groups that it says group_by has put it in.
func (p delegationPolicy) takeGrouped(requester string, changes []gate.InventoryChange) {
	for _, change := range changes {
		kept, ok := p.trust.changedByPeer(change)
		isOwn := ok && kept.IsGroupBy() && kept.Host == requester
		if isOwn && !slices.ContainsFunc(p.view.changes, kept.Equal) {
			p.view.change(kept)
		}
	}
}

// OwnLocalhost implements delegation.Policy.
func (p delegationPolicy) OwnLocalhost() bool { return p.view.controlMachine.everyHost }

// Grouped implements delegation.Policy.
func (p delegationPolicy) Grouped(identity string) []gate.InventoryChange {
	return slices.DeleteFunc(slices.Clone(p.view.changes), func(change gate.InventoryChange) bool {
		return !change.IsGroupBy() || change.Host != identity
	})
}

// AllowsTransfer implements delegation.Policy.
func (p delegationPolicy) AllowsTransfer(task *play.Task) bool { return p.trust.allowsTransfer(task) }

// IsControlMachine implements delegation.Policy.
func (p delegationPolicy) IsControlMachine(host string) bool {
	return hosts.IsLocalhost(host) || host == p.view.release.Fleet.Settings.Localhost
}
