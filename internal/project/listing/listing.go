// Package listing describes a project's files without their content. The publisher
// makes a listing, and every host gets it, so that a host can answer for a file that it
// was not given.
package listing

import (
	"io/fs"
	"slices"
	"strings"
)

// Listing is the publisher's file system, as far as it belongs to the project.
type Listing struct {
	// Top is the folder "/".
	Top *Node `cbor:"1,keyasint,omitempty"`
	// Owners holds each owner that an entry has.
	Owners []Owner `cbor:"2,keyasint,omitempty"`
}

// Owner is a file's user and group. A name is empty if the id has none.
type Owner struct {
	UID   int    `cbor:"1,keyasint,omitempty"`
	GID   int    `cbor:"2,keyasint,omitempty"`
	User  string `cbor:"3,keyasint,omitempty"`
	Group string `cbor:"4,keyasint,omitempty"`
}

// Node is a file, a folder or a link.
type Node struct {
	Name    string      `cbor:"1,keyasint,omitempty"`
	Mode    fs.FileMode `cbor:"2,keyasint,omitempty"`
	Size    int64       `cbor:"3,keyasint,omitempty"`
	ModTime int64       `cbor:"4,keyasint,omitempty"` // in seconds of Unix time
	// Owner is a place in Listing.Owners, counted from 1. It is 0 if the owner is not known.
	Owner int `cbor:"5,keyasint,omitempty"`

	// Link is a link's target.
	Link string `cbor:"6,keyasint,omitempty"`
	// Leads describes what a link leads to, if its target is absolute or leaves the
	// project. A release holds that at the link's own path.
	Leads *Node `cbor:"7,keyasint,omitempty"`

	// Children holds a folder's entries, sorted by name. Extent says whether those are all.
	Children []*Node `cbor:"8,keyasint,omitempty"`
	Extent   Extent  `cbor:"9,keyasint,omitempty"`

	// NeverSent is set for the inventory and its like, which no flag sends.
	NeverSent bool `cbor:"10,keyasint,omitempty"`
	// Vaulted says whether a file is vaulted. That takes a look into every file, so it is nil
	// unless the playbook has a test that asks.
	Vaulted *bool `cbor:"16,keyasint,omitempty"`
	// Inode is set for a file that has several names, and is the same for them all.
	Inode uint64 `cbor:"15,keyasint,omitempty"`
}

// Extent says how much of a folder a listing describes.
type Extent uint8

// The extents. Their numbers are stored.
const (
	Whole   Extent = iota // every entry is listed
	Cut                   // the folder is the project's, and may hold more than is listed
	Outside               // the folder is not the project's, and only leads to parts of it
)

// IsLink reports whether the node is a symbolic link.
func (n *Node) IsLink() bool { return n.Mode&fs.ModeSymlink != 0 }

func (n *Node) search(name string) (at int, found bool) {
	return slices.BinarySearchFunc(n.Children, name, func(child *Node, name string) int { return strings.Compare(child.Name, name) })
}

// Child returns a folder's entry, or nil.
func (n *Node) Child(name string) *Node {
	if at, found := n.search(name); found {
		return n.Children[at]
	}
	return nil
}

// Add gives a folder an entry that it lacks.
func (n *Node) Add(child *Node) {
	at, _ := n.search(child.Name)
	n.Children = slices.Insert(n.Children, at, child)
}

// OwnerOf returns the owner of a node, if that is known.
func (l *Listing) OwnerOf(n *Node) (owner Owner, known bool) {
	if n.Owner < 1 || n.Owner > len(l.Owners) {
		return Owner{}, false
	}
	return l.Owners[n.Owner-1], true
}

// CheckoutMode returns the permissions that a file has on a control machine, where other
// users can reach it. None of them may change it or gain its owner's rights by it, and
// they may read it only if it is public.
func CheckoutMode(mode fs.FileMode, public bool) fs.FileMode {
	if public {
		return mode & 0o755
	}
	return mode & 0o700
}
