package play

import (
	"krikri/internal/diag"
	"krikri/internal/value"
)

// Kind is what a task does.
type Kind uint8

// The kinds of task. Their numbers are stored.
const (
	Module       Kind = iota // runs a module or an action
	Block                    // runs Body, Rescue and Always
	ImportTasks              // runs the task file Unit
	ImportRole               // runs Role; also an entry of roles or of dependencies
	IncludeTasks             // finds its file when it runs
	IncludeRole              // finds its role when it runs
	Meta
	Gather // a play's own gathering of facts
	Flush  // a play's own run of the notified handlers
)

// Task is a task, a handler, a block or the use of a role.
type Task struct {
	Kind   Kind      `cbor:"1,keyasint,omitempty"`
	ID     int       `cbor:"2,keyasint,omitempty"` // unique in its play
	Origin diag.Pos  `cbor:"3,keyasint,omitzero"`
	Name   value.Box `cbor:"4,keyasint,omitzero"`
	// Action is the module's name as written. It may be a template, and then
	// Module is empty.
	Action value.Box `cbor:"5,keyasint,omitzero"`
	Module string    `cbor:"6,keyasint,omitempty"` // the full name
	// Args holds the arguments as written. They lie over those that each
	// template in ArgsFrom gives, in order.
	Args     *value.Dict `cbor:"7,keyasint,omitempty"`
	ArgsFrom []value.Box `cbor:"8,keyasint,omitempty"`
	Keywords Keywords    `cbor:"9,keyasint,omitempty"`
	Vars     *value.Dict `cbor:"10,keyasint,omitempty"`
	Loop     *Loop       `cbor:"11,keyasint,omitempty"`

	Body   []*Task `cbor:"12,keyasint,omitempty"`
	Rescue []*Task `cbor:"13,keyasint,omitempty"`
	Always []*Task `cbor:"14,keyasint,omitempty"`

	Unit    string   `cbor:"15,keyasint,omitempty"`
	Role    *RoleUse `cbor:"16,keyasint,omitempty"`
	Include *Include `cbor:"17,keyasint,omitempty"`
	// Library is the file of a module that the project itself holds.
	Library string `cbor:"18,keyasint,omitempty"`
	// Digests holds, by path, the SHA-256 of each binary of a Library that is a Go plugin.
	Digests map[string]string `cbor:"30,keyasint,omitempty"`
	// Reads names the variables that a delegated task can read, or that decide
	// the way to one through this block, import, include or role.
	Reads []string `cbor:"19,keyasint,omitempty"`
	// Transfers is set if it may move a file from or to a live control machine, or ask that a query.
	Transfers bool `cbor:"20,keyasint,omitempty"`
	// MayStayLocal is set if it may have a local connection for a delegate whose own is another.
	// The release then tells the connection variables of that delegate.
	MayStayLocal bool `cbor:"31,keyasint,omitempty"`
	// Ties says what the task has to do with other hosts of a standing release.
	Ties Ties `cbor:"40,keyasint,omitempty"`
	// FollowsOnce is set for a run_once set_fact that only works something out from the results
	// of run_once tasks. Each host of a standing release does that for itself.
	FollowsOnce bool `cbor:"41,keyasint,omitempty"`
}

// AnyVariable stands among a task's Reads if the control machine may need any variable to evaluate it.
const AnyVariable = "*"

// Loop is a task's loop or with_* keyword.
type Loop struct {
	Lookup  string      `cbor:"1,keyasint,omitempty"` // empty for loop
	Terms   value.Box   `cbor:"2,keyasint,omitzero"`
	Control *value.Dict `cbor:"3,keyasint,omitempty"`
}

// Var returns the name of the variable that holds each item, as it is written.
func (l *Loop) Var() string {
	if name, ok := l.Control.Get("loop_var"); ok {
		return value.Text(name)
	}
	return "item"
}

// RoleUse is one use of a role.
type RoleUse struct {
	Role   string      `cbor:"1,keyasint,omitempty"` // a key of Units.Roles
	From   From        `cbor:"2,keyasint,omitempty"`
	Params *value.Dict `cbor:"3,keyasint,omitempty"`
	// Identity is the same for uses of which only the first runs.
	Identity string `cbor:"4,keyasint,omitempty"`
	// Again is allow_duplicates of an import or include; nil leaves it to the role.
	Again     *bool `cbor:"5,keyasint,omitempty"`
	Private   bool  `cbor:"6,keyasint,omitempty"` // its variables stay inside it
	Unchecked bool  `cbor:"7,keyasint,omitempty"` // its arguments are not validated
	Listed    bool  `cbor:"8,keyasint,omitempty"` // it stands in a play's roles
}

// Include is what a dynamic include needs to find its file or role.
type Include struct {
	// Search lists the folders in which a relative name is looked for.
	Search []string `cbor:"1,keyasint,omitempty"`
	// Choices maps each path or role name that the include can come to, to its
	// unit's key.
	Choices map[string]string `cbor:"2,keyasint,omitempty"`
	// Apply is a block with the keywords that the included tasks inherit.
	Apply *Task `cbor:"3,keyasint,omitempty"`
}

// With returns the use as the rendered arguments of import_role or include_role
// shape it. private is what holds if they do not say whether it is public.
func (u RoleUse) With(args *value.Dict, private bool) RoleUse {
	flag := func(name string, otherwise bool) bool {
		v, _ := args.Get(name)
		if truth, ok := value.ParseBool(v); ok {
			return truth
		}
		return otherwise
	}
	u.Again = new(flag("allow_duplicates", true))
	u.Private = !flag("public", !private)
	u.Unchecked = !flag("rolespec_validate", true)
	u.From = From{}
	for _, part := range Parts() {
		if name, _ := args.Get(part.Option()); !value.IsNone(name) {
			u.From[part] = value.Text(name)
		}
	}
	return u
}
