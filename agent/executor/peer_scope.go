package executor

import (
	"slices"

	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// A peerScope is what hostvars shows of another host. It asks for that host's values, and
// so waits for them, only when a variable is read that a task can change.
type peerScope struct {
	hosts *hostVariables
	name  string
	// published has the variables of the release alone, and whole those of the host's run
	// too. Each is nil until it is needed.
	published, whole *vars.Scope
	// err says why the host's values cannot be had, if they cannot.
	err *diag.Error
}

// Lookup implements jinja.Scope.
func (s *peerScope) Lookup(name string) (value.Value, bool) {
	view := s.hosts.view
	dir := s.hosts.now.play.Dir
	isMagic := magic.Find(name) != nil
	isAnswered := isMagic || jinja.IsGlobal(name) || s.hosts.release.Fleet.Extra.Has(name)
	if !isAnswered {
		if err := view.CheckShared(s.name, name); err != nil {
			return value.Unavailable{Err: err}, true
		}
	}
	if result := s.onceResult(name); result != nil {
		return result, true
	}
	if s.hosts.release.Fleet.Extra.Has(name) && view.KnowsPeers() {
		return s.extra(name), true
	}
	if view.MayChange(s.name, name) {
		if scope := s.read(); scope != nil {
			return scope.Lookup(name)
		}
		return value.Unavailable{Err: s.err}, true
	}
	if s.published == nil {
		s.published = s.hosts.of(view.Published(s.name, dir))
	}
	return s.published.Lookup(name)
}

// onceResult returns the result of a run_once task of this host's batch, or nil if a name means none.
// All hosts of the batch have one result, and only this host's own tells whether it has seen the change.
func (s *peerScope) onceResult(name string) value.Value {
	h := s.hosts
	shown, isShown := h.once.shown[name]
	if !isShown || h.now.actor != nil || shown.play != h.now.play.Index || shown.result != get(h.values.of(h.now.identity).Set, name) {
		return nil
	}
	if !slices.Contains(h.view.PlayHosts(magic.ActiveBatch), s.name) {
		return nil
	}
	return shown.result
}

// extra returns an extra variable, which no task can change, as the host has it.
func (s *peerScope) extra(name string) value.Value {
	view := s.hosts.view
	dir := s.hosts.now.play.Dir
	host := view.Published(s.name, dir)
	if slices.Contains(view.Provisional(s.name), name) {
		var err error
		if host, err = s.hosts.peers.Peer(s.name, dir); err != nil {
			return value.Unavailable{Err: diag.From(err)}
		}
	}
	var layers vars.Scope
	layers.Add(host.Values.Included, host.Inventory, s.hosts.release.Fleet.Extra)
	v, _ := layers.Lookup(name)
	return v
}

// Names implements jinja.Scope. After an error, which ends the task, it lists none.
func (s *peerScope) Names() []string {
	if scope := s.read(); scope != nil {
		return scope.Names()
	}
	return nil
}

func (s *peerScope) read() *vars.Scope {
	if s.whole != nil || s.err != nil {
		return s.whole
	}
	host, err := s.hosts.peers.Peer(s.name, s.hosts.now.play.Dir)
	if err != nil {
		s.err = diag.From(err)
		return nil
	}
	s.whole = s.hosts.of(host)
	return s.whole
}

// A requesterScope is what hostvars shows a delegate of its requester. That has brought what
// the task names. Where a play computes names, the rest is among what all hosts share.
type requesterScope struct {
	actor   *delegation.Actor
	brought jinja.Scope
	shared  *peerScope
}

// Lookup implements jinja.Scope.
func (s requesterScope) Lookup(name string) (value.Value, bool) {
	sharing := s.shared.hosts.release.Fleet.Sharing
	values := s.actor.Host.Values
	// An included template is brought as the task renders it, and hostvars renders it with less.
	isRenderedApart := values.Included.Has(name) && !values.Set.Has(name) && sharing.Has(name) && s.shared.hosts.view.KnowsPeers()
	if isRenderedApart || (sharing.Computed && !slices.Contains(s.actor.Reads, name)) {
		return s.shared.Lookup(name)
	}
	return s.brought.Lookup(name)
}

// Names implements jinja.Scope.
func (s requesterScope) Names() []string {
	if s.shared.hosts.release.Fleet.Sharing.Computed {
		return s.shared.Names()
	}
	return s.brought.Names()
}
