package shares

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"krikri/controller/publish"
	"krikri/protocol/play"
)

// Live returns the content for hosts that a play command calls in. enrolled maps each
// such host to its pool, if it has one. It can be called again for more hosts.
func (b *Builder) Live(enrolled map[string]string, temporary []string) (*publish.Content, error) {
	b.live = true
	b.control = play.Localhost
	c := b.newContent()
	if err := c.addEnrolled(enrolled); err != nil {
		return nil, err
	}
	if err := c.addTemporary(temporary); err != nil {
		return nil, err
	}
	if err := c.addCachedFacts(); err != nil {
		return nil, err
	}
	return c.Content, nil
}

// addCachedFacts puts each host's cached facts into its own document. Facts go before inventory
// variables, so a host takes them only under the release's signature.
func (c *content) addCachedFacts() error {
	if c.b.options.CachedFacts == nil {
		return nil
	}
	for i, share := range c.Shares {
		facts := c.b.options.CachedFacts(share.Host)
		if facts.Len() == 0 {
			continue
		}
		var document play.Share
		err := play.ShareFormat.Unmarshal(share.Document, &document)
		if err != nil {
			return err
		}
		document.CachedFacts = facts
		c.Shares[i].Document, err = play.ShareFormat.Marshal(document)
		if err != nil {
			return err
		}
	}
	return nil
}

// addEnrolled gives enrolled hosts what they would get of a standing release.
func (c *content) addEnrolled(pools map[string]string) error {
	if len(pools) > 0 && c.b.plays == nil {
		if err := c.b.project.Inventory.CheckPrograms(); err != nil {
			return err
		}
		if err := c.b.analyse(); err != nil {
			return err
		}
		if err := c.b.makePasswords(true); err != nil {
			return err
		}
		if err := (peerPlanner{c.b}).plan(context.Background()); err != nil {
			return err
		}
		// With a live control machine, only the environment is read here, so nothing waits.
		if err := c.b.planControl(context.Background()); err != nil {
			return err
		}
		secretPlanner{c.b}.plan()
	}
	hosts := slices.Sorted(maps.Keys(pools))
	var targets []string
	for _, host := range hosts {
		targets = append(targets, cmp.Or(pools[host], host))
	}
	made, err := c.shares(targets)
	if err != nil {
		return err
	}
	for i, host := range hosts {
		share := made[i]
		// A pool's member is called in by its own name.
		share.Host = host
		share.Pool = false
		c.Shares = append(c.Shares, *share)
	}
	return nil
}

// addTemporary gives temporary agents every play and no file. They share this machine,
// so they read the project themselves and ask for what they include.
func (c *content) addTemporary(hosts []string) error {
	if len(hosts) == 0 {
		return nil
	}
	b := c.b
	fleet := &play.Fleet{Settings: b.settings(), Extra: b.project.ExtraVars, Graph: b.graph()}
	// Enrolled hosts read these agents too, and set variables on them.
	fleet.Sharing = b.sharing
	fleet.Peers = b.peerPlan.inventories
	fleet.Templates = b.peerPlan.templates
	documents := []play.Bundle{{Fleet: fleet}}
	for _, p := range b.project.Playbook.Plays {
		documents = append(documents, play.Bundle{Play: p.Play})
	}
	var indexes []int
	for _, document := range documents {
		index, err := c.add(bundle{document: document})
		if err != nil {
			return err
		}
		indexes = append(indexes, index)
	}
	empty, err := play.ShareFormat.Marshal(play.Share{Control: b.operatorsControl()})
	if err != nil {
		return err
	}
	for _, host := range hosts {
		c.Shares = append(c.Shares, publish.Share{Host: host, Document: empty, Bundles: indexes})
	}
	return nil
}
