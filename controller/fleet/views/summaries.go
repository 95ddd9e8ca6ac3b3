package views

import (
	"time"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/replay"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/internal/value"
	"krikri/protocol/operator"
)

// Overview is the state of some hosts, with the whole fleet's runs over time.
type Overview struct {
	Recap     operator.Recap
	Hosts     []operator.Glance
	RunCounts []operator.Period
}

// Overview looks at the hosts that a pattern selects, and at the last periods of the given length.
func (v *Viewer) Overview(pattern string, length time.Duration, periods int) (Overview, error) {
	return core.Query(v.Core, func(tx *store.Tx) (overview Overview, err error) {
		hosts := v.survey(tx, pattern)
		overview.Recap, err = hosts.Recap(pattern)
		if err != nil {
			return overview, err
		}
		overview.RunCounts = tx.Runs().Periods(v.Core.Now(), length, periods)
		overview.Hosts, err = hosts.Glances(pattern)
		return overview, err
	})
}

// HostDetail is all that is known of one host.
type HostDetail struct {
	Host  operator.Host
	Drift []operator.Drift
	Runs  []operator.PastRun
	Facts *value.Dict // nil if it has sent none
}

// Host describes the host of exactly this name.
func (v *Viewer) Host(name string) (HostDetail, error) {
	return core.Query(v.Core, func(tx *store.Tx) (HostDetail, error) {
		host, drift, err := v.survey(tx, name).Host(name)
		if err != nil {
			return HostDetail{}, err
		}
		facts := survey.ReadFacts(v.Core.Shared(tx, name, store.FactsSlot))
		return HostDetail{Host: host, Drift: drift, Runs: tx.Runs().History(name), Facts: facts}, nil
	})
}

// Replay returns a stored run, task by task.
func (v *Viewer) Replay(host, id string) (operator.Replay, error) {
	var run operator.PastRun
	body, err := core.Query(v.Core, func(tx *store.Tx) ([]byte, error) {
		for _, past := range tx.Runs().History(host) {
			if past.ID == id {
				run = past
			}
		}
		return bodyOf(tx, host, id)
	})
	if err != nil {
		return operator.Replay{}, err
	}
	return replay.Of(host, run, body), nil
}

// Totals is how the whole fleet stands, in numbers. All of its controllers give the same.
type Totals struct {
	Hosts            map[operator.State]int
	Drifting, Cloned int
	// Halted and Rolling count releases that are some host's newest.
	Halted, Rolling int
	OpenAlerts      int
}

// Totals counts hosts, releases and the alerts that have not been delivered.
func (v *Viewer) Totals() (Totals, error) {
	return core.Query(v.Core, func(tx *store.Tx) (Totals, error) {
		fleet := v.survey(tx, "")
		glances, err := fleet.Glances("")
		if err != nil {
			return Totals{}, err
		}
		totals := Totals{Hosts: map[operator.State]int{}}
		for _, host := range glances {
			totals.Hosts[host.State]++
			if host.Drifting {
				totals.Drifting++
			}
			if host.Cloned {
				totals.Cloned++
			}
		}
		totals.Halted, totals.Rolling = fleet.Rollouts()
		totals.OpenAlerts = tx.Alerts().CountOpen(v.Core.Now().Add(-alert.MaxAge))
		return totals, nil
	})
}
