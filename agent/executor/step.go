package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"krikri/agent/actions"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A step is one task, from its banner to its result.
type step struct {
	task  *play.Task
	scope *scope
	stepProgress
	// items holds the results of a loop's ended items.
	items []*result
	// once is the value of run_once.
	once bool
	// toldChange is the latest change of a run_once task that the gates know of, or nil.
	toldChange *gate.OnceChange
	// restored is set if the step began in an earlier process.
	restored bool
	// mayHaveChanged is set if the step was broken off, so that it is not known how far it came.
	mayHaveChanged bool
	// lacksOnceResult is set if it has failed for want of the result of an interrupted run_once task.
	lacksOnceResult bool
	// isCleanup is set for a handler, and within a rescue or always part.
	isCleanup bool
	cut       cut
	// journaled is set once the journal says that the step may have changed something.
	journaled bool
	// forRequester is set if the task is another host's, which has delegated it here.
	forRequester bool
	// edited is set once the debugger has changed the task's arguments or variables.
	edited bool
}

// stepProgress is the part of a step that is saved as it is.
type stepProgress struct {
	// AsHandler is set for a handler, and for all that a handler includes.
	AsHandler bool `cbor:"1,keyasint,omitempty"`
	// Handler is a handler's index among the play's, from one. Notification brought it on.
	Handler      int    `cbor:"2,keyasint,omitempty"`
	Notification string `cbor:"3,keyasint,omitempty"`
	// WouldNotify is what the task notifies if it turns out to have changed something.
	WouldNotify []string `cbor:"4,keyasint,omitempty"`
	// LoopList is the loop's list, once it is known. SecretItems is set if it is secret.
	LoopList    value.Box `cbor:"5,keyasint,omitzero"`
	SecretItems bool      `cbor:"6,keyasint,omitempty"`
	// Reboot is the reboot that the task has started, or nil.
	Reboot *actions.Reboot `cbor:"7,keyasint,omitempty"`
	// Awaited is set if other hosts wait for word of the task's end.
	Awaited bool `cbor:"8,keyasint,omitempty"`
}

func (s *step) isHandler() bool { return s.Handler > 0 }

// addWouldNotify adds to WouldNotify, and reports whether anything was new.
func (s *step) addWouldNotify(notifications []string) (added bool) {
	for _, notification := range notifications {
		if !slices.Contains(s.WouldNotify, notification) {
			s.WouldNotify = append(s.WouldNotify, notification)
			added = true
		}
	}
	return added
}

// A stepRun takes a play's current step to its end, and acts on its result.
type stepRun struct {
	run  *run
	play *playRun
	step *step
	// attempt is the task without any loop variables.
	attempt *attempt
}

var errInterrupted = errors.New("the agent stopped in the middle of this task, so it is not known how far it came")

func (s *stepRun) perform(ctx context.Context) error {
	started := time.Now()
	gates := s.run.fleet.Gates
	eval := s.attempt.eval
	asHandler := s.step.AsHandler
	if s.step.restored {
		gates.ResumeTask(func() { announce(eval, asHandler) })
	} else {
		announce(eval, asHandler)
	}

	r, err := s.resultInTime(ctx, started)
	if err != nil {
		return s.cutShort(ctx, err)
	}
	if s.step.cut == cutBeforeStart {
		s.play.stack.dropUnbegun()
	}
	s.play.stack.markBegun()
	s.play.current = nil
	if r == nil || !r.hasFailed() || r.Ignored {
		s.play.handlers.unnotify(s.step)
	}
	if r != nil {
		if err := s.settle(ctx, r, time.Since(started)); err != nil {
			return err
		}
	}

	if s.step.journaled {
		if err := s.run.journal.note(); err != nil {
			return err
		}
	}
	if s.step.Awaited {
		_, err = s.run.briefly(ctx, gates.EndTask)
	}
	return err
}

// result runs the task. A meta task has no result.
func (s *stepRun) result(ctx context.Context) (*result, error) {
	a := s.attempt
	switch task := s.step.task; {
	case s.step.restored && !s.mayRunAgain():
		return a.finish(raised(task, errInterrupted)), nil
	case task.Kind == play.Meta:
		return nil, s.meta(ctx)
	case task.Loop != nil:
		return runLoop(ctx, a)
	}
	return a.result(ctx)
}

// mayRunAgain reports whether the task can go on in another process.
func (s *stepRun) mayRunAgain() bool {
	return s.step.Reboot != nil || s.attempt.eval.traits.Repeatable
}

// cutShort leaves a step that cannot be finished now. One that may run again is
// saved if the agent is being stopped, as it is when the host goes down.
func (s *stepRun) cutShort(ctx context.Context, cause error) error {
	if !errors.Is(ctx.Err(), context.Canceled) || s.run.journal == nil || !s.mayRunAgain() {
		return cause
	}
	if err := s.run.journal.save(); err != nil {
		return err
	}
	return ErrSuspended
}
