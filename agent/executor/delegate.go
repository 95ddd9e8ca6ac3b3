package executor

import (
	"context"
	"errors"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/diag"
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
func resultOf(served *gate.Served) (*module.Result, error) {
	answer := served.Result
	if answer == nil {
		return nil, errors.New("the delegate gave no result")
	}
	answer.Fields, answer.Invocation = value.DictAsData(answer.Fields), value.DictAsData(answer.Invocation)
	return answer, nil
}

func (a *attempt) askDelegate(ctx context.Context, to string, transfer *gate.Transfer) (*gate.Served, error) {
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
	request := &gate.Delegation{To: to, Play: e.play.Index, Task: a.task.ID, Way: way, Item: a.item, Transfer: transfer,
		Values: a.lent(), View: &gate.View{All: view.All, Batch: view.Batch, Out: view.Out}, AsLocalhost: e.play.As != e.Host}
	reply, err := e.ask(ctx, &gate.Request{Delegate: request})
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

// lent returns the facts and results that a delegated task can read.
func (a *attempt) lent() *gate.Values {
	if a.e.Temporary {
		return a.host.values
	}
	lent := a.host.values.Shared(play.Sharing{Names: a.task.Reads})
	lent.Included = a.e.rendered(a.host.name, lent.Included)
	return lent
}

// serve runs a task that another host delegated here. The text of the task and
// that host's inventory variables come from this host's own release.
func (e *Executor) serve(ctx context.Context, d *gate.Delegation) *gate.Served {
	mine, view, stopped := e.play, e.fleet.View, e.stopped
	defer func() { e.play, e.fleet.View, e.stopped = mine, view, stopped }()
	served := &gate.Served{ID: d.ID}
	a, err := e.guest(d)
	if err == nil {
		if d.Transfer != nil {
			served.Transfer, served.Result, err = a.serveTransfer(ctx, d)
		} else {
			served.Result, err = a.serveTask(ctx)
		}
		served.Secret = a.secret()
	}
	var lost *unreachableError
	if errors.As(err, &lost) {
		served.Unreachable = strings.TrimPrefix(lost.reason, "Task failed: ")
	} else {
		served.Err = diag.From(err)
	}
	return served
}

// guest rebuilds the requester's attempt.
func (e *Executor) guest(d *gate.Delegation) (*attempt, error) {
	refuse := func(why string) error {
		return diag.Errorf(diag.Pos{}, "%s refuses the task that %s delegated: %s", e.Host, d.From, why)
	}
	p := e.Plays[d.Play]
	if p == nil {
		return nil, refuse("the release gives it no task of that play")
	}
	if d.Units != nil && e.Temporary {
		e.addUnits(p, *d.Units)
	}
	name := d.From
	if d.AsLocalhost && (d.From == e.Fleet.Settings.Localhost || e.Fleet.Settings.Localhost == "") {
		name = play.Localhost
	}
	inventory, welcome := d.Inventory, e.Temporary
	if guests := e.Guests[d.Play]; guests != nil && !e.Temporary {
		inventory, welcome = guests.Hosts[e.inventoryName(name)]
	}
	task := e.task(p, d.Task)
	if task == nil || !welcome {
		return nil, refuse("the release does not let that host delegate it here")
	}
	e.openPlay(p, playProgress{As: e.Host})
	s, err := e.decodeWay(d.Way, task)
	if err != nil {
		return nil, refuse(err.Error())
	}
	if d.View != nil {
		e.fleet.All, e.fleet.Batch, e.fleet.Out = d.View.All, d.View.Batch, d.View.Out
	}
	guest := host{name, e.withChanges(name, inventory), e.settable(d.Values.AsData())}
	a := e.newAttempt(&step{task: task, scope: s}, guest)
	if task.Loop != nil {
		a = a.with(a.loopVariables(d.Item), nil)
	}
	if err := a.findTarget(); err != nil {
		return nil, err
	}
	if d.Transfer == nil && !e.isOwn(a.target) && (!e.isLocalhost(a.target) || e.graph().Localhost(a.target) != e.Host) {
		return nil, refuse("that task is for " + a.target)
	}
	if a.link.host = e.own(e.Host); e.isOwn(a.target) {
		a.link.host, err = e.host(a.target)
	}
	a.connectThrough(a.link.host)
	return a, err
}

// settable drops what no task of the release could have set, so that a host
// cannot replace the author's variables with its own.
func (e *Executor) settable(values *gate.Values) *gate.Values {
	if values == nil {
		return &gate.Values{}
	}
	if e.Temporary {
		return values
	}
	kept := values.Map(play.Sharing{Names: e.Fleet.Settable}.Filter)
	kept.Facts = value.NewDict()
	for name, v := range values.Facts.Named() {
		if strings.HasPrefix(name, "ansible_") && !vars.Restricted(name) {
			kept.Facts.Set(name, v)
		}
	}
	return kept
}

// loopVariables keeps of a requester's variables those that the task's loop sets.
func (a *attempt) loopVariables(item *value.Dict) *value.Dict {
	names := []string{"ansible_loop_var", "ansible_index_var", "ansible_loop"}
	if lc, err := a.loopControl(); err == nil {
		names = append(names, value.Text(lc.name), value.Text(lc.index))
	}
	return play.Sharing{Names: names}.Filter(value.DictAsData(item))
}

func (a *attempt) serveTask(ctx context.Context) (*module.Result, error) {
	if err := a.resolveModule(); err != nil {
		return nil, err
	}
	if err := a.prepare(); err != nil {
		return nil, err
	}
	ctx, cancel, _, err := a.bounded(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	answer, err := a.act(ctx)
	if answer != nil {
		answer.Warnings = append(answer.Warnings, a.warnings...)
	}
	return answer, err
}
