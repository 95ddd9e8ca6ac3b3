// Package runner joins a job to the executor: it opens the release's documents,
// supplies modules, gates and a journal, and prints the run.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"

	"krikri/agent/executor"
	"krikri/agent/job"
	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/terminal/console"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Ansible's exit codes.
const (
	exitError       = 1
	exitFailed      = 2
	exitUnreachable = 4
	exitParse       = 4
	exitInterrupted = 99
)

// run is one job in progress.
type run struct {
	job.Job
	config  executor.Config
	console *console.Console
	live    *liveGates
	memory  *memory
	journal *journal
	playing int // the index of the current play
}

// RunWith runs a job with the given modules.
func RunWith(ctx context.Context, j job.Job, modules executor.Modules) job.Outcome {
	r := &run{Job: j}
	err := r.open()
	r.openConsole()
	if err != nil {
		return r.outcome(ctx, executor.Summary{}, err)
	}
	r.config.Modules, r.config.Events = modules, r
	if deadline := r.config.Fleet.Settings.Deadline; deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, deadline, fmt.Errorf("the run has passed its deadline of %v", deadline))
		defer cancel()
	}
	if r.Live {
		r.live = &liveGates{ctx: ctx, link: r.Link}
		defer r.live.stop()
		r.config.Gates = r.live
	}
	if r.Temporary {
		r.config.Files.Unseal = r.unseal(ctx)
		e := executor.New(r.config)
		err := e.Run(ctx)
		return r.outcome(ctx, e.Summary(), err)
	}
	return r.runDurably(ctx)
}

// runDurably runs with a journal, going on from it if the last process was stopped.
func (r *run) runDurably(ctx context.Context) job.Outcome {
	box, err := newSealer(r.config.Share.Key)
	if err != nil {
		return r.outcome(ctx, executor.Summary{}, err)
	}
	r.memory, r.journal = loadMemory(r.StateDir, box), &journal{dir: r.StateDir, run: r.Run, box: box, suspend: r.Suspend, keepEvents: r.KeepEvents}
	defer r.journal.close()
	if r.AirGapped {
		r.config.Gates = airGappedGates{}
	} else if !r.Live {
		r.config.Gates = &standingGates{link: r.Link, cache: &r.memory.cache}
	}
	r.config.Journal, r.config.Unpaid, r.config.RebootStreak = r.journal, r.memory.Owed, r.memory.RebootStreak
	if r.memory.Sequence != r.Sequence {
		r.config.RebootStreak = 0
	}
	e := r.resume()
	r.journal.owed = e.Owed
	r.console.DryRun()
	err = e.Run(ctx)
	summary := e.Summary()
	if !errors.Is(err, executor.ErrSuspended) {
		err = errors.Join(err, r.remember(summary, ctx.Err() != nil))
	}
	return r.outcome(ctx, summary, err)
}

// resume returns the saved run if it is this one, and otherwise a new run that
// takes over what the saved one owes.
func (r *run) resume() *executor.Executor {
	records := r.journal.read()
	if len(records) == 0 {
		return executor.New(r.config)
	}
	last := records[len(records)-1]
	if last.Run == r.Run && r.Resumed {
		e, err := executor.Restore(r.config, r.journal.states(records)...)
		if err == nil {
			return e
		}
		r.Emit(r.Host, event.Event{Notice: &event.Notice{Level: event.Warning,
			Message: diag.Errorf(diag.Pos{}, "The saved run is damaged, so the release starts again: %v", err)}})
	}
	if !r.config.Fleet.Settings.Check {
		r.config.Unpaid = last.Owed
	}
	return executor.New(r.config)
}

// remember stores what the next run needs. The journal of a run that was stopped
// stays, so that its rescue and always tasks can still run.
func (r *run) remember(summary executor.Summary, stopped bool) error {
	m := r.memory
	m.Owed, m.Sequence, m.RebootStreak = summary.Owed, r.Sequence, 0
	if summary.Rebooted {
		m.RebootStreak = r.config.RebootStreak + 1
	} else if summary.Looped {
		m.RebootStreak = r.config.RebootStreak
	}
	if err := m.store(); err != nil || stopped {
		return err
	}
	return r.journal.remove()
}

func (r *run) open() error {
	c := &r.config
	*c = executor.Config{Host: r.Host, Pool: r.Pool, Guests: map[int]*play.Requesters{}, Share: &play.Share{}, Plays: map[int]*play.Play{}, Live: r.Live, Temporary: r.Temporary,
		Files: &project.Tree{Opened: map[string]string{}}}
	if err := play.ShareFormat.Unmarshal(r.Share, c.Share); err != nil {
		return err
	}
	maps.Copy(c.Files.Opened, c.Share.Opened)
	for _, document := range r.Bundles {
		var bundle play.Bundle
		if err := play.BundleFormat.Unmarshal(document, &bundle); err != nil {
			return err
		}
		if bundle.Fleet != nil {
			c.Fleet = bundle.Fleet
			maps.Copy(c.Files.Opened, c.Fleet.Opened)
		}
		if guests := bundle.Requesters; guests != nil {
			c.Guests[guests.Play] = guests
			maps.Copy(c.Files.Opened, guests.Opened)
		}
		if p := bundle.Play; p != nil {
			c.Plays[p.Index] = p
			maps.Copy(c.Files.Opened, p.Opened)
		}
	}
	if c.Fleet == nil || c.Fleet.Graph == nil {
		return errors.New("cannot run the release: it holds no settings")
	}
	settings := &c.Fleet.Settings
	settings.Check = settings.Check || r.Check
	settings.Display.Verbosity = max(settings.Display.Verbosity, r.Verbosity)
	if settings.OwnPasswords {
		c.PasswordDir = filepath.Join(r.StateDir, "passwords")
	}
	if !r.Temporary {
		c.Files.Root, c.Files.Project = r.Root, c.Fleet.Files
	}
	for path, opened := range c.Files.Opened {
		c.Files.Opened[path] = c.Files.Local(opened)
	}
	return nil
}

func (r *run) openConsole() {
	options := console.Options{Out: r.Stdout, Err: r.Stderr, Source: r.source}
	if r.Stdout == nil || r.Temporary {
		options.Out, options.Err = io.Discard, io.Discard
	}
	if fleet := r.config.Fleet; fleet != nil {
		options.Display = fleet.Settings.Display
		options.Check = fleet.Settings.Check
	}
	r.console = console.New(options)
}

// source returns a file's text for an Origin block.
func (r *run) source(file string) (string, bool) {
	p := r.config.Plays[r.playing]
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
	if r.live != nil {
		r.live.add(e)
	}
	if r.Temporary {
		return
	}
	r.console.Event(identity, e)
	if r.Events != nil {
		r.Events.Emit(e)
	}
}

// unseal returns a function that has the controller open a vaulted file.
func (r *run) unseal(ctx context.Context) func(string) (string, error) {
	return func(path string) (string, error) {
		reply, err := r.live.Ask(ctx, &gate.Request{Question: &gate.Load{Vaulted: path}})
		if err != nil {
			return "", err
		}
		if reply.Loaded.Err != nil {
			return "", reply.Loaded.Err
		}
		plain, err := project.InMemory(path, reply.Loaded.Text)
		if err == nil {
			r.config.Files.Opened[path] = plain
		}
		return plain, err
	}
}

// outcome prints the end of the run, and says how it ended.
func (r *run) outcome(ctx context.Context, summary executor.Summary, err error) job.Outcome {
	o := job.Outcome{State: job.Completed}
	totals := gate.Totals{}
	for _, stats := range summary.Stats {
		o.Stats.Add(stats)
	}
	for _, total := range summary.Totals {
		totals.Add(r.Host, total)
	}
	if len(summary.Shared) > 0 {
		o.Shared, _ = gate.SharedFormat.Marshal(summary.Shared)
	}
	var held *executor.Held
	var aborted *executor.Aborted
	switch {
	case errors.Is(err, executor.ErrSuspended):
		o.State, o.Reason = job.Suspended, err.Error()
		return o
	case errors.As(err, &held):
		o.State, o.Reason, o.ExitCode = job.Held, held.Reason, exitUnreachable
		r.console.Warn(diag.Errorf(diag.Pos{}, "The run is held, because %s.", held.Reason))
	case errors.As(err, &aborted):
		r.Emit(r.Host, event.Event{Notice: &event.Notice{Level: event.Error, Message: aborted.Err}})
		if o.State, o.Reason, o.ExitCode = job.Failed, aborted.Error(), exitError; aborted.Err.Kind == diag.Parse {
			o.ExitCode = exitParse
		}
		return o
	case err != nil && (errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, job.ErrEnded)):
		o.State, o.Reason, o.ExitCode = job.Interrupted, "the run was stopped", exitInterrupted
	case err != nil:
		r.console.Error(err)
		o.State, o.Reason, o.ExitCode = job.Failed, err.Error(), exitError
	case summary.Unreachable:
		o.State, o.ExitCode = job.Unreachable, exitUnreachable
	case summary.Failed:
		o.State, o.ExitCode = job.Failed, exitFailed
	}
	r.console.Recap(summary.Stats)
	r.console.Totals(totals)
	r.console.DryRun()
	return o
}
