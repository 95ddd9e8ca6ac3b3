package releases

import (
	"cmp"
	"maps"
	"slices"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// Former returns what a rollback of a release, named as for Find, is to sign and publish:
// each host's former release, or unless to is 0 that one.
func (in *Intake) Former(which string, to uint64) (*operator.Former, error) {
	return core.Query(in.Core, func(tx *store.Tx) (*operator.Former, error) {
		current, err := Find(tx, which)
		if err != nil {
			return nil, err
		}
		if to != 0 {
			chosen, found := tx.Releases().Get(to)
			if !found || chosen.Slot() != current.Slot() {
				return nil, api.Errorf(api.NotFound, "cannot roll back to %d: it is not a release of %q that is kept; see krikri-controller releases", to, current.Slot())
			}
		}
		former := &operator.Former{}
		targets := map[uint64][]string{}
		for _, m := range tx.Manifests().Of(current.Sequence) {
			if back := goesBackTo(tx, current, m.Target, to); back != 0 {
				targets[back] = append(targets[back], m.Target)
			} else if isAssigned(tx, m.Target, current.Sequence) {
				former.Without = append(former.Without, m.Target)
			}
		}
		if len(targets) == 0 {
			return nil, api.Errorf(api.NotFound, "cannot roll back release %d: none of its hosts has that former release, or one that was not halted; "+
				"choose one with --to, or stop it with halt or retire", current.Sequence)
		}
		for _, back := range slices.Sorted(maps.Keys(targets)) {
			former.Publications = append(former.Publications, republication(tx, back, targets[back], current.Sequence))
		}
		return former, nil
	})
}

// isAssigned reports whether a release is meant for a target, which does not only serve it.
func isAssigned(tx *store.Tx, target string, sequence uint64) bool {
	_, found := tx.Assignments().Get(target, sequence)
	return found || !slices.Contains(tx.Services().Targets(sequence), target)
}

// goesBackTo returns the release to which a target of current goes back, or 0. Unless
// one is chosen, it is the newest with other content that was not halted. A target
// that current no longer governs stays as it is.
func goesBackTo(tx *store.Tx, current store.Release, target string, chosen uint64) uint64 {
	rows := slices.DeleteFunc(tx.Assignments().Of(target), func(row store.Assignment) bool { return row.Slot != current.Slot() })
	if len(rows) == 0 || rows[0].Sequence != current.Sequence {
		return 0
	}
	for _, row := range rows[1:] {
		if row.Target != target {
			continue
		}
		if row.Sequence == chosen {
			return chosen
		}
		r, _ := tx.Releases().Get(row.Sequence)
		sameContent := cmp.Or(r.Restores, r.Sequence) == current.Restores
		if chosen == 0 && r.Rollout.Halted == "" && !sameContent {
			return row.Sequence
		}
	}
	return 0
}

// republication returns a stored release, for some of its targets, as a publication that replaces another.
func republication(tx *store.Tx, sequence uint64, targets []string, replaces uint64) operator.Publication {
	r, _ := tx.Releases().Get(sequence)
	p := operator.Publication{
		Playbook: r.Playbook, Secret: r.Secret, Plan: tx.Gates().Plan(sequence), Restores: cmp.Or(r.Restores, sequence), Replaces: replaces,
	}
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
