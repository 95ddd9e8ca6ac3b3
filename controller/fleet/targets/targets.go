// Package targets works out what a new standing release would take from hosts, and refuses
// one that its publisher may not mean. A publish and a dry run get the same answer from it.
package targets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/fleet/wording"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Proposal is a standing release that has not been stored yet.
type Proposal struct {
	operator.Intent
	Slot release.Slot
	// Assigned holds the hosts and pools that are to run the release, and none that only serves it.
	Assigned map[string]bool
}

// Effect is what a proposal would do to the releases that are in force.
type Effect struct {
	// Withdrawn names the hosts and pools that would lose the assignment.
	Withdrawn []string
	// Refusal gives every reason against the proposal. It is nil if there is none.
	Refusal error
}

// A loss is a release that one host or pool would no longer have.
type loss struct {
	store.Standing
	// host is nil for a pool, and for a host that has yet to enrol.
	host    *store.Host
	release *store.Release
}

// Assess returns the effect of a proposal, given the enrolled hosts.
func Assess(tx *store.Tx, p Proposal, hosts map[string]*store.Host, now time.Time) Effect {
	effect := Effect{Withdrawn: []string{}}
	idle := map[string]bool{}
	for _, name := range p.Idle {
		idle[name] = true
	}
	releases := map[uint64]*store.Release{}
	var losses []loss
	for _, row := range inForce(tx, p.Slot) {
		host := hosts[row.Host]
		// A member of a pool is in the inventory under the pool's name.
		name := row.Host
		if host != nil {
			name = cmp.Or(host.Pool, name)
		}
		isReplaced := p.Assigned[name] || p.Assigned[release.Everyone]
		if !isReplaced && !idle[name] {
			continue
		}
		if !isReplaced {
			effect.Withdrawn = append(effect.Withdrawn, row.Host)
		}
		if releases[row.Sequence] == nil {
			r, _ := tx.Releases().Get(row.Sequence)
			releases[row.Sequence] = &r
		}
		if host == nil || !host.Revoked {
			losses = append(losses, loss{row, host, releases[row.Sequence]})
		}
	}
	reasons := []string{p.lacksInventory(losses), p.isAnotherPlaybook(tx, losses), p.dropsJob(tx, losses, now)}
	reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
	if len(reasons) > 0 {
		effect.Refusal = api.Errorf(api.Conflict, "cannot publish %s: %s", p.Slot, strings.Join(reasons, ". Also, "))
	}
	return effect
}

// inForce returns the newest row in a slot of each host and pool. It leaves out those that a
// release for everyone has replaced, which a host keeps until it enrols.
func inForce(tx *store.Tx, slot release.Slot) []store.Standing {
	rows := slices.DeleteFunc(tx.Standings().Newest(store.Everybody), func(row store.Standing) bool { return row.Slot != slot })
	at := slices.IndexFunc(rows, func(row store.Standing) bool { return row.Host == release.Everyone })
	if at < 0 {
		return rows
	}
	forEveryone := rows[at].Sequence
	return slices.DeleteFunc(rows, func(row store.Standing) bool { return row.Sequence < forEveryone })
}

// firstLost returns the release of the first loss that counts, and the hosts for which the
// loss of that one does. The release is nil if none counts.
func firstLost(losses []loss, counts func(loss) bool) (r *store.Release, hosts string) {
	var names []string
	for _, each := range losses {
		if (r == nil || each.release == r) && counts(each) {
			r = each.release
			names = append(names, wording.Target(each.Host))
		}
	}
	return r, wording.SomeOf(names)
}

// lacksInventory gives the reason against replacing hosts' own releases with one for everyone, or "".
func (p Proposal) lacksInventory(losses []loss) string {
	if p.ReplaceInventory || !p.Assigned[release.Everyone] {
		return ""
	}
	r, hosts := firstLost(losses, func(l loss) bool { return l.Target != release.Everyone })
	if r == nil {
		return ""
	}
	return fmt.Sprintf("it has no inventory of hosts, and would replace release %d, which was made from one, on %s; "+
		"give that inventory with -i, or add --replace-inventory to have every enrolled host run it with no variables of its own", r.Sequence, hosts)
}

// isAnotherPlaybook gives the reason against replacing a playbook that only shares its file name, or "".
func (p Proposal) isAnotherPlaybook(tx *store.Tx, losses []loss) string {
	if p.Named || p.Source == nil {
		return ""
	}
	differs := map[uint64]bool{}
	r, hosts := firstLost(losses, func(l loss) bool {
		if _, known := differs[l.Sequence]; !known {
			former := tx.Releases().Source(l.Sequence)
			differs[l.Sequence] = former != nil && !samePlaybook(former, p.Source)
		}
		return differs[l.Sequence]
	})
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%q would replace another playbook, %q of release %d, on %s; give it a --name of its own, or --name %q to replace that one",
		p.Source.File, tx.Releases().Source(r.Sequence).File, r.Sequence, hosts, r.Assignment)
}

// dropsJob gives the reason against replacing a release for one run before it has had that, or "".
func (p Proposal) dropsJob(tx *store.Tx, losses []loss, now time.Time) string {
	if p.ReplaceOnce {
		return ""
	}
	r, hosts := firstLost(losses, func(l loss) bool { return l.awaitsOnlyRun(tx, now) })
	if r == nil {
		return ""
	}
	return fmt.Sprintf("it would replace release %d, which was published with --once and has yet to run on %s; "+
		"wait for that, give this one another --name, or add --replace-once to drop that run", r.Sequence, hosts)
}

// awaitsOnlyRun reports whether the release is for one run, which the host has not ended and still can.
func (l loss) awaitsOnlyRun(tx *store.Tx, now time.Time) bool {
	rollout := l.release.Rollout
	if l.Pool || !rollout.Terms.Once || rollout.Closed(now) {
		return false
	}
	if l.host != nil && l.host.Pool != "" && !survey.Present(l.host, now) {
		return false
	}
	if l.Run == nil || l.Run.Release != l.Sequence {
		return true
	}
	// A host that has lost its record of the run holds the release, and never runs it again by itself.
	if l.Run.State == report.Held {
		return !tx.Runs().HasRun(l.Host, l.Sequence)
	}
	return !slices.Contains([]report.State{report.Completed, report.Failed, report.Unreachable}, l.Run.State)
}
