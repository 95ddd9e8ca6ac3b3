package executor

import (
	"context"
	"fmt"

	"krikri/agent/actions"
	"krikri/agent/peers/delegation"
	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// An actionRun runs the action or the module of one attempt, as often as it is tried.
// It implements actions.Run and delegation.Attempt.
type actionRun struct {
	run  *run
	step *step
	eval *evaluation

	// link and call are set by prepare.
	link connection
	call module.Call
	// showing gives the paths in the result. It is nil unless the module works in this host's copy of the project.
	showing *control.Machine
	// isChanging is set once the attempt has been allowed a change.
	isChanging bool

	// The rest describes the last try.
	task         actions.Task
	calledModule bool
	// moduleFailure is the last result with which a module has failed. moduleMsg is its
	// message as the module gave it, which the action may since have reworded.
	moduleFailure *module.Result
	moduleMsg     value.Value
	warnings      []string
}

// prepare renders all that the action needs, unless another agent is to do that.
func (a *actionRun) prepare() (err error) {
	eval := a.eval
	settings := a.run.settings
	call := &a.call
	*call = module.Call{Module: eval.module, Written: eval.module, NoLog: eval.noLog(), Verbosity: settings.Display.Verbosity}
	if eval.task.Module != "" {
		call.Written = value.Text(eval.task.Action.Value)
	}
	showsInvocation := call.Verbosity >= 3 || settings.AllFields || settings.ForCallbacks
	call.NoInvocation = !showsInvocation && eval.nearest(play.Register) == nil
	if call.Check, err = eval.flag(play.CheckMode, settings.Check); err != nil {
		return err
	}
	if call.Diff, err = eval.flag(play.Diff, settings.Diff); err != nil {
		return err
	}
	if err := a.link.route(eval, a.run.fleet); err != nil {
		return err
	}
	if a.link.remote {
		return nil
	}
	if err := a.link.connect(eval); err != nil {
		return err
	}
	if err := a.checkLocalConnection(); err != nil {
		return err
	}
	if a.belongsOnControlMachine() {
		a.link.remote = true
		a.link.agent = play.Localhost
		return nil
	}
	if a.link.local {
		call.Dir = a.playbookDir()
	} else {
		call.Address = a.link.address
	}
	if call.Env, err = eval.environment(); err != nil {
		return err
	}
	if call.Args, err = eval.args(); err != nil {
		return err
	}
	if err := a.leadIntoCopy(call); err != nil {
		return err
	}
	return a.checkStandIn(call)
}

// belongsOnControlMachine reports whether the task has set a local connection, and the
// control machine is another.
func (a *actionRun) belongsOnControlMachine() bool {
	isOwnModule := !a.eval.traits.Inside && !a.step.forRequester && !a.link.isDelegated(a.eval)
	return a.link.local && isOwnModule && a.run.fleet.SendsLocalTasksAway()
}

func (a *actionRun) playbookDir() string { return a.run.release.Files.Local(a.eval.play.compiled.Dir) }

// runOnce runs the action here or on its delegate. limited ends with the task's timeout,
// which a delegate applies itself.
func (a *actionRun) runOnce(ctx, limited context.Context) (*module.Result, error) {
	if a.link.remote {
		answer, fetched, err := a.run.fleet.Requester.Delegate(ctx, a, a.link.agent)
		if err == nil && fetched != nil && a.eval.traits.Fetches {
			answer, err = a.storeFetched(ctx, fetched.Data)
		}
		if err == nil && a.eval.traits.Fetches {
			a.showPaths(answer)
		}
		a.noteModule(answer, err)
		return answer, err
	}
	answer, err := a.runHere(limited)
	if err == nil {
		a.run.python.discover(a, answer)
	}
	return answer, err
}

// storeFetched stores the file that a delegate has read for the task.
func (a *actionRun) storeFetched(ctx context.Context, data []byte) (*module.Result, error) {
	args, err := a.eval.args()
	if err != nil {
		return nil, err
	}
	here := &actionRun{run: a.run, step: a.step, eval: a.eval, link: connection{host: a.eval.host, local: true}}
	task := here.newTask(module.Call{Module: a.eval.module, Args: a.argsInCopy(args, false)})
	return delegation.StoreFetched(task, data, func() (*module.Result, error) { return here.dispatch(ctx, task) })
}

// runHere runs the action, or the module if it has none, on this host.
func (a *actionRun) runHere(ctx context.Context) (*module.Result, error) {
	a.calledModule = false
	a.moduleFailure = nil
	task := a.newTask(a.call)
	task.Args = a.call.Args.Clone()
	async, err := a.eval.number(play.Async, 0)
	if err != nil {
		return nil, err
	}
	task.Login.Async = async
	if async > 0 && !a.eval.traits.AllowsAsync() {
		return nil, fmt.Errorf("This action (%s) does not support async.", a.call.Written)
	}
	answer, err := a.dispatch(ctx, task)
	if err == nil {
		secretKeeper{a}.followFiles(answer)
	}
	if err == nil && a.showing != nil {
		a.showPaths(answer)
	}
	return answer, err
}

func (a *actionRun) dispatch(ctx context.Context, task *actions.Task) (*module.Result, error) {
	if a.eval.library != "" {
		return actions.Foreign(ctx, task, a.eval.library)
	}
	action := actions.For(a.eval.module)
	switch {
	case action == nil:
		task.NoFields = task.Unread
		return a.Module(ctx, &task.Call, actions.Streams{})
	case a.step.forRequester:
		return a.run.fleet.ServeAction(ctx, task, action)
	}
	return a.run.fleet.Machine.RunAction(ctx, a, task, action)
}

// newTask returns what the action of the next try knows.
func (a *actionRun) newTask(call module.Call) *actions.Task {
	eval := a.eval
	files := a.run.release.Files
	a.task = actions.Task{
		Call:        call,
		Unread:      a.isUnread(),
		Compiled:    eval.task,
		Host:        eval.host.Name,
		Files:       control.Search{Machine: a.run.fleet.Control, Dirs: localPaths(files, eval.scope.searchDirs(eval.task)), Playbook: a.playbookDir()},
		Python:      a.run.python.configured,
		MergeHashes: a.run.settings.MergeHashes,
		Config:      a.run.settings.Config,
		Library:     a.run.templates.library,
		Helper:      a.run.templates.helper,
		Login:       actions.Login{Name: a.link.login, User: a.link.user, IsLocal: a.link.local, IsControlMachine: a.run.fleet.RunsLocalTasks()},
		Templates:   eval.templates,
		Run:         a,
		Play:        playServices{a.run},
	}
	if role := eval.scope.role; role != nil {
		a.task.Role = role.Role
	}
	if a.link.isDelegated(eval) {
		a.task.Delegate = a.link.host.Name
	}
	return &a.task
}

// isUnread reports whether nothing will look at a result's fields, unless it fails.
func (a *actionRun) isUnread() bool {
	if !a.call.NoInvocation || a.call.Verbosity > 0 || a.call.Diff || a.call.NoLog || a.Secret() {
		return false
	}
	for _, keyword := range []play.Keyword{play.ChangedWhen, play.FailedWhen, play.Until, play.Async} {
		if a.eval.nearest(keyword) != nil {
			return false
		}
	}
	// An item is shown if its loop_control fails, and a rescue part sees them all.
	loop := a.eval.task.Loop
	return loop == nil || (loop.Control.Len() == 0 && !a.eval.scope.hasRescue)
}

// WillChange makes the task's position, and what it would notify, durable. Later
// items of a loop need that only if they notify something new.
func (a *actionRun) WillChange() error {
	if err := a.checkWindow(); err != nil {
		return err
	}
	if !a.isJournaled() {
		return nil
	}
	notifications, _ := a.eval.notifications()
	notifiesMore := a.step.addWouldNotify(notifications)
	if a.step.journaled && !notifiesMore {
		return nil
	}
	if err := a.run.journal.save(); err != nil {
		return err
	}
	a.step.journaled = true
	return nil
}

// isJournaled reports whether the task is part of a run that can be saved.
func (a *actionRun) isJournaled() bool { return a.run.journal != nil && !a.step.forRequester }

// Asker implements delegation.Attempt.
func (a *actionRun) Asker() delegation.Asker { return taskAsker{a.eval, a.step} }
