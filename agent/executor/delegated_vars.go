package executor

import (
	"slices"

	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// delegatedVars is the variable in which a delegated task finds its delegate's variables.
const delegatedVars = "ansible_delegated_vars"

// showDelegate gives the task that variable. As in Ansible, it holds what the task would see on
// the delegate, and the templates there are rendered with the task's own variables.
func (e *evaluation) showDelegate(target string) {
	entry := value.Deferred(func() value.Value {
		return jinja.Unrendered(&delegateEntries{eval: e, name: e.play.hosts.view.Canonical(target)})
	})
	shown := value.NewDict().Set(delegatedVars, value.NewDict().Set(target, entry))
	e.vars.Top = append(slices.Clip(e.vars.Top), shown)
}

// delegateEntries holds what a task would see on its delegate.
type delegateEntries struct {
	eval *evaluation
	name string
}

func (d *delegateEntries) Lookup(name string) (value.Value, bool) {
	hosts := d.eval.play.hosts
	if name == magic.Hostname {
		return value.Str(d.eval.host.Name), true
	}
	if _, isKnown := hosts.known(d.name); !isKnown && magic.Find(name) == nil {
		if err := hosts.view.CheckShared(d.name, name); err != nil {
			return value.Unavailable{Err: err}, true
		}
	}
	scope, err := d.scope(hosts.view.MayChange(d.name, name))
	if err != nil {
		return value.Unavailable{Err: diag.From(err)}, true
	}
	return scope.Lookup(name)
}

// Names lists none after an error, which ends the task.
func (d *delegateEntries) Names() []string {
	scope, err := d.scope(true)
	if err != nil {
		return nil
	}
	return scope.Names()
}

func (d *delegateEntries) scope(needsValues bool) (_ *vars.Scope, err error) {
	hosts := d.eval.play.hosts
	dir := d.eval.play.compiled.Dir
	host, isKnown := hosts.known(d.name)
	switch {
	case isKnown:
	case needsValues:
		if host, err = hosts.peers.Peer(d.name, dir); err != nil {
			return nil, err
		}
	default:
		host = hosts.view.Published(d.name, dir)
	}
	return &d.eval.variablesOf(host).all, nil
}
