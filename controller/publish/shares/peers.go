package shares

import (
	"context"
	"maps"
	"slices"
	"sync"

	"krikri/controller/publish/needs"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A peerPlan says what hosts can read of each other. Of each shared inventory variable, one of
// three parties renders the template:
//
//   - The publisher does if the value rests on the inventory alone. Nobody waits for such a value.
//   - The reader does if it only combines other variables, which are then shared too. That
//     works with the last facts of a host that is not running.
//   - The owner does in any other case, as when it reads a secret or a template file. But if
//     other hosts set what it reads with delegate_facts, or it needs a live control machine,
//     the owner may not be running in time, so the reader does.
type peerPlan struct {
	// inventories holds what the release tells of each host.
	inventories map[string]play.Inventory
	// readers holds, by variable, the patterns of the hosts of which it is read by name.
	readers map[string][]string
	// variables holds what is known of those that the publisher could not render on every host.
	variables map[string]*sharedVariable
	// templates is that of play.Fleet.
	templates []*value.Dict
	// ties holds those of all tasks together.
	ties play.Ties
}

// A sharedVariable is what a variable's templates do, on any host.
type sharedVariable struct {
	// isProvisional is set if an owner renders it.
	isProvisional bool
	// reads names the variables that a reader needs to render it.
	reads map[string]bool
	// files lists the plain files that it needs for that.
	files []string
	// asksControl is set if a reader that renders it asks a live control machine.
	asksControl bool
}

// maxPeerPatterns is how many hosts a variable can be read of by name, before it counts as read of all.
const maxPeerPatterns = 256

// A peerPlanner fills in a builder's peerPlan and its sharing.
type peerPlanner struct{ *Builder }

func (p peerPlanner) plan(ctx context.Context) error {
	plan := &p.peerPlan
	*plan = peerPlan{inventories: map[string]play.Inventory{}, readers: map[string][]string{}, variables: map[string]*sharedVariable{}}
	hosts, err := p.newPeerHosts()
	if err != nil {
		return err
	}
	// What is read of peers can read more of them, so this goes on until nothing is added.
	followed := map[string]bool{}
	for isFirst := true; p.takeReads(hosts) || isFirst; isFirst = false {
		if err := p.renderAll(ctx, hosts); err != nil {
			return err
		}
		p.prepareOwners(followed)
		p.readForIncluded(hosts)
	}
	for _, host := range hosts {
		if inventory := host.inventory(); inventory.Vars.Len()+len(inventory.Gained) > 0 {
			plan.inventories[host.name] = inventory
		}
	}
	for _, planned := range p.plays {
		plan.templates = append(plan.templates, planned.TemplatesForPeers()...)
		for _, task := range planned.Tasks {
			if p.readsThrough(task, func(name string) bool { return plan.variables[name] != nil && plan.variables[name].asksControl }) {
				task.TurnToControl()
			}
		}
	}
	return nil
}

// takeReads adds what tasks and shared variables read to the sharing, and reports whether that is more than before.
func (p peerPlanner) takeReads(hosts []*peerHost) (isMore bool) {
	take := func(read needs.PeerRead) {
		if read.Name == "" {
			isMore = isMore || !p.sharing.Computed
			p.sharing.Computed = true
			return
		}
		known := p.peerPlan.readers[read.Name]
		for _, pattern := range read.Hosts {
			if !slices.Contains(known, pattern) && !slices.Contains(known, needs.AnyPeer) {
				known = append(known, pattern)
				isMore = true
			}
			if len(known) > maxPeerPatterns {
				known = []string{needs.AnyPeer}
			}
		}
		p.peerPlan.readers[read.Name] = known
	}
	for _, planned := range p.plays {
		for _, task := range planned.Tasks {
			for _, read := range task.PeerReads {
				take(read)
			}
		}
	}
	for _, host := range hosts {
		for _, read := range host.reads {
			take(read)
		}
		host.reads = nil
	}
	p.sharing.Names = slices.Sorted(maps.Keys(p.peerPlan.readers))
	return isMore
}

// renderAll brings the hosts up to date with the sharing, several at a time.
func (p peerPlanner) renderAll(ctx context.Context, hosts []*peerHost) error {
	queue := make(chan *peerHost)
	shared := &sync.Mutex{}
	var workers sync.WaitGroup
	for range min(parallelQueries, len(hosts)) {
		workers.Go(func() {
			r := newPeerRenderer(ctx, p.Builder, shared)
			defer r.close()
			for host := range queue {
				r.renderHost(host)
			}
		})
	}
	for _, host := range hosts {
		queue <- host
	}
	close(queue)
	workers.Wait()
	for _, host := range hosts {
		if host.refusal != nil {
			return host.refusal
		}
	}
	return context.Cause(ctx)
}

// prepareOwners gives the hosts of each play what they need to render variables for their
// peers. followed holds the names for which that has been done.
func (p peerPlanner) prepareOwners(followed map[string]bool) {
	var names []string
	for name, variable := range p.peerPlan.variables {
		if variable.isProvisional {
			names = append(names, name)
		}
	}
	for _, planned := range p.plays {
		for _, name := range planned.IncludedTemplates() {
			if slices.Contains(p.sharing.Names, name) {
				names = append(names, name)
			}
		}
	}
	names = slices.DeleteFunc(sortedSet(names), func(name string) bool { return followed[name] })
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		followed[name] = true
	}
	for _, planned := range p.plays {
		planned.RenderForPeers(names)
	}
}

// readForIncluded shares the plain variables of each shared template that one host includes for
// others. Its reader must render it for a peer that has left the play.
func (p peerPlanner) readForIncluded(hosts []*peerHost) {
	var reads []string
	for _, planned := range p.plays {
		for _, file := range planned.TemplatesForPeers() {
			for name := range file.Named() {
				if slices.Contains(p.sharing.Names, name) {
					reads = append(reads, needs.Closure([]string{name}, file)[1:]...)
				}
			}
		}
	}
	for _, name := range sortedSet(reads) {
		isPlain := magic.Find(name) == nil || name == "ansible_facts"
		for _, host := range hosts {
			isPlain = isPlain && !readsSecret(needs.Closure([]string{name}, host.folders[0].written), host.folders[0].written)
		}
		if isPlain && len(hosts) > 0 {
			hosts[0].reads = append(hosts[0].reads, needs.PeerRead{Name: name, Hosts: []string{needs.AnyPeer}})
		}
	}
}

// readsSecret reports whether any of some variables holds a secret.
func readsSecret(names []string, variables *value.Dict) bool {
	return slices.ContainsFunc(names, func(name string) bool { return value.HasSecret(get(variables, name)) })
}

// readsThrough reports whether a task can come to a peer's variable for which match holds,
// directly or through the templates that it renders for that peer. match is given "" for any.
func (p peerPlanner) readsThrough(task *needs.ReachedTask, match func(name string) bool) bool {
	seen := map[string]bool{}
	var reaches func(name string) bool
	reaches = func(name string) bool {
		if seen[name] {
			return false
		}
		seen[name] = true
		if match(name) {
			return true
		}
		variable := p.peerPlan.variables[name]
		return variable != nil && slices.ContainsFunc(slices.Collect(maps.Keys(variable.reads)), reaches)
	}
	return slices.ContainsFunc(task.PeerReads, func(read needs.PeerRead) bool { return reaches(read.Name) })
}

// readsValues reports whether a task can read what another host learns or sets as it runs.
func (p peerPlanner) readsValues(task *needs.ReachedTask) bool {
	return p.readsThrough(task, func(name string) bool {
		if magic.Find(name) != nil {
			return name == "ansible_facts"
		}
		variable := p.peerPlan.variables[name]
		return name == "" || p.grants.MayChange(name) || (variable != nil && variable.isProvisional)
	})
}

// isUsed reports whether an agent must know how peers share their values, or would be wrong.
func (p *peerPlan) isUsed() bool {
	isProvisional := func(variable *sharedVariable) bool { return variable.isProvisional }
	return p.ties != 0 || len(p.templates) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(p.variables)), isProvisional)
}
