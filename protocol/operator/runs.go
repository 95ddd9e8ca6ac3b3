package operator

import (
	"time"

	"krikri/internal/diag"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Outcome returns the state in which a run leaves its host.
func (r *Run) Outcome() State {
	switch r.State {
	case report.Failed:
		return Failed
	case report.Unreachable:
		return Unreachable
	case report.Refused:
		return Refused
	case report.Held:
		return Held
	case report.Interrupted:
		return Interrupted
	case report.Suspended:
		return Rebooting
	}
	if r.Stale {
		return Stale
	}
	if r.Stats.Changed > 0 {
		return Changed
	}
	return Converged
}

// Took returns how long the run lasted, by the host's clock.
func (r *Run) Took() time.Duration { return max(0, r.Ended.Sub(r.Started)) }

// PastRun is a stored run. Its Assignment is empty if its release is no longer kept.
type PastRun struct {
	Run
	Assignment string       `json:"assignment"`
	Mode       release.Mode `json:"mode"`
}

// History is the stored runs of one host, newest first.
type History struct {
	Host string    `json:"host"`
	Runs []PastRun `json:"runs"`
}

// Replay is one run, task by task, with secrets masked.
type Replay struct {
	Host  string  `json:"host"`
	Run   PastRun `json:"run"`
	Steps []Step  `json:"steps"`
	// Damage says why the steps end early, if they do.
	Damage string `json:"damage,omitempty"`
}

// Step is one task of a run.
type Step struct {
	Play    string   `json:"play"`
	Task    string   `json:"task"` // empty for what was printed before a play's first task
	Action  string   `json:"action,omitempty"`
	Origin  diag.Pos `json:"origin,omitzero"`
	Handler bool     `json:"handler,omitempty"`
	// Status is ok, changed, skipped, failed, unreachable, ignored or rescued, and empty if the task did not end.
	Status  string  `json:"status,omitempty"`
	Seconds float64 `json:"seconds"`
	// Output is what Ansible prints under the task's banner, but for Diff.
	Output string `json:"output,omitempty"`
	Diff   string `json:"diff,omitempty"`
	// Terminal is what the task's command showed on its terminal.
	Terminal string `json:"terminal,omitempty"`
}

// Period counts the runs that ended in one stretch of time, by their outcome.
type Period struct {
	Start time.Time     `json:"start"`
	Runs  map[State]int `json:"runs"`
}

// DriftRuns is in how many completed runs in a row a task must change a host to count as drift.
const DriftRuns = 3

// Drift is a task that changes something on every run, on any number of hosts.
type Drift struct {
	Task   string   `json:"task"`
	Origin diag.Pos `json:"origin,omitzero"`
	Hosts  []string `json:"hosts"`
}
