package delegation

import (
	"context"
	"errors"
	"fmt"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Admission is what a Policy says of a host that may delegate here.
type Admission struct {
	// Name is the inventory host that the requester acts as, and Inventory its variables.
	Name      string
	Inventory *value.Dict
	// Grant bounds the values that it may bring. If it is nil, the requester is trusted.
	Grant *play.Grant
	// Units holds what has been compiled for it since the run began, or is nil.
	Units *play.Units
}

// Names says what the names of hosts mean on this agent.
type Names interface {
	// Identity returns the agent's own identity that a name means, if it means one.
	Identity(name string) (identity string, ok bool)
	// Canonical returns the inventory's name for a host.
	Canonical(name string) string
}

// Delegate is the end of a delegation on the host that runs the task.
type Delegate struct {
	Release  *job.Release
	Policy   Policy
	Names    Names
	Executor Executor
	// Control is the control machine as this host's run sees it.
	Control *control.Machine

	staged stagedFiles
	// included holds, by requester, the variables that its include_vars have read from this
	// machine. A file that a run has made is not in the release, nor in its grants.
	included map[string]*value.Dict
	// serving is nil between delegations.
	serving *serving
}

// Serve runs a task that another host has delegated here, or moves a piece of its file.
func (d *Delegate) Serve(ctx context.Context, request *gate.Delegation) *gate.DelegationResult {
	served := &gate.DelegationResult{ID: request.ID}
	err := d.startServing(request)
	if err == nil {
		err = d.serve(ctx, request, served)
	}
	d.serving = nil
	if unreachable, ok := errors.AsType[*actions.UnreachableError](err); ok {
		served.Unreachable = unreachable.Reason
	} else if err != nil {
		served.Err = diag.From(err)
	}
	return served
}

// Close removes the files of transfers that have not ended.
func (d *Delegate) Close() { d.staged.removeAll() }

func (d *Delegate) serve(ctx context.Context, request *gate.Delegation, served *gate.DelegationResult) error {
	c := &claim{request: request, release: d.Release, executor: d.Executor, included: d.included[request.From]}
	host, err := c.admit(d.Policy)
	if err != nil {
		return err
	}
	if d.Executor.LocalhostFailed() && d.isControlMachine() {
		return c.refuse("a play for localhost has failed there, so what it was to build may be missing or old")
	}
	actor := Actor{Host: host, Reads: c.task.Reads, Quiet: request.Query != nil}
	if request.Localhost != nil {
		if actor.Localhost, err = c.accept(request.Localhost); err != nil {
			return err
		}
	}
	root, leave := d.Executor.ActAs(c.play, actor)
	defer leave()
	if request.Query != nil {
		served.Answers, err = d.answerQuery(ctx, c, root)
		return err
	}
	task, err := c.evaluate(root)
	if err != nil {
		return err
	}
	if err := d.checkTarget(c, task); err != nil {
		return err
	}
	if request.Transfer != nil {
		err = d.transfer(ctx, c, task, served)
		sendsSecret := served.Secret
		task.NoteSecrets(served)
		served.NamesAllSecrets = served.NamesAllSecrets && !sendsSecret && err == nil
		return err
	}
	if d.isControlMachine() {
		// The task's own lookups are made afresh, as they would be with no delegation.
		clear(d.serving.brought)
	}
	served.Result, err = task.Run(ctx)
	served.Transfer = d.serving.fetched
	if _, isUnreachable := errors.AsType[*actions.UnreachableError](err); isUnreachable {
		return err
	}
	served.Err = diag.From(err)
	task.NoteSecrets(served)
	return nil
}

// checkTarget refuses a task that is not for this host, and otherwise has it run on the
// identity that it names. A transfer is for a task that runs elsewhere.
func (d *Delegate) checkTarget(c *claim, task Task) error {
	target, err := task.DelegateTo()
	if err != nil {
		return err
	}
	if c.request.Transfer == nil && d.isControlMachine() && task.HasLocalConnection() {
		return nil
	}
	identity, isOwn := d.Names.Identity(target)
	if !isOwn {
		identity = d.Release.Host
		if c.request.Transfer == nil && d.Names.Canonical(target) != identity {
			return c.refuse("that task is not delegated to it").WithHelp(evaluatedAgain)
		}
	}
	task.RunOn(identity)
	return nil
}

// evaluatedAgain is the help for a refusal that an honest requester can meet.
const evaluatedAgain = "The task is evaluated again there. If a part of it rests on what only this host can see, or the clocks differ, give that to set_fact first."

// A claim is one delegation, while it is checked against this host's own release.
type claim struct {
	request  *gate.Delegation
	release  *job.Release
	executor Executor
	// included is the requester's entry of Delegate.included.
	included *value.Dict

	// These are set by admit. A nil grant means that the requester is trusted.
	play  *play.Play
	task  *play.Task
	grant *play.Grant
}

func (c *claim) refuse(format string, args ...any) *diag.Error {
	if c.request.Query != nil {
		return diag.Errorf(diag.Pos{}, "%s evaluates the task again before it answers, and %s", c.release.Host, fmt.Sprintf(format, args...))
	}
	return diag.Errorf(diag.Pos{}, "%s refuses the task that %s delegated: %s", c.release.Host, c.request.From, fmt.Sprintf(format, args...))
}

func (c *claim) trusted() bool { return c.grant == nil }

// admit finds the task, and returns the requester's variables if it may delegate here.
func (c *claim) admit(policy Policy) (vars.Host, error) {
	c.play = c.release.Plays[c.request.Play]
	if c.play == nil {
		return vars.Host{}, c.refuse("the release gives it no task of that play")
	}
	admission, admitted := policy.Admit(c.request)
	if admission.Units != nil {
		c.executor.AddUnits(c.play, *admission.Units)
	}
	c.task = c.executor.Task(c.play, c.request.Task)
	if c.task == nil || !admitted {
		return vars.Host{}, c.refuse("the release does not let that host delegate it here")
	}
	if admission.Grant != nil {
		c.grant = &play.Grant{}
		c.grant.Add(*admission.Grant)
		for name := range c.included.Named() {
			c.grant.Add(play.Grant{Names: []string{name}})
		}
	}
	values, err := c.accept(c.request.Values)
	return vars.Host{Name: admission.Name, Inventory: admission.Inventory, Values: values}, err
}

// accept returns, as data, values that the requester has brought. It refuses those
// that would replace a variable of the author's.
func (c *claim) accept(values *gate.Values) (*gate.Values, error) {
	if values == nil {
		values = &gate.Values{}
	}
	kept := values.AsData()
	if !c.trusted() {
		var refused []string
		if kept, refused = values.Within(*c.grant); refused != nil {
			return nil, c.refuse("it brings the variable %q, which no task of the release sets", refused[0])
		}
	}
	kept = kept.Map(func(variables *value.Dict) *value.Dict {
		moved, _ := control.MovePaths(variables, c.request.Root, c.release.Files.Root).(*value.Dict)
		return moved
	})
	if c.request.Query != nil {
		// A lookup within an included template is made here as it is on the requester.
		kept.Included = gate.RestoreTemplates(kept.Included, c.varsFiles)
	}
	return kept, nil
}

// evaluate returns the task at the requester's item, if the release leads the requester to it.
func (c *claim) evaluate(root Scope) (Task, error) {
	scope, ok := c.followChain(root)
	if !ok {
		return nil, c.refuse("the release does not lead that host to it")
	}
	task, err := c.atItem(c.withDraws(scope.Evaluate(c.task)))
	if err != nil {
		return nil, err
	}
	if !c.trusted() && !task.WhenHolds() {
		return nil, c.refuse("its when does not hold here").WithHelp(evaluatedAgain)
	}
	return task, nil
}

// atItem returns the task at the requester's item, if it has a loop.
func (c *claim) atItem(task Task) (Task, error) {
	if c.task.Loop == nil {
		return task, nil
	}
	earlier, err := c.accept(c.request.LoopValues)
	if err != nil {
		return nil, err
	}
	item, found := c.findItem(task, c.request.Item)
	if !found {
		return nil, c.refuse("its loop does not give that item here").WithHelp(evaluatedAgain)
	}
	return c.withDraws(task.AtItem(item, earlier)), nil
}
