// Package cycle is what an agent does each time that it wakes: lock, ask for
// orders, verify and install what is new, run what is due, and report.
//
// The controller's orders make one offer for each assignment: the release that the host
// is to run. A slot is the folder of one assignment, and its ledger is what the host
// remembers of that assignment's releases and runs.
//
// The state folder holds:
//
//	identity, enrolment   the host's keys and certificate
//	orders, disabled      the controller's last orders; the host's own "disable"
//	facts, lock           when facts were last sent; the lock of a cycle
//	blobs/                sealed content, by digest
//	assignments/SLOT/     current/ (the release and its files), ledger, events, state/
//	spares/SLOT           what must outlast the loss of that folder
//	live/NUMBER/          the same, for a run of play or exec
//	services/NUMBER/      a release of which the host only serves the delegations, while it does
//	floors                the oldest release of each slot that it may still serve
//	projects/SLOT/        a control machine's copy of a project, which other users can enter
//	inbox/                releases from a parcel that are yet to be installed
//	reserve/              room that is held for when the disk is full
//	spool/                reports that are yet to be delivered
package cycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"krikri/agent/job"
	"krikri/internal/diag"
	"krikri/internal/system/durable"
	"krikri/internal/terminal/console"
	"krikri/protocol/api"
	"krikri/protocol/wire"
)

// Runner is the part of the agent that understands plays.
type Runner struct {
	Run job.Func
	// Serve, if set, runs a job that only serves delegations, beside any other job.
	Serve job.Func
	// Prepare, if set, gets ready for a Run while the controller is asked. done is
	// called at the cycle's end, whether there was a Run or not.
	Prepare func() (done func())
	// Together returns what a temporary agent uses in place of Run, for jobs that run side
	// by side. done is called when the last has ended.
	Together func() (run job.Func, done func())
	// Saved returns the Job.Run of the unfinished run in a Job's StateDir, or "".
	// Without it, a run that was killed is continued, and one that was stopped is not.
	Saved func(stateDir string) (run string)
	// Pending, if set, lists the handlers that earlier runs have left in a Job's StateDir.
	Pending func(job.Job) []api.PendingHandler
	// Facts, if set, returns what the host tells its peers before it has run anything.
	Facts func(context.Context) ([]byte, error)
}

// Agent is one host's agent.
type Agent struct {
	Runner
	// Dir is the absolute path of the state folder.
	Dir      string
	Version  string
	Out, Err io.Writer
	// Quiet prints one line a run in the place of Ansible's output, which may show secrets.
	Quiet     bool
	Verbosity int
	// RunTimeout is the deadline of one run. Zero is DefaultRunTimeout.
	RunTimeout time.Duration
	// Impatient gives ErrBusy at once where another run is under way.
	Impatient bool
	// Now is the real clock if nil.
	Now func() time.Time
	// Uptime is the time since the machine's boot if nil.
	Uptime func() time.Duration

	// attendant is nil outside Run and Watch.
	attendant *attendant
}

// DefaultRunTimeout is the deadline of a run, unless it is set.
const DefaultRunTimeout = 12 * time.Hour

func (a *Agent) now() time.Time {
	if a.Now != nil {
		return a.Now()
	}
	return time.Now()
}

func (a *Agent) path(names ...string) string {
	return filepath.Join(append([]string{a.Dir}, names...)...)
}

func (a *Agent) say(format string, args ...any) { fmt.Fprintf(a.Out, format+"\n", args...) }

func (a *Agent) console() *console.Console {
	return console.New(console.Options{Out: a.Out, Err: a.Err})
}

func (a *Agent) warn(err error) {
	if err != nil {
		a.console().Warn(&diag.Error{Msg: err.Error()})
	}
}

// load reads a document, and reports whether there was one.
func load(path string, doc wire.Document) (bool, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := wire.Decode(data, doc); err != nil {
		return false, fmt.Errorf("cannot use %q: %w", path, err)
	}
	return true, nil
}

// save replaces a document. If flush is set, it is on disk when save returns.
func save(path string, doc wire.Document, flush bool) error {
	data, err := wire.Encode(doc)
	if err == nil {
		err = durable.Write(path, flush, durable.Bytes(data))
	}
	if err != nil {
		return fmt.Errorf("cannot save %q: %w", path, err)
	}
	return nil
}

// ErrNotEnrolled means that the state folder holds no identity.
var ErrNotEnrolled = errors.New("this host is not enrolled")

func (a *Agent) identity() (*api.Identity, error) {
	var identity api.Identity
	switch found, err := load(a.path("identity"), &identity); {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot read this host's identity: %w; run as root, or name another folder with --state-dir", err)
	case err != nil:
		return nil, fmt.Errorf("%w; enrol again with krikri-agent enroll --force", err)
	case !found:
		return nil, fmt.Errorf("cannot find an identity in %q: %w; run krikri-agent enroll with a token from krikri-controller token", a.Dir, ErrNotEnrolled)
	}
	return &identity, nil
}

func (a *Agent) checkIn(known string, wait bool) *api.CheckIn {
	return &api.CheckIn{
		Known: known, Wait: wait, Version: a.Version, Clock: a.now(), BootID: bootID(),
		Disabled: a.disabled(), Copies: a.copies(), PendingHandlers: a.pendingBySlot(), Retired: a.standingOrders().Retired,
	}
}
