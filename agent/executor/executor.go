// Package executor runs compiled plays on one host.
//
// It is a loop over an explicit stack of frames, so nesting cannot exhaust the
// call stack, and between any two tasks, or in the midst of one that reboots,
// its whole state can be saved and restored. It reaches the world through four
// small interfaces: modules, gates, events and the journal.
package executor

import (
	"context"
	"errors"
	"os"
	"time"

	"krikri/agent/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Config is what a run needs.
type Config struct {
	Host   string
	Pool   string // the inventory host that it is a member of, if it is
	Fleet  *play.Fleet
	Share  *play.Share
	Plays  map[int]*play.Play
	Guests map[int]*play.Requesters // by play
	Files  *project.Tree
	// PasswordDir is where the host keeps passwords of its own, if it may.
	PasswordDir string
	// Live is set under play, where the controller chooses the plays and keeps
	// every task in step. Temporary is set if the host is the controller's machine,
	// and only stands in for the inventory host.
	Live, Temporary bool
	// Unpaid holds the handlers that earlier runs left undone.
	Unpaid []Debt
	// RebootStreak is how many runs in a row, just before this one, rebooted.
	RebootStreak int

	Modules Modules
	Gates   Gates
	Events  Events
	Journal Journal // nil if the run need not outlive its process
}

// Modules runs modules as the host's users. The empty user is the agent's own.
type Modules interface {
	As(user string) module.Runner
	StartJob(ctx context.Context, user string, call *module.Call, limit time.Duration, dir string) (*module.Result, error)
	// Reset makes later calls start afresh, as a new login does.
	Reset()
}

// Gates is the run's conversation with the controller.
type Gates interface {
	// Ask blocks until the reply. An error ends the run.
	Ask(ctx context.Context, request *gate.Request) (*gate.Reply, error)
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

// Held is the error of a run that stopped at a gate which it may not pass.
type Held struct{ Reason string }

func (h *Held) Error() string { return h.Reason }

// Aborted is the error of a run that a fault in the project ended for all hosts.
type Aborted struct{ Err *diag.Error }

func (a *Aborted) Error() string { return a.Err.Error() }

// ErrSuspended is the error of a run that is saved, to go on after a reboot.
var ErrSuspended = errors.New("the run is saved, and goes on after the reboot")

// errDone ends a run that the controller has no more use for.
var errDone = errors.New("the run is over")

// Executor is one run.
type Executor struct {
	Config
	progress
	// Values is what tasks have learnt and set, by identity.
	Values   map[string]*gate.Values
	engine   *jinja.Engine
	lookups  lookups.Env
	library  *python.Library
	helper   *helper.Helper
	fleet    fleetView
	play     *playState // nil between plays
	tasks    map[int]map[int]*play.Task
	noPython bool // the last search for one failed
	warned   map[string]bool
	staged   map[string]*os.File // each requester's file in transfer

	// unsaved holds the changes to Values since the last state, and savedView that state's view.
	unsaved   map[string]*gate.Values
	savedView gate.View

	// news is what the next request tells the controller.
	news gate.News
	// ctx and stopped serve the templates that must ask a gate: ctx is that of
	// the current step, and stopped the error that it must end with.
	ctx     context.Context
	stopped error
}

// progress is the state that outlasts a play.
type progress struct {
	Begun       bool                    `cbor:"1,keyasint,omitempty"`
	Turn        int                     `cbor:"2,keyasint,omitempty"` // the next of Share.Turns
	Stats       map[string]*event.Stats `cbor:"4,keyasint,omitempty"`
	Failed      bool                    `cbor:"5,keyasint,omitempty"`
	Unreachable bool                    `cbor:"6,keyasint,omitempty"`
	Debts       []Debt                  `cbor:"7,keyasint,omitempty"`
	Totals      []gate.Total            `cbor:"8,keyasint,omitempty"`
	Changes     []gate.InventoryChange  `cbor:"9,keyasint,omitempty"` // made to the inventory
	Reboots     int                     `cbor:"10,keyasint,omitempty"`
	// Looped is set once a reboot has been refused as a loop.
	Looped bool `cbor:"12,keyasint,omitempty"`
	// Given holds what delegate_facts has given other hosts in a standing run.
	Given map[string]*gate.Values `cbor:"11,keyasint,omitempty"`
}

// Summary is how far a run has come.
type Summary struct {
	Stats               map[string]event.Stats
	Failed, Unreachable bool
	// Owed holds the handlers that were notified and have not run.
	Owed   []Debt
	Totals []gate.Total
	// Rebooted is set if it rebooted the host, and Looped if it would have once too often.
	Rebooted, Looped bool
	// Shared holds what peers may read, by identity.
	Shared map[string]*gate.Values
}

// New returns a run that has not started.
func New(config Config) *Executor {
	e := &Executor{Config: config, tasks: map[int]map[int]*play.Task{}, warned: map[string]bool{}, ctx: context.Background()}
	e.Values, e.Stats, e.Debts = map[string]*gate.Values{}, map[string]*event.Stats{}, config.Unpaid
	e.fleet.graph = config.Fleet.Graph
	e.library = e.newLibrary()
	e.engine = e.newEngine()
	return e
}

// Run goes on to the end. Tasks that fail are no error: Summary tells of them.
func (e *Executor) Run(ctx context.Context) error {
	defer e.helper.Close()
	defer func() {
		for host := range e.staged {
			e.unstage(host)
		}
	}()
	for {
		if more, err := e.Step(ctx); !more {
			return err
		}
	}
}

// Step enters a play, runs one task or leaves a play, and reports whether the
// run has more to do.
func (e *Executor) Step(ctx context.Context) (more bool, err error) {
	e.ctx = ctx
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case e.play == nil:
		err = e.enterPlay(ctx)
	default:
		err = e.nextTask(ctx)
	}
	var aborted *Aborted
	if errors.As(err, &aborted) && e.Live {
		_, _ = e.ask(ctx, &gate.Request{Question: &gate.Abort{Err: aborted.Err}})
	}
	if errors.Is(err, errDone) {
		return false, nil
	}
	return err == nil, err
}

// Summary returns how far the run has come.
func (e *Executor) Summary() Summary {
	s := Summary{Stats: map[string]event.Stats{}, Failed: e.Failed, Unreachable: e.Unreachable, Owed: e.debts(),
		Totals: e.Totals, Rebooted: e.Reboots > 0, Looped: e.Looped, Shared: map[string]*gate.Values{}}
	for identity, stats := range e.Stats {
		if *stats != (event.Stats{}) {
			s.Stats[identity] = *stats
		}
	}
	for identity, values := range e.Values {
		if e.Fleet.Sharing.Any() {
			s.Shared[identity] = e.shareable(identity, values)
		}
	}
	return s
}

// Owed returns the handlers that would be left undone if the run ended now.
func (e *Executor) Owed() []Debt { return e.debts() }

// identity returns the inventory host that the agent now acts as.
func (e *Executor) identity() string {
	if e.play != nil {
		return e.play.As
	}
	return e.Host
}

func (e *Executor) stats() *event.Stats {
	if e.Stats[e.identity()] == nil {
		e.Stats[e.identity()] = &event.Stats{}
	}
	return e.Stats[e.identity()]
}

func (e *Executor) emit(ev event.Event) { e.Events.Emit(e.identity(), ev) }

// notice emits a warning, once in a run.
func (e *Executor) notice(level event.Level, message *diag.Error, secret bool) {
	if key := message.Error() + message.Origin.String(); !e.warned[key] {
		e.warned[key] = true
		e.emit(event.Event{Notice: &event.Notice{Level: level, Message: message, Secret: secret}})
	}
}

func (e *Executor) warn(message *diag.Error) { e.notice(event.Warning, message, false) }

// warnReserved warns of the variables that have a keyword's name.
func (e *Executor) warnReserved(names ...value.Value) {
	for _, name := range names {
		if text, ok := name.(value.String); ok && play.Reserved(text.Text) {
			e.warn(play.ReservedWarning(name))
		}
	}
}

// task returns a task by its ID, or nil.
func (e *Executor) task(p *play.Play, id int) *play.Task {
	if e.tasks[p.Index] == nil {
		e.tasks[p.Index] = map[int]*play.Task{}
		p.Walk(func(task *play.Task) { e.tasks[p.Index][task.ID] = task })
	}
	return e.tasks[p.Index][id]
}

// addUnits gives a play what has been compiled since it was sent.
func (e *Executor) addUnits(p *play.Play, units play.Units) {
	p.Units.Add(units)
	if index := e.tasks[p.Index]; index != nil {
		units.Walk(func(task *play.Task) { index[task.ID] = task })
	}
}

func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}
