package shares

import (
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// plannedPlay is a play with its hosts, and what it needs on them.
type plannedPlay struct {
	*needs.Analysis
	schedule *compile.Schedule
	// hosts lists those that the play targets, in running order, and candidates those
	// that it may come to target. Neither holds localhost, for which local is set.
	hosts, candidates []string
	isCandidate       map[string]bool
	local             bool
	// delegates holds the hosts that its tasks may be delegated to.
	delegates map[string]bool
	// namedDelegates holds the hosts that a delegate_to names, though the task is one
	// that the requester runs itself.
	namedDelegates map[string]bool
	// localDelegates holds the hosts in whose name a task may run on localhost.
	localDelegates map[string]bool
	// actsOn holds the hosts on which its tasks can run or set variables, in a standing release.
	// actsOnAll is set if add_host can change any host.
	actsOn    map[string]bool
	actsOnAll bool
	// included holds the files that --include names.
	included wanted
	// spreadsOnce is that of its entry in the plan.
	spreadsOnce bool
	// newGroups holds the patterns of the groups that its tasks can put a host in.
	newGroups []string
	// selected holds what the tags let any host come to. It is nil until it is needed.
	selected *branches
	// prompts is the answer of mayPrompt, once that has been asked.
	prompts *bool
	// branches holds what each of its requesters can come to, on each platform that it has.
	// It is found only for the notes.
	branches map[string][]*branches
	unforeseen
}

// inventoryChanges holds the patterns of the groups and hosts that tasks can make.
type inventoryChanges struct{ groups, hosts []string }

func (c inventoryChanges) any() bool { return len(c.groups)+len(c.hosts) > 0 }

// affect reports whether the changes can alter which hosts a term of a host pattern selects.
func (c inventoryChanges) affect(term string) bool {
	term = strings.TrimLeft(term, "!&")
	if strings.ContainsAny(term, "*?[~") && c.any() {
		return true
	}
	if term == hosts.All && len(c.hosts) > 0 {
		return true
	}
	fits := func(pattern string) bool { return needs.Matches(pattern, term) }
	return slices.ContainsFunc(c.groups, fits) || slices.ContainsFunc(c.hosts, fits)
}

// analyse works out, play by play, which hosts can come to need what.
func (b *Builder) analyse() error {
	changesInventory := func(task *play.Task) bool { return catalog.Of(task.Module).ChangesInventory() }
	for _, p := range b.project.Playbook.Plays {
		if slices.ContainsFunc(p.Tasks(), changesInventory) {
			b.finder.InventoryChanges = true
		}
	}
	b.hasPools = slices.ContainsFunc(b.graph().Names(), b.IsPool)
	var changes inventoryChanges
	for _, p := range b.project.Playbook.Plays {
		planned, err := b.findHosts(p, changes)
		if err != nil {
			return err
		}
		planned.Analysis, err = needs.Analyse(b.project, p, b.requesters(planned), b.finder)
		if err != nil {
			return err
		}
		for _, task := range planned.Tasks {
			planned.newGroups = append(planned.newGroups, task.Groups...)
			changes.hosts = append(changes.hosts, task.Added...)
			b.findDelegates(planned, task)
		}
		changes.groups = append(changes.groups, planned.newGroups...)
		// Such a task may lie in a file that only an include brings in.
		if changes.any() {
			b.finder.InventoryChanges = true
		}
		b.grants.Add(planned.Grants)
		b.plays = append(b.plays, planned)
	}
	included, _ := b.included() // the fleet's bundle reports any fault
	for _, planned := range b.plays {
		planned.included = included
	}
	b.grants.Own.Add(b.finder.UnexplainedFacts())
	b.findUnforeseen()
	return nil
}

// findHosts returns a play with its hosts. It marks the play as dynamic if they depend
// on the changes that earlier plays can make.
func (b *Builder) findHosts(p *compile.Play, changes inventoryChanges) (*plannedPlay, error) {
	schedule, err := b.project.Schedule(p, nil)
	if err != nil && !b.live {
		return nil, err
	}
	if err != nil {
		// Under play, the pattern may need what earlier plays will find out.
		schedule = &compile.Schedule{MaxFail: compile.NoMaxFail}
		p.Gates.Dynamic = true
	}
	for _, pattern := range schedule.Patterns {
		if slices.ContainsFunc(hosts.Split(pattern), changes.affect) {
			p.Gates.Dynamic = true
		}
	}
	var names []string
	if b.live || p.Gates.Dynamic {
		// That the pattern matches no host yet is worth no warning.
		names, err = b.project.QuietHosts(schedule.Patterns)
	} else {
		names, err = b.project.Inventory.Hosts(schedule.Patterns...)
	}
	if err != nil {
		return nil, err
	}
	planned := &plannedPlay{
		schedule:       schedule,
		hosts:          schedule.Arrange(withoutLocalhost(names)),
		local:          slices.ContainsFunc(names, hosts.IsLocalhost),
		delegates:      map[string]bool{},
		namedDelegates: map[string]bool{},
		localDelegates: map[string]bool{},
	}
	// Under ansible-pull each host is localhost, so a play for both runs once.
	if b.noInventory && planned.local {
		planned.hosts = nil
	}
	planned.local = planned.local || mayGainLocalhost(b.plays, schedule.Patterns)
	planned.candidates = planned.hosts
	if p.Gates.Dynamic {
		if planned.candidates, err = b.hostsInLimit(); err != nil {
			return nil, err
		}
	}
	planned.isCandidate = setOf(planned.candidates)
	return planned, nil
}

// mayGainLocalhost reports whether a group_by of an earlier play for localhost can make some patterns select it.
func mayGainLocalhost(earlier []*plannedPlay, patterns []string) bool {
	changes := inventoryChanges{groups: localhostsGroups(earlier)}
	return slices.ContainsFunc(patterns, func(pattern string) bool { return slices.ContainsFunc(hosts.Split(pattern), changes.affect) })
}

func (b *Builder) hostsInLimit() ([]string, error) {
	names, err := b.project.QuietHosts([]string{hosts.All})
	return withoutLocalhost(names), err
}

// requesters lists all for whom a play can run, and so delegate: its candidates, and
// localhost if the play is for that.
func (b *Builder) requesters(planned *plannedPlay) []string {
	if !planned.local {
		return planned.candidates
	}
	return append(slices.Clip(planned.candidates), b.localhost())
}

// findDelegates notes the hosts that a task may be delegated to, or move a file with.
func (b *Builder) findDelegates(planned *plannedPlay, task *needs.ReachedTask) {
	if task.Transfers {
		planned.delegates[play.Localhost] = true
	}
	for _, pattern := range task.LocalDelegates {
		for _, delegate := range hostsThatFit(b.graph(), pattern) {
			planned.localDelegates[delegate] = true
		}
	}
	staysHere := task.Traits().Inside
	for requester, patterns := range task.Delegates {
		for _, pattern := range patterns {
			if staysHere {
				planned.namedDelegates[pattern] = true
				continue
			}
			for _, delegate := range b.delegatesFor(requester, pattern) {
				planned.delegates[delegate] = true
			}
		}
	}
}

// hostsThatFit lists the inventory's hosts that a pattern can mean.
func hostsThatFit(graph *hosts.Graph, pattern string) []string {
	if !needs.IsPattern(pattern) {
		return []string{pattern}
	}
	return slices.DeleteFunc(slices.Clone(graph.Names()), func(name string) bool { return !needs.Matches(pattern, name) })
}

// localDelegateVars names what hosts must know of a delegate, to tell whether a task runs on
// localhost in its name, and how.
func (b *Builder) localDelegateVars(host string) []string {
	if !slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool { return planned.localDelegates[host] }) {
		return nil
	}
	return slices.Concat(wayVars, magic.AddressVars(), []string{magic.PythonInterpreter})
}

// delegatesFor lists the other hosts that a requester's delegate_to may mean.
func (b *Builder) delegatesFor(requester, pattern string) []string {
	switch {
	case hosts.IsLocalhost(pattern):
		return []string{play.Localhost}
	case b.runsOnlyAsLocalhost():
	case needs.IsPattern(pattern) || b.IsPool(pattern):
		// One member of a pool may delegate to another, so the requester counts too.
		all := append(slices.Clone(b.graph().Names()), play.Localhost)
		return slices.DeleteFunc(all, func(name string) bool { return !needs.Matches(pattern, name) })
	case pattern != requester && b.graph().Has(pattern):
		return []string{pattern}
	}
	return nil
}

// serves reports whether a host may be delegated a task of a play.
func (b *Builder) serves(planned *plannedPlay, host string) bool {
	return planned.delegates[host] || (host == b.control && planned.delegates[play.Localhost])
}

// delegatedToLocalhost reports whether a task names the control machine as its delegate.
func delegatedToLocalhost(task *needs.ReachedTask) bool { return task.MayDelegateTo(hosts.IsLocalhost) }
