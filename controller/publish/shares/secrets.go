package shares

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A secretKey is one definition of a variable. Where it stands does not count, since a host that
// may have a value once may have it anywhere.
type secretKey struct{ name, repr string }

func keyOf(name string, v value.Value) secretKey { return secretKey{name, value.Repr(v)} }

// A reason is the task for which a host needs a secret. requester is set if the task is another host's.
type reason struct {
	task      *needs.ReachedTask
	requester string
}

// A secretNeed is what a host needs of one definition.
type secretNeed struct {
	reason
	// parts holds the Keys of each use.
	parts [][][]string
}

// hostNeeds holds the secrets that one host can use.
type hostNeeds struct {
	variables map[secretKey]*secretNeed
	// peers holds, by variable, the patterns of the hosts of which it is read.
	peers      map[string][]string
	peerReason map[string]reason
	args       map[taskKey]reason
	files, env map[string]reason
	// taken holds the uses that have been added, which hosts and tasks share.
	taken map[*needs.Uses]bool
}

type taskKey struct{ play, id int }

// A secretPlan says which host needs which secret.
type secretPlan struct {
	byHost map[string]*hostNeeds
	// isPrivate holds the files that go only to the hosts whose tasks can come to them.
	isPrivate map[string]bool
	readers   play.SecretReaders
}

// lateHost stands for the hosts that add_host brings into a run of play.
const lateHost = needs.AnyHost

func (p *secretPlan) of(host string) *hostNeeds {
	if p.byHost[host] == nil {
		p.byHost[host] = &hostNeeds{
			variables:  map[secretKey]*secretNeed{},
			peers:      map[string][]string{},
			peerReason: map[string]reason{},
			args:       map[taskKey]reason{},
			files:      map[string]reason{},
			env:        map[string]reason{},
			taken:      map[*needs.Uses]bool{},
		}
	}
	return p.byHost[host]
}

// take adds some uses, which may be nil.
func (n *hostNeeds) take(uses *needs.Uses, why reason) {
	if uses == nil || n.taken[uses] {
		return
	}
	n.taken[uses] = true
	for _, use := range uses.Secrets {
		n.add(keyOf(use.Name, use.Value), use.Keys, why)
	}
	for _, read := range uses.Peers {
		n.addPeers(read.Name, read.Hosts, why)
	}
	for _, pattern := range uses.Env {
		n.env[pattern] = cmp.Or(n.env[pattern], why)
	}
}

// takeRequesters adds what a delegate reads of its requester through hostvars, where that is a peer like any other.
func (n *hostNeeds) takeRequesters(uses *needs.Uses, why reason) {
	if why.requester == "" {
		return
	}
	for _, name := range uses.Own {
		n.addPeers(name, []string{why.requester}, why)
	}
}

func (n *hostNeeds) add(key secretKey, keys [][]string, why reason) {
	if n.variables[key] == nil {
		n.variables[key] = &secretNeed{reason: why}
	}
	need := n.variables[key]
	if !slices.ContainsFunc(need.parts, func(known [][]string) bool { return slices.EqualFunc(known, keys, slices.Equal) }) {
		need.parts = append(need.parts, keys)
	}
}

// addPeers notes a read of other hosts' variable, and reports whether it is news.
func (n *hostNeeds) addPeers(name string, patterns []string, why reason) (isNew bool) {
	known := n.peers[name]
	for _, pattern := range patterns {
		if !slices.Contains(known, pattern) && !slices.Contains(known, needs.AnyPeer) {
			known = append(known, pattern)
			isNew = true
		}
	}
	n.peers[name] = known
	n.peerReason[name] = cmp.Or(n.peerReason[name], why)
	return isNew
}

// readsOf reports whether the host reads a variable of a peer. The empty name stands for all.
func (n *hostNeeds) readsOf(peer, name string) bool {
	fits := func(pattern string) bool { return needs.Matches(pattern, peer) }
	return slices.ContainsFunc(n.peers[name], fits) || slices.ContainsFunc(n.peers[""], fits)
}

// A secretPlanner fills in a builder's secretPlan.
type secretPlanner struct{ *Builder }

// An openRead is a task whose computed names may mean some secrets of a host.
type openRead struct {
	task  *needs.ReachedTask
	host  string
	names []string
}

func (p secretPlanner) plan() {
	p.secretPlan = secretPlan{byHost: map[string]*hostNeeds{}, isPrivate: map[string]bool{}}
	var open []openRead
	for _, planned := range p.plays {
		for _, path := range planned.PrivateFiles() {
			p.secretPlan.isPrivate[path] = true
		}
		planned.EachVisit(p.runners(planned), p.trial(planned), len(p.options.Env) > 0, func(visit needs.Visit) {
			p.takeVisit(planned, visit)
			for _, uses := range []*needs.Uses{visit.Around, visit.Action} {
				if uses != nil && len(uses.Open) > 0 {
					open = append(open, openRead{visit.Task, visit.Host, uses.Open})
				}
			}
		})
	}
	p.followPeers()
	p.prepareOwners()
	p.prepareIncluders()
	p.secretPlan.readers = p.readers()
	p.noteOpen(open)
	p.noteUnnamedFiles()
}

func (p secretPlanner) trial(planned *plannedPlay) needs.Trial {
	trial := offlineTrial(p.Builder, planned)
	setElsewhere := trial.SetElsewhere
	trial.SetElsewhere = func(name string) bool { return setElsewhere(name) || p.grants.Added.Has(name) }
	trial.HostsRunLookups = p.finder.NoHostAsks || (p.control != "" && !p.live)
	return trial
}

// runners lists the inventory names under which a play can run.
func (p secretPlanner) runners(planned *plannedPlay) []string {
	all := p.requesters(planned)
	if !planned.Play.Gates.Dynamic {
		return all
	}
	if p.live && p.grants.AddsHosts {
		all = append(slices.Clip(all), lateHost)
	}
	terms := hosts.Split(strings.Join(planned.schedule.Patterns, ","))
	matched := map[string]map[string]bool{}
	return slices.DeleteFunc(slices.Clone(all), func(host string) bool {
		matches := func(term string) bool {
			if matched[term] == nil {
				names, _, _ := p.graph().Match(term) // findHosts has reported any fault
				matched[term] = setOf(names)
			}
			return matched[term][host]
		}
		return len(terms) > 0 && host != lateHost && !hosts.IsLocalhost(host) && !planned.MayBeIn(host, terms, matches)
	})
}

// takeVisit gives what a host's coming to a task takes to each agent that evaluates a part of it.
func (p secretPlanner) takeVisit(planned *plannedPlay, visit needs.Visit) {
	task := visit.Task
	give := func(agent string, why reason, withAction bool) {
		n := p.secretPlan.of(agent)
		n.take(visit.Around, why)
		n.takeRequesters(visit.Around, why)
		// A loop, a condition or a keyword may read a file too.
		if withAction || task.Loop != nil || visit.Around.HasLookup {
			for _, path := range visit.Files {
				n.files[path] = cmp.Or(n.files[path], why)
			}
		}
		if withAction && visit.Action != nil {
			n.take(visit.Action, why)
			n.args[taskKey{planned.Play.Index, task.ID}] = why
			n.takeRequesters(visit.Action, why)
		}
	}
	servers, runsElsewhere := p.serversOf(planned, visit)
	for _, agent := range controlPlanner(p).agentsOf(visit.Host, "") {
		give(agent, reason{task: task}, !runsElsewhere)
	}
	if visit.Action == nil && !task.Static() && task.Outer != nil {
		return
	}
	for _, agent := range servers {
		give(agent, reason{task, visit.Host}, true)
	}
}

// serversOf lists the other agents that may evaluate a host's task, and reports whether the
// host itself is sure to leave the task's action to them.
func (p secretPlanner) serversOf(planned *plannedPlay, visit needs.Visit) (servers []string, runsElsewhere bool) {
	task := visit.Task
	agents := controlPlanner(p)
	traits := task.Traits()
	mayRunHere := traits.Inside || traits.Fetches || task.Transfers || len(task.LocalDelegates) > 0 || visit.Action == nil || visit.Action.HasIncluded
	runsElsewhere = visit.IsSurelyDelegated && !mayRunHere
	for _, pattern := range slices.Concat(task.Delegates[needs.AnyHost], task.Delegates[visit.Host]) {
		delegates := p.delegatesFor(visit.Host, pattern)
		runsElsewhere = runsElsewhere && len(delegates) > 0 && !needs.IsPattern(pattern)
		for _, delegate := range delegates {
			if !traits.Inside {
				servers = append(servers, agents.agentsOf(delegate, visit.Host)...)
			}
		}
	}
	if task.Transfers || len(task.LocalDelegates) > 0 {
		servers = append(servers, agents.agentsOf(play.Localhost, visit.Host)...)
	}
	// The delegates of a play render its name and the names of its vars_files.
	if task.Outer == nil {
		for delegate := range planned.delegates {
			servers = append(servers, agents.agentsOf(delegate, visit.Host)...)
		}
	}
	return servers, runsElsewhere && len(task.Delegates) > 0
}

// followPeers adds what each reader needs to render its peers' variables itself.
func (p secretPlanner) followPeers() {
	for _, host := range slices.Sorted(maps.Keys(p.secretPlan.byHost)) {
		n := p.secretPlan.byHost[host]
		queue := slices.Sorted(maps.Keys(n.peers))
		for ; len(queue) > 0; queue = queue[1:] {
			name := queue[0]
			why := n.peerReason[name]
			n.addClosure(name, p.project.ExtraVars, why)
			if p.control == "" && n.readsOf(p.localhost(), name) {
				// The host stands for localhost itself.
				own, _ := p.project.HostVars(p.localhost(), p.project.Playbook.Plays[0]) // its share reports any fault
				n.addClosure(name, own, why)
			}
			if variable := p.peerPlan.variables[name]; variable != nil {
				for _, read := range slices.Sorted(maps.Keys(variable.reads)) {
					if n.addPeers(read, n.peers[name], why) {
						queue = append(queue, read)
					}
				}
			}
		}
	}
}

// addClosure adds the secrets among some variables that one of them reads, at any remove.
func (n *hostNeeds) addClosure(name string, variables *value.Dict, why reason) {
	for _, read := range needs.Closure([]string{name}, variables) {
		if v, isDefined := variables.Get(read); isDefined && needs.IsSecret(read, v) {
			n.add(keyOf(read, v), nil, why)
		}
	}
}

// prepareOwners gives each host what it needs to render the variables that its peers read, and
// that only it can. It also gets those that say how its modules run.
func (p secretPlanner) prepareOwners() {
	read := p.secretPlan.of(allReaders)
	for _, host := range slices.Sorted(maps.Keys(p.secretPlan.byHost)) {
		n := p.secretPlan.byHost[host]
		for name, patterns := range n.peers {
			read.addPeers(name, patterns, n.peerReason[name])
		}
	}
	delete(p.secretPlan.byHost, allReaders)
	for _, planned := range p.plays {
		trial := p.trial(planned)
		for _, name := range slices.Sorted(maps.Keys(read.peers)) {
			isIncluded := planned.MayInclude(name)
			for _, owner := range p.requesters(planned) {
				signed := p.peerPlan.inventories[owner]
				isRendered := slices.Contains(signed.Provisional, name) || slices.Contains(signed.Gained, name)
				if (isIncluded || isRendered) && read.readsOf(owner, name) {
					p.giveOwner(owner, planned.UsesOfOwn(owner, []string{name}, trial), read.peerReason[name])
				}
			}
		}
		for _, host := range p.requesters(planned) {
			if settings := planned.SecretSettings(host); len(settings) > 0 {
				p.giveOwner(host, planned.UsesOfOwn(host, settings, trial), reason{task: planned.Tasks[0]})
			}
		}
	}
}

// allReaders is no host's name.
const allReaders = " "

func (p secretPlanner) giveOwner(owner string, uses *needs.Uses, why reason) {
	agents := controlPlanner(p).agentsOf(owner, "")
	// A live control machine renders them too, to answer their lookups.
	if p.control != "" && len(uses.Env) > 0 {
		agents = append(agents, p.control)
	}
	for _, agent := range agents {
		p.secretPlan.of(agent).take(uses, why)
	}
}

// prepareIncluders gives the hosts that may include a file for others what any host needs of that file.
func (p secretPlanner) prepareIncluders() {
	for _, planned := range p.plays {
		for _, file := range planned.IncludedForPeers() {
			for name, v := range file.Named() {
				if !needs.IsSecret(name, v) {
					continue
				}
				key := keyOf(name, v)
				for _, host := range slices.Sorted(maps.Keys(p.secretPlan.byHost)) {
					if need := p.secretPlan.byHost[host].variables[key]; need != nil {
						uses := &needs.Uses{Secrets: []needs.SecretUse{{Name: name, Value: v}}}
						for _, includer := range p.runners(planned) {
							p.giveOwner(includer, uses, reason{need.task, host})
						}
						break
					}
				}
			}
		}
	}
}

// SecretReaders says which enrolled hosts may read which secrets of their peers.
func (b *Builder) SecretReaders() play.SecretReaders { return b.secretPlan.readers }

// IsDelegate reports whether any play may delegate to a host.
func (b *Builder) IsDelegate(host string) bool {
	return slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool { return b.serves(planned, host) })
}

// ReaderName returns the name under which a host is among the SecretReaders.
func (b *Builder) ReaderName(host string) string {
	isAnalysed := func(planned *plannedPlay) bool { return planned.isCandidate[host] || b.serves(planned, host) }
	if b.live && b.grants.AddsHosts && !slices.ContainsFunc(b.plays, isAnalysed) {
		return lateHost
	}
	return host
}

func (p secretPlanner) readers() play.SecretReaders {
	b := p.Builder
	readers := play.SecretReaders{}
	places := map[string]int{}
	for _, host := range slices.Sorted(maps.Keys(b.secretPlan.byHost)) {
		peers := b.secretPlan.byHost[host].peers
		for _, name := range slices.Sorted(maps.Keys(peers)) {
			of := peers[name]
			if slices.ContainsFunc(of, needs.IsPattern) {
				of = nil
			}
			key := fmt.Sprint(name, of)
			if _, isKnown := places[key]; !isKnown {
				places[key] = len(readers[name])
				readers[name] = append(readers[name], play.SecretRead{Of: of})
			}
			read := &readers[name][places[key]]
			read.By = append(read.By, host)
		}
	}
	return readers
}
