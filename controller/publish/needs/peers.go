package needs

import (
	"slices"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// A PeerRead is a read of another host's variable.
type PeerRead struct {
	// Name is empty if it is computed, or if all are read.
	Name string
	// Hosts holds the patterns of the hosts that may be read.
	Hosts []string
}

// AnyPeer is the pattern of every host.
const AnyPeer = wildcard

// A peerReader notes what an inspection finds of hostvars.
type peerReader struct{ *inspection }

// followHostvars notes a read of hostvars. Unless it can only be of the host's own
// variables, the hosts must share what it reads.
func (in peerReader) followHostvars(read jinja.PeerRead, only []string) {
	v := in.newView(in.task.Task, ownHost)
	hosts := names(in.expression(read.Host)(v))
	isOwn := slices.Equal(hosts, []string{ownHost}) && !v.dependsOnHost()
	mayBeOwn := slices.Contains(hosts, ownHost)
	if mayBeOwn || v.dependsOnHost() || len(hosts) == 0 {
		hosts = []string{AnyPeer}
	}
	for i, host := range hosts {
		hosts[i] = in.project.Inventory.Graph().Canonical(host)
	}

	patterns := []string{wildcard}
	switch {
	case read.Var != "":
		patterns = []string{read.Var}
	case read.Name != nil:
		patterns = in.allNames(in.task.Task, in.expression(read.Name))
	}
	for _, name := range patterns {
		if mayBeOwn || !IsPattern(name) {
			in.followVariables(name, only)
		}
		if IsPattern(name) {
			name = ""
		}
		if !isOwn {
			in.task.PeerReads = append(in.task.PeerReads, PeerRead{Name: name, Hosts: hosts})
		}
	}
}

// followKeysOfWhole takes each key that the task picks, and that a variable is named by, for a read of the hosts
// whose variables it takes whole. They may have come there by way of a variable, a loop or a macro.
func (in peerReader) followKeysOfWhole() {
	if len(in.wholeReads) == 0 {
		return
	}
	defer in.moveTo(func(at *position) { at.unsure = true })()
	in.task.picksKeys = len(in.keys) > 0
	in.task.keysOfWhole = nil
	wholeReads := slices.Clone(in.wholeReads)
	for _, key := range sortedSet(slices.Clone(in.keys)) {
		if len(in.variables.definitions[key]) == 0 && !in.variables.inInventory[key] {
			continue
		}
		for _, whole := range wholeReads {
			read := jinja.PeerRead{Host: whole.Host, Var: key, Name: jinja.Key(key)}
			in.task.keysOfWhole = append(in.task.keysOfWhole, read)
			in.followHostvars(read, nil)
		}
	}
}

// TurnToControl notes that the task reads a peer's variable whose template asks the control machine.
func (t *ReachedTask) TurnToControl() { t.leavesProject = true }

// RenderForPeers gives the play's hosts all that they need to render some of their variables,
// as they do for their peers between tasks.
func (a *Analysis) RenderForPeers(names []string) {
	root := a.Tasks[0]
	in := a.analyser.newInspection(root)
	in.at.unsure = true
	for _, name := range names {
		in.followVariable(name, nil)
	}
	root.reads = sortedSet(append(sortedKeys(in.reads), root.reads...))
	a.analyser.sortCalls()
}

// IncludedTemplates names the variables to which include_vars can give a template.
func (a *Analysis) IncludedTemplates() (names []string) {
	for loaded := range a.analyser.variables.inclusions {
		file := a.Play.Units.VarsFiles[loaded.path]
		if file == nil {
			continue
		}
		for name, v := range file.Vars.Named() {
			if value.HasTemplate(v) && loaded.name == "" {
				names = append(names, name)
			}
		}
	}
	return sortedSet(names)
}

// TemplatesForPeers returns the files that an include_vars can load for other hosts than its
// own. Of each it keeps only the templates that are no secret.
func (a *Analysis) TemplatesForPeers() (files []*value.Dict) {
	setsOnPeers := func(task *ReachedTask) bool {
		return task.Traits().Store == catalog.AsIncluded && (task.May(play.RunOnce) || task.May(play.DelegateFacts))
	}
	if !slices.ContainsFunc(a.Tasks, setsOnPeers) {
		return nil
	}
	var paths []string
	for loaded := range a.analyser.variables.inclusions {
		paths = append(paths, loaded.path)
	}
	for _, path := range sortedSet(paths) {
		if file := a.Play.Units.VarsFiles[path]; file != nil {
			if templates, hasAny := onlyTemplates(file.Vars).(*value.Dict); hasAny {
				files = append(files, templates)
			}
		}
	}
	return files
}

// onlyTemplates returns a value with None in the place of all that holds no template, or is secret.
func onlyTemplates(v value.Value) value.Value {
	if _, isSecret := v.(value.Secret); isSecret || !value.HasTemplate(v) {
		return value.None
	}
	switch v := v.(type) {
	case *value.List:
		kept := value.NewList()
		for _, item := range v.Items() {
			kept.Append(onlyTemplates(item))
		}
		return kept
	case *value.Dict:
		kept := value.NewDict()
		for key, item := range v.All() {
			if item = onlyTemplates(item); !value.IsNone(item) {
				kept.SetKey(key, item)
			}
		}
		return kept
	}
	return v
}
