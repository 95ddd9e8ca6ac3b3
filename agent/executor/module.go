package executor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"krikri/agent/actions"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/module"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// defaultPoll is the default of the keyword poll, in seconds.
const defaultPoll = 15

// Module implements actions.Run.
func (a *actionRun) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	if err := a.checkReach(); err != nil {
		return nil, err
	}
	// An action may have chosen another module than the task names.
	if err := a.eval.checkRejected(call.Written); err != nil {
		return nil, err
	}
	if err := checkWithheld(a.run.release.Files, call); err != nil {
		return nil, err
	}
	if err := a.run.fleet.Control.CheckGit(gitCallsOf(call)); err != nil {
		return nil, err
	}
	call.Vendored = slices.Collect(maps.Keys(a.run.settings.Vendored))
	_, call.Become = a.link.runnerOf(call)
	links := a.newLinkMender(call)
	answer, err := a.callModule(ctx, call, streams)
	if err == nil && links != nil {
		links.mend(answer)
	}
	if !errors.Is(err, module.ErrUnknown) {
		if err == nil {
			a.addPathCause(call, answer)
		}
		a.noteModule(answer, err)
		return answer, err
	}
	if call.Program != nil {
		return nil, fmt.Errorf("cannot run '%s': its plugin offers no module of that name. Make it the Name of the module's sdk.Spec", call.Module)
	}
	return nil, play.NoModule(call.Module, a.eval.task.Origin)
}

// Ends implements actions.Run.
func (a *actionRun) Ends(err error) bool {
	_, isLost := errors.AsType[module.LostError](err)
	_, isUnreachable := errors.AsType[*actions.UnreachableError](err)
	return isLost || isUnreachable || endsRun(err) || a.run.now.stopped != nil
}

// checkReach returns an error unless this agent can run the task's modules.
func (a *actionRun) checkReach() error {
	if a.eval.traits.Inside {
		return nil
	}
	return a.run.fleet.Machine.Reach(a.link.host.Name, a.link.local)
}

func (a *actionRun) callModule(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	limit, err := a.asyncLimit(call)
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		return a.runJob(ctx, call, limit)
	}
	user, _ := a.link.runnerOf(call)
	if a.eval.traits.Inside {
		user = ""
	}
	return a.run.modules.As(user).Run(ctx, call, &moduleHost{a, streams})
}

func (a *actionRun) noteModule(answer *module.Result, err error) {
	a.calledModule = true
	if err == nil && answer.Failed {
		a.moduleFailure = answer
		a.moduleMsg = get(answer.Fields, "msg")
	}
}

// asyncLimit returns how long a call may run as a background job, or zero if it is not to
// be one. A call by which an action gathers facts for itself never is.
func (a *actionRun) asyncLimit(call *module.Call) (time.Duration, error) {
	if call.InForeground || (call.Module != a.eval.module && catalog.Of(call.Module).GathersFacts) {
		return 0, nil
	}
	seconds, err := a.eval.number(play.Async, 0)
	return time.Duration(seconds) * time.Second, err
}

func (a *actionRun) runJob(ctx context.Context, call *module.Call, limit time.Duration) (*module.Result, error) {
	poll, err := a.eval.number(play.Poll, defaultPoll)
	if err != nil {
		return nil, err
	}
	job, err := a.Job(call, limit)
	if err != nil {
		return nil, err
	}
	job.Poll = time.Duration(poll) * time.Second
	if err := a.WillChange(); err != nil {
		return nil, err
	}
	return job.Run(ctx, &a.task)
}

// Job implements actions.Run.
func (a *actionRun) Job(call *module.Call, limit time.Duration) (*actions.Job, error) {
	if err := a.checkReach(); err != nil {
		return nil, err
	}
	call.Become = a.link.way
	switch {
	case a.Secret() || call.NoLog:
		call.JobKey = a.JobKey(rand.Text())
	case !a.run.known.IsEmpty() || !a.run.secretFiles.IsEmpty():
		call.JobKey = a.JobKey(actions.PlainJob + rand.Text())
	}
	start := func(ctx context.Context, dir string) (*module.Result, error) {
		return a.run.modules.StartJob(ctx, a.link.user, call, limit, dir)
	}
	return &actions.Job{Call: call, Limit: limit, Start: start, Modules: a.run.modules.As(a.link.user)}, nil
}

// JobKey implements actions.Run.
func (a *actionRun) JobKey(salt string) *module.JobKey {
	if a.run.jobKey == (seal.Key{}) {
		return nil
	}
	return &module.JobKey{Key: a.run.jobKey.Derive("job", salt), Salt: salt}
}

// moduleHost answers what a running module asks. It implements module.Host.
type moduleHost struct {
	action  *actionRun
	streams actions.Streams
}

func (h *moduleHost) Open(name string) (io.ReadCloser, error) {
	r := h.action.run
	if path, vendored := r.settings.Vendored[name]; vendored {
		return os.Open(r.release.Files.Local(path))
	}
	if h.streams.Open == nil {
		return nil, fmt.Errorf("cannot send %q: the task offers no file", name)
	}
	return h.streams.Open(name)
}

func (h *moduleHost) Create(name string) (io.WriteCloser, error) {
	if h.streams.Create == nil {
		return nil, fmt.Errorf("cannot take %q: the task expects no file", name)
	}
	return h.streams.Create(name)
}

func (h *moduleHost) Transcript(output []byte) {
	a := h.action
	a.run.out.emit(event.Event{Terminal: &event.Terminal{Output: slices.Clone(output), Secret: a.Secret() || a.call.NoLog}})
}

func (h *moduleHost) WillChange() error { return h.action.WillChange() }
