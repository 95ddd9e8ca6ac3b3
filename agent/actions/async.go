package actions

import (
	"context"
	"fmt"
	"strings"
	"time"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/magic"
	"krikri/protocol/module"
)

// statusInterval is how often a polled job is looked at, so that its end is seen at once.
const statusInterval = 100 * time.Millisecond

// Job is a call of a module that runs in the background, as the async keyword asks.
type Job struct {
	Call *module.Call
	// Limit is how long the job may take.
	Limit time.Duration
	// Poll is how often the console shows that the job still runs. If it is not
	// positive, the task does not wait for the job.
	Poll time.Duration
	// Start starts the call, which keeps its status in dir.
	Start func(ctx context.Context, dir string) (*module.Result, error)
	// Modules runs modules as the job's user.
	Modules module.Runner
}

// Run starts the job for a task, and waits for it if it is to be polled.
func (j *Job) Run(ctx context.Context, t *Task) (*module.Result, error) {
	dir, err := jobDir(t)
	if err != nil {
		return nil, err
	}
	started, err := j.Start(ctx, dir)
	if err != nil || started.Failed || j.Poll <= 0 {
		return started, err
	}
	return j.await(ctx, t, value.Text(get(started.Fields, "ansible_job_id")), dir)
}

// jobDir returns the folder in which a task's jobs keep their status.
func jobDir(t *Task) (string, error) {
	configured, defined, err := t.Run.Var(magic.AsyncDir)
	if !defined || err != nil {
		return "~/.ansible_async", err
	}
	return value.Text(configured), nil
}

// begin starts the job, and returns a function that waits for its result and shows nothing.
func (j *Job) begin(ctx context.Context, t *Task) (wait func(context.Context) (*module.Result, error), err error) {
	dir, err := jobDir(t)
	if err != nil {
		return nil, err
	}
	started, err := j.Start(ctx, dir)
	if err != nil {
		return nil, err
	}
	id := value.Text(get(started.Fields, "ansible_job_id"))
	return func(ctx context.Context) (*module.Result, error) {
		if started.Failed {
			return started, nil
		}
		return j.awaitQuietly(ctx, id, dir)
	}, nil
}

// awaitQuietly relies on the job to end itself at its limit.
func (j *Job) awaitQuietly(ctx context.Context, id, dir string) (*module.Result, error) {
	for {
		status, err := j.status(ctx, id, dir, "status")
		if err != nil {
			return nil, err
		}
		if status.Failed || value.Truth(get(status.Fields, "finished")) {
			_, err := j.status(ctx, id, dir, "cleanup")
			return status, err
		}
		if err := Sleep(ctx, statusInterval); err != nil {
			return nil, err
		}
	}
}

func (j *Job) await(ctx context.Context, t *Task, id, dir string) (*module.Result, error) {
	began := time.Now()
	nextPoll := j.Poll
	var lastStatus *module.Result
	for {
		if err := Sleep(ctx, statusInterval); err != nil {
			return nil, err
		}
		status, err := j.status(ctx, id, dir, "status")
		if err != nil {
			return nil, err
		}
		expired := time.Since(began) >= j.Limit
		finished := value.Truth(get(status.Fields, "finished"))
		timedOut := expired && strings.HasPrefix(value.Text(get(status.Fields, "msg")), "Timeout")
		if finished && !timedOut {
			t.Play.Emit(event.Event{Async: &event.Async{Job: id, Finished: true, Failed: status.Failed}})
			_, err := j.status(ctx, id, dir, "cleanup")
			return status, err
		}
		if !finished {
			lastStatus = status
		}
		if time.Since(began) >= nextPoll || expired {
			t.Play.Emit(event.Event{Async: &event.Async{Job: id}})
			nextPoll += j.Poll
		}
		if expired {
			t.Play.Emit(event.Event{Async: &event.Async{Job: id, Failed: true}})
			t.Notes.OwnFailure = true
			return j.tooLate(lastStatus), nil
		}
	}
}

// status runs the module async_status in one of its modes.
func (j *Job) status(ctx context.Context, id, dir, mode string) (*module.Result, error) {
	args := value.NewDict().
		Set("jid", value.Str(id)).
		Set("mode", value.Str(mode)).
		Set("_async_dir", value.Str(dir))
	call := &module.Call{Module: catalog.Builtin + "async_status", Written: fqcn.Legacy + "async_status", Dir: j.Call.Dir, Become: j.Call.Become, Args: args}
	call.JobKey = j.Call.JobKey
	return j.Modules.Run(ctx, call, nil)
}

// tooLate returns the failure of a job that has passed its limit. lastStatus may be nil.
func (j *Job) tooLate(lastStatus *module.Result) *module.Result {
	r := module.Fail(fmt.Sprintf("async task did not complete within the requested time - %ds", int(j.Limit.Seconds())))
	if lastStatus != nil {
		r.Set("async_result", lastStatus.Fields)
	}
	return r
}

// PlainJob begins the salt of a job that uses no secret, and is sealed since it may print one.
const PlainJob = "plain-"

// asyncStatus tells the module where the play keeps the status of its jobs, and gives it the key of one that is sealed.
func asyncStatus(ctx context.Context, t *Task) (*module.Result, error) {
	dir, defined, err := t.Run.Var(magic.AsyncDir)
	if err != nil {
		return nil, err
	}
	if defined && !t.Args.Has("_async_dir") {
		t.Args = t.Args.Clone().Set("_async_dir", dir)
	}
	call := t.legacyCall()
	status, err := t.Run.Module(ctx, call, Streams{})
	if err != nil || !status.Fields.Has(module.JobSalt) {
		return status, err
	}
	salt := value.Text(get(status.Fields, module.JobSalt))
	if !strings.HasPrefix(salt, PlainJob) {
		t.Run.UsedSecret()
	}
	call.JobKey = t.Run.JobKey(salt)
	if call.JobKey == nil {
		return module.Fail("cannot open the job's result: it may hold a secret, and only the enrolled agent that started it has the key"), nil
	}
	return t.Run.Module(ctx, call, Streams{})
}
