package shares

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"krikri/controller/publish"
	"krikri/protocol/play"
)

// content is a release in the making. Each bundle is made when a host first needs it.
type content struct {
	*publish.Content
	b     *Builder
	files *fileReader
	// indexes holds the place in Bundles of each bundle that has been made.
	indexes map[bundleKey]int
	// receivers holds the hosts that get each bundle, and secretNames the secret variables of any document.
	receivers   map[bundleKey][]*receiver
	secretNames map[string]bool
}

// A bundle is a document and files that several hosts get.
type bundle struct {
	document play.Bundle
	files    []publish.File
	// annexes, outline and checkout are as in release.Listing.
	annexes  []play.Bundle
	outline  []publish.File
	checkout string
}

type bundleKind int

const (
	ofFleet bundleKind = iota
	ofPlay
	ofExcerpt
	ofRequesters
	ofLocalFiles
	ofAllLocalFiles
	ofOutline
	ofCheckout
)

type bundleKey struct {
	kind bundleKind
	play *plannedPlay // nil for a bundle that is of no play
}

func (b *Builder) newContent() *content {
	c := &content{
		Content: &publish.Content{Name: "exec", Check: b.project.Settings.Check},
		b:       b,
		files:   &fileReader{b: b, onDisk: map[string]*diskEntry{}},
		indexes: map[bundleKey]int{},

		receivers:   map[bundleKey][]*receiver{},
		secretNames: map[string]bool{},
	}
	if files := b.project.Playbook.Files; len(files) > 0 {
		c.Playbook = files[0].Name
		c.Name = assignmentName(files[0].Name)
	}
	return c
}

var unfitForName = regexp.MustCompile(`[^A-Za-z0-9._]`)

// assignmentName makes a playbook's file name fit for an assignment.
func assignmentName(playbook string) string {
	name := filepath.Base(playbook)
	name = strings.TrimSuffix(name, ".yml")
	name = strings.TrimSuffix(name, ".yaml")
	name = unfitForName.ReplaceAllString(name, "-")
	return cmp.Or(strings.TrimLeft(name, "-._"), "playbook")
}

// add appends a bundle to the release, and returns its index.
func (c *content) add(made bundle) (int, error) {
	document, err := play.BundleFormat.Marshal(made.document)
	if err != nil {
		return 0, err
	}
	place := c.b.controlCopy.place
	encoded := publish.Bundle{Document: document, Files: place(made.files), Outline: place(made.outline), Checkout: made.checkout}
	for _, annex := range made.annexes {
		document, err := play.BundleFormat.Marshal(annex)
		if err != nil {
			return 0, err
		}
		encoded.Annexes = append(encoded.Annexes, document)
	}
	c.Bundles = append(c.Bundles, encoded)
	return len(c.Bundles) - 1, nil
}

// index returns the index of a bundle, which it makes if no host has needed it yet.
func (c *content) index(key bundleKey) (int, error) {
	if index, ok := c.indexes[key]; ok {
		return index, nil
	}
	made, err := c.makeBundle(key)
	if err == nil {
		made.document, err = c.withholdInBundle(key, made.document)
	}
	if err != nil {
		return 0, err
	}
	index, err := c.add(made)
	c.indexes[key] = index
	return index, err
}

func (c *content) makeBundle(key bundleKey) (bundle, error) {
	switch key.kind {
	case ofPlay:
		return c.playBundle(key.play), nil
	case ofExcerpt:
		return c.excerptBundle(key.play), nil
	case ofRequesters:
		return c.requestersBundle(key.play)
	case ofLocalFiles, ofAllLocalFiles:
		return c.localBundle(key), nil
	case ofOutline:
		return c.outlineBundle(), nil
	case ofCheckout:
		return c.checkoutBundle(), nil
	}
	return c.fleetBundle()
}
