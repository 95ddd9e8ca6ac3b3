package shares

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// content is a release in the making. Each bundle is made when a host first needs it.
type content struct {
	*publish.Content
	b      *Builder
	gated  bool
	made   map[bundleKey]int
	packer *packer
}

type bundleKey struct {
	play int
	kind bundleKind
}

type bundleKind int

const (
	ofFleet bundleKind = iota
	ofPlay
	ofExcerpt
	ofGuests
)

func (b *Builder) newContent() *content {
	c := &content{Content: &publish.Content{Name: "exec", Check: b.Settings.Check}, b: b, made: map[bundleKey]int{}, packer: newPacker(b)}
	if files := b.Playbook.Files; len(files) > 0 {
		c.Playbook = files[0].Name
		c.Name = assignmentName(files[0].Name)
	}
	return c
}

// assignmentName makes a playbook's file name fit for an assignment.
func assignmentName(playbook string) string {
	name := filepath.Base(playbook)
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".yml"), ".yaml")
	name = strings.Map(func(r rune) rune {
		if r == '.' || r == '_' || (r >= '0' && r <= '9') || (r|0x20 >= 'a' && r|0x20 <= 'z') {
			return r
		}
		return '-'
	}, name)
	return cmp.Or(strings.TrimLeft(name, "-._"), "playbook")
}

func (c *content) add(bundle play.Bundle, files []publish.File) (int, error) {
	encoded, err := encodeBundle(bundle, files)
	c.Bundles = append(c.Bundles, encoded)
	return len(c.Bundles) - 1, err
}

func (c *content) bundle(key bundleKey) (int, error) {
	if index, ok := c.made[key]; ok {
		return index, nil
	}
	build := [...]func(int) (play.Bundle, []publish.File, error){
		ofFleet: c.fleetBundle, ofPlay: c.playBundle, ofExcerpt: c.excerptBundle, ofGuests: c.guestBundle}[key.kind]
	bundle, files, err := build(key.play)
	if err != nil {
		return 0, err
	}
	c.made[key], err = c.add(bundle, files)
	return c.made[key], err
}

func (b *Builder) settings() play.Settings {
	s := b.Settings
	s.Env, s.Localhost, s.Deadline = b.Env, b.control, b.Deadline
	return s
}

func (c *content) fleetBundle(int) (play.Bundle, []publish.File, error) {
	b := c.b
	fleet := &play.Fleet{Settings: b.settings(), Extra: b.ExtraVars, Graph: b.Inventory.Graph(), Sharing: b.sharing, Peers: map[string]play.Inventory{}}
	fleet.Settings.Gated, fleet.Settings.OwnPasswords = c.gated, b.everyone
	for _, pl := range b.plays {
		fleet.Plays = append(fleet.Plays, play.Outline{Pattern: strings.Join(pl.schedule.Patterns, ","), Hosts: pl.hosts})
	}
	fleet.Grants, fleet.Files = b.grants, needs.Listing(b.Playbook.Plays)
	shared := b.sharing
	if shared.Any() {
		shared.Names = b.withWhatTheyRead(shared.Names)
	}
	for _, host := range append(slices.Clip(fleet.Graph.Names()), b.localhost()) {
		if b.IsPool(host) {
			fleet.Pools = append(fleet.Pools, host)
		}
		// A delegate's address is part of the task's output.
		filter := shared
		if slices.ContainsFunc(b.plays, func(pl *planned) bool { return pl.delegates[host] || pl.named[host] }) {
			filter.Names = append(slices.Clip(filter.Names), "ansible_host")
		}
		if filter.Any() {
			inventory, err := b.inventory(host, filter.Filter)
			if err != nil {
				return play.Bundle{}, nil, err
			}
			fleet.Peers[host] = inventory
		}
	}
	wanted := map[string]needs.Want{}
	for _, glob := range b.Include {
		found := b.finder.Include(glob)
		if len(found) == 0 {
			return play.Bundle{}, nil, diag.Errorf(diag.Pos{}, "cannot --include %q: it matches no file", glob)
		}
		for _, file := range found {
			wanted[file.Path] = file.Want
		}
	}
	files, opened, err := c.packer.pack(wanted)
	fleet.Opened, fleet.Settings.Vendored = opened, map[string]string{}
	for i, url := range slices.Sorted(maps.Keys(b.Vendored)) {
		path := "/.vendored/" + strconv.Itoa(i)
		fleet.Settings.Vendored[url], files = path, append(files, publish.File{Path: path, From: b.Vendored[url], Mode: 0o600})
	}
	return play.Bundle{Fleet: fleet}, files, err
}

// withWhatTheyRead adds the variables that the inventory's own templates build names from.
func (b *Builder) withWhatTheyRead(names []string) []string {
	all := slices.Clone(names)
	for _, host := range b.Inventory.Graph().Names() {
		vars, _ := b.HostVars(host, b.Playbook.Plays[0])
		for _, name := range needs.Closure(names, vars) {
			if !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
	}
	return all
}

// inventory returns a host's variables for each playbook folder, through a filter that may be nil.
func (b *Builder) inventory(host string, filter func(*value.Dict) *value.Dict) (play.Inventory, error) {
	var inventory play.Inventory
	first := b.Playbook.Plays[0].Dir
	for i, p := range b.Playbook.Plays {
		if _, done := inventory.ByDir[p.Dir]; done || (i > 0 && p.Dir == first) {
			continue
		}
		vars, err := b.HostVars(host, p)
		if err != nil {
			return inventory, err
		}
		if filter != nil {
			vars = filter(vars)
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

func (c *content) playBundle(index int) (play.Bundle, []publish.File, error) {
	pl := c.b.plays[index]
	p := sharedPlay(pl)
	p.Sources = c.sources(&p)
	files, opened, err := c.packer.pack(pl.Common.Files)
	p.Opened = opened
	return play.Bundle{Play: &p}, append(files, folder(p.Dir)), err
}

// sharedPlay returns a play without the variables that not all of its hosts may have.
func sharedPlay(pl *planned) play.Play {
	p := *pl.Play.Play
	p.Units.VarsFiles = maps.Clone(p.Units.VarsFiles)
	for _, own := range pl.Own {
		for path := range own.Vars {
			if _, common := pl.Common.Vars[path]; !common && !usedByRole(&p, path) {
				delete(p.Units.VarsFiles, path)
			}
		}
	}
	for path, want := range pl.Common.Vars {
		if !usedByRole(&p, path) {
			p.Units.VarsFiles[path] = varsFor(path, p.Units.VarsFiles[path], want)
		}
	}
	return p
}

func usedByRole(p *play.Play, key string) bool {
	for _, role := range p.Units.Roles {
		if strings.HasPrefix(key, role.Path) && slices.Contains(slices.Collect(maps.Values(role.Parts)), key) {
			return true
		}
	}
	return false
}

// varsFor returns a file of variables as a host gets it. The secrets of one that
// only a wildcard matches are withheld.
func varsFor(path string, file *play.VarsFile, want needs.Want) *play.VarsFile {
	if want&needs.Named != 0 || !value.HasSecret(file.Vars) {
		return file
	}
	vars := file.Vars.Clone()
	for name, v := range file.Vars.Named() {
		if value.HasSecret(v) {
			vars.Set(name, value.Unavailable{Err: diag.Errorf(diag.Pos{File: path}, "cannot read %q: it is vaulted, and only a wildcard matches its file", name).
				WithHelp("Publish with --include %q to send it.", path).Of(diag.Withheld)})
		}
	}
	return &play.VarsFile{Vars: vars}
}

// guestBundle holds what a delegate needs of the hosts that delegate to it.
func (c *content) guestBundle(index int) (play.Bundle, []publish.File, error) {
	pl := c.b.plays[index]
	reads := play.Sharing{Names: pl.reads()}
	guests := &play.Requesters{Play: index, Hosts: map[string]*value.Dict{}}
	wanted := map[string]needs.Want{}
	hosts := pl.candidates
	if pl.local {
		hosts = append(slices.Clip(hosts), c.b.localhost())
	}
	for _, host := range hosts {
		vars, err := c.b.HostVars(host, pl.Play)
		if err != nil {
			return play.Bundle{}, nil, err
		}
		if c.b.isControl(host) {
			host = play.Localhost
		}
		if guests.Hosts[host] = reads.Filter(vars); pl.Own[host] == nil {
			continue
		}
		for path, want := range pl.Own[host].Files {
			if want&needs.Delegated != 0 {
				wanted[path] |= want
			}
		}
	}
	files, opened, err := c.packer.pack(wanted)
	guests.Opened = opened
	return play.Bundle{Requesters: guests}, files, err
}
