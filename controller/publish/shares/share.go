package shares

import (
	"slices"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// share returns what one host, or one pool, receives. It is nil if that is nothing.
func (c *content) share(host string) (*publish.Share, error) {
	b := c.b
	key := seal.NewKey()
	doc := play.Share{Key: key[:], Identities: map[string]play.Inventory{}}
	keys := []bundleKey{{kind: ofFleet}}
	wanted := map[string]needs.Want{}
	standsIn := !b.live && (b.control == "" || b.control == host)
	for i, pl := range b.plays {
		var roles []string
		if pl.local && standsIn {
			doc.Plays, roles = append(doc.Plays, play.PlayRef{Play: i, AsLocalhost: true}), append(roles, b.localhost())
		}
		if pl.has(host) || (b.live && b.comesLate(pl, host)) {
			doc.Plays, roles = append(doc.Plays, play.PlayRef{Play: i}), append(roles, host)
		}
		if b.serves(pl, host) {
			keys = append(keys, bundleKey{i, ofGuests})
		}
		if len(roles) > 0 {
			keys = append(keys, bundleKey{i, ofPlay})
		} else if b.serves(pl, host) {
			keys = append(keys, bundleKey{i, ofExcerpt})
		}
		for _, name := range roles {
			b.takeOwn(pl, name, &doc, wanted)
		}
	}
	if len(keys) == 1 && !b.live {
		return nil, nil
	}
	share := &publish.Share{Host: host, Groups: b.Inventory.Graph().GroupNames(host), Pool: b.IsPool(host)}
	var err error
	for _, key := range keys {
		index, err := c.bundle(key)
		if err != nil {
			return nil, err
		}
		share.Bundles = append(share.Bundles, index)
	}
	if doc.Identities[host], err = b.inventory(host, nil); err != nil {
		return nil, err
	}
	if standsIn {
		if doc.Identities[play.Localhost], err = b.inventory(b.localhost(), nil); err != nil {
			return nil, err
		}
	}
	if doc.GroupVars, err = b.groupVars(host); err != nil {
		return nil, err
	}
	if share.Files, doc.Opened, err = c.packer.pack(wanted); err != nil {
		return nil, err
	}
	share.Document, err = play.ShareFormat.Marshal(doc)
	return share, err
}

func (pl *planned) has(host string) bool {
	if pl.members == nil {
		pl.members = map[string]bool{}
		for _, name := range pl.candidates {
			pl.members[name] = true
		}
	}
	return pl.members[host]
}

// comesLate reports whether a host that has joined the inventory since the start may be in a play.
func (b *Builder) comesLate(pl *planned, host string) bool {
	now, _ := b.QuietHosts(pl.schedule.Patterns)
	return pl.Play.Gates.Dynamic || slices.Contains(now, host)
}

// takeOwn adds what a play needs on one host alone.
func (b *Builder) takeOwn(pl *planned, host string, doc *play.Share, wanted map[string]needs.Want) {
	own := pl.Own[host]
	if own == nil {
		return
	}
	for path, want := range own.Files {
		wanted[path] |= want
	}
	for path, want := range own.Vars {
		if doc.VarsFiles == nil {
			doc.VarsFiles = map[string]*play.VarsFile{}
		}
		doc.VarsFiles[path] = varsFor(path, pl.Play.Units.VarsFiles[path], want)
	}
}

// groupVars returns what a host would gain from each group that group_by can put it in.
func (b *Builder) groupVars(host string) (map[string]*value.Dict, error) {
	var gains map[string]*value.Dict
	for _, pl := range b.plays {
		var patterns []string
		for _, site := range pl.Sites {
			patterns = append(patterns, site.Groups...)
		}
		if len(patterns) == 0 {
			continue
		}
		for _, group := range b.Inventory.GroupsWithVars(pl.Play.Dirs) {
			if !slices.ContainsFunc(patterns, func(pattern string) bool { return needs.Matches(pattern, group) }) {
				continue
			}
			gain, err := b.Inventory.Gain(host, group, pl.Play.Dirs)
			if err != nil {
				return nil, err
			}
			if gains == nil {
				gains = map[string]*value.Dict{}
			}
			gains[group] = gain
		}
	}
	return gains, nil
}
