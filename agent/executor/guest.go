package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// serve runs a task that another host delegated here.
func (e *Executor) serve(ctx context.Context, d *gate.Delegation) *gate.DelegationResult {
	mine, view, stopped := e.play, e.fleet.View, e.stopped
	defer func() { e.play, e.fleet.View, e.stopped = mine, view, stopped }()
	served := &gate.DelegationResult{ID: d.ID}
	a, err := e.receive(d)
	if err == nil {
		if d.Transfer != nil {
			served.Transfer, served.Result, err = a.serveTransfer(ctx, d)
		} else {
			served.Result, err = a.serveTask(ctx)
		}
		served.Secret = a.secret()
	}
	if lost, ok := errors.AsType[*unreachableError](err); ok {
		served.Unreachable = strings.TrimPrefix(lost.reason, "Task failed: ")
	} else {
		served.Err = diag.From(err)
	}
	return served
}

// A guest is a host that has delegated a task here. The task's text, its loop and
// the guest's inventory variables come from this host's own release. The guest
// brings only facts and results, as data.
type guest struct {
	host
	e       *Executor
	request *gate.Delegation
	// lent is what the guest's tasks can have set. It is nil for a temporary agent
	// that asks another: those share a machine and a user.
	lent *play.Grant
}

func (g *guest) refuse(format string, args ...any) *diag.Error {
	return diag.Errorf(diag.Pos{}, "%s refuses the task that %s delegated: %s", g.e.Host, g.request.From, fmt.Sprintf(format, args...))
}

// receive rebuilds the requester's attempt, if the release leads that host to it.
func (e *Executor) receive(d *gate.Delegation) (*attempt, error) {
	g := &guest{e: e, request: d, lent: &e.Fleet.Grants.Own}
	task, err := g.enter()
	if err != nil {
		return nil, err
	}
	s, err := g.retrace(task)
	if err != nil {
		return nil, err
	}
	a := e.newAttempt(&step{task: task, scope: s}, g.host)
	if task.Loop != nil {
		if a, err = g.atItem(a); err != nil {
			return nil, err
		}
	}
	if g.lent != nil {
		if r, err := a.unmet(); r != nil || err != nil {
			return nil, g.refuse("its when does not hold here").WithHelp(settleFirst)
		}
	}
	if err := a.findTarget(); err != nil {
		return nil, err
	}
	if d.Transfer == nil && !e.isOwn(a.target) && (!e.isLocalhost(a.target) || e.graph().Localhost(a.target) != e.Host) {
		return nil, g.refuse("that task is not delegated to it").WithHelp(settleFirst)
	}
	if a.link.host = e.own(e.Host); e.isOwn(a.target) {
		a.link.host, err = e.host(a.target)
	}
	a.connectThrough(a.link.host)
	return a, err
}

const settleFirst = "A delegate evaluates when, the loop and delegate_to again. If one depends on chance or on a lookup, give it to set_fact first."

// enter opens the guest's play, and returns the task that it asks for.
func (g *guest) enter() (*play.Task, error) {
	e, d := g.e, g.request
	p := e.Plays[d.Play]
	if p == nil {
		return nil, g.refuse("the release gives it no task of that play")
	}
	if g.name = d.From; d.AsLocalhost && !e.Live && (d.From == e.Fleet.Settings.Localhost || e.Fleet.Settings.Localhost == "") {
		g.name = play.Localhost
	}
	welcome := e.Temporary
	if e.Temporary {
		if g.inventory, g.lent = d.Inventory, d.Grant; d.Units != nil {
			e.addUnits(p, *d.Units)
		}
	} else if guests := e.Guests[d.Play]; guests != nil {
		g.inventory, welcome = guests.Hosts[e.inventoryName(g.name)]
	}
	task := e.task(p, d.Task)
	if task == nil || !welcome {
		return nil, g.refuse("the release does not let that host delegate it here")
	}
	e.openPlay(p, playProgress{As: e.Host})
	if view := d.View; view != nil {
		e.fleet.All, e.fleet.Batch, e.fleet.Out = e.known(view.All), e.known(view.Batch), e.known(view.Out)
	}
	var err error
	g.inventory = e.withChanges(g.name, g.inventory)
	g.values, err = g.take(d.Values)
	return task, err
}

// known returns those of names that are hosts of the inventory.
func (e *Executor) known(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !e.graph().Has(name) && !e.isLocalhost(name) && !slices.Contains(e.Fleet.Pools, name)
	})
}

// take returns values that the guest has brought, unless they would replace a
// variable of the author's.
func (g *guest) take(values *gate.Values) (*gate.Values, error) {
	if g.lent == nil {
		return g.e.received(values).AsData(), nil
	}
	kept, refused := values.Within(*g.lent)
	if refused != nil {
		return nil, g.refuse("it brings the variable %q, which no task of the release sets", refused[0])
	}
	return kept, nil
}

// atItem returns the attempt at the item of the task's loop that the guest has come to.
func (g *guest) atItem(a *attempt) (*attempt, error) {
	carried, err := g.take(g.request.LoopValues)
	if err != nil {
		return nil, err
	}
	item, ok := g.ownItem(a, g.request.Item)
	if !ok {
		return nil, g.refuse("its loop does not give that item here").WithHelp(settleFirst)
	}
	return a.with(item, a.layer(carried)), nil
}

// ownItem returns the loop variables, as this host computes them, of the item that
// the guest claims. If the loop has no such item, they are the guest's, as data.
func (g *guest) ownItem(a *attempt, claimed *value.Dict) (variables *value.Dict, found bool) {
	lc, err := a.loopControl()
	if err != nil {
		return nil, false
	}
	names := []string{"ansible_loop_var", "ansible_index_var", "ansible_loop", value.Text(lc.name), value.Text(lc.index)}
	if claimed = (play.Sharing{Names: names}).Filter(value.DictAsData(claimed)); g.lent == nil {
		return claimed, true
	}
	items := a.possibleItems()
	// Paths in a release differ between hosts by the folder that it lies in.
	mine := func(v value.Value) string { return strings.ReplaceAll(value.Repr(v), g.e.Files.Root, "") }
	theirs := func(v value.Value) string { return strings.ReplaceAll(value.Repr(v), g.request.Root, "") }
	wanted, whole := theirs(get(claimed, value.Text(lc.name))), ""
	for i, item := range items {
		if mine(item) != wanted {
			continue
		}
		own := (play.Sharing{Names: names}).Filter(lc.variables(items, i))
		if !found {
			variables, found, whole = own, true, theirs(claimed)
		}
		if mine(own) == whole {
			variables = own
			break
		}
	}
	if !found {
		return claimed, false
	}
	if a.SecretTerms {
		variables = allSecret(variables)
	}
	return variables, true
}

// possibleItems returns all that the task's loop can give.
func (a *attempt) possibleItems() []value.Value {
	if loop := a.task.Loop; strings.HasSuffix(loop.Lookup, "random_choice") {
		choices, _ := a.c.Resolve(loop.Terms.Value)
		return play.AsList(choices)
	}
	if failure := a.terms(); failure != nil {
		return nil
	}
	return play.AsList(a.Terms.Value)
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
