package releases

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Find returns the standing release that an operator means: by its number, by an
// assignment's name for the newest of that, or by operator.Latest.
func Find(tx *store.Tx, which string) (store.Release, error) {
	if number, err := strconv.ParseUint(which, 10, 63); err == nil {
		r, found := tx.Releases().Get(number)
		if found && r.Mode != release.Live {
			return r, nil
		}
	}
	newest := map[string]uint64{}
	for _, row := range tx.Standings().Newest(store.Everybody) {
		if row.Slot != release.LiveSlot {
			newest[string(row.Slot)] = max(newest[string(row.Slot)], row.Sequence)
		}
	}
	names := slices.Sorted(maps.Keys(newest))
	if which == operator.Latest && len(names) == 1 {
		which = names[0]
	}
	r, found := tx.Releases().Get(newest[which])
	switch {
	case found:
		return r, nil
	case len(names) == 0:
		return r, api.Errorf(api.NotFound, "cannot find a release: nothing is published")
	case which == operator.Latest:
		return r, api.Errorf(api.Invalid, "cannot tell which release is meant: give its number, or one of: %s", strings.Join(names, ", "))
	}
	return r, api.Errorf(api.NotFound, "cannot find a standing release %q: give a number from krikri-controller releases, or one of: %s",
		which, strings.Join(names, ", "))
}
