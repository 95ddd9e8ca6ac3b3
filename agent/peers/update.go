package peers

import (
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/protocol/gate"
)

// update takes what a reply says of the fleet, as far as the trust policy allows.
func (v *View) update(reply *gate.Reply) {
	if reply.View != nil {
		v.updatePlayHosts(reply.View)
		v.updateInventory(reply.View)
	}
	if reply.Members != nil {
		v.members = reply.Members
		v.inventoryChanged()
	}
	v.updateChanges(reply.Changes)
	for name, peer := range reply.Peers {
		v.updatePeer(name, peer)
	}
}

// updateChanges takes in changes to the inventory. They are kept in the order of their moments,
// and at one moment as they were sent, so that a group lists its hosts alike on every host.
func (v *View) updateChanges(sent []gate.InventoryChange) {
	var kept []gate.InventoryChange
	for _, each := range sent {
		if change, ok := v.trust.changedByPeer(each); ok {
			kept = append(kept, change)
		}
	}
	if len(kept) == 0 {
		return
	}
	isSent := map[string][]gate.InventoryChange{}
	for _, change := range kept {
		isSent[change.Host] = append(isSent[change.Host], change)
		v.showAdded(change)
	}
	changes := slices.DeleteFunc(slices.Clone(v.changes), func(known gate.InventoryChange) bool {
		return slices.ContainsFunc(isSent[known.Host], known.Equal)
	})
	changes = append(changes, kept...)
	slices.SortStableFunc(changes, func(a, b gate.InventoryChange) int { return a.Moment.Compare(b.Moment) })
	if !slices.EqualFunc(changes, v.changes, gate.InventoryChange.Equal) {
		v.changes = changes
		v.inventoryChanged()
	}
}

// showAdded lists a host among those of the play, if a task of this play has just made it.
func (v *View) showAdded(change gate.InventoryChange) {
	isOfThisPlay := v.addsSelf && change.Moment.Play == v.play && change.Moment.At != nil
	if isOfThisPlay && !v.Graph().Has(change.Host) && !slices.Contains(v.current.All, change.Host) && !hosts.IsLocalhost(change.Host) {
		v.current.All = append(slices.Clip(v.current.All), change.Host)
	}
}

func (v *View) updatePlayHosts(sent *gate.View) {
	if sent.All != nil {
		v.setPlayHosts(sent.All, sent.All, nil)
	}
	if sent.Batch != nil {
		v.current.Batch = sent.Batch
	}
	if sent.Out != nil {
		v.current.Out = sent.Out
	}
}

func (v *View) updateInventory(sent *gate.View) {
	if sent.Graph != nil {
		v.current.Graph = sent.Graph
		v.inventoryChanged()
	}
	if inventory := v.trust.sentInventory(sent.Inventory); inventory != nil {
		v.current.Inventory = inventory
		v.inventoryChanged()
	}
}

func (v *View) updatePeer(name string, peer *gate.Peer) {
	if peer.Values == nil {
		peer.Values = &gate.Values{}
	}
	peer.Values = v.trust.sharedByPeer(peer.Values)
	peer.Inventory = v.trust.sentInventory(peer.Inventory)
	if v.peers == nil {
		v.peers = gate.Peers{}
	}
	v.peers[name] = peer
}
