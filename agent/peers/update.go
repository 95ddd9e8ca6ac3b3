package peers

import (
	"slices"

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
	for _, sent := range reply.Changes {
		change, ok := v.trust.changedByPeer(sent)
		if ok && !slices.ContainsFunc(v.changes, change.Equal) {
			v.changes = append(v.changes, change)
			v.inventoryChanged()
		}
	}
	for name, peer := range reply.Peers {
		v.updatePeer(name, peer)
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
