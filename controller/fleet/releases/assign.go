package releases

import (
	"maps"
	"math"
	"slices"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/fleet/waves"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func isEnrolled(host *store.Host) bool { return host != nil && !host.Revoked }

// expandPools returns a row for each host of a release, with a pool's members in its
// place, and a row for each pool.
func expandPools(manifests []release.Manifest, hosts map[string]*store.Host) (rows, pools []store.Assignment, err error) {
	assigned := map[string]bool{}
	for _, m := range manifests {
		assigned[m.Host] = true
	}
	names := slices.Sorted(maps.Keys(hosts))
	for position, m := range manifests {
		if err := checkTarget(&m, hosts[m.Host]); err != nil {
			return nil, nil, err
		}
		row := store.Assignment{Host: m.Host, Target: m.Host, Pool: m.Pool, Position: position}
		if !m.Pool {
			rows = append(rows, row)
			continue
		}
		pools = append(pools, row)
		for _, name := range names {
			host := hosts[name]
			if !host.Revoked && !assigned[name] && m.IsFor(name, host.Pool) {
				rows = append(rows, store.Assignment{Host: name, Target: m.Host, Position: position})
				assigned[name] = true
			}
		}
	}
	return rows, pools, nil
}

// checkTarget refuses a manifest that would reach the wrong machine. namesake is the
// host that has the manifest's name, if there is one.
func checkTarget(m *release.Manifest, namesake *store.Host) error {
	switch {
	case !isEnrolled(namesake):
		return nil
	case m.Pool:
		return api.Errorf(api.Conflict, "cannot publish to pool %q: a host of that name is enrolled; revoke it, or rename the pool", m.Host)
	case !m.IsFor(namesake.Name, namesake.Pool):
		return api.Errorf(api.Conflict, "cannot publish to host %q: a machine took that name with the token of pool %q; "+
			"enrol it with a token of its own, from krikri-controller token %s --replace", m.Host, namesake.Pool, m.Host)
	}
	return nil
}

// assignWaves sets the wave of each row as sizes says, and returns how many waves there are.
// Pools, and hosts that are not expected to call, go in the last: they would only hold up the others.
// One that goes ahead is in the first, beside as many others as sizes says. shares is by target.
func assignWaves(rows []store.Assignment, sizes string, shares map[string]operator.Share, hosts map[string]*store.Host, now time.Time) (int, error) {
	var expected []int
	for i, row := range rows {
		if !shares[row.Target].GoesAhead && isExpected(row, hosts[row.Host], now) {
			expected = append(expected, i)
		}
	}
	slices.SortStableFunc(expected, func(a, b int) int { return shares[rows[a].Target].WaveRank - shares[rows[b].Target].WaveRank })
	waveOf, count, err := waves.Split(sizes, len(expected))
	if err != nil {
		return 0, api.Errorf(api.Invalid, "%v", err)
	}
	for i := range rows {
		if !shares[rows[i].Target].GoesAhead {
			rows[i].Wave = count - 1
		}
	}
	for place, i := range expected {
		rows[i].Wave = waveOf[place]
	}
	return count, nil
}

// promoteDelegates moves each delegate into the earliest wave that has a host which needs it.
func promoteDelegates(rows []store.Assignment, delegations []operator.Delegation) {
	byTarget := map[string][]*store.Assignment{}
	for i := range rows {
		if !rows[i].Pool {
			byTarget[rows[i].Target] = append(byTarget[rows[i].Target], &rows[i])
		}
	}
	// A delegate may have plays of its own that delegate.
	for hasMoved := true; hasMoved; {
		hasMoved = false
		for _, delegation := range delegations {
			first := math.MaxInt
			for _, name := range delegation.Requesters {
				for _, row := range byTarget[name] {
					first = min(first, row.Wave)
				}
			}
			for _, name := range delegation.Delegates {
				for _, row := range byTarget[name] {
					hasMoved = hasMoved || row.Wave > first
					row.Wave = min(row.Wave, first)
				}
			}
		}
	}
}

// isExpected reports whether a row is for a host that may call. One that has yet to enrol may.
func isExpected(row store.Assignment, host *store.Host, now time.Time) bool {
	switch {
	case row.Pool:
		return false
	case host == nil:
		return true
	case host.Offline:
		return false
	}
	inPool := row.Target != row.Host
	return !inPool || survey.Present(host, now)
}

func unenrolled(rows []store.Assignment, hosts map[string]*store.Host) []string {
	names := []string{}
	for _, row := range rows {
		if !isEnrolled(hosts[row.Host]) {
			names = append(names, row.Host)
		}
	}
	return names
}

// leftInventory returns the hosts and pools that hold a slot, and that inventory does not name.
func leftInventory(tx *store.Tx, slot release.Slot, inventory []string) []string {
	gone := []string{}
	if len(inventory) == 0 || slot == release.LiveSlot {
		return gone
	}
	inventory = slices.Sorted(slices.Values(inventory))
	for _, row := range tx.Standings().Newest(store.Everybody) {
		if row.Slot != slot || row.Host != row.Target {
			continue
		}
		if _, named := slices.BinarySearch(inventory, row.Host); !named {
			gone = append(gone, row.Host)
		}
	}
	return gone
}
