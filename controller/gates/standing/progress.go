package standing

import (
	"maps"
	"slices"

	"krikri/controller/gates"
)

// Serial reports, from the plan alone, whether any play has serial.
func (m *Machine) Serial() bool {
	return slices.ContainsFunc(m.plan.Plays, func(p PlannedPlay) bool { return len(p.Serial) > 0 })
}

// Batches returns the batches of each play that has serial, for people to see. The
// machine must take no step afterwards.
func (m *Machine) Batches(roster *Roster) (plays []PlayBatches) {
	m.useRoster(roster)
	for index, planned := range m.plan.Plays {
		b := batches{m, index}
		if b.inUse() && len(planned.Serial) > 0 {
			plays = append(plays, b.describe())
		}
	}
	return plays
}

func (b batches) describe() PlayBatches {
	p := b.state()
	hosts := b.m.hostsOf(b.index)
	described := PlayBatches{Play: b.planned().Name, Hosts: make([][]string, p.Number), Past: p.Number, Running: p.Batch != nil}
	if described.Running {
		described.Hosts = append(described.Hosts, nil)
	}
	uncalledByWave := map[int][]string{}
	for _, h := range hosts {
		part := h.Plays[b.index]
		switch {
		case part.Called && part.Batch < len(described.Hosts):
			described.Hosts[part.Batch] = append(described.Hosts[part.Batch], h.name)
		case h.listed:
			uncalledByWave[h.wave] = append(uncalledByWave[h.wave], h.name)
		}
	}
	for _, wave := range slices.Sorted(maps.Keys(uncalledByWave)) {
		rest := uncalledByWave[wave]
		for len(rest) > 0 {
			size := min(len(rest), gates.BatchSize(b.planned().Serial, len(described.Hosts), len(hosts)))
			described.Hosts = append(described.Hosts, rest[:size])
			rest = rest[size:]
		}
	}
	return described
}
