package play

import (
	"maps"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// A HolderKind says whose values a Holder has.
type HolderKind uint8

// The kinds of holder.
const (
	// OfRun holds variables that the tasks of a run read.
	OfRun HolderKind = iota
	// OfPeer holds those that hostvars gives of another host.
	OfPeer
	// OfTask holds a task's arguments.
	OfTask
)

// A Holder is a dict of a document that may hold secrets.
type Holder struct {
	Kind HolderKind
	Vars *value.Dict
	// Peer is set for OfPeer, and Task for OfTask.
	Peer string
	Task *Task
}

// EachHolder visits all of a share's, in an order that depends only on its content.
func (s *Share) EachHolder(visit func(Holder)) {
	for _, inventory := range sortedValues(s.Identities) {
		inventory.eachDict(func(vars *value.Dict) { visit(Holder{Vars: vars}) })
	}
	for _, vars := range slices.Concat(sortedValues(s.GroupVars), sortedValues(s.LocalGroupVars)) {
		visit(Holder{Vars: vars})
	}
	eachVarsFile(s.VarsFiles, visit)
}

// EachHolder visits all of a bundle's, in an order that depends only on its content.
func (b Bundle) EachHolder(visit func(Holder)) {
	switch {
	case b.Play != nil:
		b.Play.eachHolder(visit)
	case b.Fleet != nil:
		visit(Holder{Vars: b.Fleet.Extra})
		for _, peer := range slices.Sorted(maps.Keys(b.Fleet.Peers)) {
			b.Fleet.Peers[peer].eachDict(func(vars *value.Dict) { visit(Holder{Kind: OfPeer, Vars: vars, Peer: peer}) })
		}
	case b.Requesters != nil:
		for _, vars := range sortedValues(b.Requesters.Hosts) {
			visit(Holder{Vars: vars})
		}
		for _, groups := range sortedValues(b.Requesters.GroupVars) {
			for _, vars := range sortedValues(groups) {
				visit(Holder{Vars: vars})
			}
		}
		eachVarsFile(b.Requesters.VarsFiles, visit)
	}
}

func (p *Play) eachHolder(visit func(Holder)) {
	visit(Holder{Vars: p.Vars})
	eachVarsFile(p.Units.VarsFiles, visit)
	p.Walk(func(task *Task) {
		visit(Holder{Vars: task.Vars})
		if task.Role != nil {
			visit(Holder{Vars: task.Role.Params})
		}
		if task.Kind == Module {
			visit(Holder{Kind: OfTask, Vars: task.Args, Task: task})
		}
	})
}

func (i Inventory) eachDict(visit func(*value.Dict)) {
	visit(i.Vars)
	for _, vars := range sortedValues(i.ByDir) {
		visit(vars)
	}
}

func eachVarsFile(files map[string]*VarsFile, visit func(Holder)) {
	for _, file := range sortedValues(files) {
		if file != nil {
			visit(Holder{Vars: file.Vars})
		}
	}
}

func sortedValues[T any](m map[string]T) (values []T) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// Withheld stands for a secret that a host is not given. In a bundle, id is its key in the
// Secrets of the shares that do have it.
func Withheld(name, id string) value.Value {
	err := diag.Errorf(diag.Pos{}, "cannot read %q: it is secret, and no task of this host names it", name)
	err.Subject = id
	return value.Unavailable{Err: err.WithHelp("Name it in the task, or publish with --share %s.", name).Of(diag.Withheld)}
}

// IsWithheld reports whether a value stands for one that the host is not given.
func IsWithheld(v value.Value) bool {
	missing, isMissing := v.(value.Unavailable)
	return isMissing && missing.Err.Kind == diag.Withheld
}

// Complete puts a share's secrets and environment in their places in a bundle.
func (b Bundle) Complete(share *Share) {
	if b.Fleet != nil && len(share.Env) > 0 {
		b.Fleet.Settings.Env = merged(b.Fleet.Settings.Env, share.Env)
	}
	if len(share.Secrets) == 0 {
		return
	}
	b.EachHolder(func(holder Holder) {
		for name, v := range holder.Vars.Named() {
			if !IsWithheld(v) {
				continue
			}
			if secret, isGiven := share.Secrets[v.(value.Unavailable).Err.Subject]; isGiven {
				holder.Vars.Set(name, secret.Value)
			}
		}
	})
}

// A Need says why a host holds a secret.
type Need struct {
	// Name is that of a variable, or the path of a file. Peer is set for another host's variable.
	Name string `cbor:"1,keyasint,omitempty"`
	Peer string `cbor:"2,keyasint,omitempty"`
	// Task is the title of the first task that can read it, and Origin that task's place. Task is empty for --share.
	Task   string   `cbor:"3,keyasint,omitempty"`
	Origin diag.Pos `cbor:"4,keyasint,omitzero"`
	// For is set if the task is that of another host, which may delegate it.
	For string `cbor:"5,keyasint,omitempty"`
}
