package shares

import (
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/protocol/play"
)

// trials lists some of the calls, once for each inventory name for which a host makes them
// that does not answer itself.
func (b controlPlanner) trials(wanted func(*needs.ControlCall) bool) (all []trial) {
	for _, planned := range b.plays {
		for _, call := range planned.ControlCalls {
			// What a task has written under other tags may still be there.
			if !wanted(call) || (call.Purpose != needs.ForWriting && !b.selects(planned, call.Task.Task)) {
				continue
			}
			for _, host := range planned.Hosts(call) {
				t := trial{planned: planned, call: call, host: host}
				if call.Purpose == needs.ForWriting || len(b.askers(t)) > 0 {
					all = append(all, t)
				}
			}
		}
	}
	return all
}

// askers lists the hosts that can make a trial's call, and do not answer it themselves.
func (b controlPlanner) askers(t trial) []string {
	task := t.call.Task
	var all []string
	runsElsewhere := t.call.OnlyInAction() && !task.Traits().Inside && len(task.Delegates) > 0
	for _, pattern := range slices.Concat(task.Delegates[needs.AnyHost], task.Delegates[t.host]) {
		delegates := b.delegatesFor(t.host, pattern)
		runsElsewhere = runsElsewhere && len(delegates) > 0 && !needs.IsPattern(pattern)
		for _, delegate := range delegates {
			all = append(all, b.agentsOf(delegate, t.host)...)
		}
	}
	// A live control machine is asked by the requester, also for what its delegate needs.
	if len(all) == 0 || !runsElsewhere || task.Transfers {
		all = append(all, b.agentsOf(t.host, "")...)
	}
	if t.planned.Served[task.Task] && (task.Delegates == nil || task.Transfers) {
		all = append(all, b.servers(t.planned, task)...)
	}
	return slices.DeleteFunc(all, b.answersItself)
}

// servers lists the hosts that evaluate a task for its requesters, though it is not delegated
// to them: a live control machine, and the delegates of what stands within the task.
func (b controlPlanner) servers(planned *plannedPlay, task *needs.ReachedTask) []string {
	all := b.agentsOf(play.Localhost, "")
	if b.control == "" {
		all = nil
	}
	if task.Kind != play.Module && task.Kind != play.Gather {
		for delegate := range planned.delegates {
			if !hosts.IsLocalhost(delegate) {
				all = append(all, delegate)
			}
		}
	}
	return all
}

// agentsOf lists the enrolled hosts that act under an inventory name. requester is set if
// that is for another host's task.
func (b controlPlanner) agentsOf(name, requester string) []string {
	switch {
	case !hosts.IsLocalhost(name):
		return []string{name}
	case b.live:
		return nil
	case b.control != "":
		return []string{b.control}
	case requester != "" && !hosts.IsLocalhost(requester):
		return []string{requester}
	}
	all, _ := b.hostsInLimit() // the analysis has reported any fault
	return all
}
