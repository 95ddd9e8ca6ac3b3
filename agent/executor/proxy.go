package executor

import (
	"cmp"
	"context"

	"krikri/agent/actions"
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// proxyScope is a scope of a play that is open with another host's variables. It
// implements delegation.Scope.
type proxyScope struct {
	run       *run
	variables *playVariables
	host      vars.Host
	scope     *scope
}

func (s proxyScope) Enter(task *play.Task, role *play.RoleUse, item *value.Dict) delegation.Scope {
	s.scope = s.variables.scopes.enter(s.scope, task, role, item)
	return s
}

func (s proxyScope) Export(role *play.RoleUse) { s.variables.export(role) }

func (s proxyScope) MaySelect(task *play.Task) bool {
	if value.HasTemplate(value.NewList(s.scope.gathered(task, play.Tags)...)) {
		return true
	}
	selected, _ := s.variables.selects(task, s.scope)
	return selected
}

func (s proxyScope) Evaluate(task *play.Task) delegation.Task {
	step := &step{task: task, scope: s.scope, forRequester: true}
	return proxyTask{newAttempt(s.run, step, newEvaluation(s.variables, s.run.out, s.host, task, s.scope))}
}

// proxyTask is an attempt at a task with another host's variables. It implements delegation.Task.
type proxyTask struct{ attempt *attempt }

func (t proxyTask) Watch(read func(name string)) {
	variables := t.attempt.eval.vars
	variables.Magic = watchedSource{Source: variables.Magic, read: read}
}

// watchedSource tells of each name that is looked up. As a scope's Magic, it sees all
// but the loop variables.
type watchedSource struct {
	vars.Source
	read func(name string)
}

func (w watchedSource) Lookup(name string) (value.Value, bool) {
	w.read(name)
	return w.Source.Lookup(name)
}

func (t proxyTask) Draws() *gate.Draws { return &t.attempt.eval.draws }

func (t proxyTask) WhenHolds() bool {
	skip, err := t.attempt.eval.checkWhen()
	return skip == nil && err == nil
}

func (t proxyTask) LoopControl() (delegation.LoopControl, error) {
	return renderLoopControl(t.attempt.eval)
}

func (t proxyTask) LoopItems() (items []value.Value, secret bool) {
	eval := t.attempt.eval
	list, _ := renderLoopList(eval)
	return play.AsList(list), eval.secretItems
}

func (t proxyTask) AtItem(item *value.Dict, earlier *gate.Values) delegation.Task {
	return proxyTask{t.attempt.atItem(item, t.attempt.run.hosts.asVariables(earlier))}
}

func (t proxyTask) Included() (play.Parent, bool) {
	eval := t.attempt.eval
	*eval.templates.Chance() = eval.draws.Task.For("include")
	r, err := renderInclude(eval)
	if err != nil {
		return play.Parent{}, false
	}
	in := &r.Inclusions[0]
	err = newIncludeLoader(t.attempt.run).load(eval.task, in)
	return play.Parent{Task: eval.task, Unit: in.Unit, Role: in.Role}, err == nil
}

func (t proxyTask) DelegateTo() (string, error) {
	link := &t.attempt.action.link
	err := link.findTarget(t.attempt.eval)
	return link.target, err
}

func (t proxyTask) HasLocalConnection() bool {
	eval := t.attempt.eval
	link := t.attempt.action.link
	if link.target == "" || link.target == eval.host.Name {
		return link.connect(eval) == nil && link.local
	}
	if link.route(eval, t.attempt.run.fleet) != nil || !link.onControl {
		return false
	}
	t.attempt.action.link = link
	return true
}

func (t proxyTask) ExploreShared() {
	hosts, host := t.attempt.run.hosts, t.attempt.eval.host
	for _, name := range hosts.renderedForPeers(host) {
		// Only the queries count.
		_, _, _ = hosts.engine.Context(hosts.of(host)).Var(name)
	}
}

func (t proxyTask) ExploreOutside() { exploreOutside(t.attempt.eval) }

func (t proxyTask) ExploreInside(ctx context.Context) actions.Explored {
	explored := t.attempt.exploreAction(ctx)
	exploreJudgement(t.attempt.eval)
	return explored
}

func (t proxyTask) RunOn(identity string) {
	t.attempt.action.link.runOn(t.attempt.eval, t.attempt.run.hosts.own(identity))
}

func (t proxyTask) Run(ctx context.Context) (*module.Result, error) {
	a := t.attempt
	if err := a.eval.resolveModule(a.run.templates.library); err != nil {
		return nil, err
	}
	err := a.action.prepare()
	if stopped := a.run.now.takeStopped(); stopped != nil || err != nil {
		return nil, cmp.Or(stopped, err)
	}
	seconds, err := a.eval.number(play.Timeout, 0)
	if err != nil {
		return nil, err
	}
	ctx, cancel := withTimeout(ctx, seconds)
	defer cancel()
	answer, err := a.action.runHere(ctx)
	if answer != nil {
		answer.Warnings = append(answer.Warnings, a.action.warnings...)
	}
	return answer, err
}

func (t proxyTask) OnControlMachine() (*actions.Task, error) {
	a := t.attempt
	args, err := a.eval.args()
	if err != nil {
		return nil, err
	}
	a.action.link.local = true
	return a.action.newTask(module.Call{Module: a.eval.module, Args: a.action.argsInCopy(args, false)}), nil
}

func (t proxyTask) NoteSecrets(served *gate.DelegationResult) {
	secretKeeper{&t.attempt.action}.tellRequester(served)
}
