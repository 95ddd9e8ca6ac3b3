package delegation

import (
	"context"

	"krikri/agent/actions"
	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Executor is what a delegate needs of the run on its own host. It evaluates and runs a
// task as another host, and checks nothing.
type Executor interface {
	// Task returns a task of a play by its ID, or nil.
	Task(p *play.Play, id int) *play.Task
	// AddUnits gives a play what has been compiled since it was sent.
	AddUnits(p *play.Play, units play.Units)
	// LocalhostFailed reports whether the agent has stood for localhost in a play, and failed.
	LocalhostFailed() bool
	// ActAs sets the run's own play aside, and opens p with another host's variables.
	// It returns the scope of the play itself. The run goes on after leave.
	ActAs(p *play.Play, actor Actor) (root Scope, leave func())
	// VarsFiles returns the files of variables that the release holds for this host.
	VarsFiles() []*value.Dict
}

// An Actor is a requester, as its delegate acts it.
type Actor struct {
	Host vars.Host
	// Reads names the variables for which the requester has brought its values.
	Reads []string
	// Localhost holds the values of the requester's own localhost. It is nil if it has none.
	Localhost *gate.Values
	// Quiet is set if nothing is to be shown.
	Quiet bool
}

// Scope is a play, block, import, include or role, as it stands around a task.
type Scope interface {
	// Enter returns the scope of a task that stands within this one. role is set if the
	// task brings one in, and item holds the loop variables of an include.
	Enter(task *play.Task, role *play.RoleUse, item *value.Dict) Scope
	// Export lets the whole play see a role's variables, unless they are private.
	Export(role *play.RoleUse)
	// MaySelect reports whether --tags and --skip-tags can let a task within this scope
	// run. They can if its tags are templates.
	MaySelect(task *play.Task) bool
	// Evaluate returns a task that stands within this scope.
	Evaluate(task *play.Task) Task
}

// Task is a task with the requester's variables.
type Task interface {
	// Watch has read called with the name of each variable that is looked up from now on.
	Watch(read func(name string))
	// Draws returns what chance and the clock give to the loop, the conditions, delegate_to and
	// the name of an include. The caller may set them, or see afterwards whether they were wanted.
	Draws() *gate.Draws
	// WhenHolds reports whether the task's conditions can be evaluated and are true.
	WhenHolds() bool
	// LoopControl renders loop_control.
	LoopControl() (LoopControl, error)
	// LoopItems returns all that the task's loop can give, and whether that is secret.
	LoopItems() (items []value.Value, secret bool)
	// AtItem returns the task with loop variables, on top of what earlier items have set.
	AtItem(item *value.Dict, earlier *gate.Values) Task
	// Included returns the file or role that an include brings in, if it can be loaded.
	Included() (included play.Parent, ok bool)
	// DelegateTo renders delegate_to.
	DelegateTo() (string, error)
	// HasLocalConnection reports whether the task's connection is local, for the requester or in the
	// place of a delegate's own. It follows DelegateTo.
	HasLocalConnection() bool
	// ExploreShared renders what the requester renders for its peers.
	ExploreShared()
	// ExploreOutside evaluates what counts whether or not the task's conditions hold, and
	// ExploreInside all the rest. Neither runs anything.
	ExploreOutside()
	ExploreInside(ctx context.Context) actions.Explored
	// RunOn has the task run on one of the agent's own identities.
	RunOn(identity string)
	// Run renders the task's arguments, and runs its action once.
	Run(ctx context.Context) (*module.Result, error)
	// OnControlMachine renders the task's arguments, for an action that the caller runs
	// on a local connection as the agent's own user.
	OnControlMachine() (*actions.Task, error)
	// NoteSecrets adds to the task's answer what its requester must know of secrets.
	NoteSecrets(served *gate.DelegationResult)
}

// LoopControl says which variables a loop gives each of its items.
type LoopControl interface {
	// Names returns the variable that holds the item, and all that the loop can set.
	Names() (item string, all []string)
	// Variables returns the loop variables of items[i].
	Variables(items []value.Value, i int) *value.Dict
}
