package play

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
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
	// Label goes before a variable's name where operators are told of it.
	Label string
}

// EachHolder visits all of a share's, in an order that depends only on its content.
func (s *Share) EachHolder(visit func(Holder)) {
	eachSorted(s.Identities, func(identity string, inventory Inventory) {
		label := ""
		if identity == Localhost {
			label = "localhost: "
		}
		inventory.eachDict(Holder{Label: label}, visit)
	})
	eachSorted(s.GroupVars, func(group string, vars *value.Dict) { visit(Holder{Vars: vars, Label: "group " + group + ": "}) })
	eachSorted(s.LocalGroupVars, func(group string, vars *value.Dict) {
		visit(Holder{Vars: vars, Label: "localhost: group " + group + ": "})
	})
	eachVarsFile(s.VarsFiles, visit)
}

// OwnHolders gives a share copies of its holders, so that they can be changed.
func (s *Share) OwnHolders() {
	cloned := func(dicts map[string]*value.Dict) map[string]*value.Dict {
		dicts = maps.Clone(dicts)
		for key, dict := range dicts {
			dicts[key] = dict.Clone()
		}
		return dicts
	}
	for name, inventory := range s.Identities {
		s.Identities[name] = Inventory{Vars: inventory.Vars.Clone(), ByDir: cloned(inventory.ByDir)}
	}
	s.GroupVars = cloned(s.GroupVars)
	s.LocalGroupVars = cloned(s.LocalGroupVars)
	for path, file := range s.VarsFiles {
		if file.Vars != nil {
			s.VarsFiles[path] = &VarsFile{Vars: file.Vars.Clone()}
		}
	}
}

// EachHolder visits all of a bundle's, in an order that depends only on its content.
func (b Bundle) EachHolder(visit func(Holder)) {
	switch {
	case b.Play != nil:
		b.Play.eachHolder(visit)
	case b.Fleet != nil:
		visit(Holder{Vars: b.Fleet.Extra, Label: "extra: "})
		eachSorted(b.Fleet.Peers, func(peer string, inventory Inventory) {
			inventory.eachDict(Holder{Kind: OfPeer, Peer: peer, Label: peer + ": "}, visit)
		})
	case b.Requesters != nil:
		eachSorted(b.Requesters.Hosts, func(host string, vars *value.Dict) { visit(Holder{Vars: vars, Label: host + ": "}) })
		eachSorted(b.Requesters.GroupVars, func(host string, groups map[string]*value.Dict) {
			eachSorted(groups, func(group string, vars *value.Dict) {
				visit(Holder{Vars: vars, Label: host + ": group " + group + ": "})
			})
		})
		eachVarsFile(b.Requesters.VarsFiles, visit)
	}
}

// Title returns the play's name as it is written, or else its file.
func (p *Play) Title() string {
	if p.Name.Value == nil || value.HasSecret(p.Name.Value) {
		return p.Origin.File
	}
	return cmp.Or(value.Text(p.Name.Value), p.Origin.File)
}

func (p *Play) eachHolder(visit func(Holder)) {
	visit(Holder{Vars: p.Vars, Label: "play " + p.Title() + ": "})
	eachVarsFile(p.Units.VarsFiles, visit)
	p.Walk(func(task *Task) {
		if task.Vars.Len() > 0 {
			visit(Holder{Vars: task.Vars, Label: task.Origin.File + ": "})
		}
		if task.Role != nil {
			visit(Holder{Vars: task.Role.Params, Label: task.Origin.File + ": "})
		}
		if task.Kind == Module {
			visit(Holder{Kind: OfTask, Vars: task.Args, Task: task, Label: "argument: "})
		}
	})
}

func (i Inventory) eachDict(like Holder, visit func(Holder)) {
	like.Vars = i.Vars
	visit(like)
	eachSorted(i.ByDir, func(_ string, vars *value.Dict) {
		like.Vars = vars
		visit(like)
	})
}

func eachVarsFile(files map[string]*VarsFile, visit func(Holder)) {
	eachSorted(files, func(path string, file *VarsFile) {
		if file != nil {
			visit(Holder{Vars: file.Vars, Label: path + ": "})
		}
	})
}

func eachSorted[T any](m map[string]T, visit func(string, T)) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		visit(key, m[key])
	}
}

// placeholderText is short, since a release may hold it for each host and each secret.
const placeholderText = "secret withheld"

// Placeholder stands in a document for a secret that not every reader of it is given. id is
// its key in the Secrets of the shares that do have it, or is empty.
func Placeholder(id string) value.Value {
	return value.Unavailable{Err: &diag.Error{Kind: diag.Withheld, Msg: placeholderText, Subject: id}}
}

// SecretID makes the id of a Placeholder from a secret's label, and from what tells it from others of that label.
func SecretID(label, place string) string { return label + "\x00" + place }

// LabelOf returns the label in a SecretID.
func LabelOf(id string) string {
	label, _, _ := strings.Cut(id, "\x00")
	return label
}

// Withheld is what a host has in the place of a secret variable, or of a part of one, that it is not given.
func Withheld(name string) value.Value {
	err := diag.Errorf(diag.Pos{}, "cannot read the secret %s: publish has found no task of this host that uses it", name)
	return value.Unavailable{Err: err.WithHelp("Publish with --share %s to send it.", name).Of(diag.Withheld)}
}

// IsWithheld reports whether a value stands for one that the host is not given.
func IsWithheld(v value.Value) bool {
	missing, isMissing := v.(value.Unavailable)
	return isMissing && missing.Err.Kind == diag.Withheld
}

// Complete puts in the place of each Placeholder of a holder the share's secret, or else the reason for its lack.
func (s *Share) Complete(holder Holder) {
	var passwords []string
	for name, v := range holder.Vars.Named() {
		missing, isMissing := v.(value.Unavailable)
		if !isMissing || missing.Err.Msg != placeholderText {
			continue
		}
		switch secret, isGiven := s.Secrets[missing.Err.Subject]; {
		case isGiven:
			holder.Vars.Set(name, secret.Value)
		case IsPassword(name):
			passwords = append(passwords, name)
		case holder.Kind == OfPeer:
			holder.Vars.Set(name, NotNamed(name))
		default:
			holder.Vars.Set(name, Withheld(name))
		}
	}
	// A password for logging in means nothing here, so it must not fail a task that takes all of a host's variables.
	for _, name := range passwords {
		holder.Vars.Delete(name)
	}
}

// CompleteBundle is Complete for all of a bundle, to which it also adds the share's environment.
func (s *Share) CompleteBundle(b Bundle) {
	if b.Fleet != nil && len(s.Env) > 0 {
		b.Fleet.Settings.Env = merged(b.Fleet.Settings.Env, s.Env)
	}
	b.EachHolder(s.Complete)
}

// SecretReaders says, by variable, who may read it through hostvars where it is secret. The empty name stands for any.
type SecretReaders map[string][]SecretRead

// A SecretRead lets the hosts and pools of By, which is sorted, read those of Of. Of is empty for all.
type SecretRead struct {
	By []string `cbor:"1,keyasint,omitempty"`
	Of []string `cbor:"2,keyasint,omitempty"`
}

// Allows reports whether a reader may have a peer's secret of some name.
func (s SecretReaders) Allows(reader, peer, name string) bool {
	allows := func(read SecretRead) bool {
		_, isReader := slices.BinarySearch(read.By, reader)
		isAlias := hosts.IsLocalhost(peer) && slices.ContainsFunc(read.Of, hosts.IsLocalhost)
		return isReader && (len(read.Of) == 0 || slices.Contains(read.Of, peer) || isAlias)
	}
	return slices.ContainsFunc(s[name], allows) || slices.ContainsFunc(s[""], allows)
}

// Filter returns a peer's variables with an error in the place of each secret that a reader may not have.
func (s SecretReaders) Filter(reader, peer string, vars *value.Dict) *value.Dict {
	kept := vars
	for name, v := range vars.Named() {
		if value.HasSecret(v) && !s.Allows(reader, peer, name) {
			kept = kept.Clone().Set(name, NotNamed(name))
		}
	}
	return kept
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
