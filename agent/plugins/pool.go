// Package plugins starts, watches and stops the processes that run modules: one
// for each user and way of becoming it, kept for the run. A plugin that the user's shell
// starts serves one call, so that each call sees the profile as it then is.
package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"krikri/internal/ansible/become"
	"krikri/internal/value"
	"krikri/protocol/module"
)

// Config says how to start a plugin.
type Config struct {
	// Command is the program's path and its arguments.
	Command []string
	// Digest, if set, is the SHA-256 that the program must have.
	Digest string
	// Log takes what plugins print. It may be nil.
	Log io.Writer
	// Note is told why a stop takes long. It may be nil.
	Note func(text string)
	// Patience is how long a plugin may fail to answer before it counts as hung.
	// It does not limit how long a module runs. Zero means 30 seconds.
	Patience time.Duration
	// Shared is set if several runs use the pool. A call then starts another plugin
	// where it would have to wait for its turn.
	Shared bool
}

// Pool holds a run's plugins. It is safe for concurrent use; calls for one user
// take turns, unless it is shared.
type Pool struct {
	config  Config
	logins  logins
	warming sync.WaitGroup
	// replaced counts the plugins that are still being stopped, and have lost their slots.
	replaced sync.WaitGroup

	mu     sync.Mutex
	slots  map[slotKey][]*slot
	others map[module.Program]*Pool
	closed bool
}

// slotKey names a slot. The zero value is that of the agent's own user.
type slotKey struct {
	user string
	way  become.Way
}

// slot is the place of one user's plugin.
type slot struct {
	turn    chan struct{}  // holds a token while the slot is in use
	persona *persona       // nil for the agent's own user
	version [2]fileVersion // of the files that the persona was read from
	process *process       // written under Pool.mu
}

// NewPool returns a pool that has started nothing yet.
func NewPool(config Config) *Pool {
	if config.Patience == 0 {
		config.Patience = 30 * time.Second
	}
	if config.Log == nil {
		config.Log = io.Discard
	}
	if config.Note == nil {
		config.Note = func(string) {}
	}
	config.Log = &lockedWriter{to: config.Log}
	return &Pool{config: config, slots: map[slotKey][]*slot{}, others: map[module.Program]*Pool{}}
}

// As returns a runner whose modules run as a user, given by name or number. ""
// is the agent's own. A plugin that crashes, hangs or is cancelled fails its
// call, and the next call starts another. The runner accepts a nil Host.
func (p *Pool) As(user string) module.Runner { return runner{p, user} }

// Warm starts the plugin of the agent's own user in the background. If that
// fails, the first call tries again and reports why.
func (p *Pool) Warm() {
	p.warming.Go(func() {
		// A shared pool is that of the operator's machine, whose tasks have the local connection.
		login := p.logins.of(become.Way{Remote: !p.config.Shared})
		if s, err := p.take(context.Background(), login.plainKey(), login); err == nil {
			s.leave()
		}
	})
}

// StartJob starts a call in a process of its own, which outlives the run and is
// ended after limit. It keeps its state in dir, for the async_status module.
func (p *Pool) StartJob(ctx context.Context, user string, call *module.Call, limit time.Duration, dir string) (*module.Result, error) {
	return p.As(user).Run(ctx, module.JobCall(call, limit, dir), nil)
}

// Reset stops every plugin, and with it any call. Later calls start them anew. A shared
// pool spares the plugins that are at work, since those calls are other runs'.
func (p *Pool) Reset() {
	p.logins.reset()
	if p.config.Shared {
		p.stopIdle()
	} else {
		p.stopAll()
	}
}

// Close stops every plugin for good.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.warming.Wait()
	for _, other := range p.otherPools() {
		other.Close()
	}
	p.stopAll()
	p.replaced.Wait()
}

// stopAll stops every plugin, also in the middle of a call.
func (p *Pool) stopAll() {
	p.eachPlugin(func(_ *slot, running *process) { running.stop() })
}

// stopIdle stops the plugins that have no call.
func (p *Pool) stopIdle() {
	p.eachPlugin(func(s *slot, running *process) {
		if s.tryEnter() {
			running.stop()
			s.leave()
		}
	})
}

// eachPlugin calls fn for all plugins at once, and waits for those calls.
func (p *Pool) eachPlugin(fn func(*slot, *process)) {
	var calls sync.WaitGroup
	for _, other := range p.otherPools() {
		calls.Go(func() { other.eachPlugin(fn) })
	}
	p.mu.Lock()
	for _, slots := range p.slots {
		for _, s := range slots {
			if running := s.process; running != nil {
				calls.Go(func() { fn(s, running) })
			}
		}
	}
	p.mu.Unlock()
	calls.Wait()
}

var errClosed = errors.New("cannot run a module: the run has ended")

// findSlot returns a slot of a user. Unless entered is set, the caller must wait for its turn.
func (p *Pool) findSlot(key slotKey) (s *slot, entered bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false, errClosed
	}
	slots := p.slots[key]
	for _, s := range slots {
		if s.tryEnter() {
			return s, true, nil
		}
	}
	if len(slots) > 0 && !p.config.Shared {
		return slots[0], false, nil
	}
	s = &slot{turn: make(chan struct{}, 1)}
	p.slots[key] = append(slots, s)
	return s, s.tryEnter(), nil
}

// awaitSlot returns a slot of a user, once the caller has its turn.
func (p *Pool) awaitSlot(ctx context.Context, key slotKey) (*slot, error) {
	s, entered, err := p.findSlot(key)
	if entered || err != nil {
		return s, err
	}
	select {
	case s.turn <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// take waits for a user's slot, and returns it with a running plugin.
func (p *Pool) take(ctx context.Context, key slotKey, login *login) (*slot, error) {
	s, err := p.awaitSlot(ctx, key)
	if err != nil {
		return nil, err
	}
	if key.user != "" {
		err = s.refresh(ctx, key, login)
		if err == nil && s.persona.isPlainAgent() {
			s.leave()
			return p.take(ctx, login.plainKey(), login)
		}
	}
	if err == nil && (s.process == nil || s.process.ended()) {
		err = p.start(s, login)
	}
	if err != nil {
		s.leave()
		return nil, err
	}
	return s, nil
}

// tryEnter takes the slot's turn if nobody has it.
func (s *slot) tryEnter() bool {
	select {
	case s.turn <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s *slot) leave() { <-s.turn }

// refresh looks the user up again if the account files or the PAM settings have changed, so
// that a task sees the groups and the limits that an earlier one granted.
func (s *slot) refresh(ctx context.Context, key slotKey, login *login) error {
	version := accountsVersion()
	if s.persona != nil && s.version == version && s.persona.login == login && !s.persona.tool.IsStale() {
		return nil
	}
	found, err := newPersona(ctx, key.user, key.way, login)
	if s.process != nil && (err != nil || !found.same(s.persona)) {
		s.process.stop()
	}
	if err == nil {
		s.persona = found
		s.version = version
	}
	return err
}

func (p *Pool) start(s *slot, login *login) error {
	if s.process != nil {
		p.replaced.Go(s.process.stop)
	}
	started, err := launch(p.config, s.persona, login)
	if err != nil {
		return err
	}
	p.mu.Lock()
	s.process = started
	closed := p.closed
	p.mu.Unlock()
	if closed {
		started.stop()
		return errClosed
	}
	return nil
}

type runner struct {
	pool *Pool
	user string
}

func (r runner) Run(ctx context.Context, call *module.Call, host module.Host) (*module.Result, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// A plugin that is still starting is not busy, so no second one is started beside it.
	if r.pool.config.Shared {
		r.pool.warming.Wait()
	}
	login := r.pool.logins.of(call.Become)
	key := login.keyFor(r.user, call.Become)
	s, err := r.pool.of(call.Program).take(ctx, key, login)
	if err != nil {
		return nil, err
	}
	defer s.leave()
	if host == nil {
		host = noHost{}
	}
	if s.persona != nil {
		call = s.persona.placed(call)
	}
	if key.way.UsesShell() {
		defer s.process.stop()
	}
	isAgents := s.persona == nil || s.persona.isAgents()
	return s.process.run(ctx, call, &supervisor{Host: host, process: s.process, beforeChange: func() {
		if isAgents && editsAccounts(call) {
			r.pool.stopIdle()
		}
	}})
}

// editsAccounts reports whether a call may run usermod or userdel, which refuse
// to touch a user who has a process, be it an idle plugin.
func editsAccounts(call *module.Call) bool {
	return strings.HasSuffix(call.Module, ".user") || (call.Args != nil && value.Contains(call.Args, func(v value.Value) bool {
		s, _ := v.(value.String)
		return strings.Contains(s.Text, "usermod") || strings.Contains(s.Text, "userdel") || strings.Contains(s.Text, "deluser")
	}))
}

// noHost serves a call that has no action and no journal.
type noHost struct{}

func (noHost) Open(name string) (io.ReadCloser, error) {
	return nil, fmt.Errorf("cannot send the file %q: the task offers none", name)
}

func (noHost) Create(name string) (io.WriteCloser, error) {
	return nil, fmt.Errorf("cannot receive the file %q: the task expects none", name)
}

func (noHost) WillChange() error { return nil }
func (noHost) Transcript([]byte) {}

type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}
