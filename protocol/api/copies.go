package api

import (
	"maps"

	"krikri/protocol/release"
)

// Copies says where an agent keeps the copies of projects that it has as a control machine.
type Copies struct {
	// Folder holds them all. Its path has no link in it.
	Folder string `cbor:"1,keyasint,omitempty" json:"folder"`
	// Homes holds, for each copy, the path of the project's top under the copy's root.
	Homes map[release.Slot]string `cbor:"2,keyasint,omitempty" json:"homes,omitempty"`
}

// DefaultCopies is where an agent that runs as root keeps its copies, unless it is given a state folder.
const DefaultCopies = "/var/lib/krikri-agent/projects"

// Root returns the folder that stands for "/" in the copy of one slot.
func (c *Copies) Root(slot release.Slot) string { return c.Folder + "/" + string(slot) + "/root" }

// Equal reports whether two say the same. Either may be nil.
func (c *Copies) Equal(other *Copies) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.Folder == other.Folder && maps.Equal(c.Homes, other.Homes)
}

// Bounded returns c, or nil if it is too large to keep. c may be nil.
func (c *Copies) Bounded() *Copies {
	const maxSize = 64 << 10
	if c == nil {
		return nil
	}
	size := len(c.Folder)
	for slot, home := range c.Homes {
		size += len(slot) + len(home)
	}
	if size > maxSize {
		return nil
	}
	return c
}
