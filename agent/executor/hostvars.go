package executor

import (
	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// hostVariables gives the variables that a host has outside any task, as hostvars shows them.
type hostVariables struct {
	release *job.Release
	view    *peers.View
	peers   peers.Hosts
	now     *current
	values  *valueStore
	engine  *jinja.Engine
	trace   Trace
	// shownPaths gives the paths by which playbooks know the project.
	shownPaths magic.Paths

	// kept holds what earlier runs have left for the pending handler that is under way, or is nil.
	kept *gate.Values
	once *onceChanges

	// all is the variable hostvars, as it was made for the inventory of allGeneration.
	all           *value.Dict
	allGeneration int
}

// own returns one of the agent's identities.
func (h *hostVariables) own(identity string) vars.Host {
	return vars.Host{Name: identity, Inventory: h.view.Inventory(identity, h.now.play.Dir), Values: h.values.of(identity)}
}

// withKept returns the current identity as a pending handler sees it, and any other host as it is.
func (h *hostVariables) withKept(host vars.Host) vars.Host {
	if h.kept != nil && host.Name == h.now.identity {
		host.Values = withKept(host.Values, h.kept)
	}
	return host
}

// known returns a host whose variables are all here, if a name means one. While a task is
// served that is its requester, for this host's own run is at another moment.
func (h *hostVariables) known(name string) (host vars.Host, isKnown bool) {
	identity, isOwn := h.view.Identity(name)
	actor := h.now.actor
	switch {
	case actor == nil && isOwn:
		return h.withKept(h.own(identity)), true
	case actor == nil:
	case h.view.Canonical(actor.Host.Name) == h.view.Canonical(name):
		return actor.Host, true
	case isOwn && identity == play.Localhost && actor.Localhost != nil:
		host = h.own(identity)
		host.Values = actor.Localhost
		return host, true
	}
	return vars.Host{}, false
}

// generation returns a number that grows whenever the inventory or any facts change.
func (h *hostVariables) generation() int { return h.view.Generation() + h.values.generation }

// newSet returns a set with a host's magic variables, and no other.
func (h *hostVariables) newSet(host vars.Host) *variableSet {
	settings := &h.release.Fleet.Settings
	set := &variableSet{hosts: h, host: host}
	set.magic = magic.Variables{
		Settings:    settings,
		Inventory:   h.view,
		Paths:       h.shownPaths,
		PlaybookDir: h.now.play.Dir,
		Host:        host.Name,
		HostVars:    host.Inventory,
		Run:         set,
	}
	set.all.Magic = &set.magic
	set.all.Merge = settings.MergeHashes
	if h.trace != nil {
		set.all.Trace = set.traceRead
	}
	return set
}

// of returns what hostvars shows of a host.
func (h *hostVariables) of(host vars.Host) *vars.Scope {
	all := &h.newSet(host).all
	all.Add(h.release.Fleet.Extra, host.Values.Set, host.Values.Included, h.injected(host.Values.Facts), host.Inventory)
	return all
}

// hostvars returns the variable of that name. A host is read only when its entry is.
func (h *hostVariables) hostvars() *value.Dict {
	if h.all != nil && h.allGeneration == h.view.Generation() {
		return h.all
	}
	h.allGeneration = h.view.Generation()
	h.all = value.NewDict()
	for _, name := range h.view.Graph().Names() {
		h.all.Set(name, h.entry(name))
	}
	h.all.Unlisted = value.NewDict()
	for _, name := range []string{play.Localhost, "127.0.0.1", "::1"} {
		h.all.Unlisted.Set(name, h.entry(h.view.Canonical(name)))
	}
	return h.all
}

func (h *hostVariables) entry(name string) value.Deferred {
	return func() value.Value {
		shared := &peerScope{hosts: h, name: name}
		host, isKnown := h.known(name)
		switch actor := h.now.actor; {
		case !isKnown:
			return jinja.Foreign(shared)
		case host.Name == play.Localhost && h.now.identity != play.Localhost:
			host.Inventory = h.view.WithLocalhostsAnswers(host.Inventory, h.now.play.Dir)
		case actor != nil && host.Name == actor.Host.Name && h.release.Fleet.Sharing.Any():
			return jinja.Foreign(requesterScope{actor: actor, brought: h.of(host), shared: shared})
		}
		return jinja.Foreign(h.of(host))
	}
}

// injected returns the facts that are also variables.
func (h *hostVariables) injected(facts *value.Dict) *value.Dict {
	if !h.release.Fleet.Settings.NamespacedFacts {
		return facts
	}
	if local, ok := facts.Get("ansible_local"); ok {
		return value.NewDict().Set("ansible_local", local)
	}
	return nil
}

// asVariables returns values as one layer of variables.
func (h *hostVariables) asVariables(values *gate.Values) *value.Dict {
	return value.NewDict().Update(h.injected(values.Facts)).Update(values.Included).Update(values.Set)
}

// renderForAnother renders each stored variable of a host in a context of its own. One that
// cannot be rendered fails where it is read.
func renderForAnother(identity string, stored *value.Dict, newContext func() *jinja.Context) *value.Dict {
	if !value.HasTemplate(stored) {
		return stored
	}
	rendered := value.NewDict()
	for name, written := range stored.Named() {
		rendered.Set(name, newContext().AsData(written, name, identity))
	}
	return rendered
}
