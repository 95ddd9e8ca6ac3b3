// Package views answers operators' questions about the fleet, for the commands, the web
// page and the metrics. It never writes, and each answer comes from one snapshot.
package views

import (
	"encoding/pem"
	"fmt"
	"strconv"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/releases"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

const maxActivityEntries = 1_000_000

// Viewer reads the fleet.
type Viewer struct {
	Core  *core.Core
	Gates *rollout.Gates
}

// survey looks at the newest releases of the hosts that a pattern may select.
func (v *Viewer) survey(tx *store.Tx, pattern string) *survey.Survey {
	return survey.Take(v.Core.Census(tx, pattern), v.Core.Now(), 0)
}

// Fleet returns what a publisher needs to know of the controller.
func (v *Viewer) Fleet() (operator.Fleet, error) {
	ring := v.Core.Keys.Ring()
	sealKey := ring.SealKey.Public()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ring.Authorities[0].Raw})
	return core.Query(v.Core, func(tx *store.Tx) (operator.Fleet, error) {
		signer, err := v.Core.Keys.Signer(tx)
		return operator.Fleet{
			ID: ring.Fleet, URL: tx.Settings().Get(store.URL), Signer: signer[:], SealKey: sealKey[:],
			Authority: string(authority), Serving: v.Core.Serving.Load(),
		}, err
	})
}

// Hosts lists the hosts that a query selects.
func (v *Viewer) Hosts(query operator.HostQuery) (operator.Hosts, error) {
	return core.Query(v.Core, func(tx *store.Tx) (operator.Hosts, error) {
		factsOf := func(host string) []byte { return v.Core.Shared(tx, host, store.FactsSlot) }
		list, err := v.survey(tx, "").Hosts(query, factsOf)
		if query.Copies {
			for i := range list.Hosts {
				stored, _ := tx.Hosts().Get(list.Hosts[i].Name)
				list.Hosts[i].Copies = stored.Copies
			}
		}
		return list, err
	})
}

// Releases lists the releases that are kept.
func (v *Viewer) Releases() (operator.Releases, error) {
	return core.Query(v.Core, func(tx *store.Tx) (operator.Releases, error) {
		list := operator.Releases{Releases: []operator.Release{}}
		for _, r := range tx.Releases().All() {
			list.Releases = append(list.Releases, survey.Summary(tx, r))
		}
		return list, nil
	})
}

// Recap returns how the hosts that a pattern selects stand with their newest releases.
func (v *Viewer) Recap(pattern string) (operator.Recap, error) {
	return core.Query(v.Core, func(tx *store.Tx) (operator.Recap, error) { return v.survey(tx, pattern).Recap(pattern) })
}

// RecapOfRelease is Recap for one release, with its waves and batches. which is the number
// of any release, a live one too, or a name as for releases.Find.
func (v *Viewer) RecapOfRelease(which, pattern string) (operator.Recap, error) {
	return core.Query(v.Core, func(tx *store.Tx) (recap operator.Recap, err error) {
		r, err := findAnyRelease(tx, which)
		if err != nil {
			return recap, err
		}
		recap, err = survey.Take(v.Core.Census(tx, pattern), v.Core.Now(), r.Sequence).Recap(pattern)
		if err != nil {
			return recap, err
		}
		plays, err := v.Gates.Batches(tx, &r)
		if err != nil {
			return recap, fmt.Errorf("cannot read the gates of release %d: %w", r.Sequence, err)
		}
		recap.Stages = survey.Stages(&recap, plays)
		return recap, nil
	})
}

func findAnyRelease(tx *store.Tx, which string) (store.Release, error) {
	number, err := strconv.ParseUint(which, 10, 63)
	if err != nil {
		return releases.Find(tx, which)
	}
	r, found := tx.Releases().Get(number)
	if !found {
		return r, api.Errorf(api.NotFound, "cannot find release %d; see krikri-controller releases", number)
	}
	return r, nil
}

// History lists a host's stored runs.
func (v *Viewer) History(host string) (operator.History, error) {
	return core.Query(v.Core, func(tx *store.Tx) (operator.History, error) {
		_, enrolled := tx.Hosts().Get(host)
		if !enrolled && !tx.Hosts().Reserved(host) {
			return operator.History{}, survey.NoHost(host)
		}
		return operator.History{Host: host, Runs: tx.Runs().History(host)}, nil
	})
}

// Facts returns what a host last sent of its facts, or nil.
func (v *Viewer) Facts(host string) ([]byte, error) {
	return core.Query(v.Core, func(tx *store.Tx) ([]byte, error) { return v.Core.Shared(tx, host, store.FactsSlot), nil })
}

// RunBody returns the encoded events of a stored run. It is nil if they have been pruned.
func (v *Viewer) RunBody(host, run string) ([]byte, error) {
	return core.Query(v.Core, func(tx *store.Tx) ([]byte, error) { return bodyOf(tx, host, run) })
}

func bodyOf(tx *store.Tx, host, run string) ([]byte, error) {
	body, found := tx.Runs().Body(host, run)
	if !found {
		return nil, api.Errorf(api.NotFound, "cannot find run %.100q of host %.300q: it may be too old to be kept; see krikri-controller history", run, host)
	}
	return body, nil
}

// ActivityLog returns the newest entries of the activity log.
func (v *Viewer) ActivityLog(limit int) (operator.ActivityLog, error) {
	if limit < 1 || limit > maxActivityEntries {
		return operator.ActivityLog{}, api.Errorf(api.Invalid, "cannot list that many entries: ask for 1 to %d", maxActivityEntries)
	}
	return core.Query(v.Core, func(tx *store.Tx) (operator.ActivityLog, error) {
		return operator.ActivityLog{Entries: tx.ActivityLog().Newest(limit)}, nil
	})
}
