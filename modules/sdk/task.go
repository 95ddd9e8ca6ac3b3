package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"krikri/protocol/module"
)

// Task is one run of a module. As a context it ends when the task is cancelled
// or out of time. The process's working folder is the task's.
//
// Several goroutines may read it, run programs through it and warn.
type Task struct {
	context.Context
	Check     bool // predict, and change nothing
	Diff      bool // return a diff
	NoLog     bool
	Verbosity int
	// Address is the host's address if its connection is not local.
	Address string

	call    *module.Call
	host    module.Host
	runner  *Runner
	secrets []string
	// unanswered is the failure of a look-up of an account that got no answer, or nil.
	unanswered atomic.Pointer[Failure]
	// temp is TempDir, and notes tells of the files at a StagingPath.
	temp, notes lazyFolder

	mu           sync.Mutex
	announced    bool
	warnings     []string
	deprecations []module.Deprecation
}

// Name returns the module's name as the task spelled it.
func (t *Task) Name() string {
	return Pick(t.call.Written != "", t.call.Written, t.call.Module)
}

// Args returns the arguments as the task gave them. The caller must not change them.
func (t *Task) Args() *Dict { return t.call.Args }

// Given returns an argument as the task gave it, before a path in it was expanded.
func (t *Task) Given(name string) string {
	v, _ := t.call.Args.Get(name)
	return Text(toText(v))
}

// WillChange announces a change to the host. It returns once the agent could
// recover from a crash; after an error, change nothing. In check mode it fails.
// Calls after the first cost nothing.
func (t *Task) WillChange() error {
	if t.Check {
		return errors.New("cannot change the host in check mode: this is a fault in the module")
	}
	if failure := t.unanswered.Load(); failure != nil {
		return failure
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.Err(); err != nil || t.announced {
		return err
	}
	err := t.host.WillChange()
	t.announced = err == nil
	return err
}

// Change makes a change after announcing it. In check mode it does nothing.
func (t *Task) Change(change func() error) error {
	if t.Check {
		return nil
	}
	if err := t.WillChange(); err != nil {
		return err
	}
	return change()
}

// Receive streams a file that the task's action offers under name.
func (t *Task) Receive(name string) (io.ReadCloser, error) { return t.host.Open(name) }

// ReceiveFile is Receive into a TempFile, for content that is read more than once.
func (t *Task) ReceiveFile(name string) (*os.File, error) {
	content, err := t.Receive(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return t.spool(name, content)
}

// Vendored reports whether the release has a copy of a URL, which Receive then gives.
func (t *Task) Vendored(url string) bool { return slices.Contains(t.call.Vendored, url) }

// Send streams a file to the task's action. It has arrived once Close returns nil.
func (t *Task) Send(name string) (io.WriteCloser, error) { return t.host.Create(name) }

// Warnf adds a warning to the result, whether the task fails or not.
func (t *Task) Warnf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.warnings, text) {
		t.warnings = append(t.warnings, text)
	}
}

// Deprecate warns that a version of a collection drops something. An empty
// collection is ansible-core.
func (t *Task) Deprecate(msg, version, collection string, help ...string) {
	t.deprecate(module.Deprecation{Msg: msg, Version: version, Collection: collection, Help: strings.Join(help, " ")})
}

// DeprecateAfter is Deprecate for what the first release after a date drops.
func (t *Task) DeprecateAfter(msg, date, collection string) {
	t.deprecate(module.Deprecation{Msg: msg, Date: date, Collection: collection})
}

func (t *Task) deprecate(deprecation module.Deprecation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deprecations = append(t.deprecations, deprecation)
}

// Sleep waits, unless the task ends first; then it returns why.
func (t *Task) Sleep(pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-t.Done():
		return t.Err()
	}
}

// Umask returns the permission bits that new files lack.
func (t *Task) Umask() uint32 { return uint32(t.runner.umask) }
