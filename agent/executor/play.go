package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// playState is a play in progress.
type playState struct {
	*play.Play
	playProgress
	stack    []frame
	handlers []handler
	// roles holds the uses of roles whose variables the whole play sees.
	roles []*scope
	// current is the task that has begun and not ended, if any.
	current *step

	// The rest is derived, and made again after a restore.
	name                   value.Value
	roleDefaults, roleVars *value.Dict
	fileVars               *value.Dict
	aloneSince             time.Time // when a gate last said that the batch has no other host
	fileVarsFor            int       // the generation of facts that fileVars was made for, from one
}

// playProgress is the part of a play's state that refers to no task.
type playProgress struct {
	As       string `cbor:"1,keyasint,omitempty"`
	Lockstep bool   `cbor:"2,keyasint,omitempty"`
	Seeking  bool   `cbor:"3,keyasint,omitempty"` // for the task to start at
	Lost     bool   `cbor:"4,keyasint,omitempty"` // failed, with no rescue in reach
	// Pending holds the notifications since the last flush, and Notified the
	// handlers, by index, that they have come to.
	Pending  []string       `cbor:"5,keyasint,omitempty"`
	Notified map[int]string `cbor:"6,keyasint,omitempty"`
	// Ran holds the uses of roles that ran a task, and Completed those that then ended.
	Ran       map[string]bool `cbor:"7,keyasint,omitempty"`
	Completed map[string]bool `cbor:"8,keyasint,omitempty"`
	Section   int             `cbor:"9,keyasint,omitempty"`  // how many of the play's own flushes are done
	Ended     bool            `cbor:"10,keyasint,omitempty"` // before its tasks were
}

func (e *Executor) enterPlay(ctx context.Context) error {
	if e.Live {
		reply, err := e.ask(ctx, &gate.Request{Question: &gate.EnterPlay{}})
		if err != nil {
			return err
		}
		e.Failed, e.Unreachable = false, false
		return e.beginPlay(play.PlayRef{Play: reply.Play}, true)
	}
	gated := e.Fleet.Settings.Gated
	if gated && !e.Begun {
		if _, err := e.ask(ctx, &gate.Request{Question: &gate.Begin{}}); err != nil {
			return err
		}
	}
	e.Begun = true
	if e.Turn == len(e.Share.Plays) || e.Failed || e.Unreachable {
		if gated {
			if _, err := e.ask(ctx, &gate.Request{Question: &gate.Finish{}, Play: len(e.Fleet.Plays)}); err != nil {
				return err
			}
		}
		return errDone
	}
	turn, reply := e.Share.Plays[e.Turn], &gate.Reply{}
	e.fleet.enter(e.Fleet.Plays[turn.Play].Hosts, e.Host, turn.AsLocalhost)
	p := e.Plays[turn.Play]
	if gated && p != nil && p.Gates != (play.Gates{}) && !turn.AsLocalhost {
		var err error
		if reply, err = e.ask(ctx, &gate.Request{Play: turn.Play, Question: &gate.EnterPlay{NeedsLease: p.Gates.Leases}}); err != nil {
			return err
		}
	}
	if e.Turn++; reply.Verdict == gate.Skip || (p != nil && p.Gates.Dynamic && !e.inPlay(turn.Play)) {
		return nil
	}
	return e.beginPlay(turn, reply.Lockstep)
}

func (e *Executor) beginPlay(turn play.PlayRef, lockstep bool) error {
	p := e.Plays[turn.Play]
	if p == nil {
		return fmt.Errorf("cannot run play %d: this host was not given it", turn.Play+1)
	}
	as := e.Host
	if turn.AsLocalhost {
		as = play.Localhost
	}
	e.openPlay(p, playProgress{As: as, Lockstep: lockstep, Seeking: p.StartAt != 0})
	root := e.newScope(nil, p.Root, nil, nil)
	e.play.stack = []frame{{kind: inBlock, scope: root, tasks: p.Root.Body}}
	// The handlers of a play's roles come before its own, and those of imports after.
	listed := func(use *play.RoleUse) bool { return use.Listed }
	e.adoptRoles(p.Root.Body, root, nil, listed)
	e.addHandlers(p.Handlers, root, nil)
	e.adoptRoles(p.Root.Body, root, nil, func(use *play.RoleUse) bool { return !listed(use) })

	name, _ := e.playName()
	e.emit(event.Event{Play: &event.Play{Name: name, Index: p.Index, Origin: p.Origin, Check: e.Fleet.Settings.Check}})
	e.warnReserved(p.Vars.Keys()...)
	e.warnReserved(e.inventory(as).Keys()...)
	e.warnReserved(e.Fleet.Extra.Keys()...)
	return nil
}

func (e *Executor) openPlay(p *play.Play, progress playProgress) {
	e.play = &playState{Play: p, playProgress: progress}
	if progress.Notified == nil {
		e.play.Notified = map[int]string{}
	}
	if progress.Ran == nil {
		e.play.Ran = map[string]bool{}
	}
	if progress.Completed == nil {
		e.play.Completed = map[string]bool{}
	}
}

// playName renders the play's name, unless that would show a secret.
func (e *Executor) playName() (string, value.Value) {
	p := e.play
	if p.name == nil {
		p.name = p.Name.Value
		c := e.engine.Context(e.variables(p.As, nil, nil))
		if name, _ := c.ResolveLenient(p.Name.Value); !c.Secret() {
			p.name = name
		}
	}
	return value.Text(p.name), p.name
}

// adoptRoles finds the static uses of roles among tasks, and gives the play the
// variables and handlers of those that want picks. order is where they came in.
func (e *Executor) adoptRoles(tasks []*play.Task, parent *scope, order gate.Position, want func(*play.RoleUse) bool) {
	for _, task := range tasks {
		switch task.Kind {
		case play.Block:
			e.adoptRoles(slices.Concat(task.Body, task.Rescue, task.Always), e.newScope(parent, task, nil, nil), order, want)
		case play.ImportTasks:
			e.adoptRoles(e.play.Units.TaskFiles[task.Unit].Tasks, e.newScope(parent, task, nil, nil), order, want)
		case play.ImportRole:
			if want == nil || want(task.Role) {
				e.adoptRole(e.newScope(parent, task, task.Role, nil), order, true)
			}
		}
	}
}

func (e *Executor) adoptRole(s *scope, order gate.Position, outermost bool) {
	p := e.play
	role := p.Units.Roles[s.use.Role]
	for _, dependency := range role.Dependencies {
		e.adoptRole(e.newScope(s, dependency, dependency.Role, nil), order, false)
	}
	if file := p.Units.TaskFiles[role.Parts[s.use.From.Key(play.Handlers)]]; file != nil {
		e.addHandlers(file.Tasks, s, order)
	}
	if outermost {
		p.roles = append(p.roles, s)
		e.export(s)
	}
	e.adoptRoles(p.Units.RoleTasks(s.use), s, order, nil)
}

// export lets the whole play see a role's variables, unless they are private.
func (e *Executor) export(s *scope) {
	if p, merge := e.play, e.Fleet.Settings.MergeHashes; !s.use.Private {
		p.roleDefaults = vars.Combine(merge, p.roleDefaults, e.roleVariables(s.use, play.Defaults))
		p.roleVars = vars.Combine(merge, p.roleVars, e.roleVariables(s.use, play.Vars))
		p.fileVarsFor = 0
	}
}

// nextTask runs the next task, or leaves the play if it has none.
func (e *Executor) nextTask(ctx context.Context) error {
	p := e.play
	if p.current != nil {
		return e.perform(ctx, p.current)
	}
	// A host that another's failure fails does so where its last task ended.
	var before []frame
	if p.Lockstep {
		before = slices.Clone(p.stack)
	}
	next, err := e.advance()
	if err != nil {
		return err
	}
	reply, err := e.pass(ctx, next)
	if err != nil {
		return err
	}
	switch {
	case reply.Verdict == gate.Fail:
		if p.stack = before; len(before) > 0 {
			e.failHere()
		}
	case reply.Verdict == gate.EndPlay:
		e.endPlay()
		return e.leavePlay(ctx)
	case next == nil:
		return e.leavePlay(ctx)
	case reply.Verdict == gate.Skip:
		e.handled(next)
		if slices.ContainsFunc(reply.Effects, func(o *gate.Effect) bool { return o.Fail }) {
			e.failHere()
		}
	default:
		p.current = next
		return e.perform(ctx, next)
	}
	return nil
}

// endPlay drops all that the play has left to do.
func (e *Executor) endPlay() {
	p := e.play
	p.stack, p.Pending, p.Ended = nil, nil, true
	clear(p.Notified)
}

func (e *Executor) leavePlay(ctx context.Context) error {
	p := e.play
	e.Failed, e.Debts = p.Lost, e.debts()
	var err error
	if e.Live || (p.Gates != (play.Gates{}) && e.Fleet.Settings.Gated && p.As == e.Host) {
		_, err = e.ask(ctx, &gate.Request{Question: &gate.LeavePlay{Failed: e.Failed, Unreachable: e.Unreachable}})
	}
	e.play = nil
	return err
}

func abort(err error) error { return &Aborted{Err: diag.From(err)} }
