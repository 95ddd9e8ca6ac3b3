package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/controller/publish"
	"krikri/controller/server"
	"krikri/internal/diag"
	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// localFleet is the private controller of a session's temporary agents.
type localFleet struct {
	program string
	// prepared waits for store, key and server, which are made while the caller compiles.
	prepared func() error
	store    *store.Store
	key      release.SigningKey
	server   *server.Server

	url     string
	channel *channel
	stop    func() error
	agents  []*agent
}

// agent is one temporary agent. It ends itself, and removes its folder, when its
// standard input closes; so it does even if this process is killed.
type agent struct {
	host, dir string
	cmd       *exec.Cmd
	stdin     io.WriteCloser
	stderr    *os.File
	exited    chan struct{}
	ending    string // set once it has exited
}

func newLocalFleet(program string) *localFleet {
	f := &localFleet{program: program}
	f.prepared = sync.OnceValue(func() error {
		ring, key, err := keyring.New()
		if err != nil {
			return err
		}
		if f.store, err = store.OpenTemporary(); err != nil {
			return err
		}
		f.key = key
		f.server = server.New(server.Options{Store: f.store, Ring: ring})
		return nil
	})
	go func() { _ = f.prepared() }() // listen is told of a failure
	return f
}

func (f *localFleet) listen(s *Session) error {
	if err := f.prepared(); err != nil || f.channel != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("cannot listen on loopback for temporary agents: %w", err)
	}
	f.url = "https://" + listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	wait, err := f.server.Start(ctx, server.Listeners{HTTPS: listener, URL: f.url})
	if err != nil {
		cancel()
		return errors.Join(err, listener.Close())
	}
	f.stop = func() error {
		cancel()
		return wait()
	}
	f.channel, err = s.openChannel(&operator.Client{API: api.Client{URL: "http://localhost", Transport: f.server.InProcess()}}, f.key)
	return err
}

func findAgent() (string, error) {
	const name = "krikri-agent"
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", errors.New("cannot run tasks on this machine: " + name + " is neither beside this program nor on PATH; install it")
	}
	return path, nil
}

// spawn starts an agent for each share. Each waits to be briefed.
func (f *localFleet) spawn(shares []publish.Share) (agents []*agent, err error) {
	if f.program == "" {
		if f.program, err = findAgent(); err != nil {
			return nil, err
		}
	}
	for _, share := range shares {
		a := &agent{host: share.Host, exited: make(chan struct{})}
		if err := a.start(f.program); err != nil {
			return nil, fmt.Errorf("cannot start a temporary agent for %q: %w", a.host, errors.Join(err, durable.RemoveAll(a.dir)))
		}
		agents = append(agents, a)
		f.agents = append(f.agents, a)
	}
	return agents, nil
}

func (a *agent) start(program string) (err error) {
	if a.dir, err = os.MkdirTemp("", "krikri-"); err != nil {
		return err
	}
	// A file, unlike a pipe, is not held open against us by a daemon that a task starts.
	if a.stderr, err = os.Create(filepath.Join(a.dir, "stderr")); err != nil {
		return err
	}
	a.cmd = exec.Command(program, "temporary", "--state-dir", a.dir, "--config", os.DevNull)
	a.cmd.Stderr = a.stderr
	a.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if a.stdin, err = a.cmd.StdinPipe(); err == nil {
		err = a.cmd.Start()
	}
	if err != nil {
		return errors.Join(err, a.stderr.Close())
	}
	go func() {
		defer close(a.exited)
		defer a.stderr.Close()
		a.ending = "its agent has ended"
		if err := a.cmd.Wait(); err != nil {
			a.ending += " (" + err.Error() + ")"
		}
		said := make([]byte, 4096)
		if n, _ := a.stderr.ReadAt(said, 0); n > 0 {
			a.ending = diag.Join(a.ending, strings.TrimSpace(string(said[:n])))
		}
	}()
	return nil
}

// brief gives an agent its identity, as a line with its length and then its bytes.
func (f *localFleet) brief(a *agent, identity *api.Identity) {
	data, err := wire.Encode(identity)
	if err == nil {
		_, err = a.stdin.Write(append([]byte(strconv.Itoa(len(data))+"\n"), data...))
	}
	if err != nil {
		a.stdin.Close()
	}
	go func() {
		<-a.exited
		f.server.Fleet.Sessions.Dismiss(a.host, operator.Ended, a.ending)
	}()
}

// killAfter is longer than an agent gives its run to stop in order.
const killAfter = 7 * time.Second

// dismiss ends the agents.
func (f *localFleet) dismiss() {
	for _, a := range f.agents {
		a.stdin.Close()
	}
	timeout, cancel := context.WithTimeout(context.Background(), killAfter)
	defer cancel()
	for _, a := range f.agents {
		select {
		case <-a.exited:
		case <-timeout.Done():
			select {
			case <-a.exited:
			default:
				_ = syscall.Kill(-a.cmd.Process.Pid, syscall.SIGKILL)
				<-a.exited
			}
		}
	}
}

func (f *localFleet) close() (err error) {
	for _, a := range f.agents {
		err = errors.Join(err, durable.RemoveAll(a.dir))
	}
	if f.stop != nil {
		err = errors.Join(err, f.stop())
	}
	if f.prepared() == nil {
		err = errors.Join(err, f.store.Close())
	}
	return err
}
