package shares

import (
	"cmp"
	"maps"
	"slices"

	"krikri/controller/publish"
	"krikri/protocol/play"
)

// Live returns the content for hosts that a play command calls in. enrolled maps
// each such host to its pool, if it has one. A temporary agent shares this
// machine, so it reads the project itself and asks for what it includes.
func (b *Builder) Live(enrolled map[string]string, temporary []string) (*publish.Content, error) {
	b.live, b.control = true, play.Localhost
	c := b.newContent()
	if len(enrolled) > 0 {
		if b.plays == nil {
			if err := b.analyse(); err != nil {
				return nil, err
			}
			if err := b.makePasswords(true); err != nil {
				return nil, err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(enrolled)) {
			share, err := c.share(cmp.Or(enrolled[name], name))
			if err != nil {
				return nil, err
			}
			share.Host, share.Pool = name, false
			c.Shares = append(c.Shares, *share)
		}
	}
	if len(temporary) == 0 {
		return c.Content, nil
	}
	bundles := []play.Bundle{{Fleet: &play.Fleet{Settings: b.settings(), Extra: b.ExtraVars, Graph: b.Inventory.Graph()}}}
	for _, p := range b.Playbook.Plays {
		bundles = append(bundles, play.Bundle{Play: p.Play})
	}
	var indexes []int
	for _, bundle := range bundles {
		index, err := c.add(bundle, nil)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, index)
	}
	document, err := play.ShareFormat.Marshal(play.Share{})
	for _, name := range temporary {
		c.Shares = append(c.Shares, publish.Share{Host: name, Document: document, Bundles: indexes})
	}
	return c.Content, err
}
