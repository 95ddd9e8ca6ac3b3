package needs

import (
	"slices"

	"krikri/internal/value"
)

// A narrowedRead is a variable that a task has so far read on only some hosts, as it was
// reached through a variable of theirs.
type narrowedRead struct {
	hosts map[string]bool
	// shared holds the variable's values that any host may have.
	shared []value.Value
}

// noteNarrowed notes the hosts for which a variable is first followed.
func (in *inspection) noteNarrowed(name string, only []string) {
	if only == nil {
		return
	}
	read := &narrowedRead{hosts: map[string]bool{}}
	for _, host := range only {
		read.hosts[host] = true
	}
	for _, defined := range in.variables.definitions[name] {
		if defined.hosts == nil || len(defined.hosts) >= len(in.hosts) {
			read.shared = append(read.shared, defined.value)
		}
	}
	for _, include := range in.variables.includeLoops[name] {
		read.shared = append(read.shared, include.Loop.Terms.Value)
	}
	if in.narrowed == nil {
		in.narrowed = map[string]*narrowedRead{}
	}
	in.narrowed[name] = read
}

// followForMore follows a variable again, for the hosts for which that has not been done.
func (in *inspection) followForMore(name string, only []string) {
	read := in.narrowed[name]
	if read == nil {
		return
	}
	only = slices.DeleteFunc(slices.Clone(only), func(host string) bool { return read.hosts[host] })
	switch {
	case only == nil:
		delete(in.narrowed, name)
	case len(only) == 0:
		return
	}
	for _, host := range only {
		read.hosts[host] = true
	}
	for _, shared := range read.shared {
		in.followValue(shared, only)
	}
}
