package executor

import (
	"context"
	"slices"

	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/hosts"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// fleetView is what the run knows of other hosts.
type fleetView struct {
	gate.View
	graph   *hosts.Graph
	members map[string][]string // of each pool
	peers   gate.Peers

	// The rest is derived. generation counts the changes to facts and inventory.
	generation       int
	settled          *hosts.Graph // graph with its pools and changes
	groups, hostvars *value.Dict
	facts            *value.Dict // the host's own, as ansible_facts
	inventories      map[[2]string]*value.Dict
}

// enter sets the play's hosts for a standing run, until a gate says more.
func (f *fleetView) enter(all []string, self string, asLocalhost bool) {
	if asLocalhost {
		all = []string{play.Localhost}
	} else if len(all) == 0 {
		all = []string{self}
	}
	f.All, f.Batch, f.Out = all, all, nil
}

func (f *fleetView) changed() {
	f.generation++
	f.settled, f.groups, f.hostvars, f.inventories = nil, nil, nil, nil
}

func (e *Executor) report() *gate.Report {
	if e.news.Report == nil {
		e.news.Report = &gate.Report{}
	}
	return e.news.Report
}

// ask puts a request to the controller, with all news since the last one, and
// serves delegations until the answer comes.
func (e *Executor) ask(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	if p := e.play; p != nil {
		request.Play, request.At = p.Index, p.position()
	}
	if e.Live {
		request.Stats = new(*e.stats())
	}
	news := e.news
	e.news = gate.Request{}
	request.Report, request.Values = news.Report, news.Values
	for identity, change := range news.Values {
		request.Values[identity] = e.shareable(identity, change)
	}
	for {
		reply, err := e.Gates.Ask(ctx, request)
		if err != nil {
			return nil, err
		}
		e.absorb(reply)
		switch {
		case reply.Serve != nil:
			request.Report, request.Values, request.Served = nil, nil, e.serve(ctx, reply.Serve)
		case reply.Verdict == gate.Hold:
			return nil, &Held{Reason: reply.Reason}
		case reply.Verdict == gate.Done:
			return nil, errDone
		default:
			return reply, nil
		}
	}
}

// askAside is ask for a template, which can only fail. The step ends with the error.
func (e *Executor) askAside(request *gate.Request) (*gate.Reply, error) {
	if e.stopped != nil {
		return nil, e.stopped
	}
	reply, err := e.ask(e.ctx, request)
	e.stopped = err
	return reply, err
}

// received returns values that came from another host. Only temporary agents,
// which share one machine and one project, trust each other's text.
func (e *Executor) received(values *gate.Values) *gate.Values {
	if values == nil {
		return &gate.Values{}
	}
	if e.Temporary {
		return values
	}
	return values.AsData()
}

// given returns what another host's task has set on this one, as far as the
// release has a task that can. The play command does that for a temporary agent.
func (e *Executor) given(values *gate.Values) *gate.Values {
	if e.Temporary {
		return values
	}
	kept, refused := values.Within(e.Fleet.Grants.Given)
	for _, name := range refused {
		e.warn(gate.NotGranted(name))
	}
	return kept
}

func (e *Executor) absorb(reply *gate.Reply) {
	f := &e.fleet
	for _, order := range reply.Orders {
		if order.Values != nil {
			e.store(e.identity(), e.given(order.Values))
		}
		if order.ClearErrors {
			e.clearErrors()
		}
	}
	if view := reply.View; view != nil {
		if view.All != nil {
			f.All, f.Batch = view.All, view.All
		}
		if view.Batch != nil {
			f.Batch = view.Batch
		}
		if view.All != nil || view.Out != nil {
			f.Out = view.Out
		}
		if view.Graph != nil {
			f.graph = view.Graph
			f.changed()
		}
		if view.Inventory != nil && e.Temporary {
			f.Inventory = view.Inventory
			f.changed()
		}
	}
	if reply.Members != nil {
		f.members = reply.Members
		f.changed()
	}
	for _, change := range reply.Changes {
		if change, ok := change.Within(e.Fleet.Grants); ok && !slices.ContainsFunc(e.Changes, change.Equal) {
			e.Changes = append(e.Changes, change)
			f.changed()
		}
	}
	for name, peer := range reply.Peers {
		if f.peers == nil {
			f.peers = gate.Peers{}
		}
		if peer.Values = e.received(peer.Values); !e.Temporary {
			peer.Inventory = nil
		}
		f.peers[name] = peer
	}
}

// shareable returns the part of an identity's values that peers may read. They
// take it as data, so what include_vars left unrendered is rendered here.
func (e *Executor) shareable(identity string, values *gate.Values) *gate.Values {
	if e.Temporary {
		return values
	}
	shared := values.Shared(e.Fleet.Sharing)
	shared.Included = e.rendered(identity, shared.Included)
	return shared
}

// rendered returns stored values as the identity's hostvars show them.
func (e *Executor) rendered(identity string, stored *value.Dict) *value.Dict {
	if e.play == nil || !value.HasTemplate(stored) {
		return stored
	}
	out := value.NewDict()
	for name, v := range stored.Named() {
		c := e.engine.Context(e.hostVariables(e.own(identity)))
		v, err := c.Resolve(v)
		if err != nil {
			v = value.Unavailable{Err: diag.Errorf(diag.Pos{}, "cannot read %q of %s: it cannot be rendered there", name, identity)}
		} else if c.Secret() {
			v = value.MarkSecret(v)
		}
		out.Set(name, v)
	}
	return out
}

// graph returns the inventory's hosts and groups as they are now.
func (e *Executor) graph() *hosts.Graph {
	f := &e.fleet
	if f.settled != nil {
		return f.settled
	}
	f.settled = f.graph
	if len(e.Changes) == 0 && len(e.Fleet.Pools) == 0 && (f.graph.Has(e.Host) || e.Live || hosts.IsLocalhost(e.Host)) {
		return f.settled
	}
	f.settled = f.graph.Replace(e.poolMembers())
	f.settled.AddHost(e.Host)
	for _, change := range e.Changes {
		change.ApplyTo(f.settled)
	}
	return f.settled
}

// poolMembers returns the live members of each pool, this host among them.
func (e *Executor) poolMembers() map[string][]string {
	members := map[string][]string{}
	for _, pool := range e.Fleet.Pools {
		members[pool] = e.fleet.members[pool]
		if pool == e.Pool && !slices.Contains(members[pool], e.Host) {
			members[pool] = append(slices.Clip(members[pool]), e.Host)
		}
	}
	return members
}

// playHosts returns names, with each pool's members in its place, less those that are out.
func (e *Executor) playHosts(names, out []string) []string {
	members := e.poolMembers()
	var list []string
	for _, name := range names {
		if pool, isPool := members[name]; isPool {
			list = append(list, pool...)
		} else if !slices.Contains(out, name) {
			list = append(list, name)
		}
	}
	return list
}

// inPlay reports whether the host is now among those that a play's pattern selects.
func (e *Executor) inPlay(index int) bool {
	names, _, _ := e.graph().Match(e.Fleet.Plays[index].Pattern)
	e.fleet.All, e.fleet.Batch = names, names
	return slices.Contains(names, e.Host)
}

func (e *Executor) groups() *value.Dict {
	if e.fleet.groups == nil {
		e.fleet.groups = e.graph().Groups()
	}
	return e.fleet.groups
}

// inventory returns the inventory variables of one of the agent's identities.
func (e *Executor) inventory(identity string) *value.Dict {
	f, key := &e.fleet, [2]string{identity, e.play.Dir}
	if known, ok := f.inventories[key]; ok {
		return known
	}
	signed := e.Share.Identities[e.inventoryName(identity)].For(e.play.Dir)
	if identity != e.Host {
		f.remember(key, signed)
	} else if e.Temporary {
		f.remember(key, f.Inventory)
	} else {
		f.remember(key, e.withChanges(identity, signed))
	}
	return f.inventories[key]
}

// inventoryName returns the pool that a host is a member of, or else its own name.
func (e *Executor) inventoryName(host string) string {
	for pool, members := range e.poolMembers() {
		if slices.Contains(members, host) {
			return pool
		}
	}
	return host
}

func (f *fleetView) remember(key [2]string, inventory *value.Dict) {
	if f.inventories == nil {
		f.inventories = map[[2]string]*value.Dict{}
	}
	f.inventories[key] = inventory
}

// withChanges adds what add_host and group_by have given a host to its variables.
func (e *Executor) withChanges(name string, inventory *value.Dict) *value.Dict {
	merge := e.Fleet.Settings.MergeHashes
	if name == e.Host {
		for _, group := range e.graph().GroupNames(name) {
			inventory = vars.Combine(merge, inventory, e.Share.GroupVars[group])
		}
	}
	for _, change := range e.Changes {
		if change.Host == name {
			inventory = vars.Combine(merge, inventory, change.Vars)
		}
	}
	return inventory
}

func (e *Executor) hostvars() *value.Dict {
	f := &e.fleet
	if f.hostvars != nil {
		return f.hostvars
	}
	entry := func(name string) value.Value {
		return value.Deferred(func() value.Value {
			h, err := e.host(name)
			if err != nil {
				return value.Unavailable{Err: diag.From(err)}
			}
			return jinja.Foreign(e.hostVariables(h))
		})
	}
	f.hostvars = value.NewDict()
	for _, name := range e.graph().Names() {
		f.hostvars.Set(name, entry(name))
	}
	f.hostvars.Unlisted = value.NewDict()
	for _, name := range []string{play.Localhost, "127.0.0.1", "::1"} {
		f.hostvars.Unlisted.Set(name, entry(e.graph().Localhost(name)))
	}
	return f.hostvars
}

// isOwn reports whether name is one of the agent's identities.
func (e *Executor) isOwn(name string) bool {
	stands := e.Fleet.Settings.Localhost
	return name == e.Host || (e.isLocalhost(name) && !e.Live && (stands == "" || stands == e.Host))
}

// isLocalhost reports whether name means the control machine.
func (e *Executor) isLocalhost(name string) bool { return hosts.IsLocalhost(name) }

// host returns a host's share of the variables, waiting for a peer if need be.
func (e *Executor) host(name string) (host, error) {
	if name == e.Host {
		return e.own(name), nil
	}
	if e.isOwn(name) {
		return e.own(play.Localhost), nil
	}
	peer, err := e.peer(name)
	if err != nil {
		return host{}, err
	}
	peer.Values.Apply(e.Given[name])
	signed := e.Fleet.Peers[e.inventoryName(name)]
	return host{name, e.withChanges(name, vars.Combine(false, signed.For(e.play.Dir), peer.Inventory)), peer.Values}, nil
}

func (e *Executor) peer(name string) (*gate.Peer, error) {
	if e.fleet.peers[name] == nil && (e.Live || e.Fleet.Settings.Gated) {
		if _, err := e.askAside(&gate.Request{Peer: name}); err != nil {
			return nil, err
		}
	}
	if peer := e.fleet.peers[name]; peer != nil {
		return peer, nil
	}
	return &gate.Peer{Values: &gate.Values{}}, nil
}

// forgetPeers makes the next task read afresh the peers that may have moved on.
func (e *Executor) forgetPeers() {
	for name, peer := range e.fleet.peers {
		if !peer.Final {
			delete(e.fleet.peers, name)
		}
	}
}
