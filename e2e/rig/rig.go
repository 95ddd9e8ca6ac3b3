// Package rig runs the real programs for end-to-end tests, on loopback.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every command and every wait.
const Patience = 2 * time.Minute

// Programs is a folder that holds both programs.
type Programs string

// Main builds the programs, stores where in *into, and runs a package's tests,
// and then each of after.
func Main(m *testing.M, into *Programs, after ...func()) {
	dir, err := os.MkdirTemp("", "krikri-programs-")
	if err == nil {
		err = build(dir)
	}
	code := 1
	*into = Programs(dir)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	for _, fn := range after {
		fn()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func build(dir string) error {
	cmd := exec.Command("go", "build", "-o", dir+"/", "krikri/agent/cmd/krikri-agent", "krikri/controller/cmd/krikri-controller")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if os.Getenv("KRIKRI_TEST_RACE") != "" {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1", "GOFLAGS=-race")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the programs: %w\n%s", err, output)
	}
	return os.Chmod(dir, 0o755)
}

// Controller returns the path of krikri-controller.
func (p Programs) Controller() string { return filepath.Join(string(p), "krikri-controller") }

// Agent returns the path of krikri-agent.
func (p Programs) Agent() string { return filepath.Join(string(p), "krikri-agent") }

// Env returns a clean environment for a user whose home is given.
func Env(home string) []string {
	return []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", "TZ=UTC",
		"USER=root", "LOGNAME=root", "HOME=" + home, "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3"}
}

// Machine makes a command that runs in the folder dir, with no environment but env.
type Machine func(dir string, env []string, argv ...string) *exec.Cmd

// ThisMachine is the Machine on which the tests run.
func ThisMachine(dir string, env []string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	return cmd
}

// Result is what a command left.
type Result struct {
	Code           int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n-- stdout --\n%s-- stderr --\n%s", r.Code, r.Stdout, r.Stderr)
}

// Process is a command that has been started. It is killed when the test ends.
type Process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr buffer
	ended          chan struct{}
	err            error
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Start starts a command and captures its output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatalf("cannot start %s: %v", cmd, err)
	}
	go func() {
		p.err = cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Kill ends the process at once.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.ended
}

// Ended is closed once the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Output returns both streams so far.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// AwaitOutput returns once the process has printed text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Await(p.t, fmt.Sprintf("%s prints %q", p.Cmd, text), func() bool {
		select {
		case <-p.ended:
			p.Expect(p.ProcessState.ExitCode(), text)
		default:
		}
		return strings.Contains(p.Output(), text)
	})
}

// Wait returns the result. It fails the test if that takes longer than Patience.
func (p *Process) Wait() Result {
	p.t.Helper()
	timer := time.AfterFunc(Patience, func() { _ = p.Process.Kill() })
	<-p.ended
	err := p.err
	r := Result{p.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
	var exit *exec.ExitError
	if !timer.Stop() || (err != nil && !errors.As(err, &exit) && !errors.Is(err, exec.ErrWaitDelay)) {
		p.t.Fatalf("%s did not end well: %v\n%s", p.Cmd, err, r)
	}
	return r
}

// Expect is Wait for a command that must exit with a code, and print each of texts.
func (p *Process) Expect(code int, texts ...string) Result {
	p.t.Helper()
	r := p.Wait()
	if r.Code != code {
		p.t.Fatalf("%s: want exit code %d, got %s", p.Cmd, code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			p.t.Fatalf("%s: want %q in %s", p.Cmd, text, r)
		}
	}
	return r
}

// Await returns once a condition holds. It fails the test after Patience.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for tick := time.Tick(5 * time.Millisecond); !holds(); <-tick {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// WriteFiles writes files under dir. One that starts with "#!" is executable.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
			t.Fatal(err)
		}
	}
}

// TempDir returns a short path that any user can enter, and removes it, with any
// read-only folders in it, when the test ends.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "krikri-")
	if err != nil || os.Chmod(dir, 0o755) != nil {
		t.Fatalf("cannot make a folder: %v", err)
	}
	t.Cleanup(func() {
		if os.RemoveAll(dir) != nil {
			_ = exec.Command("chmod", "-R", "u+rwx", dir).Run()
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}
