package sdk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"krikri/internal/py/shlex"
	"krikri/internal/system/transaction"
	"krikri/protocol/module"
)

// TerminalMode says which of a program's streams are a real terminal.
type TerminalMode int

// The modes. If the host has no terminal to give, pipes stand in, with the same line ends.
const (
	NoTerminal TerminalMode = iota
	// TerminalOutput puts standard output on a terminal and leaves errors on a
	// pipe. The program has no terminal to ask questions on.
	TerminalOutput
	// TerminalAll puts all three streams on a terminal; Stdout holds both outputs.
	TerminalAll
)

// Cmd describes a run of a program. No shell is involved.
type Cmd struct {
	// Argv is the program, which is looked for on the task's PATH, and its arguments.
	Argv  []string
	Dir   string
	Env   []string  // NAME=value, laid over the task's environment
	Stdin io.Reader // nil reads as empty
	// Secret is the content of a private file that the program finds at SecretPath. It is
	// for what must stay out of Argv, which every user of the host can read.
	Secret string
	// Stdout takes standard output in place of Output.Stdout, with no bound.
	Stdout io.Writer
	// Timeout ends the program and sets Output.TimedOut. Zero leaves it to the task.
	Timeout time.Duration
	// MustSucceed turns an exit code other than zero into Output.Failure.
	MustSucceed bool
	Terminal    TerminalMode
	NoEcho      bool // the terminal does not show what is typed
	// Converse holds a dialogue under TerminalAll. screen yields the output and
	// closes at the end. An error ends the program and is returned.
	Converse func(screen <-chan []byte, keyboard io.Writer) error
	// Credential runs the program as another user, which only root may ask for.
	Credential *syscall.Credential
	// Transaction is for a program that changes packages or accounts. It goes on even if the plugin is killed.
	Transaction bool

	// mayTransact is set for a change whose words name such a program, as a script's may.
	mayTransact bool
}

func (c Cmd) outlastsPlugin() bool { return c.Transaction || c.mayTransact }

// Command returns the plain Cmd for a program and its arguments.
func Command(argv ...string) Cmd { return Cmd{Argv: argv} }

// Output is what a program left. Each stream keeps at most OutputLimit bytes.
type Output struct {
	Argv           []string
	RC             int // the exit code, or minus the signal that ended it
	Stdout, Stderr string
	TimedOut       bool
}

// Failure returns Ansible's failure for a program that had to succeed.
func (o *Output) Failure() *Failure {
	return Failf("%s", strings.TrimRight(o.Stderr, " \t\r\n")).
		With("cmd", shlex.Join(o.Argv)).With("rc", o.RC).With("stdout", o.Stdout).With("stderr", o.Stderr)
}

// SplitWords splits a command line as a shell would, expanding nothing.
func SplitWords(line string) ([]string, error) { return shlex.Split(line) }

// JoinWords returns a shell's command line for the given words.
func JoinWords(words ...string) string { return shlex.Join(words) }

// Exec announces a change, then does what Query does.
func (t *Task) Exec(c Cmd) (*Output, error) {
	if err := t.WillChange(); err != nil {
		return nil, err
	}
	c.mayTransact = transaction.IsNamedIn(c.Argv)
	return t.Query(c)
}

// Query runs a program that changes nothing, so also in check mode. The program
// leads a process group, all of which is killed if the task ends first, though not in the middle of
// a change to packages or accounts. A daemon that it leaves behind lives on and is not waited for.
//
// An exit code is not an error. A program that cannot start is a *Failure.
func (t *Task) Query(c Cmd) (*Output, error) {
	if len(c.Argv) == 0 {
		return nil, Failf("no command given")
	}
	ctx, stop := context.WithCancelCause(t)
	defer stop(nil)
	if c.Timeout > 0 {
		timer := time.AfterFunc(c.Timeout, func() { stop(os.ErrDeadlineExceeded) })
		defer timer.Stop()
	}
	// The parent-death signal is tied to the thread that starts the program.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p := &process{spec: c, stop: stop}
	defer p.close()
	err := p.start(func() (*exec.Cmd, error) {
		cmd, err := t.prepare(ctx, c)
		if err != nil {
			return nil, err
		}
		return cmd, p.passSecret(cmd)
	})
	if err != nil {
		return nil, startFailure(c.Argv, err)
	}
	if c.outlastsPlugin() {
		defer p.standBy(t.temp.ifMade())()
	}
	if supervisor, ok := t.host.(module.Supervisor); ok {
		defer supervisor.Supervise(p.cmd.Process.Pid)()
	}
	err = p.wait()
	out := &Output{Argv: c.Argv, Stdout: p.stdout.String(), Stderr: p.stderr.String()}
	if c.Terminal != NoTerminal && !t.NoLog && out.Stdout != "" {
		t.host.Transcript([]byte(t.maskText(out.Stdout)))
	}
	if dropped := p.stdout.dropped + p.stderr.dropped; dropped > 0 {
		t.Warnf("The output of %q was cut: %d bytes from its middle are left out.", c.Argv[0], dropped)
	}
	if p.cmd.ProcessState == nil {
		return out, err
	}
	status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	out.RC = Pick(status.Signaled(), -int(status.Signal()), status.ExitStatus())
	cause := context.Cause(ctx)
	if out.TimedOut = errors.Is(cause, os.ErrDeadlineExceeded); cause != nil && !out.TimedOut {
		return out, cause
	}
	if c.MustSucceed && out.RC != 0 {
		return out, out.Failure()
	}
	return out, nil
}

// Supervise treats a process group that another program has started as Query treats its own,
// until release is called. It is killed if the task ends, or the plugin dies.
func (t *Task) Supervise(group int) (release func()) {
	stop := context.AfterFunc(t, func() {
		transaction.AwaitLast(group)
		_ = syscall.Kill(-group, syscall.SIGKILL) // it may have ended already
	})
	forget := func() {}
	if supervisor, ok := t.host.(module.Supervisor); ok {
		forget = supervisor.Supervise(group)
	}
	return func() {
		stop()
		forget()
	}
}

func (t *Task) prepare(ctx context.Context, c Cmd) (*exec.Cmd, error) {
	env := append(t.Environ(), c.Env...)
	path, err := locate(c.Argv[0], env, c.Dir)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "./program") // a path, so that nothing is looked up
	cmd.Path, cmd.Args, cmd.Env, cmd.Dir = path, c.Argv, env, c.Dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: c.Credential}
	if !c.outlastsPlugin() {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	cmd.Cancel = func() error {
		if c.Transaction {
			transaction.Await(nil, cmd.Process.Pid)
		} else {
			transaction.AwaitLast(cmd.Process.Pid)
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	return cmd, nil
}

// locate finds a program as execvp does.
func locate(name string, env []string, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/bin:/usr/bin"
	for _, entry := range slices.Backward(env) {
		if text, ok := strings.CutPrefix(entry, "PATH="); ok {
			search = text
			break
		}
	}
	problem := syscall.ENOENT
	for folder := range strings.SplitSeq(search, ":") {
		path := cmp.Or(folder, ".") + "/" + name
		actual := Pick(filepath.IsAbs(path), path, filepath.Join(dir, path))
		if isProgram(actual) {
			return path, nil
		} else if Exists(actual) {
			problem = syscall.EACCES
		}
	}
	return "", problem
}

func startFailure(argv []string, err error) error {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return err
	}
	cause := &fs.PathError{Op: "exec", Path: argv[0], Err: errno}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "chdir" {
		cause.Path = failed.Path
	}
	return Failf("Error executing command.").Because(cause).
		With("rc", int(errno)).With("stdout", "").With("stderr", "").With("cmd", shlex.Join(argv))
}
