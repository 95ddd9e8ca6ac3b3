package play

import (
	"slices"
	"time"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// Localhost is the name of the host that stands for the control machine.
const Localhost = "localhost"

// Share is the document that one host alone gets.
type Share struct {
	// Plays lists the plays that the host runs in a standing state, in order.
	Plays []PlayRef `cbor:"1,keyasint,omitempty"`
	// Identities holds the inventory variables of the host, under its inventory
	// name, and of Localhost if the host acts as that.
	Identities map[string]Inventory `cbor:"2,keyasint,omitempty"`
	// Opened adds this host's own vaulted files to Play.Opened.
	Opened map[string]string `cbor:"4,keyasint,omitempty"`
	// GroupVars holds what the host gains from each group that group_by can put it in.
	GroupVars map[string]*value.Dict `cbor:"6,keyasint,omitempty"`
	// LocalGroupVars is GroupVars for Localhost, if the host acts as that.
	LocalGroupVars map[string]*value.Dict `cbor:"30,keyasint,omitempty"`
	// VarsFiles holds the files of variables that this host alone can name.
	VarsFiles map[string]*VarsFile `cbor:"7,keyasint,omitempty"`
	// Key seals what the agent saves of its runs of this release.
	Key []byte `cbor:"8,keyasint,omitempty"`
	// Control is nil if the host is its own control machine.
	Control *Control `cbor:"9,keyasint,omitempty"`
	// ActedOnIn lists the plays in which other hosts' tasks can run on this one, or set its variables.
	ActedOnIn []int `cbor:"20,keyasint,omitempty"`
	// Secrets holds those that its bundles withhold and that this host needs, by the id of their Placeholder.
	// Env adds to Settings.Env in the same way.
	Secrets map[string]value.Box `cbor:"40,keyasint,omitempty"`
	Env     map[string]string    `cbor:"41,keyasint,omitempty"`
	// Needs says why the host holds each of its secrets. Only operators read it.
	Needs []Need `cbor:"42,keyasint,omitempty"`
	// CachedFacts holds, under play and exec, what the operator's fact cache has of the host.
	CachedFacts *value.Dict `cbor:"70,keyasint,omitempty"`
}

// PlayRef is one play that a host runs.
type PlayRef struct {
	Play        int  `cbor:"1,keyasint,omitempty"`
	AsLocalhost bool `cbor:"2,keyasint,omitempty"`
}

// Inventory is a host's variables from the inventory. They differ between
// playbook folders, each of which may have group_vars and host_vars.
type Inventory struct {
	Vars  *value.Dict            `cbor:"1,keyasint,omitempty"`
	ByDir map[string]*value.Dict `cbor:"2,keyasint,omitempty"` // where they differ from Vars

	// The rest is set in Fleet.Peers alone.

	// Provisional names the variables that the host renders for its peers as it runs. The
	// values here are those that it has before it has learnt anything.
	Provisional []string `cbor:"3,keyasint,omitempty"`
	// Gained names those that it tells them of as well, since group_by can change them.
	Gained []string `cbor:"5,keyasint,omitempty"`
	// Address is ansible_host as it is written, for the label of a delegated task.
	Address string `cbor:"4,keyasint,omitempty"`
}

// For returns the variables for a play in the given playbook folder.
func (i Inventory) For(dir string) *value.Dict {
	if vars, ok := i.ByDir[dir]; ok {
		return vars
	}
	return i.Vars
}

// Fleet is what every host of a release is told.
type Fleet struct {
	Settings Settings     `cbor:"1,keyasint,omitzero"`
	Extra    *value.Dict  `cbor:"2,keyasint,omitempty"` // --extra-vars
	Graph    *hosts.Graph `cbor:"3,keyasint,omitempty"`
	// Plays describes every play of the playbook, by index.
	Plays []Outline `cbor:"4,keyasint,omitempty"`
	// Peers holds the inventory variables that hostvars shares. Each is rendered, unless its
	// template is for the reader to render with the host's other shared values.
	Peers   map[string]Inventory `cbor:"5,keyasint,omitempty"`
	Sharing Sharing              `cbor:"6,keyasint,omitzero"`
	// Files is the project's listing in its short form. A release may have that alone.
	Files []string `cbor:"7,keyasint,omitempty"`
	// Grants bounds what a host takes from another.
	Grants Grants `cbor:"8,keyasint,omitzero"`
	// Pools lists the inventory hosts that stand for many machines.
	Pools  []string          `cbor:"9,keyasint,omitempty"`
	Opened map[string]string `cbor:"10,keyasint,omitempty"` // as in Play
	// WorkDir is the publisher's working folder.
	WorkDir string `cbor:"21,keyasint,omitempty"`
	// Limit holds the terms of --limit, if add_host can make a host to which they apply.
	Limit []string `cbor:"22,keyasint,omitempty"`

	// Ties holds those of all tasks together.
	Ties Ties `cbor:"40,keyasint,omitempty"`
	// Templates holds the templates that include_vars can set on other hosts than its own.
	Templates []*value.Dict `cbor:"41,keyasint,omitempty"`
	// ForAdded holds, by group, the shared variables that a host has from there if add_host makes it.
	ForAdded map[string]*value.Dict `cbor:"42,keyasint,omitempty"`
}

// Outline is what hosts outside a play know of it.
type Outline struct {
	Pattern string   `cbor:"1,keyasint,omitempty"`
	Hosts   []string `cbor:"2,keyasint,omitempty"` // in running order
}

// UnknownAddedHost is the error for an add_host that gives a later play a host which has no part in the release.
func UnknownAddedHost(at diag.Pos, host, play string) *diag.Error {
	return diag.Errorf(at, "cannot run the play %q on %s: add_host makes that host, and a release is only for the hosts of its inventory", play, host).
		WithHelp("Put %s in the inventory, or run the playbook with play.", host).Of(diag.Withheld)
}

// Sharing says which of a host's variables its peers can read.
type Sharing struct {
	Names []string `cbor:"1,keyasint,omitempty"`
	// Computed is set if a play reads hostvars by a name that it works out. Then
	// every variable that is not secret is shared too.
	Computed bool `cbor:"2,keyasint,omitempty"`
}

// Any reports whether the plays read anything of their peers.
func (s Sharing) Any() bool { return s.Computed || len(s.Names) > 0 }

// Has reports whether a variable is shared, at least if it is no secret.
func (s Sharing) Has(name string) bool { return s.Computed || slices.Contains(s.Names, name) }

// Filter returns the shared ones of vars. A secret that is held back stays as a
// value that fails when it is used.
func (s Sharing) Filter(vars *value.Dict) *value.Dict {
	out := value.NewDict()
	for _, name := range s.Names {
		if v, ok := vars.Get(name); ok {
			out.Set(name, v)
		}
	}
	if !s.Computed {
		return out
	}
	for name, v := range vars.Named() {
		if out.Has(name) || IsPassword(name) {
			continue
		}
		if value.HasSecret(v) {
			v = NotNamed(name)
		}
		out.Set(name, v)
	}
	return out
}

// NotNamed stands for a variable that is shared only if a play reads it of that host by name.
func NotNamed(name string) value.Value {
	err := diag.Errorf(diag.Pos{}, "cannot read %q of another host: it is secret or looked up, and no task of this host reads it by name", name)
	return value.Unavailable{Err: err.WithHelp("Write hostvars[host].%s, so that the release shares it.", name).Of(diag.Withheld)}
}

// Settings holds the flags and the configuration that shape a run.
type Settings struct {
	Display   event.Display `cbor:"1,keyasint,omitzero"`
	Selection Selection     `cbor:"2,keyasint,omitzero"`
	Check     bool          `cbor:"3,keyasint,omitempty"`
	Diff      bool          `cbor:"4,keyasint,omitempty"`
	// Keywords holds the defaults from flags and configuration, such as become.
	Keywords Keywords `cbor:"5,keyasint,omitempty"`
	// Magic holds the variables that describe the invocation, such as ansible_limit.
	Magic *value.Dict `cbor:"6,keyasint,omitempty"`
	// Config holds what the config lookup answers.
	Config *value.Dict `cbor:"7,keyasint,omitempty"`

	MergeHashes        bool     `cbor:"8,keyasint,omitempty"`
	SmartGathering     bool     `cbor:"9,keyasint,omitempty"`
	NamespacedFacts    bool     `cbor:"10,keyasint,omitempty"` // facts are under ansible_facts only
	MissingHandlerOK   bool     `cbor:"11,keyasint,omitempty"`
	BrokenConditionals bool     `cbor:"12,keyasint,omitempty"`
	Extensions         []string `cbor:"14,keyasint,omitempty"`

	// Env holds the publisher's environment variables that the env lookup sees.
	Env map[string]string `cbor:"15,keyasint,omitempty"`
	// Localhost is the host that stands for the control machine. Empty means
	// that every host is its own.
	Localhost string `cbor:"16,keyasint,omitempty"`
	// Gated is set if a standing run has gates that the controller keeps.
	Gated bool `cbor:"17,keyasint,omitempty"`
	// Deadline bounds a run, and so every task.
	Deadline time.Duration `cbor:"18,keyasint,omitempty"`
	// OwnPasswords lets each host make the password files that the release lacks.
	OwnPasswords bool `cbor:"19,keyasint,omitempty"`
	// Vendored maps each URL of which the release has a copy to that copy's path.
	Vendored map[string]string `cbor:"40,keyasint,omitempty"`
	// Attended is set if play or exec has a terminal, on which a host may ask.
	Attended bool `cbor:"50,keyasint,omitempty"`
	// Rejected lists the modules that plugin_filters_cfg forbids.
	Rejected Rejected `cbor:"60,keyasint,omitempty"`
	// AllFields makes every result carry its fields, as exec shows them all.
	AllFields bool `cbor:"13,keyasint,omitempty"`
	// ForCallbacks adds to events what the operator's callbacks need: a task's details, and whole results.
	ForCallbacks bool `cbor:"70,keyasint,omitempty"`
	// CachesFacts is set if play or exec keeps a fact cache, for which a host sends all its facts.
	CachesFacts bool `cbor:"71,keyasint,omitempty"`
}
