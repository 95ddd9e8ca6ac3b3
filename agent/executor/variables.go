package executor

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// values returns what tasks have set on one of the agent's identities.
func (e *Executor) values(identity string) *gate.Values {
	if e.Values[identity] == nil {
		e.Values[identity] = &gate.Values{}
	}
	return e.Values[identity]
}

// store makes a change to an identity's values, and notes it for the peers.
func (e *Executor) store(identity string, change *gate.Values) {
	values := e.values(identity)
	if e.Fleet.Settings.MergeHashes {
		change = &gate.Values{ClearFacts: change.ClearFacts, Facts: change.Facts,
			Included: mergedInto(values.Included, change.Included), Set: mergedInto(values.Set, change.Set)}
	}
	if values.Apply(change); e.Journal != nil {
		give(&e.unsaved, identity, change)
	}
	if change.Facts.Len() > 0 || change.ClearFacts {
		e.fleet.facts = nil
		e.fleet.generation++
	}
	if e.Temporary || e.Fleet.Sharing.Any() {
		give(&e.news.Values, identity, change)
	}
}

func mergedInto(old, change *value.Dict) *value.Dict {
	out := change.Clone()
	for name, v := range change.Named() {
		if under, ok := old.Get(name); ok {
			out.Set(name, value.Merge(under, v))
		}
	}
	return out
}

// host is the part of a task's variables that comes from its host.
type host struct {
	name      string
	inventory *value.Dict
	values    *gate.Values
}

func (e *Executor) own(identity string) host {
	return host{identity, e.inventory(identity), e.values(identity)}
}

// variables returns what a task sees on one of the agent's identities. Without a
// task, it is what the play sees.
func (e *Executor) variables(identity string, task *play.Task, s *scope) *vars.Scope {
	return e.variablesOn(e.own(identity), task, s)
}

func (e *Executor) variablesOn(h host, task *play.Task, s *scope) *vars.Scope {
	p := e.play
	v := &vars.Scope{Merge: e.Fleet.Settings.MergeHashes, Layers: make([]*value.Dict, 0, 12)}
	m := &magic{e: e, host: h, inPlay: true, task: task, scope: s, all: v}
	v.Magic, v.Fallback = m, (*connectionDefaults)(m)
	role := &roleScope{}
	if s == nil {
		s = &scope{}
	} else if s.role != nil {
		role = s.role
	}
	var own *value.Dict
	if task != nil {
		own = task.Vars
	}

	v.Add(e.Fleet.Extra)
	if task != nil && task.Include != nil {
		v.Add(own)
	}
	for c := s.params; c != nil; c = c.outer {
		v.Add(c.link)
	}
	v.Add(role.params, h.values.Set, h.values.Included, own)
	for c := s.vars; c != nil; c = c.outer {
		v.Add(c.link)
	}
	v.Add(role.vars, p.roleVars, e.fileVariables(h), p.Vars, e.injected(h.values.Facts), h.inventory, role.defaults, p.roleDefaults)
	return v
}

// hostVariables returns what hostvars shows of a host.
func (e *Executor) hostVariables(h host) *vars.Scope {
	v := &vars.Scope{Merge: e.Fleet.Settings.MergeHashes}
	v.Magic = &magic{e: e, host: h, all: v}
	v.Add(e.Fleet.Extra, h.values.Set, h.values.Included, e.injected(h.values.Facts), h.inventory)
	return v
}

// injected returns the facts that are also variables.
func (e *Executor) injected(facts *value.Dict) *value.Dict {
	if !e.Fleet.Settings.NamespacedFacts {
		return facts
	}
	if local, ok := facts.Get("ansible_local"); ok {
		return value.NewDict().Set("ansible_local", local)
	}
	return nil
}

// fileVariables returns the play's vars_files. Their names may use facts and
// inventory variables; a file that cannot be named or found is passed over.
func (e *Executor) fileVariables(h host) *value.Dict {
	p := e.play
	if len(p.VarsFiles) == 0 || (h.name == p.As && p.fileVarsFor == e.fleet.generation+1) {
		return p.fileVars
	}
	var loaded *value.Dict
	merge := e.Fleet.Settings.MergeHashes
	for _, entry := range p.VarsFiles {
		v := &vars.Scope{Merge: merge}
		v.Magic = &magic{e: e, host: h, inPlay: true, all: v}
		v.Add(e.Fleet.Extra, loaded, p.Vars, e.injected(h.values.Facts), h.inventory, p.roleDefaults)
		loaded = vars.Combine(merge, loaded, e.varsFile(entry.Value, v))
	}
	if h.name == p.As {
		p.fileVars, p.fileVarsFor = loaded, e.fleet.generation+1
	}
	return loaded
}

func (e *Executor) varsFile(entry value.Value, scope jinja.Scope) *value.Dict {
	for _, written := range play.AsList(entry) {
		name, err := e.engine.Context(scope).Resolve(written)
		if err != nil {
			return nil
		}
		paths := play.Candidates(e.localDirs(e.play.VarsFileDirs()), expandHome(value.Text(name)))
		if i := slices.IndexFunc(paths, e.hasVars); i >= 0 {
			file, err := e.loadVars(paths[i])
			if err != nil && e.stopped == nil {
				e.stopped = abort(err)
			}
			return file
		}
	}
	return nil
}

func (e *Executor) localDirs(dirs []string) []string {
	local := make([]string, len(dirs))
	for i, dir := range dirs {
		local[i] = e.Files.Local(dir)
	}
	return local
}

// searchDirs returns the folders of the roles that led to a task, and of its file.
func (e *Executor) searchDirs(task *play.Task, s *scope) []string {
	var dirs []string
	seen := map[string]bool{}
	for role := s.role; role != nil; role = role.outer {
		if !seen[role.Path] {
			seen[role.Path], dirs = true, append(dirs, role.Path)
		}
	}
	if dir := filepath.Dir(task.Origin.File); strings.HasPrefix(dir, "/") && !slices.Contains(dirs, dir) {
		dirs = append(dirs, dir)
	}
	return e.localDirs(dirs)
}
