// Package job is the joint between the part of the agent that pulls releases and
// reports runs, and the runner that executes them.
package job

import (
	"context"
	"errors"
	"io"
	"time"

	"krikri/agent/secrets"
	"krikri/internal/masking"
	"krikri/protocol/api"
	"krikri/protocol/event"
	"krikri/protocol/report"
	"krikri/protocol/seal"
)

// Func runs a job to its end, and prints its console output and recap. When ctx
// ends it stops in order, as Interrupted or Suspended.
type Func func(context.Context, Job) Outcome

// Job is one run of one release on this host.
type Job struct {
	Host string
	// Pool is the inventory host whose share this is, if Host is a member of a pool.
	Pool       string
	Assignment string
	Sequence   uint64
	// Run names the run. It stays the same when the run is Resumed.
	Run     string
	Share   []byte
	Bundles [][]byte
	// Root is the folder under which the release's files lie, at their paths on
	// the publisher. It is the same for every release of an assignment, and is
	// not switched while a saved run is unfinished.
	Root string
	// Checkout is set if Root is a control machine's, where all of the project is laid out.
	Checkout bool
	// Reveal returns where this process reads one of the release's secret files, which are not under Root.
	Reveal func(path string) (string, error)
	// Known gathers the secrets that the run comes to know, and SecretFiles records the files that are
	// written from any. Both are nil if nothing of the run is stored.
	Known       *masking.Known
	SecretFiles *secrets.Files
	// StateDir is private to this assignment, and outlives its releases.
	StateDir string
	// Key seals what is kept in StateDir.
	Key seal.Key
	// PendingHandlers holds those that StateDir was last seen to have, by which their loss is told.
	// Decisions holds those of operators that they have yet to follow.
	PendingHandlers []api.PendingHandler
	Decisions       api.HandlerDecisions
	Check           bool
	// Live is set if play or exec has started the run, and Temporary if the agent exists for it alone.
	Live      bool
	Temporary bool
	// AirGapped is set if the host never connects, and so has no peers to wait for.
	AirGapped bool
	// Resumed is set if the last job of this Run was suspended, stopped or killed.
	Resumed bool
	// MustContinue is set if the job is to fail, and not start again, unless its saved run can go on.
	MustContinue bool
	// Timeout is the agent's own deadline for the run, unless it is zero.
	Timeout time.Duration
	// LastCompleted is when the latest run ended, if that was of this release and completed.
	LastCompleted time.Time
	// NotAfter is the end of the release's window, if it has one.
	NotAfter  time.Time
	Verbosity int
	// Stdout and Stderr are nil when nobody watches.
	Stdout, Stderr io.Writer
	// Events masks, bounds, spools and reports what it is given.
	Events event.Sink
	// KeepEvents makes the events so far outlive a killed agent, as they otherwise do a
	// moment later. A runner calls it before a change.
	KeepEvents func()
	// MakeRoom, if set, frees the room that the agent holds on the disk, and reports whether there was any.
	MakeRoom func() bool
	// Link is nil when no controller could be reached.
	Link Link
	// Leave is set if the job only serves the release's delegations. Closing it asks the job to end.
	Leave <-chan struct{}
	// Suspend records durably that the run is saved, and tells the controller to
	// expect a silence. A runner calls it before it starts a reboot, which may
	// kill the agent before an Outcome is returned.
	Suspend func() error
}

// Link is a conversation with whatever keeps a run's gates.
type Link interface {
	// Exchange delivers the request exactly once, and blocks until its reply.
	// One call at a time is allowed.
	Exchange(ctx context.Context, request []byte) (reply []byte, err error)
}

// ErrNoController is wrapped by Exchange once the controller has been away for
// longer than the release says to wait.
var ErrNoController = errors.New("the controller cannot be reached")

// ErrEnded is wrapped by Exchange when the play or exec behind a live run is over.
var ErrEnded = errors.New("the command that started this run has ended")

// State is how a job ended.
type State = report.State

// The states.
const (
	Completed   = report.Completed
	Failed      = report.Failed
	Unreachable = report.Unreachable
	Held        = report.Held
	Interrupted = report.Interrupted
	Suspended   = report.Suspended
)

// Outcome is the end of a job.
type Outcome struct {
	State State
	// Reason is stored and shown as it is, so it must hold no secret.
	Reason   string
	Stats    event.Stats
	ExitCode int
	// Shared holds values for peers. They travel apart from the report, and are
	// stored sealed. Nil leaves the former ones in place.
	Shared []byte
}
