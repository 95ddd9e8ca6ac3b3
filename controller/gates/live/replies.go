package live

import (
	"cmp"
	"slices"

	"krikri/protocol/gate"
)

// answer gives a host the reply to the request at which it waits.
func (r *run) answer(h *host, reply *gate.Reply) {
	h.conversation.Answer = reply
	r.deliver(h)
}

// deliver sends a host that waits its next delegation or its answer, if there is one.
func (r *run) deliver(h *host) {
	if reply := h.conversation.Next(); reply != nil {
		r.inform(h, reply)
		r.send(h.reply, reply)
	}
}

func (r *run) send(to func([]byte), reply *gate.Reply) {
	body, err := gate.ReplyFormat.Marshal(reply)
	if err != nil {
		r.failure = err
		return
	}
	to(body)
}

// inform adds to a reply what has changed since the host's last one.
func (r *run) inform(h *host, reply *gate.Reply) {
	if reply.Verdict == gate.EndRun || r.play == nil {
		return
	}
	reply.Effects = slices.Concat(h.effects, reply.Effects)
	h.effects = nil
	// A delegated task brings its requester's view, so the host's own waits for its answer.
	if h.told.viewVersion != r.fleet.viewVersion && reply.Serve == nil {
		h.told.viewVersion = r.fleet.viewVersion
		reply.View = &gate.View{All: r.fleet.All, Batch: r.fleet.Batch, Out: r.fleet.Out}
	}
	if h.told.inventoryVersion != r.fleet.inventoryVersion {
		h.told.inventoryVersion = r.fleet.inventoryVersion
		r.informOfInventory(h, reply)
	}
}

// informOfInventory adds the hosts and groups to a reply. A temporary agent also gets its
// variables anew. An enrolled host has those in its signed release, and gets the changes to them.
func (r *run) informOfInventory(h *host, reply *gate.Reply) {
	if reply.View == nil {
		reply.View = &gate.View{}
	}
	reply.View.Graph = r.Inventory.Graph()
	reply.Members = r.poolMembers()
	if !h.temporary {
		reader := r.Builder.ReaderName(cmp.Or(h.pool, h.name))
		own := []string{h.name, h.pool}
		if r.Builder.IsDelegate(reader) {
			// It evaluates the tasks of other hosts, with their variables.
			own = r.Inventory.Graph().Names()
		}
		reply.Changes = gate.ChangesForReader(r.fleet.changes[h.told.changes:], r.Builder.SecretReaders(), reader, own...)
		h.told.changes = len(r.fleet.changes)
		return
	}
	vars, err := r.inventoryOf(h.name)
	if err != nil {
		r.failure = err
	}
	reply.View.Inventory = vars
}

// poolMembers returns the live members of each pool that the run has met.
func (r *run) poolMembers() map[string][]string {
	members := map[string][]string{}
	for _, h := range r.hosts {
		if _, known := members[h.pool]; h.pool != "" && !known {
			members[h.pool] = r.Agents.Members(h.pool)
		}
	}
	return members
}
