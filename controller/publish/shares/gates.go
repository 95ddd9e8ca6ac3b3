package shares

import (
	"slices"
	"strings"

	"krikri/controller/gates/standing"
	"krikri/controller/publish/needs"
	"krikri/protocol/play"
)

// A gatePlanner decides where the hosts of a standing release must ask the controller.
type gatePlanner struct {
	*Builder
	// hasPools is set if the inventory has a pool, and several if more than one machine
	// can run the release's plays.
	hasPools, several bool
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
	g := gatePlanner{Builder: b, hasPools: slices.ContainsFunc(b.graph().Names(), b.IsPool)}
	g.several = g.hasPools || len(candidates) > 1

	plan := &standing.Plan{Localhost: b.control, Sharing: b.sharing}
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

// planPlay returns a play's entry in the plan, and whether its hosts have to ask anything.
func (g gatePlanner) planPlay(planned *plannedPlay) (entry standing.PlannedPlay, asks bool) {
	crowded := len(planned.candidates) > 1 || slices.ContainsFunc(planned.candidates, g.IsPool)
	if crowded {
		g.setGates(planned)
	}
	schedule := planned.schedule
	entry = standing.PlannedPlay{
		Name:      schedule.Name,
		Hosts:     planned.hosts,
		Gates:     planned.Play.Gates,
		Serial:    schedule.Serial,
		MaxFail:   schedule.MaxFail,
		Order:     schedule.Order,
		Local:     planned.local,
		Delegates: g.delegates(planned),
	}
	if entry.Gates.Dynamic {
		entry.Hosts = planned.candidates
		entry.Pattern = strings.Join(schedule.Patterns, ",")
	}
	asks = entry.Gates.Batches || entry.Gates.Lockstep || len(entry.Delegates) > 0
	for _, task := range planned.Tasks {
		if task.Traits().ChangesInventory() {
			entry.Changes = true
		}
		if g.several && task.May(play.DelegateFacts) {
			entry.FactTargets = append(entry.FactTargets, g.factTargets(task)...)
			asks = true
		}
		if g.taskAsks(task, crowded) {
			asks = true
		}
	}
	return entry, asks
}

// setGates sets the gates of a play that more than one machine can run.
func (g gatePlanner) setGates(planned *plannedPlay) {
	schedule := planned.schedule
	gates := &planned.Play.Gates
	gates.Leases = len(schedule.Serial) > 0
	gates.Batches = gates.Leases || schedule.HasMaxFail()
	isFatal := func(task *needs.ReachedTask) bool { return task.May(play.AnyErrorsFatal) }
	fatal := g.project.Config.AnyErrorsFatal || slices.ContainsFunc(planned.Tasks, isFatal)
	gates.Lockstep = fatal && !schedule.Free()
}

// taskAsks reports whether a task has to do with other machines. crowded says that
// more than one can run its play.
func (g gatePlanner) taskAsks(task *needs.ReachedTask, crowded bool) bool {
	// Where each host is its own localhost, hosts need not agree on what they run there.
	onOwnLocalhost := g.control == "" && delegatedToLocalhost(task)
	coordinated := task.May(play.RunOnce) || task.May(play.Throttle)
	if crowded && coordinated && !onOwnLocalhost {
		return true
	}
	hasPeers := g.several || g.control != ""
	if hasPeers && (task.ReadsPeers || task.Traits().ChangesInventory()) {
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

// factTargets lists the inventory hosts that a task may be delegated to.
func (g gatePlanner) factTargets(task *needs.ReachedTask) []string {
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
	var targets []string
	for _, host := range g.graph().Names() {
		fits := func(pattern string) bool { return needs.Matches(pattern, host) }
		if named[host] || slices.ContainsFunc(wild, fits) {
			targets = append(targets, host)
		}
	}
	return targets
}
