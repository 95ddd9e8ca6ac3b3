package needs

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// IsSecret reports whether a variable's definition holds anything that only those hosts get which can use it.
func IsSecret(name string, v value.Value) bool { return value.HasSecret(v) || play.IsPassword(name) }

// Uses is what one machine reads of secrets as it evaluates a task.
type Uses struct {
	Secrets []SecretUse
	// Peers lists what it reads of other hosts by name.
	Peers []PeerRead
	// Own names what it reads of the task's own host through hostvars.
	Own []string
	// Open names the secrets that a computed name may mean.
	Open []string
	// Env holds the patterns of the environment variables that it may read.
	Env []string
	// HasIncluded is set if it reads a variable that include_vars sets.
	HasIncluded bool
	// HasLookup is set if it calls any lookup.
	HasLookup bool
}

// A SecretUse is a read of one definition of a variable.
type SecretUse struct {
	Name  string
	Value value.Value
	// Keys holds, level by level, the patterns of the keys that lead to the part which is read.
	Keys [][]string
}

// A Visit is one host's coming to one task, with the secrets that it takes.
type Visit struct {
	Task *ReachedTask
	Host string
	// Around is what the host evaluates itself, and Action what the machine does that runs the task's
	// action. Action is nil if the host is sure to skip the task. Hosts that are alike share both.
	Around, Action *Uses
	// Files lists the private files that the task names for the host.
	Files []string
	// IsSurelyDelegated is set if the task has a delegate_to that cannot be empty.
	IsSurelyDelegated bool
}

// A namedFile is a template that a task names for some hosts or for AnyHost.
type namedFile struct {
	key   templateKey
	hosts map[string]bool
}

func (f namedFile) isFor(host string) bool { return f.hosts[AnyHost] || f.hosts[host] }

// noteFile adds hosts to a list's entry for a template.
func noteFile(list *[]namedFile, key templateKey, hosts ...string) {
	at := slices.IndexFunc(*list, func(file namedFile) bool { return file.key == key })
	if at < 0 {
		at = len(*list)
		*list = append(*list, namedFile{key, map[string]bool{}})
	}
	for _, host := range hosts {
		(*list)[at].hosts[host] = true
	}
}

// notePrivate notes that the task names a file for a host, if that file is private whatever its name.
func (in *inspection) notePrivate(host string, file Found, want Want) {
	if file.Dir || want.Has(AsLink) || (!want.Has(Password) && !in.files.privacy.mayBeSecret(file.Path)) {
		return
	}
	if in.task.private == nil {
		in.task.private = map[string][]string{}
	}
	in.task.private[host] = append(in.task.private[host], file.Path)
}

// PrivateFiles lists the private files that any task names.
func (a *Analysis) PrivateFiles() (paths []string) {
	for _, task := range a.Tasks {
		for _, named := range task.private {
			paths = append(paths, named...)
		}
	}
	return sortedSet(paths)
}

// EachVisit calls visit for each task that may take a secret, with each of some hosts. Unlike the
// rest of the analysis, it applies precedence, tags, and the conditions that are settled before a run.
// hasEnv says whether there are environment variables to be sent.
func (a *Analysis) EachVisit(hosts []string, trial Trial, hasEnv bool, visit func(Visit)) {
	secrets := a.secretNames()
	for _, task := range a.Tasks {
		if !task.mayTakeSecret(secrets, hasEnv) {
			continue
		}
		var hostSpecific []string
		byClass := map[string]Visit{}
		anyHostsPeers := map[*jinja.PeerRead][]string{}
		for _, host := range hosts {
			v := a.exactView(task.Task, host, &hostSpecific, trial)
			class := func() string { return v.signature() + fmt.Sprint(task.templatesFor(host)) }
			found, isKnown := byClass[class()]
			if !isKnown {
				r := a.newReading(task, v)
				r.secrets = secrets
				r.peerHosts = anyHostsPeers
				found = r.visit()
				byClass[class()] = found
			}
			found.Host = host
			if found.Action != nil || task.Static() {
				found.Files = slices.Concat(task.private[AnyHost], task.private[host])
			}
			visit(found)
		}
	}
}

// UsesOfOwn returns what a host reads in order to render one of its variables outside any task.
func (a *Analysis) UsesOfOwn(host string, names []string, trial Trial) *Uses {
	r := a.newReading(a.Tasks[0], a.exactView(a.Play.Root, host, new([]string), trial))
	r.secrets = a.secretNames()
	for _, name := range names {
		r.readOwn(name, nil)
	}
	return r.uses
}

// SecretSettings names those variables of a host that say how its modules run, if any of them may rest on a secret.
func (a *Analysis) SecretSettings(host string) (names []string) {
	if len(a.secretNames()) == 0 {
		return nil
	}
	for name, v := range a.analyser.variables.inventory[host].Named() {
		if strings.HasPrefix(name, "ansible_") && value.HasTemplate(v) && slices.Contains(magic.Settings(), name) {
			names = append(names, name)
		}
	}
	return names
}

// secretNames returns the variables that are secret on any host, or are the result of including such.
func (a *Analysis) secretNames() map[string]bool {
	if a.secrets != nil {
		return a.secrets
	}
	a.secrets = map[string]bool{}
	note := func(name string, v value.Value) {
		if !a.secrets[name] && IsSecret(name, v) {
			a.secrets[name] = true
		}
	}
	vars := a.analyser.variables
	for name, definitions := range vars.definitions {
		for _, defined := range definitions {
			note(name, defined.value)
		}
	}
	for host, inventory := range vars.inventory {
		for name, v := range inventory.Named() {
			note(name, v)
		}
		for name, gained := range a.analyser.gains.values[host] {
			note(name, value.NewList(gained...))
		}
	}
	for loaded := range vars.inclusions {
		if loaded.register != "" {
			note(loaded.register, a.Play.Units.VarsFiles[loaded.path].Vars)
		}
	}
	return a.secrets
}

// computedFacts returns the patterns of the names that the play's set_fact tasks compute.
func (a *Analysis) computedFacts() []string {
	if a.computed != nil {
		return a.computed
	}
	a.computed = []string{}
	for _, task := range a.Tasks {
		if task.Traits().Store != catalog.AsSet {
			continue
		}
		if len(task.ArgsFrom) > 0 {
			a.computed = append(a.computed, wildcard)
		}
		for _, key := range task.Args.Keys() {
			if value.HasTemplate(key) {
				a.computed = append(a.computed, a.analyser.allNames(task.Task, a.analyser.stored(key))...)
			}
		}
	}
	return a.computed
}

// IncludedForPeers returns the files of variables that one host's include_vars can set on others.
func (a *Analysis) IncludedForPeers() (files []*value.Dict) {
	isForPeers := func(task *ReachedTask) bool { return task.May(play.RunOnce) || task.May(play.DelegateFacts) }
	for loaded := range a.analyser.variables.inclusions {
		if slices.ContainsFunc(a.Tasks, func(task *ReachedTask) bool { return task.Task == loaded.by && isForPeers(task) }) {
			files = append(files, a.Play.Units.VarsFiles[loaded.path].Vars)
		}
	}
	return files
}

// MayInclude reports whether include_vars can set a variable, in this play or an earlier one.
func (a *Analysis) MayInclude(name string) bool {
	for loaded := range a.analyser.variables.inclusions {
		if loaded.name == name || a.Play.Units.VarsFiles[loaded.path].Vars.Has(name) {
			return true
		}
	}
	return false
}

func (t *ReachedTask) mayTakeSecret(secrets map[string]bool, hasEnv bool) bool {
	asksOutside := t.readsEnvironment || t.leavesProject || t.readsAnything
	readsSecret := t.ReadsVariable(func(name string) bool { return secrets[name] })
	mayComputeName := len(secrets) > 0 && (t.evaluatesTwice || t.readsAnything)
	return readsSecret || mayComputeName || len(t.private)+len(t.PeerReads) > 0 || t.HasSecretArgs() || (hasEnv && asksOutside)
}

// HasSecretArgs reports whether a module's arguments hold a secret as they are written.
func (t *ReachedTask) HasSecretArgs() bool {
	for name, v := range t.Args.Named() {
		if IsSecret(name, v) {
			return t.Kind == play.Module
		}
	}
	return false
}

func (t *ReachedTask) templatesFor(host string) (keys []templateKey) {
	for _, file := range t.templates {
		if file.isFor(host) {
			keys = append(keys, file.key)
		}
	}
	return keys
}
