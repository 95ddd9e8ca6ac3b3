package relay

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"krikri/internal/diag"
	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/temporary"
)

// agent is the process that runs the hosts which are not enrolled. It ends itself, and
// removes its folder, when its standard input closes; so it does even if this process is killed.
type agent struct {
	dir    string
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	exited chan struct{}
	// ended is told once of each host whose run is over.
	ended func(host, reason string)

	mu      sync.Mutex
	running map[string]bool
	// ending says how the process has ended, once it has.
	ending string
}

const agentEnded = "its agent has ended"

func findAgent() (string, error) {
	const name = "krikri-agent"
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", errors.New(name + " is neither beside this program nor on PATH; install it")
	}
	return path, nil
}

// startAgent starts a program, or krikri-agent if that is empty, with no host yet.
func startAgent(program string, ended func(host, reason string)) (a *agent, err error) {
	if program == "" {
		if program, err = findAgent(); err != nil {
			return nil, err
		}
	}
	a = &agent{ended: ended, exited: make(chan struct{}), running: map[string]bool{}}
	if a.dir, err = os.MkdirTemp("", "krikri-"); err != nil {
		return nil, err
	}
	if err := a.start(program); err != nil {
		return nil, errors.Join(err, durable.RemoveAll(a.dir))
	}
	return a, nil
}

func (a *agent) start(program string) error {
	// A file, unlike a pipe, is not held open against us by a daemon that a task starts.
	stderr, err := os.Create(filepath.Join(a.dir, "stderr"))
	if err != nil {
		return err
	}
	endings, theirEnd, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stderr.Close())
	}
	defer theirEnd.Close()
	a.cmd = exec.Command(program, "temporary", "--endings-fd", "3", "--state-dir", a.dir, "--config", os.DevNull)
	a.cmd.Stderr = stderr
	a.cmd.ExtraFiles = []*os.File{theirEnd}
	a.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if a.stdin, err = a.cmd.StdinPipe(); err == nil {
		err = a.cmd.Start()
	}
	if err != nil {
		return errors.Join(err, stderr.Close(), endings.Close())
	}
	go a.readEndings(endings)
	go func() {
		defer close(a.exited)
		defer stderr.Close()
		defer endings.Close()
		a.endAll(describeExit(a.cmd.Wait(), stderr))
	}()
	return nil
}

func describeExit(failure error, stderr *os.File) string {
	ending := agentEnded
	if failure != nil {
		ending += " (" + failure.Error() + ")"
	}
	buffer := make([]byte, 4096)
	n, _ := stderr.ReadAt(buffer, 0)
	said := strings.TrimSpace(string(buffer[:n]))
	if strings.Contains(said, "unknown flag") {
		return "the krikri-agent on this machine is older than krikri-controller; upgrade it"
	}
	return withDetail(ending, said)
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return diag.Join(text, detail)
}

func (a *agent) readEndings(from io.Reader) {
	for {
		var ending temporary.Ending
		if temporary.Read(from, &ending) != nil {
			return
		}
		a.mu.Lock()
		wasRunning := a.running[ending.Host]
		delete(a.running, ending.Host)
		a.mu.Unlock()
		if wasRunning {
			a.ended(ending.Host, withDetail(agentEnded, ending.Reason))
		}
	}
}

// endAll ends every host that is left when the process has ended.
func (a *agent) endAll(reason string) {
	a.mu.Lock()
	a.ending = reason
	left := a.running
	a.running = map[string]bool{}
	a.mu.Unlock()
	for host := range left {
		a.ended(host, reason)
	}
}

// add has the agent run one more host.
func (a *agent) add(identity *api.Identity) {
	host := identity.Credential.Host
	a.mu.Lock()
	ending := a.ending
	a.running[host] = true
	a.mu.Unlock()
	if ending != "" {
		a.ended(host, ending)
		return
	}
	// An agent that cannot be told is made to end, which ends its hosts.
	if temporary.Write(a.stdin, identity) != nil {
		a.stdin.Close()
	}
}

func (a *agent) hasExited() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ending != ""
}

// killAfter is longer than an agent gives its runs to stop in order.
const killAfter = 7 * time.Second

// stop returns once the process has ended.
func (a *agent) stop() {
	a.stdin.Close()
	timeout, cancel := context.WithTimeout(context.Background(), killAfter)
	defer cancel()
	select {
	case <-a.exited:
	case <-timeout.Done():
		_ = syscall.Kill(-a.cmd.Process.Pid, syscall.SIGKILL)
		<-a.exited
	}
}
