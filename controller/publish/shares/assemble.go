// Package shares decides what each host receives of a compiled project: its
// plays, its variables and the files that its tasks can name.
package shares

import (
	"maps"
	"slices"
	"strings"
	"time"

	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

// DefaultDeadline bounds a standing run unless the publisher says otherwise.
const DefaultDeadline = 6 * time.Hour

// Options holds the flags that shape a release.
type Options struct {
	// Localhost is "each", a host's name, or empty for the default.
	Localhost       string
	Env             map[string]string
	Include         []string
	CreatePasswords bool
	// Vendored maps URLs to the files here that every host is to have in their place.
	Vendored map[string]string
	// DryRun leaves missing passwords unmade.
	DryRun   bool
	Once     bool
	Deadline time.Duration
}

// Builder makes the content of releases from one project.
type Builder struct {
	*project.Project
	Options
	finder *needs.Finder
	// plays holds the plays that have been analysed, and is nil until they are.
	plays   []*planned
	sharing play.Sharing
	grants  play.Grants
	pools   map[string]bool
	// everyone is set if no host is named, so that all are one pool.
	everyone bool
	// control is the host that stands for the control machine, or empty for each.
	control string
	live    bool
	Notes   []Note
}

// planned is a play with its hosts.
type planned struct {
	*needs.Analysis
	schedule *compile.Schedule
	// hosts lists those that it targets, in running order, and candidates those that
	// it may come to target. Neither holds the control machine, for which local is set.
	hosts, candidates []string
	local             bool
	members           map[string]bool // candidates, as a set
	// delegates holds the hosts that its tasks may be delegated to.
	delegates map[string]bool
	// named holds the hosts that a delegate_to names, though the task runs where it is.
	named map[string]bool
}

// New returns a builder.
func New(p *project.Project, options Options) *Builder {
	b := &Builder{Project: p, Options: options, finder: needs.NewFinder(p), pools: map[string]bool{}}
	b.finder.IsPool = b.IsPool
	return b
}

// IsPool reports whether an inventory host stands for many machines.
func (b *Builder) IsPool(host string) bool {
	pool, known := b.pools[host]
	if !known {
		vars, _ := b.Inventory.Vars(host, b.Playbook.Plays[0].Dirs)
		flag, _ := vars.Get("krikri_pool")
		pool, _ = value.ParseBool(flag)
		pool = pool || host == release.Everyone
		b.pools[host] = pool
	}
	return pool
}

// Sharing says what hosts may read of each other.
func (b *Builder) Sharing() play.Sharing { return b.sharing }

// Grants says what one enrolled host may bring about on another in a play.
func (b *Builder) Grants(p *compile.Play) play.Grants {
	grants := b.plays[p.Index].Grants
	grants.Own = b.grants.Own
	return grants
}

// MayGive reports whether a task of a play can give a host its facts.
func (b *Builder) MayGive(p *compile.Play, host string) bool {
	return slices.ContainsFunc(b.plays[p.Index].Sites, func(site *needs.Site) bool {
		if !site.May(play.DelegateFacts) {
			return false
		}
		for _, targets := range site.Delegates {
			if slices.ContainsFunc(targets, func(pattern string) bool { return needs.Matches(pattern, host) }) {
				return true
			}
		}
		return false
	})
}

// Fatal reports whether one host's loss fails a play for the others.
func (b *Builder) Fatal(p *compile.Play) bool {
	site := needs.Site{Task: p.Root}
	return site.May(play.AnyErrorsFatal) || (site.Keyword(play.AnyErrorsFatal) == nil && b.Config.AnyErrorsFatal)
}

// isControl reports whether an inventory name means the control machine.
func (b *Builder) isControl(host string) bool { return hosts.IsLocalhost(host) }

// analyse works out, play by play, which hosts can come to need what.
func (b *Builder) analyse() error {
	for _, p := range b.Playbook.Plays {
		b.finder.Dynamic = b.finder.Dynamic || slices.ContainsFunc(p.Tasks(), changesInventory)
	}
	var groups, added []string
	for _, p := range b.Playbook.Plays {
		pl := &planned{delegates: map[string]bool{}, named: map[string]bool{}}
		if err := b.target(p, pl, groups, added); err != nil {
			return err
		}
		analysed := pl.candidates
		if pl.local {
			analysed = append(slices.Clip(analysed), b.localhost())
		}
		var err error
		if pl.Analysis, err = needs.Analyse(b.Project, p, analysed, b.finder); err != nil {
			return err
		}
		for _, site := range pl.Sites {
			groups, added = append(groups, site.Groups...), append(added, site.Added...)
			b.noteDelegates(pl, site)
		}
		b.finder.Dynamic = b.finder.Dynamic || len(groups)+len(added) > 0
		b.sharing.Computed = b.sharing.Computed || pl.Sharing.Computed
		b.sharing.Names = append(b.sharing.Names, pl.Sharing.Names...)
		b.grants.Add(pl.Grants)
		b.plays = append(b.plays, pl)
	}
	slices.Sort(b.sharing.Names)
	b.sharing.Names = slices.Compact(b.sharing.Names)
	return nil
}

func changesInventory(task *play.Task) bool {
	return task.Module == catalog.Builtin+"add_host" || task.Module == catalog.Builtin+"group_by"
}

func (b *Builder) localhost() string { return b.Inventory.Graph().Localhost(play.Localhost) }

// target finds a play's hosts. groups and added hold the patterns of the groups
// and hosts that earlier plays can make.
func (b *Builder) target(p *compile.Play, pl *planned, groups, added []string) (err error) {
	if pl.schedule, err = b.Schedule(p, nil); err != nil && !b.live {
		return err
	}
	if err != nil { // its pattern needs what earlier plays find out
		pl.schedule, p.Gates.Dynamic = &compile.Schedule{MaxFail: -1}, true
	}
	for _, pattern := range pl.schedule.Patterns {
		for _, term := range hosts.Split(pattern) {
			term = strings.TrimLeft(term, "!&")
			vague := strings.ContainsAny(term, "*?[~") && len(groups)+len(added) > 0
			made := func(name string) bool { return needs.Matches(name, term) || (len(added) > 0 && term == hosts.All) }
			p.Gates.Dynamic = p.Gates.Dynamic || vague || slices.ContainsFunc(slices.Concat(groups, added), made)
		}
	}
	find := b.Inventory.Hosts
	if b.live || p.Gates.Dynamic {
		find = func(patterns ...string) ([]string, error) { return b.QuietHosts(patterns) }
	}
	names, err := find(pl.schedule.Patterns...)
	if err != nil {
		return err
	}
	pl.local = slices.ContainsFunc(names, b.isControl)
	pl.hosts = pl.schedule.Arrange(slices.DeleteFunc(slices.Clone(names), b.isControl))
	if pl.candidates = pl.hosts; p.Gates.Dynamic {
		names, err = b.QuietHosts([]string{hosts.All})
		pl.candidates = slices.DeleteFunc(slices.Clone(names), b.isControl)
	}
	return err
}

func (b *Builder) noteDelegates(pl *planned, site *needs.Site) {
	if site.Transfers {
		pl.delegates[play.Localhost] = true
	}
	for host, targets := range site.Delegates {
		for _, target := range targets {
			switch {
			case catalog.Of(site.Module).Inside:
				pl.named[target] = true
			case b.isControl(target):
				pl.delegates[play.Localhost] = true
			case needs.IsPattern(target) || b.IsPool(target):
				for _, name := range b.Inventory.Graph().Names() {
					pl.delegates[name] = pl.delegates[name] || needs.Matches(target, name)
				}
				pl.delegates[play.Localhost] = pl.delegates[play.Localhost] || needs.Matches(target, play.Localhost)
			case target != host && b.Inventory.Graph().Has(target):
				pl.delegates[target] = true
			}
		}
	}
	maps.DeleteFunc(pl.delegates, func(_ string, may bool) bool { return !may })
}

// serves reports whether a host may be delegated a task of a play.
func (b *Builder) serves(pl *planned, host string) bool {
	return pl.delegates[host] || (host == b.control && pl.delegates[play.Localhost])
}

func encodeBundle(bundle play.Bundle, files []publish.File) (publish.Bundle, error) {
	document, err := play.BundleFormat.Marshal(bundle)
	return publish.Bundle{Document: document, Files: files}, err
}
