package play

import (
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
)

// Grants says what one host can bring about on another, as the text of a release
// has it. A host takes no more than this from a peer, whatever the peer or the
// server claims.
type Grants struct {
	// Own is what tasks can set on their own host. A requester may pass these to its delegate.
	Own Grant `cbor:"1,keyasint,omitzero"`
	// OnPeers is what run_once and delegate_facts can set on other hosts.
	OnPeers Grant `cbor:"2,keyasint,omitzero"`
	// Added is the variables that add_host can give a host.
	Added Grant `cbor:"3,keyasint,omitzero"`
	// AddsHosts and GroupsHosts are set if there is an add_host or a group_by.
	AddsHosts   bool `cbor:"4,keyasint,omitempty"`
	GroupsHosts bool `cbor:"5,keyasint,omitempty"`
	// Steers is set if a meta task can end a play for all hosts, or clear their errors.
	Steers bool `cbor:"6,keyasint,omitempty"`
}

// Grant is a set of variables.
type Grant struct {
	// Names is sorted. Patterns holds shell patterns for the names that a template computes.
	Names    []string `cbor:"1,keyasint,omitempty"`
	Patterns []string `cbor:"2,keyasint,omitempty"`
	// Facts adds every fact that is not Restricted.
	Facts bool `cbor:"3,keyasint,omitempty"`
}

// Add widens g by other.
func (g *Grants) Add(other Grants) {
	g.Own.Add(other.Own)
	g.OnPeers.Add(other.OnPeers)
	g.Added.Add(other.Added)
	g.AddsHosts = g.AddsHosts || other.AddsHosts
	g.GroupsHosts = g.GroupsHosts || other.GroupsHosts
	g.Steers = g.Steers || other.Steers
}

// Add widens g by other.
func (g *Grant) Add(other Grant) {
	g.Names = union(g.Names, other.Names)
	g.Patterns = union(g.Patterns, other.Patterns)
	g.Facts = g.Facts || other.Facts
}

func union(sorted, more []string) []string {
	for _, name := range more {
		if at, found := slices.BinarySearch(sorted, name); !found {
			sorted = slices.Insert(sorted, at, name)
		}
	}
	return sorted
}

// Has reports whether g holds a variable by name or pattern.
func (g Grant) Has(name string) bool {
	_, found := slices.BinarySearch(g.Names, name)
	return found || slices.ContainsFunc(g.Patterns, func(pattern string) bool { return fnmatch.Match(pattern, name) })
}

// MayChange reports whether a task can give a host's variable a value.
func (g Grants) MayChange(name string) bool {
	return g.Own.Has(name) || (strings.HasPrefix(name, "ansible_") && !Restricted(name))
}

// Restricted reports whether a fact would change how or as whom tasks run. A
// module cannot set such a one.
func Restricted(fact string) bool {
	name, prefixed := strings.CutPrefix(fact, "ansible_")
	if !prefixed || strings.HasPrefix(name, "ssh_host_key_") {
		return false
	}
	switch name {
	case "connection", "host", "user", "port", "password", "become", "remote_tmp", "async_dir", "shell_type",
		"shell_executable", "private_key_file", "timeout", "playbook_python", "search_path", "rsync_path",
		"sudo_user", "sudo_exe", "sudo_flags", "sudo_chdir", "su_user", "su_exe", "su_flags", "doas_user", "doas_exe", "doas_flags":
		return true
	}
	return strings.HasPrefix(name, "become_") || strings.HasPrefix(name, "ssh_") || strings.HasSuffix(name, "_interpreter")
}
