package inprocess

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"krikri/agent/executor"
	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/module"
)

// Host is one host with a release installed, and a record of what has happened on it.
//
// Its modules change nothing. A command succeeds as changed, with its own text as stdout,
// unless that text starts with "false". Every other module succeeds as unchanged.
type Host struct {
	t *testing.T
	// Config is for an ungated run with an empty backlog, unless a test changes it.
	Config executor.Config
	// Answer, if set, is asked first for each module's result. It may return nil.
	Answer func(call *module.Call, host module.Host) *module.Result

	// Calls lists the calls of modules, and Commands the text of those that are commands.
	Calls    []module.Call
	Commands []string
	events   []event.Event
}

// Host installs the release on a new host.
func (p *Published) Host(name string) *Host {
	p.t.Helper()
	release := p.install(name)
	h := &Host{t: p.t}
	h.Config = executor.Config{
		Release:   release,
		JoinFleet: func(run peers.Run) *peers.Fleet { return peers.Ungated(release, run) },
		Modules:   fakeModules{host: h},
		Events:    fakeEvents{host: h},
		Backlog:   &executor.HandlerList{},
	}
	return h
}

// Standing has the host run with gates. link is nil if the controller cannot be reached.
func (h *Host) Standing(link job.Link, cache *peers.Cache) *Host {
	h.Config.JoinFleet = func(run peers.Run) *peers.Fleet { return peers.Standing(h.Config.Release, run, link, cache) }
	return h
}

// AirGapped has the host run with gates, and never connect.
func (h *Host) AirGapped() *Host {
	h.Config.JoinFleet = func(run peers.Run) *peers.Fleet { return peers.AirGapped(h.Config.Release, run) }
	return h
}

// Live has the host run as an enrolled one does under play.
func (h *Host) Live(link job.Link) *Host {
	operator := h.operator(link)
	h.Config.JoinFleet = func(run peers.Run) *peers.Fleet { return peers.Live(h.Config.Release, run, operator) }
	return h
}

// Temporary has the host run as an agent does that play has started on the operator's machine.
func (h *Host) Temporary(link job.Link) *Host {
	operator := h.operator(link)
	h.Config.JoinFleet = func(run peers.Run) *peers.Fleet { return peers.Temporary(h.Config.Release, run, operator) }
	return h
}

func (h *Host) operator(link job.Link) *peers.Operator {
	operator := peers.NewOperator(h.t.Context(), link)
	h.t.Cleanup(operator.Close)
	return operator
}

// Try runs the release, and returns the error that has ended the run, if any has.
func (h *Host) Try() (executor.Summary, error) {
	e := executor.New(h.Config)
	err := e.Run(h.t.Context())
	return e.Summary(), err
}

// Run is Try for a run that must come to its end, though its tasks may fail.
func (h *Host) Run() executor.Summary {
	h.t.Helper()
	summary, err := h.Try()
	check(h.t, err)
	return summary
}

// Failures returns the messages of the failed and unreachable tasks, one to a line.
func (h *Host) Failures() string {
	var lines []string
	for _, e := range h.events {
		if e.Result != nil && e.Result.Status >= event.Failed {
			msg, _ := e.Result.Fields.Get("msg")
			lines = append(lines, value.Text(msg))
		}
	}
	return strings.Join(lines, "\n")
}

// Warnings returns the warnings so far, one to a line.
func (h *Host) Warnings() string {
	var lines []string
	for _, e := range h.events {
		if e.Notice != nil && e.Notice.Level == event.Warning {
			lines = append(lines, e.Notice.Message.Error())
		}
	}
	return strings.Join(lines, "\n")
}

// WantCommands checks which commands have run. want separates them with ", ".
func (h *Host) WantCommands(want string) {
	h.t.Helper()
	if got := strings.Join(h.Commands, ", "); got != want {
		h.t.Errorf("the commands are\n\t%s\nwant\n\t%s\nThe failures are: %s", got, want, h.Failures())
	}
}

// WantFailure checks that a task has failed with a message that holds the given text.
func (h *Host) WantFailure(part string) {
	h.t.Helper()
	Contains(h.t, "the failures", h.Failures(), part)
}

// Contains checks that a text holds a part.
func Contains(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s: got %q, want it to hold %q", what, got, part)
	}
}

// Same checks that two values are equal. An empty list or map equals nil.
func Same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
