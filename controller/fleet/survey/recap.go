package survey

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/protocol/operator"
)

// Recap returns the recap of the hosts that a pattern selects.
func (v *Survey) Recap(pattern string) (operator.Recap, error) {
	names, err := v.machines(pattern)
	recap := operator.Recap{Hosts: make([]operator.Standing, 0, len(names)), Totals: map[operator.State]int{}, Releases: []operator.Release{}}
	if err != nil {
		return recap, err
	}
	named := map[uint64]bool{v.only: true}
	for _, name := range slices.DeleteFunc(names, v.gone) {
		standings := v.standings(name)
		host := v.hosts[name]
		enrolled := host != nil && !host.Revoked
		if enrolled && len(standings) == 0 && v.only == 0 {
			standings = []operator.Standing{{Host: name, State: operator.Unassigned, LastSeen: host.Seen}}
		}
		for _, standing := range standings {
			recap.Hosts = append(recap.Hosts, standing)
			named[standing.Release] = true
			recap.Totals[standing.State]++
		}
	}
	for _, number := range slices.Sorted(maps.Keys(named)) {
		if r := v.releases[number]; r != nil {
			recap.Releases = append(recap.Releases, Summary(v.tx, *r))
		}
	}
	recap.Failures = operator.Failures(recap.Hosts)
	recap.Drift = v.drift(recap.Hosts)
	return recap, nil
}

// Summary describes one release.
func Summary(tx *store.Tx, r store.Release) operator.Release {
	terms := r.Rollout.Terms
	tally := tx.Standings().Tally(r.Sequence)
	return operator.Release{
		Number: r.Sequence, Assignment: r.Assignment, Mode: r.Mode, Playbook: r.Playbook, Published: r.Published.UTC(),
		PublishedBy: r.PublishedBy, Restores: r.Restores, Halted: r.Rollout.Halted, Wave: r.Rollout.Open + 1, Waves: r.Rollout.Waves,
		Once: terms.Once, Every: terms.Every.Seconds(), NotBefore: terms.NotBefore, NotAfter: terms.NotAfter, Expires: terms.Expires,
		WaitFor: terms.WaitFor.Seconds(), Hosts: tally.Hosts, Current: tally.Current, Reported: tally.Reported, Failed: tally.Failed,
	}
}

// Stages returns the waves of the one release of a recap, and then the batches of its plays.
// They hold only the hosts of the recap.
func Stages(recap *operator.Recap, plays []standing.PlayBatches) (stages []operator.Stage) {
	r := recap.Releases[0]
	states := make(map[string]operator.State, len(recap.Hosts))
	waves := make([][]string, r.Waves)
	for _, standing := range recap.Hosts {
		wave := min(standing.Wave, r.Waves) - 1
		states[standing.Host] = standing.State
		waves[wave] = append(waves[wave], standing.Host)
	}
	add := func(play string, batches [][]string, past int, running bool) {
		for i, hosts := range batches {
			stage := operator.Stage{Play: play, Number: i + 1, Phase: operator.Ahead, Hosts: []string{}, Totals: map[operator.State]int{}}
			if i < past {
				stage.Phase = operator.Past
			} else if i == past && running {
				stage.Phase = operator.Current
			}
			for _, host := range hosts {
				if state, shown := states[host]; shown {
					stage.Hosts = append(stage.Hosts, host)
					stage.Totals[state]++
				}
			}
			stages = append(stages, stage)
		}
	}
	if r.Reported < r.Hosts || r.Wave < r.Waves {
		add("", waves, r.Wave-1, true)
	} else {
		add("", waves, r.Waves, false)
	}
	for i, play := range plays {
		add(cmp.Or(play.Play, fmt.Sprint("number ", i+1)), play.Hosts, play.Past, play.Running)
	}
	return stages
}

// Rollouts counts, of the standing releases that are some host's newest, those that are halted,
// and those that a host which can be expected to has yet to run.
func (v *Survey) Rollouts() (halted, underWay int) {
	stopped := map[uint64]bool{}
	awaited := map[uint64]bool{}
	for _, name := range v.names {
		if v.pools[name] {
			continue
		}
		for _, s := range v.standings(name) {
			if v.releases[s.Release].Rollout.Halted != "" {
				stopped[s.Release] = true
			} else if s.State == operator.Pending || s.State == operator.Waiting {
				awaited[s.Release] = true
			}
		}
	}
	return len(stopped), len(awaited)
}
