package operator

import (
	"slices"

	"krikri/protocol/report"
)

// Failures groups what failed in these runs, the most widespread first.
func Failures(standings []Standing) []Failure {
	failures, index := []Failure{}, map[report.Task]int{}
	for _, standing := range standings {
		run := standing.Run
		if run == nil || run.State == report.Completed || run.State == report.Suspended {
			continue
		}
		tasks := run.Failures
		if len(tasks) == 0 {
			tasks = []report.Task{{Message: string(run.State)}}
			if run.Reason != "" {
				tasks[0].Message += ": " + run.Reason
			}
		}
		for _, task := range tasks {
			at, known := index[task]
			if !known {
				at, index[task] = len(failures), len(failures)
				failures = append(failures, Failure{Task: task.Name, Origin: task.Origin, Message: task.Message})
			}
			if hosts := failures[at].Hosts; len(hosts) == 0 || hosts[len(hosts)-1] != standing.Host {
				failures[at].Hosts = append(hosts, standing.Host)
			}
		}
	}
	slices.SortStableFunc(failures, func(a, b Failure) int { return len(b.Hosts) - len(a.Hosts) })
	return failures
}
