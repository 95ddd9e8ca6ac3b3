package shares

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/gates/standing"
	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

// Standing returns the content of a release that hosts apply by themselves, and fills in Notes.
func (b *Builder) Standing() (*publish.Content, error) {
	graph := b.Inventory.Graph()
	named := slices.DeleteFunc(slices.Clone(graph.Names()), b.isControl)
	if b.everyone = len(named) == 0; b.everyone {
		b.Inventory.AddHost(release.Everyone, graph.GroupNames(b.localhost()), nil)
	} else if err := b.Inventory.CheckTargets(hosts.All); err != nil {
		return nil, err
	}
	b.Deadline = cmp.Or(b.Deadline, DefaultDeadline)
	if err := b.analyse(); err != nil {
		return nil, err
	}
	for _, step := range []func() error{b.chooseControl, b.takeNotes, func() error { return b.makePasswords(b.CreatePasswords) }} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	c := b.newContent()
	plan := b.plan()
	if c.gated = plan != nil; c.gated {
		var err error
		if c.Plan, err = standing.PlanFormat.Marshal(plan); err != nil {
			return nil, err
		}
	}
	c.Inventory = named
	targets, err := b.QuietHosts([]string{hosts.All})
	if err != nil {
		return nil, err
	}
	inLimit := map[string]bool{}
	for _, host := range targets {
		inLimit[host] = true
	}
	for _, host := range b.Inventory.Graph().Names() {
		serves := slices.ContainsFunc(b.plays, func(pl *planned) bool { return b.serves(pl, host) })
		if b.isControl(host) || (!inLimit[host] && !serves && host != b.control) {
			continue
		}
		share, err := c.share(host)
		switch {
		case err != nil:
			return nil, err
		case share != nil && b.everyone:
			c.Everyone = share
		case share != nil:
			c.Shares = append(c.Shares, *share)
		}
	}
	if c.Everyone == nil && len(c.Shares) == 0 {
		return nil, diag.Errorf(diag.Pos{}, "cannot publish %s: it matches no host", c.Playbook).
			WithHelp("Check its hosts: lines against the inventory and --limit; --list-hosts shows what each play matches.")
	}
	return c.Content, nil
}

// chooseControl settles what localhost means.
func (b *Builder) chooseControl() error {
	switch {
	case b.Localhost == "each" || (b.Localhost == "" && b.everyone):
		return nil
	case b.Localhost != "" && (!b.Inventory.Graph().Has(b.Localhost) || b.isControl(b.Localhost) || b.IsPool(b.Localhost)):
		return diag.Errorf(diag.Pos{}, "cannot use --localhost %s: give \"each\", or the name of one host of the inventory", b.Localhost).Of(diag.Usage)
	case b.Localhost != "":
		b.control = b.Localhost
		return nil
	}
	var doubtful []string
	for _, pl := range b.plays {
		downloads := slices.ContainsFunc(pl.Sites, b.onControl) || slices.ContainsFunc(b.plays, func(pl *planned) bool { return pl.local })
		for _, site := range pl.Sites {
			traits := catalog.Of(site.Module)
			runsThere := site.Kind == play.Module && (pl.local || b.onControl(site))
			needsIt := site.Module == catalog.Builtin+"fetch" || (traits.Source != "" && len(site.Outside) > 0 && !downloads)
			line := fmt.Sprintf("  %s: %s", place(site.Origin), title(site))
			if ((runsThere && traits.RunsOnEachHost(catalog.Rendered(site.Args)) != catalog.Yes) || needsIt) && !slices.Contains(doubtful, line) {
				doubtful = append(doubtful, line)
			}
		}
	}
	if doubtful == nil {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "cannot tell what localhost means for these tasks:\n%s", strings.Join(doubtful, "\n")).WithHelp(
		"Publish with --localhost each if every host is its own localhost, as under ansible-pull,\n" +
			"or with --localhost HOST if one host stands for the control machine.")
}

// onControl reports whether a task is delegated to the control machine.
func (b *Builder) onControl(site *needs.Site) bool {
	for _, targets := range site.Delegates {
		if slices.ContainsFunc(targets, b.isControl) {
			return true
		}
	}
	return false
}

// plan marks the plays that have gates, and describes them for the controller. It
// is nil if no host ever needs to ask.
func (b *Builder) plan() *standing.Plan {
	plan := &standing.Plan{Localhost: b.control, Sharing: b.sharing}
	everybody := map[string]bool{}
	for _, pl := range b.plays {
		for _, host := range pl.candidates {
			everybody[host] = true
		}
	}
	several := len(everybody) > 1 || slices.ContainsFunc(b.Inventory.Graph().Names(), b.IsPool)
	needed := false
	for _, pl := range b.plays {
		crowded := len(pl.candidates) > 1 || slices.ContainsFunc(pl.candidates, b.IsPool)
		gates := &pl.Play.Gates
		gates.Batches = crowded && (len(pl.schedule.Serial) > 0 || pl.schedule.MaxFail >= 0)
		gates.Leases = crowded && len(pl.schedule.Serial) > 0
		entry := standing.PlannedPlay{Name: pl.schedule.Name, Hosts: pl.hosts, Serial: pl.schedule.Serial, MaxFail: pl.schedule.MaxFail,
			Local: pl.local, Order: pl.schedule.Order}
		for _, site := range pl.Sites {
			fatal := site.May(play.AnyErrorsFatal) || b.Config.AnyErrorsFatal
			gates.Lockstep = gates.Lockstep || (crowded && fatal && !pl.schedule.Free())
			shared := (site.May(play.RunOnce) || site.May(play.Throttle)) && (b.control != "" || !b.onControl(site))
			needed = needed || (crowded && shared) || (site.ReadsPeers && (several || b.control != "")) ||
				(changesInventory(site.Task) && (several || b.control != "")) || (site.ReadsFleet && slices.ContainsFunc(b.Inventory.Graph().Names(), b.IsPool))
			if site.May(play.DelegateFacts) && several {
				entry.FactTargets, needed = append(entry.FactTargets, b.delegatesOf(site)...), true
			}
			entry.Changes = entry.Changes || changesInventory(site.Task)
		}
		for _, host := range b.Inventory.Graph().Names() {
			if b.serves(pl, host) && !b.isControl(host) && !slices.Equal(pl.candidates, []string{host}) {
				entry.Delegates, needed = append(entry.Delegates, host), true
			}
		}
		if entry.Gates = *gates; gates.Dynamic {
			entry.Hosts, entry.Pattern = pl.candidates, strings.Join(pl.schedule.Patterns, ",")
			plan.Graph = b.Inventory.Graph()
		}
		needed = needed || gates.Batches || gates.Lockstep
		plan.Plays = append(plan.Plays, entry)
	}
	if !needed {
		return nil
	}
	return plan
}

// delegatesOf lists the inventory hosts that a task may be delegated to.
func (b *Builder) delegatesOf(site *needs.Site) []string {
	patterns := slices.Concat(slices.Collect(maps.Values(site.Delegates))...)
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	wild := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return !needs.IsPattern(pattern) })
	return slices.DeleteFunc(slices.Clone(b.Inventory.Graph().Names()), func(name string) bool {
		_, named := slices.BinarySearch(patterns, name)
		return !named && !slices.ContainsFunc(wild, func(pattern string) bool { return needs.Matches(pattern, name) })
	})
}
