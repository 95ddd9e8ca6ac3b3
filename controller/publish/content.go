// Package publish turns a compiled project into a signed release, and hands it
// to a controller. It treats compiled plays as opaque bytes.
package publish

import (
	"fmt"
	"io/fs"
	"slices"
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Content is what the compiler makes of a project. Any document or file in it
// may hold secrets.
type Content struct {
	Name     string // of the assignment
	Playbook string
	Bundles  []Bundle
	// Shares is in inventory order, which is the order of the waves.
	Shares []Share
	// Everyone is set when there is no inventory: all hosts are then one pool.
	Everyone *Share
	// Inventory names every host of the inventory, to tell which have left it.
	Inventory []string
	// Plan describes the gates to the controller. It is nil if there are none.
	Plan []byte
	// Delegations is that of the publication.
	Delegations []operator.Delegation
	// Intent is that of the publication too.
	Intent operator.Intent
	// Check makes the runs change nothing: a published release is then an audit.
	Check bool
}

// Targets returns the share of each host and pool, and that of Everyone if it is set.
func (c *Content) Targets() ([]Share, error) {
	shares := slices.Clone(c.Shares)
	if c.Everyone != nil {
		everyone := *c.Everyone
		everyone.Host = release.Everyone
		everyone.Pool = true
		shares = append(shares, everyone)
	}
	if len(shares) == 0 {
		return nil, fmt.Errorf("cannot publish %q: it matches no host", c.Playbook)
	}
	return shares, nil
}

// Bundle is one play and the files that all of its hosts get. Equal content is
// stored and fetched once.
type Bundle struct {
	Document []byte
	Files    []File
	// Annexes, Outline and Checkout are as in release.Listing.
	Annexes  [][]byte
	Outline  []File
	Checkout string
}

// Share is what one host, or each member of one pool, receives.
type Share struct {
	Host     string
	Groups   []string
	Pool     bool
	Document []byte // the host's own variables
	Bundles  []int  // indexes into Content.Bundles
	Files    []File // this host's alone
	// WaveRank is that of operator.Share.
	WaveRank int
	// UsesControl is that of the host's manifest.
	UsesControl bool
	// These are those of the manifest too.
	UsesPeers, Serves, StandsForLocalhost, Builds bool
	// OnlyServes is that of the publication.
	OnlyServes bool
}

// File is a file, folder or symbolic link of a release. Where two have one
// path, a share's wins over a bundle's and a later one over an earlier.
type File struct {
	Path string // absolute, as on the publisher
	// The content is streamed from the file From or, if that is empty, is Data.
	From    string
	Data    []byte
	Mode    fs.FileMode
	Link    string // a symbolic link's target
	ModTime time.Time
	// Withheld and Public are as in release.File.
	Withheld, Public bool
}
