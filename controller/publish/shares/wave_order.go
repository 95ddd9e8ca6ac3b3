package shares

import (
	"slices"

	"krikri/controller/publish/needs"
	"krikri/protocol/play"
)

// waveRanks returns, by host, how late it must come in the waves. A host that reads what an
// earlier play has done on other hosts comes after those, or it would read their former values.
func (g gatePlanner) waveRanks() map[string]int {
	ranks := map[string]int{}
	for i, reader := range g.plays {
		for _, earlier := range g.plays[:i] {
			isApart := !slices.ContainsFunc(reader.candidates, func(host string) bool { return earlier.isCandidate[host] })
			if !isApart || !g.restsOn(reader, earlier) {
				continue
			}
			rank := 0
			for _, host := range earlier.candidates {
				rank = max(rank, ranks[host]+1)
			}
			for _, host := range reader.candidates {
				ranks[host] = max(ranks[host], rank)
			}
		}
	}
	return ranks
}

// restsOn reports whether a play can read what the tasks of an earlier one set, or the groups that they make.
func (g gatePlanner) restsOn(reader, earlier *plannedPlay) bool {
	changesInventory := earlier.Grants.GroupsHosts || earlier.Grants.AddsHosts
	if slices.ContainsFunc(reader.candidates, func(host string) bool { return earlier.actsOn[host] }) && slices.ContainsFunc(earlier.Tasks, givesFacts) {
		return true
	}
	return slices.ContainsFunc(reader.Tasks, func(task *needs.ReachedTask) bool {
		readsGroups := task.ListsHosts || len(task.PeerReads) > 0
		return (changesInventory && readsGroups) || (peerPlanner{g.Builder}).readsThrough(task, earlier.Grants.Own.Has)
	})
}

func givesFacts(task *needs.ReachedTask) bool { return task.May(play.DelegateFacts) }
