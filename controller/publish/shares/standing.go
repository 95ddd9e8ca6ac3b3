package shares

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"krikri/controller/gates/standing"
	"krikri/controller/publish"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

// Standing returns the content of a release that hosts apply by themselves, and fills in Notes.
func (b *Builder) Standing(ctx context.Context) (*publish.Content, error) {
	// An agent that stands for localhost does so under that name.
	b.graph().NameLocalhost(play.Localhost)
	var err error
	if b.noInventory, err = b.isForLocalhostAlone(); err != nil {
		return nil, err
	}
	b.options.Deadline = cmp.Or(b.options.Deadline, DefaultDeadline)
	if err := b.prepareStanding(ctx); err != nil {
		return nil, err
	}

	c := b.newContent()
	c.Intent.Source = sourceOf(b)
	if !b.noInventory {
		c.Inventory = b.namedHosts()
	}
	if plan := b.planGates(); plan != nil {
		encoded, err := standing.PlanFormat.Marshal(plan)
		if err != nil {
			return nil, err
		}
		c.Plan = encoded
		c.Delegations = gatePlanner{Builder: b}.delegations()
	}
	recipients, inLimit, err := b.recipients()
	if err != nil {
		return nil, err
	}
	ranks := gatePlanner{Builder: b}.waveRanks()
	made, err := c.shares(recipients)
	if err != nil {
		return nil, err
	}
	for i, host := range recipients {
		switch share := made[i]; {
		case share == nil:
			if inLimit[host] && !hasPlayForLocalhost(b, host) {
				c.Intent.Idle = append(c.Intent.Idle, host)
			}
		case b.noInventory:
			c.Everyone = share
		default:
			share.StandsForLocalhost = host == b.control
			share.WaveRank = ranks[host]
			share.Builds = b.runsLocalhostOn(host)
			share.OnlyServes = share.Serves && !inLimit[host] && !share.Builds
			c.Shares = append(c.Shares, *share)
		}
	}
	if c.Everyone == nil && len(c.Shares) == 0 {
		return nil, diag.Errorf(diag.Pos{}, "cannot publish %s: it matches no host", c.Playbook).
			WithHelp("Check its hosts: lines against the inventory and --limit; --list-hosts shows what each play matches.")
	}
	return c.Content, c.checkShared()
}

// prepareStanding analyses the plays, and refuses those that cannot be published as they are.
func (b *Builder) prepareStanding(ctx context.Context) error {
	inventory := b.project.Inventory
	if b.noInventory && !b.runsOnlyAsLocalhost() {
		// The implicit localhost is not among all, so the hosts run such plays under their own names.
		inventory.AddHost(release.Everyone, nil, nil)
	} else if err := inventory.CheckTargets(hosts.All); err != nil {
		return err
	}
	asks := func(host string) bool { return !b.isOwnControlMachine(host) }
	namesHost := b.options.Localhost != "" && b.options.Localhost != "each"
	b.finder.NoHostAsks = !namesHost && !slices.ContainsFunc(withoutLocalhost(b.graph().Names()), asks)
	if err := b.analyse(); err != nil {
		return err
	}
	if err := checkAddedHosts(b); err != nil {
		return err
	}
	if err := b.chooseControl(); err != nil {
		return err
	}
	if err := b.makePasswords(b.options.CreatePasswords); err != nil {
		return err
	}
	if err := (peerPlanner{b}).plan(ctx); err != nil {
		return err
	}
	if err := b.planControl(ctx); err != nil {
		return err
	}
	if err := (noter{b}).noteAll(); err != nil {
		return err
	}
	secretPlanner{b}.plan()
	return checkConsent(b)
}

// recipients lists the hosts that may get a share, in inventory order. Delegates and
// the control machine are needed even if --limit leaves them out.
func (b *Builder) recipients() (recipients []string, inLimit map[string]bool, err error) {
	if b.noInventory {
		return b.namedHosts(), nil, nil
	}
	limited, err := b.hostsInLimit()
	if err != nil {
		return nil, nil, err
	}
	inLimit = setOf(limited)
	for _, host := range withoutLocalhost(b.graph().Names()) {
		isDelegate := slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool { return b.serves(planned, host) })
		if inLimit[host] || isDelegate || host == b.control {
			recipients = append(recipients, host)
		}
	}
	return recipients, inLimit, nil
}

// hasPlayForLocalhost reports whether a host stands for localhost in a play that names it, even one that the limit leaves out.
func hasPlayForLocalhost(b *Builder, host string) bool {
	namesLocalhost := func(planned *plannedPlay) bool {
		return slices.ContainsFunc(hosts.Split(strings.Join(planned.schedule.Patterns, ",")), hosts.IsLocalhost)
	}
	return (b.control == "" || b.control == host) && b.project.Limit != "" && slices.ContainsFunc(b.plays, namesLocalhost)
}

// runsLocalhostOn reports whether a host stands for the control machine in some play for localhost.
func (b *Builder) runsLocalhostOn(host string) bool {
	return host == b.control && slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool { return planned.local })
}
