package executor

import (
	"slices"

	"krikri/agent/peers"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

var stateFormat = wire.Format{Name: "run-state", Version: 1}

// State returns all that Restore needs to go on from here. Unless it is to be
// whole, it builds on the state that it returned before.
type State func(whole bool) ([]byte, error)

// savedRun is an executor's state. Tasks are named by ID, and scopes by their number in
// a table, from one. What can be large is given as a change to the state before.
type savedRun struct {
	Progress savedProgress `cbor:"1,keyasint,omitzero"`
	// The fleet's state has the keys 2 to 4.
	peers.State
	Play *savedPlay `cbor:"5,keyasint,omitempty"`
	// Values holds the changes to each identity's values.
	Values map[string]*gate.Values `cbor:"6,keyasint,omitempty"`
}

// savedProgress has the keys 1 to 13, most of them in its embedded structs.
type savedProgress struct {
	progress
	peers.Progress
	Backlog []PendingHandler `cbor:"7,keyasint,omitempty"`
}

type savedPlay struct {
	Index    int               `cbor:"1,keyasint,omitempty"`
	Progress savedPlayProgress `cbor:"2,keyasint,omitzero"`
	// Scopes has each scope after its parent.
	Scopes   []savedScope   `cbor:"3,keyasint,omitempty"`
	Stack    []savedFrame   `cbor:"4,keyasint,omitempty"`
	Handlers []savedHandler `cbor:"5,keyasint,omitempty"`
	Roles    []int          `cbor:"6,keyasint,omitempty"`
	Current  *savedStep     `cbor:"7,keyasint,omitempty"`
}

// savedPlayProgress is the part of a play's state that refers to no task.
type savedPlayProgress struct {
	Identity       string          `cbor:"1,keyasint,omitempty"`
	Lockstep       bool            `cbor:"2,keyasint,omitempty"`
	Seeking        bool            `cbor:"3,keyasint,omitempty"`
	Failed         bool            `cbor:"4,keyasint,omitempty"`
	Queued         []string        `cbor:"5,keyasint,omitempty"`
	Notified       map[int]string  `cbor:"6,keyasint,omitempty"`
	RolesRan       map[string]bool `cbor:"7,keyasint,omitempty"`
	RolesCompleted map[string]bool `cbor:"8,keyasint,omitempty"`
	FlushesBegun   int             `cbor:"9,keyasint,omitempty"`
	EndedEarly     bool            `cbor:"10,keyasint,omitempty"`
	Pending        pendingProgress `cbor:"20,keyasint,omitzero"`
}

type savedScope struct {
	Parent int `cbor:"1,keyasint,omitempty"`
	Task   int `cbor:"2,keyasint,omitempty"`
	// Use and Item are set for an include only.
	Use  *play.RoleUse `cbor:"3,keyasint,omitempty"`
	Item *value.Dict   `cbor:"4,keyasint,omitempty"`
}

type savedFrame struct {
	Kind       frameKind   `cbor:"1,keyasint,omitempty"`
	Scope      int         `cbor:"2,keyasint,omitempty"`
	Part       int         `cbor:"3,keyasint,omitempty"`
	Next       int         `cbor:"4,keyasint,omitempty"`
	Failing    bool        `cbor:"5,keyasint,omitempty"`
	InHandler  bool        `cbor:"6,keyasint,omitempty"`
	Unit       string      `cbor:"7,keyasint,omitempty"`
	Inclusions []inclusion `cbor:"8,keyasint,omitempty"`
}

type savedHandler struct {
	Task     int           `cbor:"1,keyasint,omitempty"`
	Scope    int           `cbor:"2,keyasint,omitempty"`
	Group    int           `cbor:"3,keyasint,omitempty"`
	Position gate.Position `cbor:"4,keyasint,omitempty"`
}

type savedStep struct {
	Task     int          `cbor:"1,keyasint,omitempty"`
	Scope    int          `cbor:"2,keyasint,omitempty"`
	Progress stepProgress `cbor:"3,keyasint,omitzero"`
	Items    []*result    `cbor:"4,keyasint,omitempty"`
	Once     bool         `cbor:"5,keyasint,omitempty"`
}

// State is the executor's State.
func (e *Executor) State(whole bool) ([]byte, error) {
	fleetProgress, fleetState := e.run.fleet.Save(whole)
	saved := savedRun{
		Progress: savedProgress{progress: *e.run.progress, Progress: fleetProgress, Backlog: e.run.backlog.Handlers()},
		State:    fleetState,
		Values:   e.run.values.save(whole),
	}
	if e.play != nil {
		saved.Play = savePlay(e.play)
	}
	return stateFormat.Marshal(saved)
}

func savePlay(p *playRun) *savedPlay {
	saved := &savedPlay{Index: p.compiled.Index}
	saved.Progress = savedPlayProgress{
		Identity:       p.entry.Identity,
		Lockstep:       p.entry.Lockstep,
		Seeking:        p.seeking,
		Failed:         p.failed,
		Queued:         p.handlers.queued,
		Notified:       p.handlers.notified,
		RolesRan:       p.rolesRan,
		RolesCompleted: p.rolesCompleted,
		FlushesBegun:   p.pending.flushesBegun,
		Pending:        p.pending.pendingProgress,
		EndedEarly:     p.endedEarly,
	}
	scopes := scopeTable{numbers: map[*scope]int{}}
	for _, f := range p.stack.frames {
		saved.Stack = append(saved.Stack, savedFrame{
			Kind:       f.kind,
			Scope:      scopes.number(f.scope),
			Part:       f.part,
			Next:       f.next,
			Failing:    f.failing,
			InHandler:  f.inHandler,
			Unit:       f.unit,
			Inclusions: f.inclusions,
		})
	}
	for _, h := range p.handlers.list {
		saved.Handlers = append(saved.Handlers, savedHandler{Task: h.task.ID, Scope: scopes.number(h.scope), Group: h.group, Position: h.position})
	}
	for _, role := range p.variables.roles {
		saved.Roles = append(saved.Roles, scopes.number(role))
	}
	if s := p.current; s != nil {
		saved.Current = &savedStep{Task: s.task.ID, Scope: scopes.number(s.scope), Progress: s.stepProgress, Items: s.items, Once: s.once}
	}
	saved.Scopes = scopes.saved
	return saved
}

// scopeTable numbers scopes as they are saved.
type scopeTable struct {
	numbers map[*scope]int
	saved   []savedScope
}

// number returns a scope's number. It adds the scope, and those around it, if the table lacks them.
func (t *scopeTable) number(s *scope) int {
	var missing []*scope
	for at := s; at != nil && t.numbers[at] == 0; at = at.parent {
		missing = append(missing, at)
	}
	for _, at := range slices.Backward(missing) {
		entry := savedScope{Parent: t.numbers[at.parent], Task: at.task.ID, Item: at.item}
		if at.task.Kind == play.IncludeRole {
			entry.Use = at.use
		}
		t.saved = append(t.saved, entry)
		t.numbers[at] = len(t.saved)
	}
	return t.numbers[s]
}
