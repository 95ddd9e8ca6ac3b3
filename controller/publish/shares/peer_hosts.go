package shares

import (
	"maps"
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A peerHost is one inventory host, while it is worked out what its peers get of it.
type peerHost struct {
	name string
	// folders holds its variables in each playbook folder, the first play's first.
	folders []*peerFolder
	// gained holds the variables that group_by can give it.
	gained map[string]bool
	// isPool and isOwnControl are the answers of IsPool and answersItself.
	isPool, isOwnControl bool
	learning
	// asDelegate names what requesters must know of it, and asLocalDelegate what they may if it is no secret.
	asDelegate, asLocalDelegate []string

	// done holds the variables that have been worked out, each with whether it was read by name then.
	done map[string]bool
	// provisional and sharesGained become the lists of play.Inventory.
	provisional, sharesGained map[string]bool
	// reads holds what readers need to render its templates, until the plan has taken that in.
	reads   []needs.PeerRead
	refusal error
}

type peerFolder struct {
	planned *plannedPlay
	// written holds the host's variables, and shared what its peers get of them.
	written, shared *value.Dict
}

// newPeerHosts returns the hosts of which anything may be read.
func (p peerPlanner) newPeerHosts() (hosts []*peerHost, err error) {
	readsPeers := func(task *needs.ReachedTask) bool { return len(task.PeerReads) > 0 }
	areRead := slices.ContainsFunc(p.plays, func(planned *plannedPlay) bool { return slices.ContainsFunc(planned.Tasks, readsPeers) })
	connection := p.connectionVars()
	learningOf := p.findLearning()
	for _, name := range sortedSet(p.allHosts()) {
		host := &peerHost{name: name, done: map[string]bool{}, provisional: map[string]bool{}, gained: map[string]bool{}}
		host.sharesGained = map[string]bool{}
		host.learning = learningOf(name)
		if p.isNamedAsDelegate(name) {
			host.asDelegate = connection
		}
		host.asLocalDelegate = p.localDelegateVars(name)
		if !areRead && len(host.asDelegate)+len(host.asLocalDelegate) == 0 {
			continue
		}
		if err := p.load(host); err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// connectionVars names what a requester reads of its delegate without hostvars. The address
// is part of a task's output, and the others count where the requester has none of its own.
func (p peerPlanner) connectionVars() []string {
	names := []string{"ansible_host"}
	for _, name := range []string{"ansible_port", "ansible_user"} {
		reads := func(task *needs.ReachedTask) bool {
			return task.Delegates != nil && task.Traits().Inside && task.ReadsVariable(func(read string) bool { return read == name })
		}
		if slices.ContainsFunc(p.plays, func(planned *plannedPlay) bool { return slices.ContainsFunc(planned.Tasks, reads) }) {
			names = append(names, name)
		}
	}
	return names
}

func (p peerPlanner) isNamedAsDelegate(host string) bool {
	return slices.ContainsFunc(p.plays, func(planned *plannedPlay) bool {
		return planned.delegates[host] || planned.namedDelegates[host] || planned.namedDelegates[needs.AnyPeer]
	})
}

func (p peerPlanner) load(host *peerHost) error {
	host.isPool = p.IsPool(host.name)
	// The publisher answers for localhost, whose connection is local, unless no host asks it.
	host.isOwnControl = p.answersItself(host.name) && (host.name != p.localhost() || p.finder.NoHostAsks)
	for _, planned := range p.plays {
		if slices.ContainsFunc(host.folders, func(known *peerFolder) bool { return known.planned.Play.Dir == planned.Play.Dir }) {
			continue
		}
		written, err := p.project.HostVars(host.name, planned.Play)
		if err != nil {
			return err
		}
		host.folders = append(host.folders, &peerFolder{planned: planned, written: written, shared: value.NewDict()})
	}
	gains, err := p.groupVars(host.name)
	for _, gain := range gains {
		for name := range gain.Named() {
			host.gained[name] = true
		}
	}
	return err
}

// names lists the variables that are to be shared of the host.
func (h *peerHost) names(sharing play.Sharing, extra *value.Dict) []string {
	var names []string
	if sharing.Computed {
		for _, variables := range []*value.Dict{h.folders[0].written, extra} {
			for name := range variables.Named() {
				names = append(names, name)
			}
		}
		for _, folder := range h.folders[1:] {
			for name := range folder.written.Named() {
				names = append(names, name)
			}
		}
		names = append(names, slices.Sorted(maps.Keys(h.gained))...)
	}
	return slices.Concat(names, sharing.Names, h.asDelegate, h.asLocalDelegate)
}

// inventory returns what the release tells of the host.
func (h *peerHost) inventory() play.Inventory {
	first := h.folders[0]
	inventory := play.Inventory{Vars: first.shared, Provisional: slices.Sorted(maps.Keys(h.provisional))}
	inventory.Gained = slices.Sorted(maps.Keys(h.sharesGained))
	if address, isText := get(first.written, "ansible_host").(value.String); isText && address.IsTemplate() && h.asDelegate != nil {
		inventory.Address = address.Text
	}
	for _, folder := range h.folders[1:] {
		if value.Equal(folder.shared, first.shared) {
			continue
		}
		if inventory.ByDir == nil {
			inventory.ByDir = map[string]*value.Dict{}
		}
		inventory.ByDir[folder.planned.Play.Dir] = folder.shared
	}
	return inventory
}
