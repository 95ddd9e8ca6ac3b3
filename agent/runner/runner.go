// Package runner joins a job to the executor. It opens the release, picks how the run
// meets the rest of the fleet, supplies the modules and a journal, and prints the run.
package runner

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"krikri/agent/executor"
	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/internal/ansible/helper"
	"krikri/internal/diag"
	"krikri/internal/terminal/console"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// run is one job in progress.
type run struct {
	job.Job
	release *job.Release
	config  executor.Config
	console *console.Console
	// operator is nil unless the run is live.
	operator *peers.Operator
	// memory and journal are nil on a temporary agent.
	memory  *memory
	journal *journal
	// playing is the index of the current play.
	playing int
}

// RunWith runs a job with the given modules.
func RunWith(ctx context.Context, j job.Job, modules executor.Modules) job.Outcome {
	return runSharing(ctx, j, modules, nil)
}

// runSharing is RunWith for a job that may share its Python processes with others.
func runSharing(ctx context.Context, j job.Job, modules executor.Modules, shelf *helper.Shelf) job.Outcome {
	release, err := j.Open()
	r := &run{Job: j, release: release}
	r.openConsole()
	if err != nil {
		return r.outcome(ctx, executor.Summary{}, err)
	}
	settings := &release.Fleet.Settings
	r.config = executor.Config{Release: release, JoinFleet: r.joinFleet, Modules: modules, Events: r, Backlog: &executor.HandlerList{}}
	r.config.Shelf = shelf
	r.config.Known = r.Known
	r.config.SecretFiles = r.SecretFiles
	if !r.Temporary {
		r.config.JobKey = r.Key.Derive("background jobs", "")
	}
	r.config.Limits = r.limits()
	ctx, cancel := untilGraceEnds(ctx, r.config.Limits)
	defer cancel()
	writeTrace := r.traceVariables()
	defer writeTrace()
	if settings.OwnPasswords {
		r.config.PasswordDir = filepath.Join(r.StateDir, "passwords")
	}
	if r.Live {
		r.config.Backlog = executor.NoBacklog{}
		r.operator = peers.NewOperator(ctx, r.Link)
		defer r.operator.Close()
	}
	if r.Temporary || r.Leave != nil {
		e := executor.New(r.config)
		err := e.Run(ctx)
		return r.outcome(ctx, e.Summary(), err)
	}
	return r.runDurably(ctx)
}

// joinFleet picks how the run meets the rest of the fleet.
func (r *run) joinFleet(member peers.Run) *peers.Fleet {
	switch {
	case r.Temporary:
		return peers.Temporary(r.release, member, r.operator)
	case r.Leave != nil:
		return peers.Serving(r.release, member, r.Link, r.Leave)
	case r.Live:
		return peers.Live(r.release, member, r.operator)
	case !r.release.Fleet.Settings.Gated:
		return peers.Ungated(r.release, member)
	case r.AirGapped:
		return peers.AirGapped(r.release, member)
	}
	return peers.Standing(r.release, member, r.Link, &r.memory.cache)
}

var errCannotContinue = errors.New("cannot go on with the run: its saved state is lost or damaged, " +
	"and a --once release does not start again; look at the host, and publish again if it is to run")

// runDurably runs with a journal, going on from it if the last process was stopped.
func (r *run) runDurably(ctx context.Context) job.Outcome {
	box, err := newSealer(r.release.Share.Key)
	if err != nil {
		return r.outcome(ctx, executor.Summary{}, err)
	}
	r.memory = loadMemory(r.StateDir, box, r.Key)
	r.journal = &journal{dir: r.StateDir, run: r.Run, box: box, suspend: r.Suspend, keepEvents: r.KeepEvents, makeRoom: r.MakeRoom}
	defer r.journal.close()
	r.config.Journal = r.journal
	if !r.Live && !r.AirGapped {
		r.config.OnceStore = r.memory
		r.config.SeenUntil = r.LastCompleted
		r.config.FailedTasks = &r.memory.FailedTasks
	}
	if r.memory.Sequence == r.Sequence {
		r.config.RebootStreak = r.memory.RebootStreak
	}

	e, isRestored := r.resume()
	if r.MustContinue && !isRestored {
		summary := executor.Summary{PendingHandlers: e.PendingHandlers()}
		return r.outcome(ctx, summary, errors.Join(errCannotContinue, r.remember(summary, false)))
	}
	e.AmendHandlers(func(list []executor.PendingHandler) []executor.PendingHandler {
		return follow(r.Decisions, withIDs(r.Key, r.Run, list))
	})
	r.journal.sealHandlers = func() ([]byte, error) { return sealHandlers(r.Key, r.Run, withMasks(r.Known, e.PendingHandlers())) }
	r.console.DryRun()
	err = e.Run(ctx)
	summary := e.Summary()
	if !errors.Is(err, executor.ErrSuspended) {
		err = errors.Join(err, r.remember(summary, errors.Is(ctx.Err(), context.Canceled)))
	}
	return r.outcome(ctx, summary, err)
}

// resume returns the saved run if it is this one. Otherwise it returns a new run, which
// takes over the saved one's pending handlers.
func (r *run) resume() (e *executor.Executor, isRestored bool) {
	records := r.journal.read()
	pending := recoverHandlers(r.Job, r.memory, r.journal, records)
	r.config.Backlog.Replace(pending)
	if len(records) == 0 {
		return executor.New(r.config), false
	}
	last := records[len(records)-1]
	if last.Run == r.Run && r.Resumed {
		e, err := executor.Restore(r.config, r.journal.states(records)...)
		if err == nil {
			return e, true
		}
		warning := diag.Errorf(diag.Pos{}, "The saved run is damaged, so it cannot go on where it was: %v", err)
		r.Emit(r.Host, event.Event{Notice: &event.Notice{Level: event.Warning, Message: warning}})
	}
	return executor.New(r.config), false
}

// remember stores what the next run needs. The journal of a run that was stopped
// stays, so that its rescue and always tasks can still run.
func (r *run) remember(summary executor.Summary, stopped bool) (err error) {
	m := r.memory
	m.PlainHandlers = nil
	m.SealedHandlers, err = sealHandlers(r.Key, r.Run, withMasks(r.Known, summary.PendingHandlers))
	if err != nil {
		return err
	}
	m.Sequence = r.Sequence
	switch {
	case summary.Rebooted:
		m.RebootStreak = r.config.RebootStreak + 1
	case summary.RebootLoop:
		m.RebootStreak = r.config.RebootStreak
	default:
		m.RebootStreak = 0
	}
	if err := m.Flush(); err != nil {
		return err
	}
	if stopped {
		return nil
	}
	return r.journal.remove()
}

func (r *run) openConsole() {
	options := console.Options{Out: r.Stdout, Err: r.Stderr, Source: r.source}
	if r.Stdout == nil || r.Temporary {
		options.Out = io.Discard
		options.Err = io.Discard
	}
	if fleet := r.release.Fleet; fleet != nil {
		options.Display = fleet.Settings.Display
		options.Check = fleet.Settings.Check
	}
	r.console = console.New(options)
}

// source returns a file's text for an Origin block.
func (r *run) source(file string) (string, bool) {
	p := r.release.Plays[r.playing]
	if p == nil {
		return "", false
	}
	text, ok := p.Sources[file]
	return text, ok
}

// Emit implements executor.Events.
func (r *run) Emit(identity string, e event.Event) {
	if e.Play != nil {
		r.playing = e.Play.Index
	}
	if r.operator != nil {
		r.operator.Emit(e)
	}
	if r.Temporary {
		return
	}
	r.console.Event(identity, e)
	if r.Events != nil {
		r.Events.Emit(e)
	}
}

// outcome prints the end of the run, and says how it ended.
func (r *run) outcome(ctx context.Context, summary executor.Summary, err error) job.Outcome {
	o, hasRecap := r.ending(ctx, summary, err)
	o.Reason = r.Known.Clear(o.Reason)
	for _, stats := range summary.Stats {
		o.Stats.Add(stats)
	}
	if len(summary.Shared) > 0 {
		o.Shared, _ = gate.SharedFormat.Marshal(summary.Shared)
	}
	if !hasRecap {
		return o
	}
	totals := gate.Totals{}
	for _, total := range summary.Totals {
		totals.Add(r.Host, total)
	}
	r.console.Recap(summary.Stats)
	r.console.Totals(totals)
	r.console.DryRun()
	return o
}

// ending returns the run's state, reason and exit code, and prints what has cut it short.
func (r *run) ending(ctx context.Context, summary executor.Summary, err error) (o job.Outcome, hasRecap bool) {
	held, isHeld := errors.AsType[*peers.Held](err)
	aborted, isAborted := errors.AsType[*executor.Aborted](err)
	wasStopped := errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, job.ErrEnded)
	switch {
	case errors.Is(err, executor.ErrSuspended):
		return job.Outcome{State: job.Suspended, Reason: err.Error()}, false
	case isHeld && held.Fails:
		r.console.Warn(diag.Errorf(diag.Pos{}, "The run has failed, because %s.", held.Reason))
		return job.Outcome{State: job.Failed, Reason: held.Reason, ExitCode: exitcode.Failed}, true
	case isHeld:
		r.console.Warn(diag.Errorf(diag.Pos{}, "The run is held, because %s.", held.Reason))
		return job.Outcome{State: job.Held, Reason: held.Reason, ExitCode: exitcode.Unreachable}, true
	case isAborted:
		r.Emit(r.Host, event.Event{Notice: &event.Notice{Level: event.Error, Message: aborted.Err}})
		o = job.Outcome{State: job.Failed, Reason: aborted.Error(), ExitCode: exitcode.Error}
		if aborted.Err.Kind == diag.Parse {
			o.ExitCode = exitcode.Parse
		}
		return o, false
	case err != nil && wasStopped:
		return job.Outcome{State: job.Interrupted, Reason: "the run was stopped", ExitCode: exitcode.Interrupted}, true
	case err != nil:
		r.console.Error(err)
		return job.Outcome{State: job.Failed, Reason: err.Error(), ExitCode: exitcode.Error}, true
	case summary.Unreachable:
		return job.Outcome{State: job.Unreachable, ExitCode: exitcode.Unreachable}, true
	case summary.Failed:
		return job.Outcome{State: job.Failed, Reason: summary.Cause, ExitCode: exitcode.Failed}, true
	}
	return job.Outcome{State: job.Completed}, true
}
