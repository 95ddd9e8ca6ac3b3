package peers

import (
	"context"
	"errors"
	"time"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Fleet is the rest of the fleet, as one run on one host meets it.
type Fleet struct {
	Gates   Gates
	Hosts   Hosts
	Project Project
	Machine Machine
	View    *View
	News    *News
	// Terminal is nil unless somebody can be asked.
	Terminal Terminal
	// Requester has another host's agent run a task.
	Requester *delegation.Requester
	// Control is the control machine, for lookups, file tests and sources.
	Control *control.Machine

	link     *controlLink
	release  *job.Release
	trust    trust
	playlist *playlist
	timeline timelineProgress
	delegate *delegation.Delegate
	// conversation is nil if the run asks nobody.
	conversation *conversation
}

// Gates keeps a run in step with other hosts. An error from any of its methods ends the run.
type Gates interface {
	// NextPlay returns the play that the host is to run, or ErrRunOver. failed is set
	// if the host has failed or is unreachable.
	NextPlay(ctx context.Context, failed bool) (Play, error)
	// AwaitTask waits until it is known what the host is to do with its next task.
	AwaitTask(ctx context.Context, p Play, task Task) (Permit, error)
	// ResumeTask is called before a task that an earlier process began goes on. It calls
	// announce if whoever watches the run needs the task's banner again.
	ResumeTask(announce func())
	// EndTask tells the hosts that wait for it that an Awaited task has ended.
	EndTask(ctx context.Context) error
	// RankIncludes returns a rank for each thing that an include has brought in, so that
	// hosts which include the same run it together. It returns nil if any order will do.
	RankIncludes(ctx context.Context, p Play, includes []Include) ([]int, error)
	// AwaitEnd waits at the end of a play. early is set if the host did not run all its tasks.
	AwaitEnd(ctx context.Context, p Play, early bool) (Verdict, error)
	// LeavePlay says how the host's part in a play has ended.
	LeavePlay(ctx context.Context, p Play, ending gate.LeavePlay) error
	// Abort ends the run for the other hosts too, where they would otherwise wait for this one.
	Abort(ctx context.Context, fault *diag.Error)
}

// Hosts reads and changes other hosts. dir is the folder of the current play.
type Hosts interface {
	// Peer returns another host's variables, and waits for them if need be. An error also
	// stops the current task, through Run.
	Peer(name, dir string) (vars.Host, error)
	// SetFacts tells the others what a task with delegate_facts has set on a host.
	SetFacts(host string, values *gate.Values)
	// ChangeInventory reports whether the change has changed anything. An error ends the run.
	ChangeInventory(ctx context.Context, change gate.InventoryChange) (bool, error)
	// AddTotal counts a call of set_stats for the other hosts' recap.
	AddTotal(total gate.Total)
}

// Project finds what a task names when it runs. It may add units to the play.
type Project interface {
	// TaskFile returns the key of the file that an include_tasks names, or "" if there is
	// none. candidates lists the paths on this host that the name can mean.
	TaskFile(p *play.Play, include *play.Task, name string, candidates []string) (string, error)
	// Role returns the key of the role that an include_role names, or "" if there is none.
	Role(p *play.Play, include *play.Task, name string, from play.From) (string, error)
	// CompileVars adds a file of variables that the play lacks to its units, if it can be compiled now.
	CompileVars(p *play.Play, path string) error
	// PythonSite returns the folder of Ansible's Python packages, given the one that the play records.
	PythonSite(recorded string) string
}

// Machine says which tasks this agent's own machine runs, and how.
type Machine interface {
	// Locate returns a delegate that is none of the agent's identities. remote is set if
	// another agent runs its modules.
	Locate(name, dir string) (delegate vars.Host, remote bool, err error)
	// Reach returns an *actions.UnreachableError unless the agent can run a module for a
	// host. local is set if the task's connection is local.
	Reach(host string, local bool) error
	// IsControlNode reports whether a reboot would take the operator's machine down.
	IsControlNode(local bool) bool
	// RunAction runs an action of the host's own task, and moves its file from or to the
	// control machine if that is another.
	RunAction(ctx context.Context, attempt delegation.Attempt, task *actions.Task, action actions.Action) (*module.Result, error)
}

// Run is what the fleet needs of the run on this host.
type Run interface {
	// Position says how far the run has come. inPlay is false between two plays.
	Position() (play int, at gate.Position, inPlay bool)
	// Stats returns the recap of the identity that the agent now acts as.
	Stats() event.Stats
	// Store sets values on that identity.
	Store(values *gate.Values)
	// StoreGiven sets values on one of the agent's identities, which peers know of already.
	StoreGiven(identity string, values *gate.Values)
	// VarsFiles returns the files of variables that the release holds for the host.
	VarsFiles() []*value.Dict
	// ClearErrors makes the host go on as if it had not failed.
	ClearErrors()
	Warn(warning *diag.Error)
	// Stop makes the current task end the run with an error, whatever becomes of its result.
	Stop(err error)
	// FromTemplate calls ask for a template, which has no context and cannot end the run.
	// An error stops the current task. If that is stopped already, ask is not called.
	FromTemplate(ask func(ctx context.Context) error) error

	// Context returns the context of the current task.
	Context() context.Context
	// Outlast gives the current task a context that does not end with the run's deadline, but with
	// its grace period, or after a limit if that is not zero. done puts the former one back.
	Outlast(limit time.Duration) (ctx context.Context, done func())
	// Asker returns what the run is evaluating, or nil between plays.
	Asker() delegation.Asker

	delegation.Executor
}

// ErrRunOver is the error of a run that has no play left. It is no failure.
var ErrRunOver = errors.New("the run is over")

// Held is the error of a run that stopped at a gate which it may not pass.
type Held struct {
	Reason string
	// Fails is set if the host then counts as failed.
	Fails bool
}

func (h *Held) Error() string { return h.Reason }

// newFleet returns the parts that do not depend on who answers the run's questions.
func newFleet(release *job.Release, run Run, policy trust, controlMachine controlMachine) *Fleet {
	view := &View{release: release, trust: policy, controlMachine: controlMachine}
	delegations := delegationPolicy{trust: policy, view: view}
	f := &Fleet{
		View:      view,
		News:      &News{trust: policy},
		Requester: &delegation.Requester{Release: release, Policy: delegations},
		release:   release,
		trust:     policy,
		playlist:  &playlist{release: release, view: view},
		delegate:  &delegation.Delegate{Release: release, Policy: delegations, Names: view, Executor: run},
	}
	f.Control = f.newControlMachine(run)
	f.delegate.Control = f.Control
	return f
}

// IsControlMachine reports whether a host is the one that stands for the control machine.
func (f *Fleet) IsControlMachine(host string) bool { return f.Requester.Policy.IsControlMachine(host) }

// ServeAction runs the action of a task that another host has delegated here.
func (f *Fleet) ServeAction(ctx context.Context, task *actions.Task, action actions.Action) (*module.Result, error) {
	return f.delegate.RunAction(ctx, task, action)
}

// Shared returns what the run has learnt for its peers and has not told them, once it has
// ended. isWhole is set if it has run all its plays.
func (f *Fleet) Shared(isWhole bool) gate.Histories {
	shared := gate.Histories{}
	for _, step := range f.News.steps {
		if !step.Given {
			history := shared.Of(step.Of)
			history.Steps = append(history.Steps, step)
			history.Release = f.release.Sequence
			history.Partial = true
		}
	}
	for identity, values := range f.News.all {
		shared[identity] = &gate.History{Values: *f.trust.forPeers(values), Partial: !isWhole}
	}
	return shared
}

// Close removes what unfinished transfers have left.
func (f *Fleet) Close() { f.delegate.Close() }
