package shares

import (
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/protocol/play"
)

// learning says how a host can come by facts and results that its peers then read.
type learning struct {
	// isIdle is set if it has no play and no last values, so that it has only what the inventory and others give.
	isIdle bool
	// startsLate is set unless it is sure to have begun a play when a peer first reads it.
	startsLate bool
	// givers lists the tasks that set variables on it with delegate_facts, but for those that
	// gather facts which it has gathered itself by then.
	givers []*needs.ReachedTask
}

// findLearning returns a function that tells how each host learns.
func (p peerPlanner) findLearning() func(host string) learning {
	g := gatePlanner{Builder: p.Builder}
	runs := map[string]bool{}
	gathers := map[string]bool{}
	givers := map[string][]*needs.ReachedTask{}
	startsInTime := map[string]bool{}
	areRead := false
	for _, planned := range p.plays {
		gathersFirst := slices.ContainsFunc(planned.Tasks, func(task *needs.ReachedTask) bool { return task.Kind == play.Gather })
		for _, host := range planned.candidates {
			runs[host] = true
			gathers[host] = gathers[host] || gathersFirst
			startsInTime[host] = startsInTime[host] || (!areRead && len(planned.schedule.Serial) == 0)
		}
		areRead = areRead || slices.ContainsFunc(planned.Tasks, func(task *needs.ReachedTask) bool { return len(task.PeerReads) > 0 })
		for _, task := range planned.Tasks {
			for _, host := range g.factTargets(task) {
				if !gathers[host] || !task.Traits().GathersFacts {
					givers[host] = append(givers[host], task)
				}
			}
		}
	}
	hasLastValues := g.isLimited() || g.cachesFacts()
	return func(host string) learning {
		isIdle := !hasLastValues && !runs[host] && !hosts.IsLocalhost(host)
		return learning{isIdle: isIdle, startsLate: !startsInTime[host], givers: givers[host]}
	}
}

// giverOf returns a task that can set on the host one of some variables, or with isOpen any.
func (l learning) giverOf(names []string, isOpen bool) *needs.ReachedTask {
	for _, task := range l.givers {
		if isOpen {
			return task
		}
		for _, name := range names {
			if task.Gives.Has(name) || (task.Gives.Facts && strings.HasPrefix(name, "ansible_")) {
				return task
			}
		}
	}
	return nil
}
