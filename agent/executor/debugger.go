package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// These are the values of debuggerMode that the keyword does not have.
const (
	debuggerOff = ""
	// debuggerByDefault is that of a task with no keyword, in a play that debugs failures.
	debuggerByDefault = "by default"
)

// debuggerMode returns the task's debugger keyword, unless the debugger is off for it.
func (e *evaluation) debuggerMode() string {
	mode, _ := e.text(play.Debugger)
	switch {
	case mode == "never":
		return debuggerOff
	case mode == "" && e.play.compiled.DebugsFailures:
		return debuggerByDefault
	}
	return mode
}

// needsDebugger reports whether a result opens the debugger. Only the signed release and
// the result decide that.
func (e *evaluation) needsDebugger(r *result) bool {
	mode := e.debuggerMode()
	if mode == debuggerOff {
		return false
	}
	compiled := e.play.compiled
	failed := r.hasFailed() && (!r.Ignored || compiled.DebugsIgnored)
	switch {
	case mode == "always":
		return true
	case failed:
		return mode == "on_failed" || compiled.DebugsFailures
	case r.is("unreachable"):
		return mode == "on_unreachable" || compiled.DebugsFailures
	}
	return mode == "on_skipped" && r.is("skipped")
}

var errEditedAndDelegated = errors.New("cannot redo a task with changes on its delegate, whose agent runs only what is written in the playbook")

// A debugger holds what the operator has changed of one task.
type debugger struct {
	step *stepRun
	// written is the task as the release has it, with the variables that it would have.
	written *evaluation
	// args holds the arguments for the next try, or nil for those that are written.
	args *value.Dict
	// variables holds the variables that have been changed.
	variables *value.Dict
}

// debug shows a result and opens the debugger on it, if the task asks for that, for as long
// as the operator has the task done again. It returns the result that counts.
func (s *stepRun) debug(ctx context.Context, r *result, started time.Time) (*result, error) {
	if r == nil || !s.attempt.eval.needsDebugger(r) {
		return r, nil
	}
	if s.run.fleet.Terminal == nil {
		s.run.out.warn(diag.Errorf(s.step.task.Origin, "The task debugger is not opened, because there is no terminal to ask on. The task's result stands."))
		return r, nil
	}
	d := &debugger{step: s, written: s.attempt.eval, variables: value.NewDict()}
	for r != nil && s.attempt.eval.needsDebugger(r) {
		d.show(r, time.Since(started))
		redo, err := d.converse(r)
		if err != nil || !redo {
			return r, err
		}
		started = time.Now()
		if r, err = d.redo(ctx, r); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// show emits a result ahead of settle, since the operator must see it first.
func (d *debugger) show(r *result, took time.Duration) {
	s := d.step
	shown := s.attempt.display().show(r)
	shown.Duration = took
	shown.Ignored = r.Ignored && (r.hasFailed() || r.is("unreachable"))
	shown.Rescued = r.hasFailed() && !r.Ignored && s.play.stack.willRescue()
	s.run.out.emit(event.Event{Result: shown})
	r.shown = true
}

// converse takes the operator's commands, and reports whether the last was to redo the task.
func (d *debugger) converse(r *result) (redo bool, err error) {
	action := &d.step.attempt.action
	if rendered := action.call.Args; rendered != nil {
		d.args = keepSecret(rendered, r.Secret)
	}
	for {
		question := &gate.Debug{Args: d.shownArgs(), Vars: d.shownVariables(), Result: r.Fields, Delegated: action.link.remote}
		typed, err := d.step.run.ask(&gate.Prompt{Task: d.written.task.ID, Debug: question})
		if err != nil {
			return false, err
		}
		if typed.Choice != gate.Redo && typed.Choice != gate.UpdateTask {
			return false, nil
		}
		if err := d.apply(typed); err != nil {
			return false, fmt.Errorf("cannot make the debugger's change: %w", err)
		}
		if typed.Choice == gate.Redo {
			return true, nil
		}
		d.updateTask()
	}
}

// keepSecret marks rendered arguments, so that a result which is made from them is secret too.
func keepSecret(args *value.Dict, secret bool) *value.Dict {
	if !secret {
		return args
	}
	marked := value.NewDict()
	for key, v := range args.All() {
		marked.SetKey(key, value.MarkSecret(v))
	}
	return marked
}

func (d *debugger) shownArgs() *value.Dict {
	if d.args != nil {
		return d.args
	}
	return d.written.task.Args
}

// shownVariables returns the task's variables. None is rendered, so no lookup runs and no peer is read.
func (d *debugger) shownVariables() *value.Dict {
	scope := d.evaluate().vars
	shown := value.NewDict()
	for _, name := range scope.Names() {
		v, _ := scope.Lookup(name)
		if name == magic.Hostvars || !canBeSent(v) {
			v = value.Unavailable{Err: diag.Errorf(diag.Pos{}, "the debugger cannot show %s; print it with a debug task", name)}
		}
		shown.Set(name, v)
	}
	return shown
}

func canBeSent(v value.Value) bool {
	_, err := value.Encode(v)
	return err == nil
}

// apply makes the operator's edits. They add only data, and only to this task.
func (d *debugger) apply(typed *gate.Typed) (err error) {
	for _, edit := range typed.ArgEdits {
		if d.args, err = edit.Apply(d.shownArgs()); err != nil {
			return err
		}
	}
	for _, edit := range typed.VarEdits {
		// An edit within a variable starts from the value that the task has for it.
		if len(edit.Path) > 1 {
			name := value.Text(edit.Path[0].Value)
			if v, defined := d.evaluate().vars.Lookup(name); defined && name != magic.Hostvars {
				d.variables.Set(name, v)
			}
		}
		if d.variables, err = edit.Apply(d.variables); err != nil {
			return err
		}
	}
	edited := len(typed.ArgEdits)+len(typed.VarEdits) > 0
	d.step.step.edited = d.step.step.edited || edited
	return nil
}

// updateTask goes back to the written arguments. They stay unrendered if they differ from
// item to item, or if they have an error, which a redo then reports.
func (d *debugger) updateTask() {
	d.args = nil
	d.step.step.edited = d.variables.Len() > 0
	eval := d.evaluate()
	if eval.task.Loop != nil || eval.module == "" || d.step.attempt.action.link.remote {
		return
	}
	if args, err := eval.args(); err == nil {
		d.args = keepSecret(args, eval.secret())
	}
}

// evaluate returns the task with all edits.
func (d *debugger) evaluate() *evaluation {
	eval := *d.written
	if d.args != nil {
		task := *eval.task
		task.Args = d.args
		eval.task = &task
	}
	eval.vars = eval.vars.With(d.variables)
	eval.templates = eval.freshContext()
	return &eval
}

// redo runs the task again. The former result does not count, but a change that it has
// made still notifies.
func (d *debugger) redo(ctx context.Context, former *result) (*result, error) {
	s := d.step
	if former.is("changed") && !former.hasFailed() {
		if err := s.play.handlers.notify(former.Notify, s.step.AsHandler); err != nil {
			return nil, err
		}
	}
	s.step.items = nil
	s.step.LoopList = value.Box{}
	s.step.restored = false
	s.attempt = newAttempt(s.run, s.step, d.evaluate())
	r, err := s.result(ctx)
	if stopped := s.run.now.takeStopped(); err == nil {
		err = stopped
	}
	return r, err
}
