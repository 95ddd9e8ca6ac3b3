// Package play is the compiled form of a playbook: what the controller signs and
// the agent executes.
//
// Templates stay unevaluated, because facts live on the host. Every path is the
// one on the publishing machine. A task file or role is stored once, however
// often it is used, and tasks refer to it by key. [Play.Children] says what stands
// within a task, for every walk over a play.
package play

import (
	"maps"

	"krikri/internal/diag"
	"krikri/internal/project/listing"
	"krikri/internal/value"
	"krikri/protocol/wire"
)

// The formats of the documents in a release.
var (
	BundleFormat = wire.Format{Name: "play", Version: 1}
	ShareFormat  = wire.Format{Name: "share", Version: 1}
)

// Bundle is a document that several hosts get. One of its fields is set.
type Bundle struct {
	Play       *Play       `cbor:"1,keyasint,omitempty"`
	Fleet      *Fleet      `cbor:"2,keyasint,omitempty"`
	Requesters *Requesters `cbor:"3,keyasint,omitempty"`
	// Listed is a piece of the project's listing, by which a host tells a withheld file from a missing one.
	Listed *listing.Piece `cbor:"4,keyasint,omitempty"`
}

// Requesters is what a play's delegates know of the hosts that may delegate to them.
type Requesters struct {
	Play int `cbor:"1,keyasint,omitempty"`
	// Hosts holds those of each host's variables that the delegated tasks name.
	Hosts  map[string]*value.Dict `cbor:"2,keyasint,omitempty"`
	Opened map[string]string      `cbor:"3,keyasint,omitempty"`
	// GroupVars holds, by host, what a share's GroupVars has of those variables.
	GroupVars map[string]map[string]*value.Dict `cbor:"4,keyasint,omitempty"`
	// VarsFiles holds, by path, what the files of single hosts have of them.
	VarsFiles map[string]*VarsFile `cbor:"5,keyasint,omitempty"`
}

// Play is one play, with all that it can reach.
type Play struct {
	Index  int       `cbor:"1,keyasint"` // its place in the playbook
	Origin diag.Pos  `cbor:"2,keyasint,omitzero"`
	Name   value.Box `cbor:"3,keyasint,omitzero"`
	Dir    string    `cbor:"4,keyasint,omitempty"` // playbook_dir
	// Root is a block with the play's keywords, around its tasks in running order.
	Root      *Task       `cbor:"5,keyasint,omitempty"`
	Handlers  []*Task     `cbor:"6,keyasint,omitempty"`
	Vars      *value.Dict `cbor:"7,keyasint,omitempty"`
	VarsFiles []value.Box `cbor:"8,keyasint,omitempty"` // each a name, or a list of which the first found counts
	Units     Units       `cbor:"9,keyasint,omitzero"`
	// StartAt is the ID of the task before which all are skipped, or zero.
	StartAt int   `cbor:"10,keyasint,omitempty"`
	Gates   Gates `cbor:"11,keyasint,omitzero"`
	// Opened maps each vaulted file to its plain text's path in the release.
	Opened map[string]string `cbor:"12,keyasint,omitempty"`
	// Sources holds the text that Origin blocks quote.
	Sources map[string]string `cbor:"13,keyasint,omitempty"`
	Plugins PluginPaths       `cbor:"20,keyasint,omitzero"`
	// DebugsFailures opens the debugger on any task that fails or is unreachable, as the
	// debug strategy does. With DebugsIgnored, ignore_errors does not keep it shut.
	DebugsFailures bool `cbor:"30,keyasint,omitempty"`
	DebugsIgnored  bool `cbor:"31,keyasint,omitempty"`
	// Free is set if the play's strategy lets its hosts go at their own pace.
	Free bool `cbor:"32,keyasint,omitempty"`
	// HandlersRead names the variables that the play's handlers can read, and the results that
	// its conditions do. It may hold AnyVariable.
	HandlersRead []string `cbor:"50,keyasint,omitempty"`
}

// Gates says where a host in a standing state must consult the controller.
type Gates struct {
	// Batches makes a host ask before the play, because its failures are counted by batch.
	Batches bool `cbor:"1,keyasint,omitempty"`
	// Leases is set under serial: a host must not start the play without a lease.
	Leases bool `cbor:"4,keyasint,omitempty"`
	// Lockstep makes a host ask before every task, during the rollout.
	Lockstep bool `cbor:"2,keyasint,omitempty"`
	// Dynamic is set if the play's hosts depend on add_host or group_by.
	Dynamic bool `cbor:"3,keyasint,omitempty"`
}

// Units holds the files and roles that tasks refer to.
type Units struct {
	TaskFiles map[string]*TaskFile `cbor:"1,keyasint,omitempty"`
	VarsFiles map[string]*VarsFile `cbor:"2,keyasint,omitempty"` // by path
	Roles     map[string]*Role     `cbor:"3,keyasint,omitempty"`
}

// Add copies all of other into u.
func (u *Units) Add(other Units) {
	u.TaskFiles = merged(u.TaskFiles, other.TaskFiles)
	u.VarsFiles = merged(u.VarsFiles, other.VarsFiles)
	u.Roles = merged(u.Roles, other.Roles)
}

func merged[T any](into, from map[string]T) map[string]T {
	if into == nil {
		into = make(map[string]T, len(from))
	}
	maps.Copy(into, from)
	return into
}

// TaskFile is a list of tasks or handlers. One that only a dynamic include can
// reach may hold the error that it gives if it is reached.
type TaskFile struct {
	Path  string      `cbor:"1,keyasint,omitempty"`
	Tasks []*Task     `cbor:"2,keyasint,omitempty"`
	Err   *diag.Error `cbor:"3,keyasint,omitempty"`
	// Digest is the SHA-256 of the text that was compiled. It is set if a run can change the file.
	Digest []byte `cbor:"4,keyasint,omitempty"`
}

// VarsFile is the variables of a file, or of a role's folder of files.
type VarsFile struct {
	Vars *value.Dict `cbor:"1,keyasint,omitempty"`
	Err  *diag.Error `cbor:"2,keyasint,omitempty"`
}

// Role is a role's folder, under one name.
type Role struct {
	Name            string  `cbor:"1,keyasint,omitempty"`
	Collection      string  `cbor:"2,keyasint,omitempty"`
	Path            string  `cbor:"3,keyasint,omitempty"`
	Dependencies    []*Task `cbor:"4,keyasint,omitempty"`
	AllowDuplicates bool    `cbor:"5,keyasint,omitempty"`
	// Parts maps a file as a task names it, such as "tasks/main", to its unit's
	// key. A part that the role lacks has an empty key.
	Parts map[string]string `cbor:"6,keyasint,omitempty"`
	// Checks holds, by entry point, the task that validates the role's arguments.
	Checks map[string]*Task `cbor:"7,keyasint,omitempty"`
	Err    *diag.Error      `cbor:"8,keyasint,omitempty"`
}

// FullName is the role's name with its collection.
func (r *Role) FullName() string {
	if r.Collection == "" {
		return r.Name
	}
	return r.Collection + "." + r.Name
}

// Part is a folder of a role from which one file is loaded.
type Part string

// The parts of a role.
const (
	Tasks    Part = "tasks"
	Handlers Part = "handlers"
	Vars     Part = "vars"
	Defaults Part = "defaults"
)

// Parts lists every part.
func Parts() []Part { return []Part{Vars, Defaults, Tasks, Handlers} }

// Option returns the argument of import_role and include_role that chooses the part's file.
func (p Part) Option() string { return string(p) + "_from" }

// From holds a role's tasks_from, vars_from and their like.
type From map[Part]string

// Name returns the file of a part that is to be loaded.
func (f From) Name(part Part) string {
	if name := f[part]; name != "" {
		return name
	}
	return "main"
}

// Key returns the key in Role.Parts of the file that is to be loaded.
func (f From) Key(part Part) string { return string(part) + "/" + f.Name(part) }
