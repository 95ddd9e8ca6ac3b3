package executor

import (
	"krikri/agent/vars"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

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
		if _, err := e.askAside(&gate.Request{Question: &gate.ReadPeer{Host: name}}); err != nil {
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
