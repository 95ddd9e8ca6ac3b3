package needs

import (
	"slices"
	"strings"

	"krikri/protocol/magic"
)

// followVariable follows every definition of a variable.
func (in *inspection) followVariable(name string, only []string) {
	if !in.isNewFor(name, only) {
		return
	}
	definitions := in.variables.definitions[name]
	isSingle := len(definitions) == 1 && !in.variables.settable[name]
	if in.reads[name] {
		// The definitions of single hosts have been followed for those hosts.
		definitions = in.sharedDefinitions(name)
	}
	in.reads[name] = true
	if name == magic.AllVars {
		in.followVariables(wildcard, only)
	}
	if variable := magic.Find(name); variable != nil && variable.ListsHosts {
		in.task.ListsHosts = true
	}
	for _, defined := range definitions {
		hosts := only
		if !in.isShared(defined) {
			hosts = defined.hosts
		}
		in.followDefinition(heldBy{name, defined.value}, hosts, isSingle)
	}
	for _, include := range in.variables.includeLoops[name] {
		in.followDefinition(heldBy{name, include.Loop.Terms.Value}, only, false)
	}
}

// followDefinition follows one definition. isSure is set if no other can count in its place.
func (in *inspection) followDefinition(held heldBy, only []string, isSure bool) {
	defer in.moveTo(func(at *position) {
		at.held = held
		at.unsure = at.unsure || !isSure
	})()
	in.followValue(held.value, only)
}

// isShared reports whether any host of the play may have a definition.
func (a *analyser) isShared(defined *definition) bool {
	return defined.hosts == nil || len(defined.hosts) >= len(a.hosts)
}

func (a *analyser) sharedDefinitions(name string) []*definition {
	shared, known := a.shared[name]
	if !known {
		shared = slices.DeleteFunc(slices.Clone(a.variables.definitions[name]), func(d *definition) bool { return !a.isShared(d) })
		a.shared[name] = shared
	}
	return shared
}

// isNewFor reports whether a variable has yet to be followed for any of some hosts, and
// notes that it now is.
func (in *inspection) isNewFor(name string, only []string) (isNew bool) {
	if in.followedFor[variableOn{name, AnyHost}] {
		return false
	}
	if only == nil {
		only = []string{AnyHost}
	}
	for _, host := range only {
		isNew = isNew || !in.followedFor[variableOn{name, host}]
		in.followedFor[variableOn{name, host}] = true
	}
	return isNew
}

// followVariables follows every variable whose name a pattern fits.
func (in *inspection) followVariables(pattern string, only []string) {
	if !IsPattern(pattern) {
		in.followVariable(pattern, only)
		return
	}
	// Only a run can tell the names of facts.
	if start, _, _ := strings.Cut(pattern, wildcard); strings.HasPrefix(start, "ansible_") || strings.HasPrefix("ansible_", start) {
		in.followVariable("ansible_facts", only)
	}
	// Once the pattern is being followed for all hosts, a variable that leads back to it adds nothing.
	if in.patterns[pattern] {
		return
	}
	in.patterns[pattern] = only == nil
	for _, name := range in.namesThatFit(pattern) {
		in.followVariable(name, only)
	}
}

func (a *analyser) namesThatFit(pattern string) []string {
	names, known := a.fitting[pattern]
	if !known {
		names = slices.DeleteFunc(a.variables.names(), func(name string) bool { return !Matches(pattern, name) })
		a.fitting[pattern] = names
	}
	return names
}
