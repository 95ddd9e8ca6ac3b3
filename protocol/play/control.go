package play

import (
	"crypto/ed25519"
	"slices"
	"strings"

	"krikri/internal/control"
	"krikri/internal/project"
	"krikri/internal/py/ospath"
)

// Control says how a host reaches its control machine. A host that has none is its own.
//
// The control machine is either live, and answers in each run, or it was the publisher,
// whose Answers are all there is.
type Control struct {
	// Name is the control machine's host name.
	Name string `cbor:"1,keyasint,omitempty"`
	// Answers holds what the publisher has answered, by the key of the query. Under a live
	// control machine those are only environment variables, and commands that read the project's .git.
	Answers map[string][]*control.Answer `cbor:"2,keyasint,omitempty"`
	// Made holds the paths outside the project that tasks on localhost make. Each host
	// runs those tasks for itself, unless the control machine is live.
	Made Paths `cbor:"3,keyasint,omitempty"`

	// PublicKey is set if the control machine is live, and verifies its answers.
	// PrivateKey is set on that machine alone.
	PublicKey  ed25519.PublicKey  `cbor:"4,keyasint,omitempty"`
	PrivateKey ed25519.PrivateKey `cbor:"5,keyasint,omitempty"`
	// Changing holds the paths of the project that tasks on a live control machine can write.
	Changing Paths `cbor:"6,keyasint,omitempty"`
	// LocalConnection is set if the host's own connection is local, so that a task with
	// that connection stays on the host.
	LocalConnection bool `cbor:"7,keyasint,omitempty"`
	// Passwords lists the vault passwords' files, for the operator's own machine.
	Passwords []string `cbor:"8,keyasint,omitempty"`
	// Root is the folder that stands for "/" in the control machine's copy of the project, if
	// that is an enrolled host. Move says where the project lies under it, and in the release.
	Root string       `cbor:"20,keyasint,omitempty"`
	Move project.Move `cbor:"21,keyasint,omitzero"`
}

// IsLive reports whether the control machine answers in each run. c may be nil.
func (c *Control) IsLive() bool { return c != nil && c.PublicKey != nil }

// Paths is a set of paths, each member of which stands for all that begin with its text.
type Paths []string

// Has reports whether the set has a path.
func (p Paths) Has(path string) bool {
	return slices.ContainsFunc(p, func(start string) bool { return strings.HasPrefix(path, start) })
}

// Touches reports whether the set has a path, or any path within that folder.
func (p Paths) Touches(path string) bool {
	return p.Has(path) || slices.ContainsFunc(p, func(start string) bool { return strings.HasPrefix(start, path+"/") })
}

// Expanded returns the set with this machine's home folders in place of each tilde.
func (p Paths) Expanded() Paths {
	expanded := make(Paths, len(p))
	for i, start := range p {
		expanded[i] = ospath.ExpandUser(start)
	}
	return expanded
}
