package releases

import (
	"cmp"
	"maps"
	"slices"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Former returns what a rollback of a release, named as for findToUndo, is to sign and publish:
// each host's former release, or unless to is 0 that one.
func (in *Intake) Former(which string, to uint64) (*operator.Former, error) {
	return core.Query(in.Core, func(tx *store.Tx) (*operator.Former, error) {
		current, err := findToUndo(tx, which)
		if err != nil {
			return nil, err
		}
		if to != 0 {
			chosen, found := tx.Releases().Get(to)
			if !found || chosen.Slot() != current.Slot() {
				return nil, api.Errorf(api.NotFound, "cannot roll back to %d: it is not a release of %q that is kept; see krikri-controller releases", to, current.Slot())
			}
		}
		b := rollback{tx: tx, current: current, chosen: to, targets: map[uint64][]string{}, undone: map[uint64]bool{current.Sequence: true}}
		b.addTargets()
		b.addWithdrawn()
		if len(b.targets) == 0 {
			return nil, api.Errorf(api.NotFound, "cannot roll back release %d: none of its hosts has that former release, or one that was not halted; "+
				"choose one with --to, or stop it with halt or retire", current.Sequence)
		}
		former := &operator.Former{Without: b.without}
		for _, back := range slices.Sorted(maps.Keys(b.targets)) {
			former.Publications = append(former.Publications, republication(tx, back, b.targets[back], current.Sequence))
		}
		return former, nil
	})
}

// isAssigned reports whether a release is meant for a target, which does not only serve it.
func isAssigned(tx *store.Tx, target string, sequence uint64) bool {
	_, found := tx.Assignments().Get(target, sequence)
	return found || !slices.Contains(tx.Services().Targets(sequence), target)
}

// rowsIn returns the rows that a host or pool has in a slot, newest first.
func rowsIn(tx *store.Tx, target string, slot release.Slot) []store.Assignment {
	return slices.DeleteFunc(tx.Assignments().Of(target), func(row store.Assignment) bool { return row.Slot != slot })
}

// A rollback works out the release to which each target goes back.
type rollback struct {
	tx      *store.Tx
	current store.Release
	// chosen is the release that the operator has named, or 0.
	chosen uint64
	// targets holds the hosts and pools that go back, by release. without lists those that cannot.
	targets map[uint64][]string
	without []string
	// undone holds the releases that some target leaves behind.
	undone map[uint64]bool
}

// addTargets takes back the targets of the current release. One that it no longer governs stays as it is.
func (b *rollback) addTargets() {
	for _, m := range b.tx.Manifests().Of(b.current.Sequence) {
		var back uint64
		rows := rowsIn(b.tx, m.Target, b.current.Slot())
		if len(rows) > 0 && rows[0].Sequence == b.current.Sequence {
			back = b.choose(rows[1:])
		}
		if back == 0 {
			if isAssigned(b.tx, m.Target, b.current.Sequence) {
				b.without = append(b.without, m.Target)
			}
			continue
		}
		b.targets[back] = append(b.targets[back], m.Target)
		for _, row := range rows {
			if row.Sequence > back {
				b.undone[row.Sequence] = true
			}
		}
	}
}

// addWithdrawn gives the assignment back to those from which an undone release has taken it,
// unless they have it again.
func (b *rollback) addWithdrawn() {
	byHost := map[string][]store.Assignment{}
	for _, sequence := range slices.Backward(slices.Sorted(maps.Keys(b.undone))) {
		undone, _ := b.tx.Releases().Get(sequence)
		for _, row := range b.tx.Retirements().WithdrawnBy(&undone) {
			byHost[row.Host] = append(byHost[row.Host], row)
		}
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		rows := byHost[host]
		goesWithPool := rows[0].Target != host && byHost[rows[0].Target] != nil
		if goesWithPool || len(rowsIn(b.tx, host, b.current.Slot())) > 0 {
			continue
		}
		if back := b.choose(rows); back != 0 {
			b.targets[back] = append(b.targets[back], host)
		} else {
			b.without = append(b.without, host)
		}
	}
}

// choose returns the release to go back to among a target's former rows, or 0. Unless one is chosen,
// it is the newest with other content that was not halted, and that the host has run. If it has
// run none, as a pool never has, it is the newest of those whose window has opened.
func (b *rollback) choose(rows []store.Assignment) (back uint64) {
	for _, row := range rows {
		if row.Target != row.Host {
			continue
		}
		if row.Sequence == b.chosen {
			return b.chosen
		}
		r, _ := b.tx.Releases().Get(row.Sequence)
		sameContent := cmp.Or(r.Restores, r.Sequence) == b.current.Restores
		if b.chosen != 0 || r.Rollout.Halted != "" || sameContent {
			continue
		}
		if row.Run != "" && b.tx.Runs().HasRun(row.Host, row.Sequence) {
			return row.Sequence
		}
		if back == 0 && !r.Rollout.Terms.NotBefore.After(b.current.Published) {
			back = row.Sequence
		}
	}
	return back
}

// republication returns a stored release, for some of its targets, as a publication that replaces another.
func republication(tx *store.Tx, sequence uint64, targets []string, replaces uint64) operator.Publication {
	r, _ := tx.Releases().Get(sequence)
	p := operator.Publication{
		Playbook: r.Playbook, Secret: r.Secret, Plan: tx.Gates().Plan(sequence), Restores: cmp.Or(r.Restores, sequence), Replaces: replaces,
	}
	p.Intent.Source = tx.Releases().Source(sequence)
	for _, target := range targets {
		m, _ := tx.Manifests().Get(sequence, target)
		p.Shares = append(p.Shares, operator.Share{Manifest: m.Signed, Groups: m.Groups})
	}
	// Those hosts still need their delegates, which may be on another release.
	for _, target := range tx.Services().Targets(sequence) {
		if m, found := tx.Manifests().Get(sequence, target); found && !slices.Contains(targets, target) {
			p.Shares = append(p.Shares, operator.Share{Manifest: m.Signed, Groups: m.Groups, OnlyServes: true})
		}
	}
	return p
}
