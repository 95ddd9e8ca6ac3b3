// Package operator is the API through which people and programs run a fleet: its
// routes, its documents and a client. The JSON of these types is also what the
// commands print with --json, so fields are added and never changed.
package operator

import (
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/event"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// State is how a host, or one of its assignments, stands.
type State string

// The states.
const (
	Converged    State = "converged" // the latest run changed nothing
	Changed      State = "changed"
	Failed       State = "failed"
	Unreachable  State = "unreachable"
	Refused      State = "refused"
	Held         State = "held"
	Interrupted  State = "interrupted"
	Rebooting    State = "rebooting"
	Stale        State = "stale"         // it runs a release that has expired
	Pending      State = "pending"       // it has not reported on its release
	Waiting      State = "waiting"       // its wave or the window is not open
	Missed       State = "missed"        // the window closed before it ran
	WindowClosed State = "window_closed" // it has run the release, and no longer repeats it
	Disabled     State = "disabled"
	Silent       State = "silent"
	Offline      State = "offline" // air-gapped, and no report has been imported
	Unenrolled   State = "not_enrolled"
	Revoked      State = "revoked"
	Unassigned   State = "nothing_assigned"
)

// States lists every state, the most urgent first.
func States() []State {
	return []State{
		Revoked, Unenrolled, Disabled, Silent, Failed, Refused, Unreachable, Interrupted, Held, Missed,
		WindowClosed, Rebooting, Stale, Pending, Offline, Waiting, Changed, Converged, Unassigned,
	}
}

// Words returns the state as it is printed.
func (s State) Words() string { return strings.ReplaceAll(string(s), "_", " ") }

// Failure reports whether a run that leaves its host so has gone wrong.
func (s State) Failure() bool {
	return s == Failed || s == Unreachable || s == Refused || s == Interrupted
}

// SilentAfter is how long a host may go without calling before it is Silent.
const SilentAfter = 20 * time.Minute

// Run is the summary of one run.
type Run struct {
	ID       string        `json:"id"`
	Release  uint64        `json:"release"`
	State    report.State  `json:"state"`
	Reason   string        `json:"reason,omitempty"`
	Stats    event.Stats   `json:"stats"`
	ExitCode int           `json:"exit_code"`
	Started  time.Time     `json:"started"`
	Ended    time.Time     `json:"ended"`
	Received time.Time     `json:"received"`
	Cached   bool          `json:"cached,omitempty"`
	Stale    bool          `json:"stale,omitempty"`
	Failures []report.Task `json:"failures,omitempty"`
}

// Standing is how one host stands with one assignment.
type Standing struct {
	Host       string       `json:"host"`
	Assignment string       `json:"assignment"`
	Mode       release.Mode `json:"mode"`
	Release    uint64       `json:"release"` // the newest that is meant for the host
	State      State        `json:"state"`
	Reason     string       `json:"reason,omitempty"`
	Wave       int          `json:"wave,omitempty"` // from one
	// Superseded tells, in the recap of one release, that the host has a newer one.
	Superseded bool      `json:"superseded,omitempty"`
	Admitted   bool      `json:"admitted"`
	LastSeen   time.Time `json:"last_seen,omitzero"`
	// Run is the latest, which may be of a former release.
	Run *Run `json:"run,omitempty"`
	// PendingHandlers holds those that have been notified and have not run.
	PendingHandlers []api.PendingHandler `json:"pending_handlers,omitempty"`
}

// Reported tells whether Run is of Release.
func (s Standing) Reported() bool { return s.Run != nil && s.Run.Release == s.Release }

// Failure is one task that failed in one way, on any number of hosts.
type Failure struct {
	// ID is the same for this failure on any host, and in any recap.
	ID      string   `json:"id"`
	Task    string   `json:"task"`
	Origin  diag.Pos `json:"origin,omitzero"`
	Message string   `json:"message"` // that of the first host
	// Fault is where the cause stands, if that is another file than the task's, such as a template.
	Fault diag.Pos `json:"fault,omitzero"`
	// Varies tells that other hosts' messages differ from it, in numbers or in the host's name.
	Varies bool     `json:"varies,omitempty"`
	Hosts  []string `json:"hosts"`
}

// Recap is the latest run of each host, and the hosts that have not reported.
type Recap struct {
	Hosts    []Standing    `json:"hosts"`
	Failures []Failure     `json:"failures"`
	Totals   map[State]int `json:"totals"`
	// Releases are those that Hosts names.
	Releases []Release `json:"releases"`
	Drift    []Drift   `json:"drift"`
	// Stages are, in the recap of one release, its waves and then each play's batches.
	Stages []Stage `json:"stages,omitempty"`
	// Replays are added by the command, to the recap of one host.
	Replays []Replay `json:"replays,omitempty"`
}

// Phase is how far a rollout has come with one of its stages.
type Phase string

// The phases.
const (
	Past    Phase = "past"
	Current Phase = "current"
	Ahead   Phase = "ahead"
)

// Stage is one wave of a rollout, or one batch of a play whose hosts take turns.
type Stage struct {
	Play   string        `json:"play,omitempty"` // empty for a wave
	Number int           `json:"number"`         // from one
	Phase  Phase         `json:"phase"`
	Hosts  []string      `json:"hosts"`
	Totals map[State]int `json:"totals"`
}

// Host is one machine that is enrolled, or that a release is meant for.
type Host struct {
	Name     string    `json:"name"`
	State    State     `json:"state"`
	Pool     string    `json:"pool,omitempty"`
	Groups   []string  `json:"groups"`
	Enrolled time.Time `json:"enrolled,omitzero"`
	Offline  bool      `json:"offline,omitempty"`
	LastSeen time.Time `json:"last_seen,omitzero"`
	Version  string    `json:"version,omitempty"`
	// Platform holds those of the PlatformFacts that the host has reported, if the query asks for it.
	Platform map[string]string `json:"platform,omitempty"`
	// Copies says where the host keeps its copies of projects, if it has told and the query asks for it.
	Copies *api.Copies `json:"copies,omitempty"`
	// ClockSkew is how many seconds the host's clock is ahead.
	ClockSkew int64 `json:"clock_skew_seconds,omitempty"`
	// Cloned tells that the host's key has been in use on two machines at once.
	Cloned      bool          `json:"cloned,omitempty"`
	Drifting    bool          `json:"drifting,omitempty"` // some task changes it on every run
	Disabled    *api.Disabled `json:"disabled,omitempty"`
	Assignments []Standing    `json:"assignments"`
}

// Glance is a host, as far as a map or a count needs it.
type Glance struct {
	Name             string
	State            State
	Drifting, Cloned bool
}

// Hosts is a list of hosts, in name order.
type Hosts struct {
	Hosts []Host  `json:"hosts"`
	Drift []Drift `json:"drift"`
}

// Release is the summary of one release.
type Release struct {
	Number      uint64       `json:"number"`
	Assignment  string       `json:"assignment"`
	Mode        release.Mode `json:"mode"`
	Playbook    string       `json:"playbook"`
	Published   time.Time    `json:"published"`
	PublishedBy string       `json:"published_by"`
	// Restores is the release whose content this one brought back.
	Restores  uint64    `json:"restores,omitempty"`
	Halted    string    `json:"halted,omitempty"`
	Wave      int       `json:"wave"` // the last that is open, from one
	Waves     int       `json:"waves"`
	Once      bool      `json:"once,omitempty"`
	Every     float64   `json:"every_seconds,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	Expires   time.Time `json:"expires,omitzero"`
	WaitFor   float64   `json:"wait_for_seconds"`
	Hosts     int       `json:"hosts"`   // that it was meant for
	Current   int       `json:"current"` // of those, for how many it is still the newest
	Reported  int       `json:"reported"`
	Failed    int       `json:"failed"`
}

// Releases is a list of releases, newest first.
type Releases struct {
	Releases []Release `json:"releases"`
}

// Contents is exactly what one host receives. It holds no secret's value.
type Contents struct {
	Host        string     `json:"host"`
	Assignments []Received `json:"assignments"`
	// Served holds the releases that it gets only for the tasks that others delegate to it.
	Served []Received `json:"served,omitempty"`
}

// Received is a host's part of one release.
type Received struct {
	Assignment string       `json:"assignment"`
	Mode       release.Mode `json:"mode"`
	Release    uint64       `json:"release"`
	Pool       string       `json:"pool,omitempty"`
	Groups     []string     `json:"groups"`
	Variables  []string     `json:"variables"` // their names
	Plays      []string     `json:"plays"`
	Files      []File       `json:"files"`
	Secrets    []Secret     `json:"secrets"`
}

// Secret is one that a host holds, without its value.
type Secret struct {
	// Label is its entry in Variables, or a file's path. Name is the variable's name alone.
	Label  string `json:"label"`
	Name   string `json:"name"`
	IsFile bool   `json:"file,omitempty"`
	// Task is one that needs it, at Place. For is set if that is another host's task, which may be delegated to this one.
	Task  string `json:"task,omitempty"`
	Place string `json:"place,omitempty"`
	For   string `json:"for,omitempty"`
	// Shared is set if --share has sent it.
	Shared bool `json:"shared,omitempty"`
}

// Holders lists who has been given the secrets of some name, in any release that is kept.
type Holders struct {
	Holders []Holder `json:"holders"`
}

// Holder is a host or pool with one secret, and the releases that give it that, newest first.
type Holder struct {
	Host       string   `json:"host"`
	Assignment string   `json:"assignment"`
	Releases   []uint64 `json:"releases"`
	Secret     Secret   `json:"secret"`
}

// File is one file, folder or link that a host receives.
type File struct {
	Path string `json:"path"`
	Type string `json:"type"` // file, directory or link
	Mode string `json:"mode"`
	Size int64  `json:"size"`
	Link string `json:"link,omitempty"`
}

// Fleet is what a publisher needs to know of a controller.
type Fleet struct {
	ID      string `json:"id"`
	URL     string `json:"url,omitempty"`
	Signer  []byte `json:"signing_key"` // the public half of the current one
	SealKey []byte `json:"seal_key"`
	// Authority is the certificate of the fleet's authority, in PEM.
	Authority string `json:"authority"`
	// Serving is false when the answer came from the store, with no server running.
	Serving bool `json:"serving"`
}

// ActivityEntry is one change that an operator, an enrolment or the controller itself made.
type ActivityEntry struct {
	Number  int64     `json:"number"`
	Time    time.Time `json:"time"`
	By      string    `json:"by"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
}

// ActivityLog is the newest entries of the log that the command audit lists, oldest first.
type ActivityLog struct {
	Entries []ActivityEntry `json:"entries"`
}

// Role is what an operator may do. Each includes those before it.
type Role string

// The roles.
const (
	Read    Role = "read"
	Publish Role = "publish"
	Admin   Role = "admin"
)

// Includes reports whether r may do what other may.
func (r Role) Includes(other Role) bool {
	switch r {
	case Admin:
		return true
	case Publish:
		return other == Publish || other == Read
	}
	return r == other
}

// Account is one holder of an operator token.
type Account struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created,omitzero"`
}

// Accounts is a list of operators, in name order.
type Accounts struct {
	Operators []Account `json:"operators"`
}

// Link is a way into the web page, which works once.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}
