package executor

import (
	"context"
	"slices"

	"krikri/agent/actions"
	"krikri/agent/peers"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A playRun is a play in progress. It decides which task comes next.
type playRun struct {
	run      *run
	compiled *play.Play
	// entry is how the fleet has let the host into the play.
	entry     peers.Play
	scopes    scopeMaker
	variables *playVariables
	stack     *stack
	handlers  *handlers
	pending   *pendingHandlers

	// current is the task that has begun and not ended, or nil.
	current *step
	// followsTies is set if the host has passed a place with ties since its last task began.
	followsTies bool
	// seeking is set until the play comes to the task of --start-at-task.
	seeking bool
	// failed is set once the host has failed with no rescue in reach.
	failed bool
	// failedByStop is set if it has failed only because its run was stopped.
	failedByStop bool
	// isOutOfStep is set once the host, past its deadline, has given up waiting for the others.
	isOutOfStep bool
	// endedEarly is set if the play was ended before its tasks were.
	endedEarly bool
	// rolesRan holds the keys of the roles that have run a task, and rolesCompleted
	// those of them that have then come to their end.
	rolesRan, rolesCompleted map[string]bool
}

// newPlayRun returns a play whose stack is empty.
func newPlayRun(r *run, compiled *play.Play, entry peers.Play) *playRun {
	p := &playRun{
		run:            r,
		compiled:       compiled,
		entry:          entry,
		followsTies:    true,
		scopes:         scopeMaker{play: compiled, settings: r.settings},
		rolesRan:       map[string]bool{},
		rolesCompleted: map[string]bool{},
	}
	p.variables = &playVariables{
		compiled: compiled,
		identity: entry.Identity,
		settings: r.settings,
		scopes:   p.scopes,
		hosts:    r.hosts,
		files:    r.varsFiles,
	}
	p.stack = &stack{play: compiled, selects: p.variables.selects}
	p.handlers = &handlers{variables: p.variables, out: r.out, notified: map[int]string{}}
	p.pending = &pendingHandlers{
		backlog:  r.backlog,
		handlers: p.handlers,
		stack:    p.stack,
		play:     compiled,
		tasks:    r.tasks,
		values:   func() *gate.Values { return r.values.of(entry.Identity) },
		isOff:    r.settings.Check || r.backlog == NoBacklog{},
	}
	return p
}

// begin puts the host at the play's start, and emits the play's banner.
func (p *playRun) begin() {
	compiled := p.compiled
	root := p.scopes.root()
	p.stack.push(frame{kind: inBlock, scope: root})
	p.seeking = compiled.StartAt != 0
	// The handlers of a play's roles come before its own, and those of imports after.
	p.adoptRoles(compiled.Root.Body, root, nil, listedRoles)
	p.handlers.add(compiled.Handlers, root, nil)
	p.adoptRoles(compiled.Root.Body, root, nil, importedRoles)

	name := value.Text(p.variables.playName())
	out := p.run.out
	out.emit(event.Event{Play: &event.Play{Name: name, Index: compiled.Index, Origin: compiled.Origin, Check: p.run.settings.Check}})
	out.warnReserved(compiled.Vars.Keys()...)
	out.warnReserved(p.run.fleet.View.Inventory(p.entry.Identity, compiled.Dir).Keys()...)
	out.warnReserved(p.run.release.Fleet.Extra.Keys()...)
}

// A roleFilter picks some of the static uses of roles.
type roleFilter func(use *play.RoleUse) bool

func everyRole(*play.RoleUse) bool         { return true }
func listedRoles(use *play.RoleUse) bool   { return use.Listed }
func importedRoles(use *play.RoleUse) bool { return !use.Listed }

// adoptRoles finds the static uses of roles among tasks, and gives the play their variables
// and handlers. from is the position of the include that brought the tasks, or nil.
func (p *playRun) adoptRoles(tasks []*play.Task, parent *scope, from gate.Position, wanted roleFilter) {
	for _, task := range tasks {
		switch {
		case task.Kind == play.ImportRole:
			if wanted(task.Role) {
				p.adoptRole(p.scopes.enterStatic(parent, task), from, true)
			}
		case task.Static():
			inner := p.scopes.enterStatic(parent, task)
			for section, children := range p.compiled.Children(task.AsParent()) {
				if section != play.InHandlers {
					p.adoptRoles(children, inner, from, wanted)
				}
			}
		}
	}
}

// adoptRole gives the play a role's handlers, and those of the roles that it depends on or
// imports. A dependency's variables come with those of the role that is outermost.
func (p *playRun) adoptRole(role *scope, from gate.Position, outermost bool) {
	parent := play.Parent{Role: role.use}
	for _, dependency := range p.compiled.List(parent, play.InDependencies) {
		p.adoptRole(p.scopes.enter(role, dependency, dependency.Role, nil), from, false)
	}
	p.handlers.add(p.compiled.List(parent, play.InHandlers), role, from)
	if outermost {
		p.variables.addRole(role)
	}
	p.adoptRoles(p.compiled.List(parent, play.InRole), role, from, everyRole)
}

func (p *playRun) position() gate.Position { return p.stack.position(p.handlers.list) }

// evaluate returns a step's task with the variables of the play's own identity.
func (p *playRun) evaluate(s *step) *evaluation {
	host := p.run.hosts.own(p.entry.Identity)
	p.run.hosts.kept = p.pending.kept()
	host = p.run.hosts.withKept(host)
	eval := newEvaluation(p.variables, p.run.out, host, s.task, s.scope)
	eval.secretItems = s.SecretItems
	p.run.onceChanges.watch(eval)
	p.run.now.asker = taskAsker{eval, s}
	return eval
}

// runNextTask runs the next task, or reports that the host is to leave the play.
func (p *playRun) runNextTask(ctx context.Context) (ended bool, err error) {
	if p.current != nil {
		return false, p.perform(ctx, p.current)
	}
	if _, err := p.run.briefly(ctx, func(context.Context) error { return p.shareRendered() }); err != nil {
		return false, err
	}
	if err := p.run.withdraw(ctx); err != nil {
		return false, err
	}
	// A host that another's failure fails does so where its last task ended.
	var before []frame
	if p.entry.Lockstep {
		before = slices.Clone(p.stack.frames)
	}
	next, err := p.advance()
	if err != nil {
		return false, err
	}
	if next == nil {
		if isOwed, err := p.flushIfOwed(); isOwed {
			return false, err
		}
		p.failIfCutOff()
	} else {
		next.isCleanup = p.stack.inCleanup()
	}
	verdict, err := p.awaitInTime(ctx, next)
	if err != nil {
		return false, err
	}
	switch {
	case verdict == peers.Fail:
		p.stack.frames = before
		if !p.stack.isEmpty() {
			p.failHere()
		}
	case verdict == peers.EndPlay:
		p.end()
		return true, nil
	case next == nil:
		return true, nil
	case verdict == peers.Skip:
		p.stack.markBegun()
		p.handlers.unnotify(next)
		p.pending.noteEnded(next, func() bool { return false })
		if next.task.FollowsOnce && p.run.onceChanges.store != nil {
			return false, p.deriveFromOnce(ctx, next)
		}
		return false, p.followOnce(next)
	case verdict == peers.SkipAndFail:
		p.handlers.unnotify(next)
		p.pending.finish()
		if !p.failHere() {
			p.explainFollowedFailure(next)
		}
	default:
		p.current = next
		return false, p.perform(ctx, next)
	}
	return false, nil
}

// shareRendered tells the peers what the host's last task has changed in its variables.
func (p *playRun) shareRendered() error {
	identity := p.entry.Identity
	if p.run.release.Fleet.Sharing.Any() {
		p.run.now.asker = playAsker{p.variables, p.run.hosts.own(identity)}
		p.run.values.shared.refresh(identity)
	}
	return p.run.now.takeStopped()
}

func (p *playRun) perform(ctx context.Context, s *step) error {
	p.run.fleet.View.ForgetPeers()
	if !s.restored {
		p.showUnfinished(s, false)
	}
	r := stepRun{run: p.run, play: p, step: s, attempt: newAttempt(p.run, s, p.evaluate(s))}
	return r.perform(ctx)
}

// await waits at the gate before a step, if there is one.
func (p *playRun) await(ctx context.Context, s *step) (peers.Verdict, error) {
	eval := p.evaluate(s)
	if p.compiled.Free && eval.traits.Once {
		return peers.Go, abort(play.NotUnderFree(s.task))
	}
	// A keyword that cannot be rendered counts as not set, until the task fails for it.
	s.once, _ = eval.flag(play.RunOnce, false)
	throttle, _ := eval.number(play.Throttle, 0)
	task := peers.Task{
		ID:                s.task.ID,
		RunOnce:           s.once,
		RunOnceIsTemplate: slices.ContainsFunc(eval.written(play.RunOnce), value.HasTemplate),
		OnceByNature:      eval.traits.Once,
		IsHandler:         s.AsHandler,
		AddsHost:          eval.traits.AddsHost,
		Throttle:          throttle,
		MayPrompt:         p.run.mayPrompt(eval),
		Target:            eval,
		IsInside:          eval.traits.Inside,
		Ties:              s.task.Ties,
		FollowsTies:       p.followsTies || s.task.Ties != 0,
	}
	p.followsTies = s.task.Ties != 0 || (s.AsHandler && p.compiled.Root.Ties.Has(play.HandlersHaveTies))
	if s.task.Kind == play.Meta {
		task.EachHost = metaRunsOnEachHost(metaVerb(s.task))
		task.OnceByNature = !task.EachHost
		traits := catalog.OfMeta(metaVerb(s.task))
		task.Steers = traits.EndsPlay || traits.ClearsErrors
	}
	if once := p.asOnceTask(s, eval); once != nil {
		task.KnownChange = once.knownChange()
	}
	permit, err := p.askGate(ctx, s, task)
	s.Awaited = permit.Awaited
	s.toldChange = permit.Change
	return permit.Verdict, err
}

// advance moves on to the next task that is to run. It returns nil at the play's end.
func (p *playRun) advance() (*step, error) {
	for !p.stack.isEmpty() {
		f := p.stack.top()
		if f.kind == inFlush || !f.inHandler {
			p.pending.finish()
		}
		switch {
		case f.kind == inFlush:
			if next := p.handlers.next(f); next != nil {
				p.pending.begin(next)
				return next, nil
			}
			p.stack.pop()
		case f.kind == inIncludes && f.next < len(f.inclusions):
			f.next++
			p.openInclusion(f.scope, f.inclusions[f.next-1])
		case f.next < len(f.tasks):
			f.next++
			next, err := p.take(f.tasks[f.next-1], f)
			if next != nil || err != nil {
				return next, err
			}
		default:
			p.pass(f.scope.task)
			role := p.stack.endPart()
			if role != nil && p.rolesRan[role.key] {
				p.rolesCompleted[role.key] = true
			}
		}
	}
	return nil, nil
}

// pass notes that the host comes to a task, or to the end of a part of it.
func (p *playRun) pass(task *play.Task) { p.followsTies = p.followsTies || task.Ties != 0 }

// take opens an entry that holds tasks, or returns the step of one that is to run itself.
func (p *playRun) take(task *play.Task, f *frame) (*step, error) {
	p.pass(task)
	switch task.Kind {
	case play.Block:
		p.stack.push(frame{kind: inBlock, scope: p.scopes.enterStatic(f.scope, task)})
	case play.ImportTasks:
		p.stack.push(frame{kind: inFile, scope: p.scopes.enterStatic(f.scope, task), unit: task.Unit})
	case play.ImportRole:
		p.stack.push(frame{kind: inRole, scope: p.scopes.enterStatic(f.scope, task)})
	case play.Flush:
		if !p.failed && p.pending.flushesBegun == lastFlush {
			p.adoptSkippedRoles(f.scope)
		}
		if !p.failed {
			p.pending.notifyDue(true)
		}
		p.pending.flushesBegun++
		return nil, p.flush(f.scope)
	default:
		wanted, err := p.wants(task, f)
		if !wanted {
			return nil, err
		}
		return &step{task: task, scope: f.scope, stepProgress: stepProgress{AsHandler: f.inHandler}}, nil
	}
	return nil, nil
}

// wants reports whether a task runs at all, with a banner and a result.
func (p *playRun) wants(task *play.Task, f *frame) (bool, error) {
	if f.inHandler {
		return true, nil
	}
	if task.Kind == play.Gather {
		facts := p.run.values.of(p.entry.Identity).Facts
		if p.run.settings.SmartGathering && facts.Has(actions.FactsGathered) {
			return false, nil
		}
	} else if p.seeking {
		if task.ID != p.compiled.StartAt {
			return false, nil
		}
		p.seeking = false
	}
	role := f.scope.role
	if role != nil && !role.allowDuplicates && p.rolesCompleted[role.key] {
		return false, nil
	}
	return p.variables.selects(task, f.scope)
}

// scopeOf returns the scope of what an include within parent brings in.
func (p *playRun) scopeOf(parent *scope, in inclusion) *scope {
	include := p.run.tasks.find(p.compiled, in.Task)
	if apply := include.Include.Apply; apply != nil {
		parent = p.scopes.enter(parent, apply, nil, nil)
	}
	return p.scopes.enter(parent, include, in.Role, in.Item)
}

func (p *playRun) openInclusion(parent *scope, in inclusion) {
	if in.Role != nil {
		p.stack.push(frame{kind: inRole, scope: p.scopeOf(parent, in)})
	} else {
		p.stack.push(frame{kind: inFile, scope: p.scopeOf(parent, in), unit: in.Unit})
	}
}

// flush makes the notified handlers the next tasks.
func (p *playRun) flush(s *scope) error {
	p.followsTies = p.followsTies || p.compiled.Root.Ties.Has(play.HandlersHaveTies)
	anyNotified, err := p.handlers.deliver()
	if err == nil && anyNotified {
		p.stack.push(frame{kind: inFlush, scope: s})
	}
	return err
}

// failHere fails the host at the top of the stack, and reports whether a rescue
// part will catch it.
func (p *playRun) failHere() (rescued bool) {
	rescued = p.stack.willRescue()
	if !rescued {
		p.failed = true
		p.failedByStop = false
		p.run.fleet.News.NoteHostFailed()
	}
	p.pass(p.compiled.Root)
	p.stack.unwind()
	return rescued
}

// clearErrors makes the host go on in the play as if it had not failed.
func (p *playRun) clearErrors() {
	p.failed = false
	p.stack.clearFailure()
}

// end drops all that the play has left to do.
func (p *playRun) end() {
	p.pending.finish()
	p.stack.frames = nil
	p.handlers.dropNotifications()
	p.endedEarly = true
}

// leave hands on what outlasts the play, and tells the fleet how it has ended.
func (p *playRun) leave(ctx context.Context) error {
	p.failIfCutOff()
	progress := p.run.progress
	progress.Failed = p.failed
	p.pending.keepAll()
	if p.failed || p.endedEarly {
		p.run.fleet.News.NoteExit(p.failed || progress.Unreachable)
	}
	ending := gate.LeavePlay{Failed: progress.Failed, Unreachable: progress.Unreachable, IsUnproven: p.isUnproven()}
	_, err := p.run.briefly(ctx, func(ctx context.Context) error { return p.run.fleet.Gates.LeavePlay(ctx, p.entry, ending) })
	return err
}
