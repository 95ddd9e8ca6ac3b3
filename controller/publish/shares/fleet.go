package shares

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// vendoredRoot is the folder of a release that holds its copies of downloads.
const vendoredRoot = "/.vendored/"

// settings returns the project's settings with the publisher's own flags.
func (b *Builder) settings() play.Settings {
	settings := b.project.Settings
	settings.Env = b.options.Env
	settings.Deadline = b.options.Deadline
	settings.Localhost = b.control
	return settings
}

// fleetBundle holds what every host of the release is told.
func (c *content) fleetBundle() (bundle, error) {
	b := c.b
	included, err := b.included()
	if err != nil {
		return bundle{}, err
	}
	for _, variable := range b.peerPlan.variables {
		for _, path := range sortedSet(variable.files) {
			included[path] |= needs.Named
		}
	}
	view, err := b.viewProject(included)
	if err != nil {
		return bundle{}, err
	}
	c.files.view = view
	files, opened := c.files.read(included)
	fleet := &play.Fleet{
		Settings:  b.settings(),
		Extra:     b.project.ExtraVars,
		Graph:     b.graph(),
		Peers:     b.peerPlan.inventories,
		Ties:      b.peerPlan.ties | play.Marked,
		Templates: b.peerPlan.templates,
		Sharing:   b.sharing,
		Grants:    b.grants,
		Files:     view.listing.Paths(needs.MaxListed),
		WorkDir:   b.finder.WorkDir,
		Opened:    opened,
	}
	fleet.Settings.Gated = c.Plan != nil
	fleet.Settings.OwnPasswords = b.noInventory
	if b.grants.AddsHosts {
		fleet.Limit = b.project.Inventory.LimitTerms()
		if fleet.ForAdded, err = varsForAdded(b); err != nil {
			return bundle{}, err
		}
	}
	for _, planned := range b.plays {
		pattern := strings.Join(planned.schedule.Patterns, ",")
		fleet.Plays = append(fleet.Plays, play.Outline{Pattern: pattern, Hosts: planned.hosts})
	}
	for _, host := range b.allHosts() {
		if b.IsPool(host) {
			fleet.Pools = append(fleet.Pools, host)
		}
	}
	fleet.Settings.Vendored = map[string]string{}
	for i, url := range slices.Sorted(maps.Keys(b.options.Vendored)) {
		path := vendoredRoot + strconv.Itoa(i)
		fleet.Settings.Vendored[url] = path
		files = append(files, publish.File{Path: path, From: b.options.Vendored[url], Mode: 0o600})
	}
	made := bundle{document: play.Bundle{Fleet: fleet}, files: files, outline: []publish.File{c.files.openFolder(fleet.WorkDir)}}
	for _, piece := range view.listing.Split() {
		made.annexes = append(made.annexes, play.Bundle{Listed: &piece})
	}
	return made, nil
}

// allHosts lists the inventory's hosts, and then localhost.
func (b *Builder) allHosts() []string { return append(slices.Clip(b.graph().Names()), b.localhost()) }

// included returns the files that --include names.
func (b *Builder) included() (wanted, error) {
	files := wanted{}
	for _, glob := range b.options.Include {
		found := b.finder.Include(glob)
		if len(found) == 0 {
			return nil, diag.Errorf(diag.Pos{}, "cannot --include %q: it matches no file that may be sent", glob)
		}
		for _, file := range found {
			files[file.Path] = file.Want
		}
	}
	return files, nil
}

// inventory returns a host's variables, for each playbook folder.
func (b *Builder) inventory(host string) (play.Inventory, error) {
	var inventory play.Inventory
	done := map[string]bool{}
	for i, p := range b.project.Playbook.Plays {
		if done[p.Dir] {
			continue
		}
		done[p.Dir] = true
		vars, err := b.project.HostVars(host, p)
		if err != nil {
			return play.Inventory{}, err
		}
		switch {
		case i == 0:
			inventory.Vars = vars
		case value.Equal(vars, inventory.Vars):
		case inventory.ByDir == nil:
			inventory.ByDir = map[string]*value.Dict{p.Dir: vars}
		default:
			inventory.ByDir[p.Dir] = vars
		}
	}
	return inventory, nil
}
