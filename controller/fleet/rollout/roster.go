package rollout

import (
	"slices"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/gates/standing"
)

// rosterLife is how long a roster with pools is used. Their members may fall silent,
// which changes nothing in the store.
const rosterLife = 30 * time.Second

// rosterCache spares each step of the gates the reading of all of a release's hosts.
type rosterCache struct {
	roster *standing.Roster
	basis  rosterBasis
	readAt time.Time
}

// rosterBasis changes whenever a roster does, but for the passing of time.
type rosterBasis struct {
	generation, enrolments int64
	openWave               int
}

// get returns who takes part in a release. caller is the host whose event it is, or "".
func (c *rosterCache) get(tx *store.Tx, r *store.Release, pools []string, caller string, now time.Time) *standing.Roster {
	basis := rosterBasis{
		generation: tx.Counters().Get(store.Generation),
		enrolments: tx.Counters().Get(store.Enrolments),
		openWave:   r.Rollout.Open,
	}
	if !c.holds(basis, caller, now) {
		*c = rosterCache{roster: readRoster(tx, r, pools, now), basis: basis, readAt: now}
	}
	return c.roster
}

// holds reports whether the cached roster is still good.
func (c *rosterCache) holds(basis rosterBasis, caller string, now time.Time) bool {
	if c.roster == nil || basis != c.basis {
		return false
	}
	if len(c.roster.Pools) == 0 {
		return true
	}
	if now.Sub(c.readAt).Abs() >= rosterLife {
		return false
	}
	// A caller that the roster lacks is a member of a pool that has come back.
	_, listed := c.roster.Wave[caller]
	return listed || caller == ""
}

func readRoster(tx *store.Tx, r *store.Release, pools []string, now time.Time) *standing.Roster {
	roster := &standing.Roster{Wave: map[string]int{}, Pools: map[string][]string{}}
	for _, assignee := range tx.Assignments().Assignees(r.Sequence) {
		name := assignee.Host.Name
		if assignee.Pool {
			// A pool is listed even if it has no member.
			if roster.Pools[name] == nil {
				roster.Pools[name] = []string{}
			}
			continue
		}
		if pool := assignee.Target; pool != name {
			if !survey.Present(&assignee.Host, now) {
				continue
			}
			roster.Pools[pool] = append(roster.Pools[pool], name)
		}
		roster.Wave[name] = assignee.Wave
		if assignee.Wave <= r.Rollout.Open {
			roster.Admitted = append(roster.Admitted, name)
		}
	}
	addOtherPools(tx, roster, pools, now)
	return roster
}

// addOtherPools lists the members of the pools that have no part in a release, as with --limit.
func addOtherPools(tx *store.Tx, roster *standing.Roster, pools []string, now time.Time) {
	others := slices.DeleteFunc(slices.Clone(pools), func(pool string) bool { return roster.Pools[pool] != nil })
	if len(others) == 0 {
		return
	}
	for _, pool := range others {
		roster.Pools[pool] = []string{}
	}
	for _, host := range tx.Hosts().All() {
		if slices.Contains(others, host.Pool) && survey.Present(&host, now) {
			roster.Pools[host.Pool] = append(roster.Pools[host.Pool], host.Name)
		}
	}
}
