package server

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

func (s *Server) former(c *call) error {
	to, _ := strconv.ParseUint(c.URL.Query().Get("to"), 10, 63)
	var former operator.Former
	err := s.store.Read(func(tx *store.Tx) error {
		current, err := findRelease(tx, c.PathValue("release"))
		if err != nil {
			return err
		}
		if chosen, found := tx.Release(to); to != 0 && (!found || chosen.Slot() != current.Slot()) {
			return api.Errorf(api.NotFound, "cannot roll back to %d: it is not a release of %q that is kept; see krikri-controller releases", to, current.Slot())
		}
		targets := map[uint64][]string{}
		for _, m := range tx.Manifests(current.Sequence) {
			if back := before(tx, current, m.Target, to); back != 0 {
				targets[back] = append(targets[back], m.Target)
			} else {
				former.Without = append(former.Without, m.Target)
			}
		}
		if len(targets) == 0 {
			return api.Errorf(api.NotFound, "cannot roll back release %d: none of its hosts has that former release, or one that was not halted; "+
				"choose one with --to, or stop it with halt or retire", current.Sequence)
		}
		for _, back := range slices.Sorted(maps.Keys(targets)) {
			r, _ := tx.Release(back)
			p := operator.Publication{Playbook: r.Playbook, Secret: r.Secret, Plan: tx.Plan(back), Restores: cmp.Or(r.Restores, back), Replaces: current.Sequence}
			for _, target := range targets[back] {
				m, _ := tx.Manifest(back, target)
				p.Shares = append(p.Shares, operator.Share{Manifest: m.Signed, Groups: m.Groups})
			}
			former.Publications = append(former.Publications, p)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendDocument(&former)
}

// before returns the release to which a target of current goes back, or 0. Unless
// one is chosen, it is the newest with other content that was not halted. A target
// that current no longer governs stays as it is.
func before(tx *store.Tx, current store.Release, target string, chosen uint64) uint64 {
	rows := slices.DeleteFunc(tx.AssignmentsOf(target), func(row store.Assignment) bool { return row.Slot != current.Slot() })
	if len(rows) == 0 || rows[0].Sequence != current.Sequence {
		return 0
	}
	for _, row := range rows[1:] {
		r, _ := tx.Release(row.Sequence)
		same := cmp.Or(r.Restores, r.Sequence) == current.Restores
		if row.Target == target && (row.Sequence == chosen || chosen == 0 && r.Rollout.Halted == "" && !same) {
			return row.Sequence
		}
	}
	return 0
}
