package releases

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/wording"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Find returns the standing release that an operator means: by its number, by an assignment's
// name, or by operator.Latest. It refuses a name that fits releases on different hosts.
func Find(tx *store.Tx, which string) (store.Release, error) {
	return find(tx, which, func(_, _ uint64) bool { return true })
}

// findToUndo is Find for a rollback. A name may also mean a release that has replaced the others
// on some of their hosts and went to no further host, as one with --limit does.
func findToUndo(tx *store.Tx, which string) (store.Release, error) {
	return find(tx, which, func(newest, older uint64) bool {
		return slices.ContainsFunc(tx.Standings().In(newest, store.Everybody), func(row store.Standing) bool {
			_, hadOlder := tx.Assignments().Get(row.Host, older)
			return !row.Pool && !hadOlder
		})
	})
}

// find takes a name for the newest release of that assignment, unless a host runs an older one
// that mayBeMeant instead.
func find(tx *store.Tx, which string, mayBeMeant func(newest, older uint64) bool) (store.Release, error) {
	if number, err := strconv.ParseUint(which, 10, 63); err == nil {
		r, found := tx.Releases().Get(number)
		if found && r.Mode != release.Live {
			return r, nil
		}
	}
	bySlot := map[string][]store.Standing{}
	for _, row := range tx.Standings().Newest(store.Everybody) {
		if row.Slot != release.LiveSlot {
			bySlot[string(row.Slot)] = append(bySlot[string(row.Slot)], row)
		}
	}
	names := slices.Sorted(maps.Keys(bySlot))
	if which == operator.Latest && len(names) == 1 {
		which = names[0]
	}
	switch {
	case bySlot[which] != nil:
		return onlyRelease(tx, bySlot[which], mayBeMeant)
	case len(names) == 0:
		return store.Release{}, api.Errorf(api.NotFound, "cannot find a release: nothing is published")
	case which == operator.Latest:
		return store.Release{}, api.Errorf(api.Invalid, "cannot tell which release is meant: give its number, or one of: %s", strings.Join(names, ", "))
	}
	return store.Release{}, api.Errorf(api.NotFound, "cannot find a standing release %q: give a number from krikri-controller releases, or one of: %s",
		which, strings.Join(names, ", "))
}

// onlyRelease is find, given the newest row of each host and pool in one slot.
func onlyRelease(tx *store.Tx, rows []store.Standing, mayBeMeant func(newest, older uint64) bool) (store.Release, error) {
	var newest uint64
	for _, row := range rows {
		newest = max(newest, row.Sequence)
	}
	hosts := map[uint64][]string{}
	for _, row := range rows {
		if row.Sequence == newest || canRun(tx, row.Host) {
			hosts[row.Sequence] = append(hosts[row.Sequence], wording.Target(row.Host))
		}
	}
	var choices []string
	for _, sequence := range slices.Backward(slices.Sorted(maps.Keys(hosts))) {
		if sequence == newest || mayBeMeant(newest, sequence) {
			choices = append(choices, fmt.Sprintf("%d (on %s)", sequence, wording.SomeOf(hosts[sequence])))
		}
	}
	if len(choices) > 1 {
		return store.Release{}, api.Errorf(api.Invalid, "cannot tell which release of %s is meant, since hosts have different ones; give its number: %s",
			rows[0].Slot, wording.SomeOf(choices))
	}
	r, _ := tx.Releases().Get(newest)
	return r, nil
}

func canRun(tx *store.Tx, name string) bool {
	host, found := tx.Hosts().Get(name)
	return found && !host.Revoked
}
