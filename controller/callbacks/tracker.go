package callbacks

import (
	"crypto/rand"
	"fmt"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// tracker follows each host through a play, and turns its events into calls.
type tracker struct {
	// idPrefix starts each id of the run, and idCount is how many have been given out.
	idPrefix string
	idCount  int

	play *playInfo
	// banner is the event of the task that has started last, and started is that task.
	banner  *event.Task
	started *taskInfo
	hosts   map[string]*hostState
	places  map[place]*visits
}

// hostState is where a host is in the play.
type hostState struct {
	task *taskInfo
	// items holds the results of the task's loop so far.
	items []value.Value
}

// A place is where a task is written. A host can come to it many times, as through two includes.
type place struct {
	origin diag.Pos
	action string
}

// visits gives an id to the first time that hosts come to a place, one to the second, and so on.
type visits struct {
	ids    []string
	byHost map[string]int
}

func newTracker() *tracker {
	random := make([]byte, 10)
	_, _ = rand.Read(random) // it never fails
	return &tracker{
		idPrefix: fmt.Sprintf("%x-%x-%x-%x-", random[:4], random[4:6], random[6:8], random[8:]),
		play:     &playInfo{},
		hosts:    map[string]*hostState{},
		places:   map[place]*visits{},
	}
}

func (t *tracker) newID() string {
	t.idCount++
	return fmt.Sprintf("%s%012x", t.idPrefix, t.idCount)
}

// beginBatch gives a play its id, and returns the calls for the start of a batch of it.
func (t *tracker) beginBatch(play *playInfo) []*call {
	play.id = t.play.id
	if play.id == "" || play.Index != t.play.Index {
		play.id = t.newID()
		clear(t.places)
	}
	t.play = play
	t.banner = nil
	clear(t.hosts)
	calls := []*call{{method: onPlayStart, play: play}}
	if play.NoHosts {
		calls = append(calls, &call{method: onNoHostsMatched})
	}
	return calls
}

// callsFor returns what callbacks are to be told of a host's event.
func (t *tracker) callsFor(host string, e event.Event) []*call {
	switch {
	case e.Task != nil:
		return t.startTask(host, e.Task)
	case e.Item != nil:
		item := newItem(e.Item)
		state := t.stateOf(host)
		state.items = append(state.items, item.data)
		return t.ending(host, item, byStatus(e.Item, onItemOK, onItemSkipped, onItemFailed, onItemFailed))
	case e.Result != nil:
		r := newResult(e.Result)
		if state := t.stateOf(host); state.items != nil {
			r.data.Set("results", value.NewList(state.items...))
			state.items = nil
		}
		return t.ending(host, r, byStatus(e.Result, onOK, onSkipped, onFailed, onUnreachable))
	case e.Retry != nil:
		return t.ending(host, retryResult(e.Retry), onRetry)
	case e.Async != nil:
		r, m := asyncResult(e.Async)
		return t.ending(host, r, m)
	}
	return nil
}

func byStatus(r *event.Result, ok, skipped, failed, unreachable method) method {
	switch r.Status {
	case event.OK, event.Changed:
		return ok
	case event.Skipped:
		return skipped
	case event.Failed:
		return failed
	}
	return unreachable
}

func retryResult(retry *event.Retry) *result {
	r := newResult(&event.Result{Fields: retry.Fields, Whole: retry.Whole})
	r.NoLog = r.data.Has("censored")
	r.data.Set(noLogKey, value.Bool(r.NoLog))
	if !r.data.Has("retries") || !r.data.Has("attempts") {
		// A report keeps only the difference of the two.
		r.data.Set("retries", value.Int(retry.Left)).Set("attempts", value.Int(0))
	}
	return r
}

func asyncResult(job *event.Async) (*result, method) {
	fields := value.NewDict().Set("ansible_job_id", value.Str(job.Job)).Set("started", value.Bool(true)).Set("finished", value.Bool(job.Finished))
	r := newResult(&event.Result{Fields: fields})
	switch {
	case job.Failed:
		return r, onAsyncFailed
	case job.Finished:
		return r, onAsyncOK
	}
	return r, onAsyncPoll
}

// stateOf returns a host's state. A host that is lost before its first task is in one that has no name.
func (t *tracker) stateOf(host string) *hostState {
	if t.hosts[host] == nil {
		t.hosts[host] = &hostState{task: t.started}
		if t.banner == nil {
			t.hosts[host].task = &taskInfo{id: t.newID()}
		}
	}
	return t.hosts[host]
}

// startTask starts a task once for all the hosts that are given the same event, unless they go at their own pace.
func (t *tracker) startTask(host string, banner *event.Task) (calls []*call) {
	id := t.visit(host, place{banner.Origin, banner.Action})
	isNew := banner != t.banner || t.play.Free
	if isNew {
		t.banner = banner
		t.started = &taskInfo{Task: *banner, id: id}
	}
	task := t.started
	t.hosts[host] = &hostState{task: task}
	start := onTaskStart
	if banner.Handler {
		start = onHandlerStart
		calls = append(calls, &call{method: onNotify, task: task, host: host})
	}
	if isNew {
		calls = append(calls, &call{method: start, task: task})
	}
	if !banner.Meta {
		calls = append(calls, &call{method: onHostStart, task: task, host: host})
	}
	return calls
}

// visit notes that a host has come to a place, and returns the id of that visit.
func (t *tracker) visit(host string, at place) string {
	if t.places[at] == nil {
		t.places[at] = &visits{byHost: map[string]int{}}
	}
	seen := t.places[at]
	count := seen.byHost[host]
	seen.byHost[host]++
	if count == len(seen.ids) {
		seen.ids = append(seen.ids, t.newID())
	}
	return seen.ids[count]
}

// ending returns the call for a result, after that for its diff if it has one.
func (t *tracker) ending(host string, r *result, m method) (calls []*call) {
	task := t.stateOf(host).task
	if !r.Diff.IsZero() && r.Status <= event.Changed {
		calls = append(calls, &call{method: onDiff, task: task, host: host, result: r})
	}
	return append(calls, &call{method: m, task: task, host: host, result: r})
}
