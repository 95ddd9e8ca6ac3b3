package executor

import (
	"errors"
	"fmt"
	"slices"

	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

var (
	stateFormat = wire.Format{Name: "run-state", Version: 1}
	errForeign  = errors.New("it does not fit the release")
)

// State returns all that Restore needs to go on from here. Unless it is to be
// whole, it builds on the state that it returned before.
type State func(whole bool) ([]byte, error)

// saved is an executor's state. Tasks are named by ID, and scopes by their place in
// a table, from one. What can be large is given as a change to the state before.
type saved struct {
	Progress progress                `cbor:"1,keyasint,omitzero"`
	View     *gate.View              `cbor:"2,keyasint,omitempty"` // if it has changed
	Members  map[string][]string     `cbor:"3,keyasint,omitempty"`
	News     gate.News               `cbor:"4,keyasint,omitzero"`
	Play     *savedPlay              `cbor:"5,keyasint,omitempty"`
	Values   map[string]*gate.Values `cbor:"6,keyasint,omitempty"` // changes, by identity
}

type savedPlay struct {
	Index    int            `cbor:"1,keyasint,omitempty"`
	Progress playProgress   `cbor:"2,keyasint,omitzero"`
	Scopes   []savedScope   `cbor:"3,keyasint,omitempty"` // each after its parent
	Stack    []savedFrame   `cbor:"4,keyasint,omitempty"`
	Handlers []savedHandler `cbor:"5,keyasint,omitempty"`
	Roles    []int          `cbor:"6,keyasint,omitempty"`
	Current  *savedStep     `cbor:"7,keyasint,omitempty"`
}

type savedScope struct {
	Parent int           `cbor:"1,keyasint,omitempty"`
	Task   int           `cbor:"2,keyasint,omitempty"`
	Use    *play.RoleUse `cbor:"3,keyasint,omitempty"` // of an include
	Item   *value.Dict   `cbor:"4,keyasint,omitempty"`
}

type savedFrame struct {
	Kind    frameKind   `cbor:"1,keyasint,omitempty"`
	Scope   int         `cbor:"2,keyasint,omitempty"`
	Part    int         `cbor:"3,keyasint,omitempty"`
	Next    int         `cbor:"4,keyasint,omitempty"`
	Failing bool        `cbor:"5,keyasint,omitempty"`
	Handler bool        `cbor:"6,keyasint,omitempty"`
	Unit    string      `cbor:"7,keyasint,omitempty"`
	Queue   []inclusion `cbor:"8,keyasint,omitempty"`
}

type savedHandler struct {
	Task  int           `cbor:"1,keyasint,omitempty"`
	Scope int           `cbor:"2,keyasint,omitempty"`
	Group int           `cbor:"3,keyasint,omitempty"`
	Order gate.Position `cbor:"4,keyasint,omitempty"`
}

type savedStep struct {
	Task     int          `cbor:"1,keyasint,omitempty"`
	Scope    int          `cbor:"2,keyasint,omitempty"`
	Progress stepProgress `cbor:"3,keyasint,omitzero"`
	Items    []*result    `cbor:"4,keyasint,omitempty"`
	Once     bool         `cbor:"5,keyasint,omitempty"`
}

// scopeTable numbers scopes as they are saved.
type scopeTable struct {
	numbers map[*scope]int
	saved   []savedScope
}

func (t *scopeTable) number(s *scope) int {
	var missing []*scope
	for at := s; at != nil && t.numbers[at] == 0; at = at.parent {
		missing = append(missing, at)
	}
	for _, v := range slices.Backward(missing) {
		at := v
		entry := savedScope{Parent: t.numbers[at.parent], Task: at.task.ID, Item: at.item}
		if at.task.Kind == play.IncludeRole {
			entry.Use = at.use
		}
		t.saved = append(t.saved, entry)
		t.numbers[at] = len(t.saved)
	}
	return t.numbers[s]
}

// State is the executor's State.
func (e *Executor) State(whole bool) ([]byte, error) {
	state := saved{Progress: e.progress, Members: e.fleet.members, News: e.news, Values: e.unsaved}
	view, was := e.fleet.View, e.savedView
	if view.Graph = nil; e.fleet.graph != e.Fleet.Graph {
		view.Graph = e.fleet.graph
	}
	if whole || view.Graph != was.Graph || view.Inventory != was.Inventory ||
		!slices.Equal(view.All, was.All) || !slices.Equal(view.Batch, was.Batch) || !slices.Equal(view.Out, was.Out) {
		state.View = &view
	}
	if e.unsaved, e.savedView = nil, view; whole {
		state.Values = e.Values
	}
	if p := e.play; p != nil {
		scopes := scopeTable{numbers: map[*scope]int{}}
		sp := &savedPlay{Index: p.Index, Progress: p.playProgress}
		for _, f := range p.stack {
			sp.Stack = append(sp.Stack, savedFrame{f.kind, scopes.number(f.scope), f.part, f.next, f.failing, f.handler, f.unit, f.queue})
		}
		for _, h := range p.handlers {
			sp.Handlers = append(sp.Handlers, savedHandler{h.task.ID, scopes.number(h.scope), h.group, h.order})
		}
		for _, s := range p.roles {
			sp.Roles = append(sp.Roles, scopes.number(s))
		}
		if s := p.current; s != nil {
			sp.Current = &savedStep{s.task.ID, scopes.number(s.scope), s.stepProgress, s.items, s.once}
		}
		sp.Scopes, state.Play = scopes.saved, sp
	}
	return stateFormat.Marshal(state)
}

// Restore returns the run that a whole state and those after it describe. config
// must be for the same release.
func Restore(config Config, states ...[]byte) (*Executor, error) {
	e := New(config)
	var state saved
	for _, data := range states {
		state = saved{Progress: progress{Stats: map[string]*event.Stats{}}}
		if err := stateFormat.Unmarshal(data, &state); err != nil {
			return nil, err
		}
		for identity, change := range state.Values {
			e.values(identity).Apply(change)
		}
		if state.View != nil {
			e.fleet.View = *state.View
		}
	}
	e.progress, e.fleet.members, e.news = state.Progress, state.Members, state.News
	if e.fleet.Graph != nil {
		e.fleet.graph = e.fleet.Graph
	}
	if state.Play != nil {
		if err := e.restorePlay(state.Play); err != nil {
			return nil, fmt.Errorf("cannot continue the saved run: %w", err)
		}
	}
	return e, nil
}

func (e *Executor) restorePlay(sp *savedPlay) error {
	if e.Plays[sp.Index] == nil {
		return errForeign
	}
	e.openPlay(e.Plays[sp.Index], sp.Progress)
	p := e.play
	scopes, err := e.restoreScopes(sp.Scopes)
	if err != nil {
		return err
	}
	for _, f := range sp.Stack {
		restored := frame{f.Kind, scopes[f.Scope], f.Part, f.Next, f.Failing, f.Handler, f.Unit, f.Queue, nil}
		restored.tasks = p.list(&restored)
		p.stack = append(p.stack, restored)
	}
	for _, h := range sp.Handlers {
		p.handlers = append(p.handlers, handler{e.task(p.Play, h.Task), scopes[h.Scope], h.Group, h.Order})
	}
	for _, number := range sp.Roles {
		p.roles = append(p.roles, scopes[number])
		e.export(scopes[number])
	}
	if s := sp.Current; s != nil {
		p.current = &step{task: e.task(p.Play, s.Task), scope: scopes[s.Scope], stepProgress: s.Progress, items: s.Items,
			once: s.Once, restored: true, journaled: e.Journal != nil}
	}
	return nil
}

// restoreScopes returns a table's scopes by number.
func (e *Executor) restoreScopes(table []savedScope) ([]*scope, error) {
	scopes := []*scope{nil}
	for _, entry := range table {
		task, use := e.task(e.play.Play, entry.Task), entry.Use
		if task == nil || entry.Parent < 0 || entry.Parent >= len(scopes) {
			return nil, errForeign
		}
		if task.Kind == play.ImportRole {
			use = task.Role
		}
		if use != nil && e.play.Units.Roles[use.Role] == nil {
			return nil, errForeign
		}
		scopes = append(scopes, e.newScope(scopes[entry.Parent], task, use, entry.Item))
	}
	return scopes, nil
}
