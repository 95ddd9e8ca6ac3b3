package shares

import (
	"maps"
	"slices"
	"strings"

	"krikri/controller/gates/standing"
	"krikri/controller/publish/needs"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A gatePlanner decides where the hosts of a standing release must ask the controller.
type gatePlanner struct {
	*Builder
	// several is set if more than one machine can run the release's plays, and hasPeers if a
	// host can read another, also one that is outside the limit.
	several, hasPeers bool
}

// planGates sets the Gates of each play, and describes them for the controller. It
// returns nil if no host ever needs to ask.
func (b *Builder) planGates() *standing.Plan {
	candidates := map[string]bool{}
	for _, planned := range b.plays {
		for _, host := range planned.candidates {
			candidates[host] = true
		}
	}
	g := gatePlanner{Builder: b, hasPeers: b.hasPeers()}
	g.several = g.hasPools || len(candidates) > 1

	plan := &standing.Plan{Localhost: b.control, Sharing: b.sharing, Marked: true}
	plan.SecretReaders = b.SecretReaders()
	plan.GuardsSecrets = true
	plan.Limited = g.isLimited()
	plan.CachesFacts = g.cachesFacts()
	plan.Pools = slices.DeleteFunc(slices.Clone(b.graph().Names()), func(name string) bool { return !b.IsPool(name) || b.noInventory })
	plan.SetByTasks = slices.DeleteFunc(slices.Clone(b.sharing.Names), func(name string) bool { return !b.grants.Own.Has(name) })
	needed := false
	for _, planned := range b.plays {
		entry, asks := g.planPlay(planned)
		plan.Plays = append(plan.Plays, entry)
		needed = needed || asks
		if entry.Gates.Dynamic {
			plan.Graph = b.graph()
		}
	}
	if !needed {
		return nil
	}
	return plan
}

// isLimited reports whether --limit leaves out any host.
func (g gatePlanner) isLimited() bool {
	limited, _ := g.hostsInLimit() // the analysis has reported any fault
	return len(limited) < len(withoutLocalhost(g.graph().Names()))
}

// cachesFacts reports whether the project keeps facts from one run of ansible-playbook to the next.
func (g gatePlanner) cachesFacts() bool {
	plugin, isSet := g.project.Settings.Config.Get("CACHE_PLUGIN")
	return isSet && fqcn.Short(value.Text(plugin)) != "memory"
}

// planPlay returns a play's entry in the plan, and whether its hosts have to ask anything.
func (g gatePlanner) planPlay(planned *plannedPlay) (entry standing.PlannedPlay, asks bool) {
	crowded := len(planned.candidates) > 1 || slices.ContainsFunc(planned.candidates, g.IsPool)
	schedule := planned.schedule
	// Hosts outside the limit go on running the play in a former release.
	sharesLeases := len(schedule.Serial) > 0 && len(planned.candidates) > 0 && g.isLimited()
	if crowded || sharesLeases {
		g.setGates(planned)
	}
	entry = standing.PlannedPlay{
		Name:      schedule.Name,
		Hosts:     planned.hosts,
		Pattern:   strings.Join(schedule.Patterns, ","),
		Gates:     planned.Play.Gates,
		Serial:    schedule.Serial,
		MaxFail:   schedule.MaxFail,
		Order:     schedule.Order,
		Local:     planned.local,
		Delegates: g.delegates(planned),
	}
	if entry.Gates.Dynamic {
		entry.Hosts = planned.candidates
	}
	planned.spreadsOnce = crowded && slices.ContainsFunc(planned.Tasks, func(task *needs.ReachedTask) bool {
		return setsForBatch(task) && mayBePassed(task)
	})
	entry.SpreadsOnce = planned.spreadsOnce
	if crowded {
		markDerivedFromOnce(planned)
	}
	ties := planned.MarkTies(func(task *needs.ReachedTask) play.Ties { return g.tiesOf(planned, task, crowded) })
	g.peerPlan.ties |= ties
	asks = entry.Gates.Batches || entry.Gates.Lockstep || len(entry.Delegates) > 0 || ties != 0
	for _, task := range planned.Tasks {
		entry.Changes = entry.Changes || task.Traits().ChangesInventory()
		entry.ClearsErrors = entry.ClearsErrors || metaOf(task).ClearsErrors
		entry.Gives = entry.Gives || task.May(play.DelegateFacts)
		entry.FactTargets = append(entry.FactTargets, g.factTargets(task)...)
		planned.actsOnAll = planned.actsOnAll || (g.hasPeers && task.Traits().AddsHost)
		asks = asks || g.taskAsks(task, crowded)
	}
	entry.FactTargets = sortedSet(entry.FactTargets)
	planned.actsOn = setOf(slices.Concat(entry.FactTargets, entry.Delegates))
	if planned.spreadsOnce {
		maps.Copy(planned.actsOn, planned.isCandidate)
	}
	// What a play outside the limit has set on hosts in a former release still counts.
	if entry.Gives && g.hasPeers && g.isLimited() {
		planned.actsOnAll = true
		g.peerPlan.ties |= play.ActsOnPeers
		asks = true
	}
	return entry, asks
}

// markDerivedFromOnce sets FollowsOnce on the tasks that every host comes to, and can work out for itself.
func markDerivedFromOnce(planned *plannedPlay) {
	for _, task := range planned.DerivedFromOnce() {
		task.FollowsOnce = !mayBePassed(task)
	}
}

// setGates sets the gates of a play that more than one machine can run.
func (g gatePlanner) setGates(planned *plannedPlay) {
	schedule := planned.schedule
	gates := &planned.Play.Gates
	gates.Leases = len(schedule.Serial) > 0
	gates.Batches = gates.Leases || schedule.HasMaxFail()
	isFatal := func(task *needs.ReachedTask) bool { return task.May(play.AnyErrorsFatal) }
	fatal := g.project.Config.AnyErrorsFatal || slices.ContainsFunc(planned.Tasks, isFatal)
	gates.Lockstep = (fatal || schedule.HasMaxFail()) && !schedule.Free()
}

// taskAsks reports whether a task has to do with other machines. crowded says that
// more than one can run its play.
func (g gatePlanner) taskAsks(task *needs.ReachedTask, crowded bool) bool {
	// Where each host is its own localhost, hosts need not agree on what they run there.
	onOwnLocalhost := g.control == "" && delegatedToLocalhost(task) && (!task.Traits().Inside || g.finder.NoHostAsks)
	coordinated := task.May(play.RunOnce) || task.May(play.Throttle) || metaOf(task).EndsPlay
	if crowded && coordinated && !onOwnLocalhost {
		return true
	}
	if (g.several || g.control != "") && task.Traits().ChangesInventory() {
		return true
	}
	// Only the controller knows a pool's members.
	return g.hasPools && task.ListsHosts
}

// delegates lists the hosts that another may delegate a task of a play to.
func (g gatePlanner) delegates(planned *plannedPlay) []string {
	var delegates []string
	for _, host := range withoutLocalhost(g.graph().Names()) {
		isAlone := slices.Equal(planned.candidates, []string{host})
		if g.serves(planned, host) && !isAlone {
			delegates = append(delegates, host)
		}
	}
	return delegates
}
