package operator

import (
	"fmt"
	"slices"
	"strings"

	"krikri/protocol/report"
	"krikri/protocol/seal"
)

// Failures groups what failed in these runs, the most widespread first. Two failures
// of one task are the same if they differ only in numbers and in their host's name.
func Failures(standings []Standing) []Failure {
	failures := []Failure{}
	index := map[report.Task]int{}
	for _, standing := range standings {
		for _, task := range failedTasks(standing.Run) {
			cause := task
			cause.Name = withoutHost(task.Name, standing.Host)
			cause.Message = withoutNumbers(withoutHost(task.Message, standing.Host))
			at, known := index[cause]
			if !known {
				at = len(failures)
				index[cause] = len(failures)
				failures = append(failures, Failure{ID: idOf(cause), Task: task.Name, Origin: task.Origin, Message: task.Message, Fault: task.Fault})
			}
			failure := &failures[at]
			failure.Varies = failure.Varies || task.Message != failure.Message || task.Name != failure.Task
			if hosts := failure.Hosts; len(hosts) == 0 || hosts[len(hosts)-1] != standing.Host {
				failure.Hosts = append(hosts, standing.Host)
			}
		}
	}
	slices.SortStableFunc(failures, func(a, b Failure) int { return len(b.Hosts) - len(a.Hosts) })
	return failures
}

// failedTasks gives a run that ended early with no task to blame one without a name.
func failedTasks(run *Run) []report.Task {
	switch {
	case run == nil || run.State == report.Completed || run.State == report.Suspended:
		return nil
	case len(run.Failures) > 0:
		return run.Failures
	case run.Reason == "":
		return []report.Task{{Message: string(run.State)}}
	}
	return []report.Task{{Message: string(run.State) + ": " + run.Reason}}
}

// withoutHost blanks a host's name if it holds a digit, dot or hyphen: a plain word
// such as "db" may as well be part of the message.
func withoutHost(text, host string) string {
	if !strings.ContainsAny(host, "0123456789.-") {
		return text
	}
	return strings.ReplaceAll(text, host, "\x00")
}

// withoutNumbers puts one zero in the place of each run of digits.
func withoutNumbers(text string) string {
	out := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			out = append(out, c)
		} else if len(out) == 0 || out[len(out)-1] != '0' {
			out = append(out, '0')
		}
	}
	return string(out)
}

// idOf returns the name of a cause. People keep it in scripts, so its form must not follow that of the type.
func idOf(cause report.Task) string {
	text := fmt.Appendf(nil, "{%s %s %s}", cause.Name, cause.Origin, cause.Message)
	if !cause.Fault.IsZero() {
		text = fmt.Append(text, cause.Fault)
	}
	return seal.Sum(text).String()[:8]
}
