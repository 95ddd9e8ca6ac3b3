package plugins

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	goplugin "github.com/hashicorp/go-plugin"

	"krikri/protocol/module"
	"krikri/protocol/plugin"
)

// probes is how many pings in a row a plugin must miss, in the course of Config.Patience, to
// count as hung. Pings are counted, and not time, so that a pause of the whole machine does no harm.
const probes = 6

// process is a running plugin.
type process struct {
	cmd *exec.Cmd
	// as is nil for the agent's own user.
	as     *persona
	owner  *goplugin.Client
	client *plugin.Client
	// lifeline is the end of a pipe that the plugin reads. The plugin exits when it is closed.
	lifeline  *os.File
	patience  time.Duration
	lastWords lastWords
	// note is Config.Note.
	note func(string)

	stopping sync.Once
	stopped  atomic.Bool
	hung     atomic.Bool
	// groups holds the process groups that the current module waits for.
	groups sync.Map
}

func (p *process) ended() bool {
	return p.hasExited() || p.stopped.Load()
}

func (p *process) hasExited() bool {
	select {
	case <-p.client.Exited():
		return true
	default:
		return false
	}
}

// stop returns once the plugin and its module's commands are gone. A change to packages or
// accounts is never cut short, and goes on by itself if it takes too long.
func (p *process) stop() {
	p.stopping.Do(func() {
		p.stopped.Store(true)
		p.lifeline.Close()
		if p.hung.Load() {
			p.kill()
		}
		for !p.exitsWithin(plugin.Grace+time.Second) && p.isInTransaction() {
			if !p.awaitTransaction() {
				p.disconnect()
				return
			}
		}
		if !p.hasExited() {
			p.kill()
		}
		if p.exitsWithin(plugin.Grace) {
			p.owner.Kill()
		} else {
			// The process is stuck in the kernel and cannot be waited for.
			p.disconnect()
		}
		if p.awaitTransaction() {
			p.killGroups()
		}
	})
}

// disconnect ends the current call without the plugin's answer.
func (p *process) disconnect() {
	if connection, err := p.owner.Client(); err == nil {
		connection.(*goplugin.GRPCClient).Conn.Close()
	}
}

// kill ends the plugin by force. su stands between it and the agent, and does that when it is told to end.
func (p *process) kill() {
	if p.as != nil && p.as.way.Su {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		return
	}
	_ = p.cmd.Process.Kill()
}

func (p *process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.client.Exited():
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *process) killGroups() {
	for _, group := range p.commands() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		p.groups.Delete(group)
	}
}

func (p *process) run(ctx context.Context, call *module.Call, host module.Host) (*module.Result, error) {
	keep := context.AfterFunc(ctx, func() { p.stopInTime(ctx) })
	done := make(chan struct{})
	watchdog := time.AfterFunc(p.patience/probes, func() { p.watch(done) })
	result, err := p.client.Run(ctx, call, host)
	watchdog.Stop()
	close(done)
	stopped := p.stopped.Load()
	if keep() && !stopped && !errors.Is(err, plugin.ErrBroken) {
		return result, err
	}
	// A command may have been announced after the plugin was stopped.
	if p.stopInTime(ctx) && !p.isInTransaction() {
		p.killGroups()
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case p.hung.Load():
		return nil, lost(call, "did not answer for %v and was killed. The next task starts a new one", p.patience)
	case stopped:
		return nil, lost(call, "was stopped")
	}
	how := err.Error()
	if p.exitsWithin(plugin.Grace) && p.cmd.ProcessState != nil && !p.cmd.ProcessState.Success() {
		how = p.cmd.ProcessState.String()
	}
	return nil, lost(call, "crashed (%s)%s. The next task starts a new one", how, p.lastWords.String())
}

// lost returns the error of a call, given what has become of its process.
func lost(call *module.Call, format string, args ...any) error {
	return module.LostError(fmt.Sprintf("cannot finish %q: its plugin process %s", call.Module, fmt.Sprintf(format, args...)))
}

// watch stops the plugin if it ceases to answer before done is closed.
func (p *process) watch(done <-chan struct{}) {
	for missed := 0; missed < probes; {
		ctx, cancel := context.WithTimeout(context.Background(), p.patience/probes)
		if err := p.client.Ping(ctx); err != nil {
			missed++
		} else {
			missed = 0
		}
		select {
		case <-done:
			cancel()
			return
		case <-ctx.Done():
			cancel()
		}
	}
	p.hung.Store(true)
	p.stop()
}

// supervisor is the module.Host of one call.
type supervisor struct {
	module.Host
	process      *process
	beforeChange func()
}

func (s *supervisor) WillChange() error {
	s.beforeChange()
	return s.Host.WillChange()
}

// Supervise implements module.Supervisor. Another user's plugin can name only a group of
// that user's, or it could have the agent kill any process.
func (s *supervisor) Supervise(group int) (release func()) {
	p := s.process
	isOtherUser := p.as != nil && !p.as.isAgents()
	if group <= 1 || (isOtherUser && !belongsTo(group, uint32(p.as.uid))) {
		return func() {}
	}
	p.groups.Store(group, true)
	return func() { p.groups.Delete(group) }
}

func belongsTo(pid int, uid uint32) bool {
	var stat syscall.Stat_t
	return syscall.Stat("/proc/"+strconv.Itoa(pid), &stat) == nil && stat.Uid == uid
}

// lastWords keeps the start of what a plugin prints as it dies.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(data []byte) (int, error) {
	const limit = 300
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, data[:min(len(data), limit-len(w.text))]...)
	return len(data), nil
}

// String returns the first line as the continuation of a message, or "".
func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if line := firstLine(string(w.text)); line != "" {
		return ": " + line
	}
	return ""
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimRight(line, ": ")
}
