package standing

import (
	"maps"
	"slices"
)

// Pools names the inventory's pools, whose members a roster must list.
func (s *state) Pools() []string { return s.plan.Pools }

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
	described := PlayBatches{Play: b.planned().Name, Hosts: make([][]string, p.Number), Past: p.Number, Running: p.Batch != nil}
	if described.Running {
		described.Hosts = append(described.Hosts, nil)
	}
	// uncalled holds, by wave, the parts of the written batches that are still to be called.
	uncalled := map[int][][]string{}
	for _, batch := range b.written().batches {
		parts := map[int][]string{}
		for _, h := range batch {
			part := h.Plays[b.index]
			switch {
			case part.Called && part.Batch < len(described.Hosts):
				described.Hosts[part.Batch] = append(described.Hosts[part.Batch], h.name)
			case h.listed:
				parts[h.wave] = append(parts[h.wave], h.name)
			}
		}
		for wave, names := range parts {
			uncalled[wave] = append(uncalled[wave], names)
		}
	}
	for _, wave := range slices.Sorted(maps.Keys(uncalled)) {
		described.Hosts = append(described.Hosts, uncalled[wave]...)
	}
	return described
}
