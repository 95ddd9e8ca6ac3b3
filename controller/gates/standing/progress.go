package standing

import (
	"maps"
	"slices"

	"krikri/controller/gates/keeper"
)

// Serial implements keeper.Batcher.
func (m *machine) Serial() bool {
	return slices.ContainsFunc(m.plan.Plays, func(p PlannedPlay) bool { return len(p.Serial) > 0 })
}

// Batches implements keeper.Batcher.
func (m *machine) Batches(roster *keeper.Roster) (plays []keeper.Batches) {
	m.in.Roster = roster
	m.enrol(roster)
	for index, p := range m.plan.Plays {
		if !m.batched(index) || len(p.Serial) == 0 {
			continue
		}
		t, hosts := m.turns(index), m.hostsOf(index)
		batches := keeper.Batches{Play: p.Name, Hosts: make([][]string, t.Number), Past: t.Number, Running: t.Batch != nil}
		if batches.Running {
			batches.Hosts = append(batches.Hosts, nil)
		}
		waiting := map[int][]string{}
		for _, h := range hosts {
			if seat := h.Seats[index]; seat.Called && seat.Batch < len(batches.Hosts) {
				batches.Hosts[seat.Batch] = append(batches.Hosts[seat.Batch], h.name)
			} else if h.listed {
				waiting[h.wave] = append(waiting[h.wave], h.name)
			}
		}
		for _, wave := range slices.Sorted(maps.Keys(waiting)) {
			for rest := waiting[wave]; len(rest) > 0; {
				size := min(len(rest), BatchSize(p.Serial, len(batches.Hosts), len(hosts)))
				batches.Hosts, rest = append(batches.Hosts, rest[:size]), rest[size:]
			}
		}
		plays = append(plays, batches)
	}
	return plays
}
