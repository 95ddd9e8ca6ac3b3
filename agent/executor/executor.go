package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/agent/secrets"
	"krikri/internal/ansible/helper"
	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/seal"
)

// Config is what a run needs.
type Config struct {
	Release *job.Release
	// PasswordDir is where the host keeps passwords of its own, if it may.
	PasswordDir string
	// RebootStreak is how many runs in a row, just before this one, rebooted.
	RebootStreak int
	Limits       Limits

	// JoinFleet returns the rest of the fleet for a run. It is called once for each Executor.
	JoinFleet func(peers.Run) *peers.Fleet
	Modules   Modules
	Events    Events
	Backlog   Backlog
	// Journal is nil if the run need not outlive its process.
	Journal Journal
	// OnceStore is nil unless the run is one of many of a standing release.
	OnceStore OnceStore
	// SeenUntil is when the last run of this release that completed ended. The changes of run_once
	// tasks before that count as seen, if the OnceStore has lost its records.
	SeenUntil time.Time
	// FailedTasks is nil with OnceStore. The run changes it.
	FailedTasks *FailedTasks
	// Shelf is nil unless the run shares its Python processes with other runs.
	Shelf *helper.Shelf
	// Known and SecretFiles are those of job.Job.
	Known       *masking.Known
	SecretFiles *secrets.Files
	// JobKey seals the results of background jobs that have used a secret, unless it is zero.
	JobKey seal.Key
	// Trace is nil unless somebody wants to know which variables are read.
	Trace Trace
}

// Modules runs modules as the host's users. The empty user is the agent's own.
type Modules interface {
	As(user string) module.Runner
	StartJob(ctx context.Context, user string, call *module.Call, limit time.Duration, dir string) (*module.Result, error)
	// Reset makes later calls start afresh, as a new login does.
	Reset()
}

// Events is told what happens. identity is the inventory host that the agent
// acts as: its own, or localhost.
type Events interface {
	Emit(identity string, e event.Event)
}

// Journal keeps the executor's state across a crash or a reboot.
type Journal interface {
	// Save returns once the state is durable.
	Save(State) error
	// Note is Save for a state that a loss of power may take back.
	Note(State) error
	// Suspend announces that the host is about to go down.
	Suspend() error
}

// Aborted is the error of a run that a fault in the project ended for all hosts.
type Aborted struct{ Err *diag.Error }

func (a *Aborted) Error() string { return a.Err.Error() }

func abort(err error) error { return &Aborted{Err: diag.From(err)} }

// ErrSuspended is the error of a run that is saved, to go on after a reboot.
var ErrSuspended = errors.New("the run is saved, and goes on after the reboot")

// Executor is one run of a release on one host.
type Executor struct {
	run *run
	// play is nil between plays.
	play *playRun
	// isOver is set once the run has no play left.
	isOver bool
	// isPlaced is set once the backlog refers to this release.
	isPlaced bool
}

// Summary is how far a run has come.
type Summary struct {
	// Stats holds the recap of each identity that has run a task.
	Stats               map[string]event.Stats
	Failed, Unreachable bool
	// Cause says why the run has failed, if a limit has cut it off or another host's failure has failed it.
	Cause string
	// PendingHandlers holds the handlers that were notified and have not run.
	PendingHandlers []PendingHandler
	Totals          []gate.Total
	// Rebooted is set if the run rebooted the host, and RebootLoop if it would have once too often.
	Rebooted, RebootLoop bool
	// Shared holds what the run has yet to tell its peers.
	Shared gate.Histories
}

// New returns a run that has not started.
func New(config Config) *Executor {
	e := &Executor{}
	e.run = newRun(config, config.JoinFleet(member{e}), e.State)
	return e
}

// Run goes on to the end. Tasks that fail are no error: Summary tells of them.
func (e *Executor) Run(ctx context.Context) error {
	defer e.run.templates.close()
	defer e.run.fleet.Close()
	for {
		more, err := e.Step(ctx)
		if more {
			continue
		}
		// A run that was stopped may not have acted on what it has read.
		if progress := e.run.progress; ctx.Err() == nil && !errors.Is(err, ErrSuspended) {
			e.run.onceChanges.endRun(err == nil && !progress.Failed && !progress.Unreachable)
		}
		return err
	}
}

// Step enters a play, runs one task or leaves a play, and reports whether the
// run has more to do.
func (e *Executor) Step(ctx context.Context) (more bool, err error) {
	e.run.now.ctx = ctx
	e.run.now.whole = ctx
	e.placeBacklog()
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case e.play == nil:
		err = e.enterPlay(ctx)
	default:
		err = e.continuePlay(ctx)
	}
	if aborted, ok := errors.AsType[*Aborted](err); ok {
		e.run.fleet.Gates.Abort(ctx, aborted.Err)
	}
	if errors.Is(err, peers.ErrRunOver) {
		e.isOver = true
		return false, nil
	}
	return err == nil, err
}

// placeBacklog finds the pending handlers of earlier runs in this release, before the first step.
func (e *Executor) placeBacklog() {
	if e.isPlaced || e.run.settings.Check {
		return
	}
	e.isPlaced = true
	list := e.run.backlog.Handlers()
	for i := range list {
		list[i].placeIn(e.run.release)
	}
	e.run.backlog.Replace(list)
}

func (e *Executor) enterPlay(ctx context.Context) error {
	progress := e.run.progress
	var next peers.Play
	isLate, err := e.run.within(ctx, e.run.limits.Deadline, func(ctx context.Context) (err error) {
		next, err = e.run.fleet.Gates.NextPlay(ctx, progress.Failed || progress.Unreachable)
		return err
	})
	if isLate {
		return fmt.Errorf("cannot start the next play, because %s", e.run.limits.Reason)
	}
	if err != nil {
		return err
	}
	// A host that has failed gets another play only if its errors have been cleared.
	progress.clearErrors()
	compiled := e.run.release.Plays[next.Index]
	if compiled == nil {
		return fmt.Errorf("cannot run play %d: this host was not given it", next.Index+1)
	}
	e.setPlay(newPlayRun(e.run, compiled, next))
	e.play.begin()
	return nil
}

func (e *Executor) continuePlay(ctx context.Context) error {
	ended, err := e.play.runNextTask(ctx)
	if err != nil || !ended {
		return err
	}
	err = e.play.leave(ctx)
	e.setPlay(nil)
	return err
}

// setPlay makes p the current play. It is nil between plays.
func (e *Executor) setPlay(p *playRun) {
	e.play = p
	now := e.run.now
	now.asker = nil
	if p == nil {
		now.play = nil
		now.identity = e.run.release.Host
		return
	}
	now.play = p.compiled
	now.identity = p.entry.Identity
}

// Summary returns how far the run has come.
func (e *Executor) Summary() Summary {
	progress := e.run.progress
	s := Summary{
		Stats:           map[string]event.Stats{},
		Failed:          progress.Failed,
		Unreachable:     progress.Unreachable,
		Cause:           cmp.Or(progress.Cutoff, progress.FailedWith),
		PendingHandlers: e.PendingHandlers(),
		Totals:          progress.Totals,
		Rebooted:        progress.Reboots > 0,
		RebootLoop:      progress.RebootLoop,
		Shared:          e.run.fleet.Shared(e.isOver && !progress.Failed && !progress.Unreachable),
	}
	for identity, stats := range progress.Stats {
		if *stats != (event.Stats{}) {
			s.Stats[identity] = *stats
		}
	}
	return s
}

// AmendHandlers replaces the pending handlers with what amend makes of them, before the run goes on.
// One that it leaves out does not run, also if it was notified before the run was saved.
func (e *Executor) AmendHandlers(amend func([]PendingHandler) []PendingHandler) {
	if e.play == nil {
		e.run.backlog.Replace(amend(e.run.backlog.Handlers()))
		return
	}
	e.placeBacklog()
	e.play.pending.amend(e.play.current, amend)
}

// PendingHandlers returns the handlers that would be left undone if the run ended now.
func (e *Executor) PendingHandlers() []PendingHandler {
	if e.play == nil {
		return e.run.backlog.Handlers()
	}
	return e.play.pending.all(e.play.current)
}
