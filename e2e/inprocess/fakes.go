package inprocess

// Each fake embeds its interface, so that it still compiles when that gains a method.

import (
	"context"
	"slices"
	"strings"
	"sync"

	"krikri/agent/executor"
	"krikri/agent/job"
	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

type fakeEvents struct {
	executor.Events
	host *Host
}

func (f fakeEvents) Emit(_ string, e event.Event) { f.host.events = append(f.host.events, e) }

type fakeModules struct {
	executor.Modules
	host *Host
}

func (f fakeModules) As(string) module.Runner { return fakeRunner{host: f.host} }

type fakeRunner struct {
	module.Runner
	host *Host
}

func (f fakeRunner) Run(_ context.Context, call *module.Call, agent module.Host) (*module.Result, error) {
	h := f.host
	h.Calls = append(h.Calls, *call)
	result := &module.Result{}
	if call.Module == catalog.Builtin+"command" {
		if err := agent.WillChange(); err != nil {
			return nil, err
		}
		raw, _ := call.Args.Get(kv.Raw)
		h.Commands = append(h.Commands, value.Text(raw))
		result = commandResult(value.Text(raw))
	}
	if h.Answer != nil {
		if answer := h.Answer(call, agent); answer != nil {
			return answer, nil
		}
	}
	return result, nil
}

func commandResult(text string) *module.Result {
	if strings.HasPrefix(text, "false") {
		return module.Fail("non-zero return code").Set("rc", value.Int(1))
	}
	result := &module.Result{Changed: true}
	return result.Set("rc", value.Int(0)).Set("stdout", value.Str(text))
}

// Journal keeps every state that a run saves. The first is whole, and each later one builds on those before.
type Journal struct {
	executor.Journal
	States [][]byte
}

// Save implements executor.Journal.
func (j *Journal) Save(state executor.State) error {
	data, err := state(len(j.States) == 0)
	j.States = append(j.States, data)
	return err
}

// Note implements executor.Journal.
func (j *Journal) Note(state executor.State) error { return j.Save(state) }

// UnwrittenJournal asks for no state, so that a test can take each one itself.
type UnwrittenJournal struct{ executor.Journal }

// Save implements executor.Journal.
func (UnwrittenJournal) Save(executor.State) error { return nil }

// Note implements executor.Journal.
func (UnwrittenJournal) Note(executor.State) error { return nil }

// Link stands for a controller.
type Link struct {
	job.Link
	// Answer, if set, gives the reply to a request. With no reply the host may go on.
	Answer func(request *gate.Request) *gate.Reply
	// Away makes each exchange fail as it does once the controller has been away for too long.
	Away bool

	// mu guards requests, since a live run also sends events from a timer.
	mu       sync.Mutex
	requests []*gate.Request
}

// Requests lists all that the host has sent, or has tried to.
func (l *Link) Requests() []*gate.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.requests)
}

// Exchange implements job.Link.
func (l *Link) Exchange(_ context.Context, encoded []byte) ([]byte, error) {
	request := &gate.Request{}
	if err := gate.RequestFormat.Unmarshal(encoded, request); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, request)
	if l.Away {
		return nil, job.ErrNoController
	}
	var reply *gate.Reply
	if l.Answer != nil {
		reply = l.Answer(request)
	}
	if reply == nil {
		reply = &gate.Reply{}
	}
	return gate.ReplyFormat.Marshal(reply)
}
