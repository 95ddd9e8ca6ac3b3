package executor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// jobGlance is how often a polled job is looked at, so that its end is seen at once.
const jobGlance = 100 * time.Millisecond

func (a *attempt) checkAsync() error {
	limit, err := a.number(play.Async, 0)
	streams := a.traits.Source != "" && a.module != catalog.Builtin+"uri"
	if limit > 0 && (a.traits.Direct || a.traits.Inside || streams || a.module == catalog.Builtin+"fetch") {
		return fmt.Errorf("This action (%s) does not support async.", a.call.Written)
	}
	return err
}

// asyncLimit returns how long a call may run as a background job, or zero if it
// is not to be one. An action's own look at the host never is.
func (a *attempt) asyncLimit(call *module.Call) (time.Duration, error) {
	if call.Module == catalog.Builtin+"setup" && a.module != call.Module {
		return 0, nil
	}
	limit, err := a.number(play.Async, 0)
	return time.Duration(limit) * time.Second, err
}

// background starts a call as a job, and waits for it unless poll is zero.
func (a *attempt) background(ctx context.Context, call *module.Call, limit time.Duration) (*module.Result, error) {
	poll, err := a.number(play.Poll, 15)
	if err != nil {
		return nil, err
	}
	dir := "~/.ansible_async"
	if v, defined, err := a.Var("ansible_async_dir"); err != nil {
		return nil, err
	} else if defined {
		dir = value.Text(v)
	}
	if err := (&moduleHost{attempt: a}).WillChange(); err != nil {
		return nil, err
	}
	started, err := a.e.Modules.StartJob(ctx, a.link.user, call, limit, dir)
	if err != nil || started.Failed || poll <= 0 {
		return started, err
	}
	return a.await(ctx, call, value.Text(get(started.Fields, "ansible_job_id")), dir, limit, time.Duration(poll)*time.Second)
}

func (a *attempt) await(ctx context.Context, call *module.Call, job, dir string, limit, poll time.Duration) (*module.Result, error) {
	look := func(mode string) (*module.Result, error) {
		status := &module.Call{Module: catalog.Builtin + "async_status", Written: "ansible.legacy.async_status", Dir: call.Dir,
			Args: value.NewDict().Set("jid", value.Str(job)).Set("mode", value.Str(mode)).Set("_async_dir", value.Str(dir))}
		return a.e.Modules.As(a.link.user).Run(ctx, status, nil)
	}
	began := time.Now()
	var last *module.Result
	for polls := 1; ; {
		if err := sleep(ctx, jobGlance); err != nil {
			return nil, err
		}
		answer, err := look("status")
		if err != nil {
			return nil, err
		}
		expired := time.Since(began) >= limit
		finished := value.Truth(get(answer.Fields, "finished"))
		if finished && (!expired || !strings.HasPrefix(value.Text(get(answer.Fields, "msg")), "Timeout")) {
			a.e.emit(event.Event{Async: &event.Async{Job: job, Finished: true, Failed: answer.Failed}})
			_, err := look("cleanup")
			return answer, err
		}
		if !finished {
			last = answer
		}
		if time.Since(began) >= time.Duration(polls)*poll || expired {
			a.e.emit(event.Event{Async: &event.Async{Job: job}})
			polls++
		}
		if expired {
			a.e.emit(event.Event{Async: &event.Async{Job: job, Failed: true}})
			late := module.Fail(fmt.Sprintf("async task did not complete within the requested time - %ds", int(limit.Seconds())))
			if a.traits.Direct = true; last != nil {
				late.Set("async_result", last.Fields)
			}
			return late, nil
		}
	}
}
