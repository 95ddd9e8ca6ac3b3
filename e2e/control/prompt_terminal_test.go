package control

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"krikri/e2e/rig"
)

// terminalRun is an operator's command on a terminal, at which the test types.
type terminalRun struct {
	t        *testing.T
	cmd      *exec.Cmd
	terminal *os.File
	ended    chan struct{}

	mu     sync.Mutex
	screen string
	// seen is how much of the screen await has passed.
	seen int
}

// playOnTerminal starts play on the project's inventory and site.yml.
func playOnTerminal(t *testing.T, f *rig.Fleet, flags ...string) *terminalRun {
	t.Helper()
	env := append(rig.Env(f.Dir), "KRIKRI_STATE_DIR="+f.State("controller"), "FLEET="+f.Dir, "NO_COLOR=1")
	argv := append([]string{f.Programs.Controller(), "play", "-i", "inventory", "site.yml"}, flags...)
	r := &terminalRun{t: t, cmd: rig.ThisMachine(f.Project, env, argv...), ended: make(chan struct{})}
	var err error
	if r.terminal, err = pty.Start(r.cmd); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(r.ended)
		_, _ = io.Copy(r, r.terminal)
		_ = r.cmd.Wait()
	}()
	t.Cleanup(func() {
		_ = r.cmd.Process.Kill()
		<-r.ended
		r.terminal.Close()
	})
	return r
}

func (r *terminalRun) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.screen += strings.ReplaceAll(string(data), "\r", "")
	return len(data), nil
}

func (r *terminalRun) shown() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.screen
}

// await returns once text has been shown, after all that was awaited before.
func (r *terminalRun) await(text string) *terminalRun {
	r.t.Helper()
	deadline := time.After(rig.Patience / 2)
	rig.Await(r.t, fmt.Sprintf("the terminal shows %q", text), func() bool {
		over := true
		select {
		case <-r.ended:
		case <-deadline:
		default:
			over = false
		}
		at := strings.Index(r.shown()[r.seen:], text)
		if at >= 0 {
			r.seen += at + len(text)
		} else if over {
			r.t.Fatalf("want %q after byte %d of:\n%s", text, r.seen, r.shown())
		}
		return at >= 0
	})
	return r
}

func (r *terminalRun) press(keys string) *terminalRun {
	r.t.Helper()
	if _, err := io.WriteString(r.terminal, keys); err != nil {
		r.t.Fatal(err)
	}
	return r
}

// command types a line at the debugger's next prompt.
func (r *terminalRun) command(line string) *terminalRun {
	r.t.Helper()
	return r.await("(debug)> ").press(line + "\r")
}

// exits returns the whole screen, once the command has ended and has left the terminal as it was.
func (r *terminalRun) exits(code int) string {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(rig.Patience):
		r.t.Fatalf("the command does not end:\n%s", r.shown())
	}
	if got := r.cmd.ProcessState.ExitCode(); got != code {
		r.t.Fatalf("the exit code is %d, want %d:\n%s", got, code, r.shown())
	}
	const usual = unix.ECHO | unix.ICANON | unix.ISIG
	mode, err := unix.IoctlGetTermios(int(r.terminal.Fd()), unix.TCGETS)
	if err != nil || mode.Lflag&usual != usual || mode.Cc[unix.VEOL] != 0 {
		r.t.Errorf("the terminal is left as %+v: %v", mode, err)
	}
	return r.shown()
}

// onBothKindsOfHost runs a test with the hosts a and b on this machine, and again with them enrolled.
func onBothKindsOfHost(t *testing.T, archive string, test func(t *testing.T, f *rig.Fleet)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		f := rig.NewFleet(t, programs)
		f.Write("-- inventory --\na ansible_connection=local\nb ansible_connection=local\n[all:vars]\nout=" + f.Dir + "\n" + archive)
		test(t, f)
	})
	t.Run("enrolled", func(t *testing.T) {
		t.Parallel()
		test(t, watchingPair(t, archive))
	})
}

// watchingPair returns a fleet whose hosts a and b watch. Their variable out is the fleet's folder.
func watchingPair(t *testing.T, archive string) *rig.Fleet {
	f := rig.NewFleet(t, programs)
	f.Write("-- inventory --\na\nb\n[all:vars]\nout=" + f.Dir + "\n" + archive)
	f.Enrol("a", "b")
	f.Agent("a", "watch")
	f.Agent("b", "watch")
	return f
}
