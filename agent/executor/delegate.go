package executor

import (
	"context"
	"errors"
	"slices"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// findTarget renders delegate_to.
func (a *attempt) findTarget() error {
	a.link.host = a.host
	for _, written := range a.e.written(a.task, a.scope, play.DelegateTo) {
		v, err := a.c.Resolve(written)
		switch {
		case err != nil:
			a.target = value.Text(written)
			return err
		case value.IsOmit(v):
			continue
		case value.IsNone(v):
		case !value.Truth(v):
			return errors.New("Empty hostname produced from delegate_to: " + value.Repr(written))
		default:
			a.target = value.Text(v)
		}
		break
	}
	return nil
}

// route decides which agent runs a delegated task.
func (a *attempt) route() (err error) {
	e := a.e
	if a.target == "" || a.link.host.name != a.host.name {
		return nil
	}
	target := a.target
	if e.isLocalhost(target) {
		target = e.graph().Localhost(target)
	}
	switch {
	case target == a.host.name:
	case e.isOwn(target):
		a.link.host, err = e.host(target)
	case e.Temporary:
		if a.link.host, err = e.host(target); err == nil {
			a.link.remote = !a.traits.Inside && !e.fleet.peers[target].Temporary
		}
	default:
		a.link.remote = !a.traits.Inside
		a.link.host = host{target, e.Fleet.Peers[target].For(e.play.Dir), &gate.Values{}}
	}
	if err == nil {
		a.connectThrough(a.link.host)
	}
	return err
}

// connectThrough makes the connection variables that the task's own host lacks
// those of its delegate.
func (a *attempt) connectThrough(delegate host) {
	own, _ := a.vars.Magic.(*magic)
	defaults := *own
	defaults.delegate, _ = a.e.variablesOn(delegate, a.task, a.scope).Magic.(*magic)
	a.vars.Fallback = (*connectionDefaults)(&defaults)
}

// delegateLabel names the delegate, with its address if that says more.
func (a *attempt) delegateLabel() string {
	if a.target == "" || a.link.host.name == a.host.name {
		return a.target
	}
	if address, ok := get(a.link.host.inventory, "ansible_host").(value.String); ok && !address.IsTemplate() && address.Text != a.target {
		return a.target + "(" + address.Text + ")"
	}
	return a.target
}

// delegate has another host's agent run the task.
func (a *attempt) delegate(ctx context.Context) (*module.Result, error) {
	served, err := a.askDelegate(ctx, a.link.host.name, nil)
	if err != nil {
		return nil, err
	}
	answer, err := resultOf(served)
	if a.called = true; err == nil && answer.Failed {
		a.failedModule, a.moduleSaid = answer, get(answer.Fields, "msg")
	}
	return answer, err
}

// resultOf returns a delegate's result, as data.
func resultOf(served *gate.DelegationResult) (*module.Result, error) {
	answer := served.Result
	if answer == nil {
		return nil, errors.New("the delegate gave no result")
	}
	answer.Fields, answer.Invocation = value.DictAsData(answer.Fields), value.DictAsData(answer.Invocation)
	return answer, nil
}

func (a *attempt) askDelegate(ctx context.Context, to string, transfer *gate.Transfer) (*gate.DelegationResult, error) {
	e := a.e
	if !e.Live && !e.Fleet.Settings.Gated {
		return nil, &unreachableError{"Task failed: " + to + " is not among the hosts of this release, so it has no agent to delegate to."}
	}
	if stands := e.Fleet.Settings.Localhost; e.isLocalhost(to) && !e.Live {
		to = stands
	}
	way, err := e.encodeWay(a.scope)
	if err != nil {
		return nil, err
	}
	if transfer == nil {
		if err := (&moduleHost{attempt: a}).WillChange(); err != nil {
			return nil, err
		}
	}
	view := e.fleet.View
	request := &gate.Delegation{To: to, Play: e.play.Index, Task: a.task.ID, Scopes: way, Item: a.item, Transfer: transfer,
		Values: a.lend(a.host.values), LoopValues: a.lend(a.carried()), Root: e.Files.Root,
		View: &gate.View{All: view.All, Batch: view.Batch, Out: view.Out}, AsLocalhost: e.play.As != e.Host}
	reply, err := e.ask(ctx, &gate.Request{Question: request})
	if err != nil {
		e.stopped = err
		return nil, err
	}
	switch served := reply.Served; {
	case served == nil:
		return nil, errors.New("the controller gave no answer from the delegate")
	case served.Unreachable != "":
		return nil, &unreachableError{"Task failed: " + served.Unreachable}
	default:
		if served.Secret {
			a.c.MarkSecret()
		}
		if served.Err != nil {
			return nil, served.Err
		}
		return served, nil
	}
}

// lend returns those of the host's values that a delegate needs, to follow the
// way to the task and to run it.
func (a *attempt) lend(values *gate.Values) *gate.Values {
	if a.e.Temporary {
		return values
	}
	reads := slices.Clone(a.task.Reads)
	for s := a.scope; s != nil; s = s.parent {
		reads = append(reads, s.task.Reads...)
	}
	lent := values.Shared(play.Sharing{Names: reads})
	lent.Included = a.e.rendered(a.host.name, lent.Included)
	return lent
}
