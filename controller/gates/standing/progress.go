package standing

import (
	"maps"
	"slices"

	"krikri/controller/gates"
)

// Serial implements Batcher.
func (m *Machine) Serial() bool {
	return slices.ContainsFunc(m.plan.Plays, func(p PlannedPlay) bool { return len(p.Serial) > 0 })
}

// Batches implements Batcher.
func (m *Machine) Batches(roster *Roster) (plays []PlayBatches) {
	m.in.Roster = roster
	m.useRoster(roster)
	for index, p := range m.plan.Plays {
		if !m.batched(index) || len(p.Serial) == 0 {
			continue
		}
		t, hosts := m.playState(index), m.hostsOf(index)
		batches := PlayBatches{Play: p.Name, Hosts: make([][]string, t.Number), Past: t.Number, Running: t.Batch != nil}
		if batches.Running {
			batches.Hosts = append(batches.Hosts, nil)
		}
		waiting := map[int][]string{}
		for _, h := range hosts {
			if seat := h.Plays[index]; seat.Called && seat.Batch < len(batches.Hosts) {
				batches.Hosts[seat.Batch] = append(batches.Hosts[seat.Batch], h.name)
			} else if h.listed {
				waiting[h.wave] = append(waiting[h.wave], h.name)
			}
		}
		for _, wave := range slices.Sorted(maps.Keys(waiting)) {
			for rest := waiting[wave]; len(rest) > 0; {
				size := min(len(rest), gates.BatchSize(p.Serial, len(batches.Hosts), len(hosts)))
				batches.Hosts, rest = append(batches.Hosts, rest[:size]), rest[size:]
			}
		}
		plays = append(plays, batches)
	}
	return plays
}
