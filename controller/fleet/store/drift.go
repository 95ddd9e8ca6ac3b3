package store

import (
	"fmt"

	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/seal"
)

// Track notes which tasks changed a host in a completed run. For each it counts
// the runs in a row of that release in which it has, under a short digest: a first run
// changes many, and few of those come again.
func (s Drift) Track(host string, slot release.Slot, sequence uint64, changes []report.Task) {
	if len(changes) == 0 {
		s.tx.exec(`DELETE FROM drift WHERE host = $1 AND slot = $2`, host, slot)
		return
	}
	var former map[string]int
	s.tx.row(`SELECT streaks FROM drift WHERE host = $1 AND slot = $2 AND sequence = $3`, args{host, slot, sequence}, asJSON(&former))
	streaks := map[string]int{}
	var drifting []report.Task
	for _, task := range changes {
		key := seal.Sum(fmt.Append(nil, task.Origin, task.Name)).String()[:12]
		if streaks[key] > 0 {
			continue
		}
		streaks[key] = min(former[key]+1, operator.DriftRuns)
		if streaks[key] == operator.DriftRuns {
			drifting = append(drifting, task)
		}
	}
	s.tx.exec(`INSERT INTO drift VALUES ($1, $2, $3, $4, $5) ON CONFLICT (host, slot) DO UPDATE SET sequence = $3, tasks = $4, streaks = $5`,
		host, slot, sequence, s.tx.toJSON(drifting), s.tx.toJSON(streaks))
}

// HostDrift is the tasks of one release that change one host on every run.
type HostDrift struct {
	Host     string
	Sequence uint64
	Tasks    []report.Task // which hosts may share
}

// All returns the drift of every host that has some.
func (s Drift) All(scope Scope) []HostDrift {
	known := map[string][]report.Task{}
	query, given := scope.narrow(`SELECT host, sequence, tasks FROM drift WHERE tasks <> 'null'`, "host")
	return list(s.tx, query, given,
		func(d *HostDrift) []any { return args{&d.Host, &d.Sequence, asRepeated(&d.Tasks, known)} })
}
