package executor

import (
	"context"
	"time"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A step is one task, from its banner to its result.
type step struct {
	task  *play.Task
	scope *scope
	stepProgress
	// items holds the ended items of a loop.
	items []*result
	// restored is set if the step began in an earlier process.
	restored  bool
	journaled bool
	once      bool
}

// stepProgress is the part of a step that is saved as it is.
type stepProgress struct {
	AsHandler    bool   `cbor:"1,keyasint,omitempty"`
	Handler      int    `cbor:"2,keyasint,omitempty"` // its index among the handlers, from one
	Notification string `cbor:"3,keyasint,omitempty"` // which brought that handler on
	// WouldNotify is what the task notifies if it turns out to have changed something.
	WouldNotify []string `cbor:"4,keyasint,omitempty"`
	// Terms is the loop's list, once it is known.
	Terms       value.Box `cbor:"5,keyasint,omitzero"`
	SecretTerms bool      `cbor:"6,keyasint,omitempty"`
	Reboot      *reboot   `cbor:"7,keyasint,omitempty"`
	// Awaited is set if other hosts may wait for word of its end.
	Awaited bool `cbor:"8,keyasint,omitempty"`
}

// perform runs a step to its end.
func (e *Executor) perform(ctx context.Context, s *step) error {
	started := time.Now()
	e.forgetPeers()
	a := e.newAttempt(s, e.own(e.play.As))
	if !s.restored || e.Live {
		e.announce(a)
	}
	var r *result
	var err error
	switch {
	case s.restored && s.Reboot == nil && !a.traits.Repeatable:
		r = a.interrupted()
	case s.task.Kind == play.Meta:
		err = e.meta(ctx, a)
	case s.task.Loop != nil:
		r, err = e.loop(ctx, a)
	default:
		r, err = a.run(ctx)
	}
	if err == nil {
		err = e.stopped
	}
	if e.stopped = nil; err != nil {
		return e.cutShort(ctx, a, err)
	}
	e.play.current = nil
	if r == nil || !r.is("failed") || r.Ignored {
		e.handled(s)
	}
	if r != nil {
		if err := e.settle(ctx, a, r, time.Since(started)); err != nil {
			return err
		}
	}
	if s.journaled {
		err = e.Journal.Note(e.State)
	}
	if s.Awaited && err == nil {
		_, err = e.ask(ctx, &gate.Request{})
	}
	return err
}

// cutShort leaves a step that cannot be finished now. One that may run again is
// saved if the agent is being stopped, as it is when the host goes down.
func (e *Executor) cutShort(ctx context.Context, a *attempt, err error) error {
	if ctx.Err() == nil || e.Journal == nil || (a.Reboot == nil && !a.traits.Repeatable) {
		return err
	}
	if err := e.Journal.Save(e.State); err != nil {
		return err
	}
	return ErrSuspended
}
