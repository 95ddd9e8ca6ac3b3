package shares

import (
	"cmp"
	"context"
	"slices"

	"krikri/controller/gates/standing"
	"krikri/controller/publish"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/protocol/release"
)

// Standing returns the content of a release that hosts apply by themselves, and fills in Notes.
func (b *Builder) Standing(ctx context.Context) (*publish.Content, error) {
	named := withoutLocalhost(b.graph().Names())
	b.noInventory = len(named) == 0
	b.options.Deadline = cmp.Or(b.options.Deadline, DefaultDeadline)
	if err := b.prepareStanding(ctx); err != nil {
		return nil, err
	}

	c := b.newContent()
	c.Inventory = named
	if plan := b.planGates(); plan != nil {
		encoded, err := standing.PlanFormat.Marshal(plan)
		if err != nil {
			return nil, err
		}
		c.Plan = encoded
	}
	recipients, err := b.recipients()
	if err != nil {
		return nil, err
	}
	for _, host := range recipients {
		share, err := c.share(host)
		switch {
		case err != nil:
			return nil, err
		case share == nil:
		case b.noInventory:
			c.Everyone = share
		default:
			c.Shares = append(c.Shares, *share)
		}
	}
	if c.Everyone == nil && len(c.Shares) == 0 {
		return nil, diag.Errorf(diag.Pos{}, "cannot publish %s: it matches no host", c.Playbook).
			WithHelp("Check its hosts: lines against the inventory and --limit; --list-hosts shows what each play matches.")
	}
	return c.Content, nil
}

// prepareStanding analyses the plays, and refuses those that cannot be published as they are.
func (b *Builder) prepareStanding(ctx context.Context) error {
	inventory := b.project.Inventory
	if b.noInventory {
		// Under ansible-pull each host is localhost, so the pool takes localhost's groups.
		inventory.AddHost(release.Everyone, b.graph().GroupNames(b.localhost()), nil)
	} else if err := inventory.CheckTargets(hosts.All); err != nil {
		return err
	}
	if err := b.checkLimit(); err != nil {
		return err
	}
	asks := func(host string) bool { return !b.isOwnControlMachine(host) }
	namesHost := b.options.Localhost != "" && b.options.Localhost != "each"
	b.finder.NoHostAsks = !namesHost && !slices.ContainsFunc(withoutLocalhost(b.graph().Names()), asks)
	if err := b.analyse(); err != nil {
		return err
	}
	if err := b.chooseControl(); err != nil {
		return err
	}
	if err := b.makePasswords(b.options.CreatePasswords); err != nil {
		return err
	}
	if err := b.planControl(ctx); err != nil {
		return err
	}
	return noter{b}.noteAll()
}

// checkLimit refuses a limit that leaves only localhost, since no agent would run the release.
func (b *Builder) checkLimit() error {
	limited, err := b.project.QuietHosts([]string{hosts.All})
	namesHost := b.options.Localhost != "" && b.options.Localhost != "each"
	if err != nil || b.noInventory || namesHost || len(limited) == 0 || len(withoutLocalhost(limited)) > 0 {
		return err
	}
	return diag.Errorf(diag.Pos{}, "cannot publish to localhost alone: it is no enrolled host").WithHelp(
		"To have every enrolled host run as localhost, as under ansible-pull, publish with no --limit and an inventory\n" +
			"that keeps localhost's groups and names no other host. To run it on this machine, use play.")
}

// recipients lists the hosts that may get a share, in inventory order. Delegates and
// the control machine are needed even if --limit leaves them out.
func (b *Builder) recipients() ([]string, error) {
	limited, err := b.hostsInLimit()
	if err != nil {
		return nil, err
	}
	inLimit := setOf(limited)
	var recipients []string
	for _, host := range withoutLocalhost(b.graph().Names()) {
		isDelegate := slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool { return b.serves(planned, host) })
		if inLimit[host] || isDelegate || host == b.control {
			recipients = append(recipients, host)
		}
	}
	return recipients, nil
}
