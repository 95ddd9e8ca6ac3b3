package shares

import (
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/operator"
	"krikri/protocol/play"
)

// tiesOf returns what a task of a play has to do with other machines. isCrowded says that
// more than one can run the play.
func (g gatePlanner) tiesOf(planned *plannedPlay, task *needs.ReachedTask, isCrowded bool) (ties play.Ties) {
	add := func(tie play.Ties, holds bool) {
		if holds {
			ties |= tie
		}
	}
	traits := task.Traits()
	readsPeers := len(task.PeerReads) > 0
	add(play.ReadsValues, g.hasPeers && peerPlanner{g.Builder}.readsValues(task))
	add(play.ReadsGroups, g.several && g.finder.InventoryChanges && (task.ListsHosts || readsPeers))
	add(play.ReadsPlayHosts, isCrowded && task.ReadsVariable(func(name string) bool {
		return name == "ansible_play_hosts" || name == "ansible_play_batch" || name == "play_hosts"
	}))
	add(play.ClearsErrors, g.several && metaOf(task).ClearsErrors)
	add(play.ActsOnPeers, g.hasPeers && (traits.AddsHost || len(g.factTargets(task)) > 0))
	add(play.ActsOnPeers, len(planned.delegates) > 0 && g.leavesHost(task))
	add(play.ActsOnPeers, isCrowded && setsForBatch(task) && planned.spreadsOnce)
	return ties
}

// setsForBatch reports whether a task may run once, and give its whole batch variables.
func setsForBatch(task *needs.ReachedTask) bool {
	traits := task.Traits()
	setsAny := task.Keyword(play.Register) != nil || traits.GivesFacts || traits.Store != catalog.AsFacts
	return task.Kind == play.Module && task.May(play.RunOnce) && setsAny
}

// mayBePassed reports whether a host that is still in the play can go past a task without coming to it.
func mayBePassed(task *needs.ReachedTask) bool {
	for at := task; at != nil; at = at.Outer {
		isChosen := at.Include != nil && (at.Conditional() || value.HasTemplate(at.Args))
		// A host that fails within a block goes on after it.
		isRescued := at != task && len(at.Rescue) > 0
		if at.Handler || at.Rescuing || isChosen || isRescued {
			return true
		}
	}
	return false
}

func metaOf(task *needs.ReachedTask) catalog.MetaTraits {
	if task.Kind != play.Meta {
		return catalog.MetaTraits{}
	}
	return catalog.OfMeta(value.Text(get(task.Args, kv.Raw)))
}

// leavesHost reports whether another enrolled host may run a task, or answer for it.
func (g gatePlanner) leavesHost(task *needs.ReachedTask) bool {
	if g.control != "" && task.Transfers {
		return true
	}
	isOther := func(pattern string) bool { return g.control != "" || !hosts.IsLocalhost(pattern) }
	return !task.Traits().Inside && task.MayDelegateTo(isOther)
}

// factTargets lists the hosts on which a task may set variables with delegate_facts.
func (g gatePlanner) factTargets(task *needs.ReachedTask) []string {
	if !task.May(play.DelegateFacts) {
		return nil
	}
	// Each of many hosts may name another, so names are not compared one by one.
	named := map[string]bool{}
	var wild []string
	for _, patterns := range task.Delegates {
		for _, pattern := range patterns {
			if needs.IsPattern(pattern) && !named[pattern] {
				wild = append(wild, pattern)
			}
			named[pattern] = true
		}
	}
	isTarget := func(host string) bool {
		return named[host] || slices.ContainsFunc(wild, func(pattern string) bool { return needs.Matches(pattern, host) })
	}
	targets := slices.DeleteFunc(withoutLocalhost(g.graph().Names()), func(host string) bool { return !isTarget(host) })
	isShared := g.control != "" || !g.finder.NoHostAsks
	if isShared && (isTarget(play.Localhost) || task.MayDelegateTo(hosts.IsLocalhost)) {
		targets = append(targets, play.Localhost)
	}
	return targets
}

// isActedOn reports whether other hosts' tasks of a play can run on the host, or set its variables.
func (s *hostShare) isActedOn(planned *plannedPlay) bool {
	return planned.actsOnAll || planned.actsOn[s.host] || (s.actsAsLocalhost() && planned.actsOn[play.Localhost])
}

// delegations says which delegates must not be in a later wave than the hosts that need them.
// If every host of a play can be its delegate, they stay in their waves and serve from there.
func (g gatePlanner) delegations() (all []operator.Delegation) {
	for _, planned := range g.plays {
		delegates := g.delegates(planned)
		staysOut := func(host string) bool { return !g.serves(planned, host) }
		if !slices.ContainsFunc(planned.candidates, staysOut) {
			delegates = slices.DeleteFunc(delegates, func(host string) bool { return host != g.control })
		}
		if len(delegates) > 0 {
			all = append(all, operator.Delegation{Requesters: planned.candidates, Delegates: delegates})
		}
	}
	return all
}
