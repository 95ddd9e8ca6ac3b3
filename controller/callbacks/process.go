package callbacks

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"krikri/controller/project"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
)

//go:embed plugins.py
var pluginsSource string

// process is the Python that runs all callbacks which are not native. It reads one message a
// line from descriptor 3, answers each on descriptor 4, and prints to the operator's own streams.
type process struct {
	// ctx is the whole run's.
	ctx      context.Context
	timeout  time.Duration
	warn     func(*diag.Error)
	messages messages
	// printsRun is set if one of its callbacks is the stdout callback.
	printsRun bool

	cmd      *exec.Cmd
	to, from *os.File
	answers  *bufio.Reader
	// ended is closed once Python has ended, and isOver is set once it is sent nothing more.
	ended  chan struct{}
	isOver bool
}

// An answer says that a message has been dealt with. Only that to the first message holds anything.
type answer struct {
	// Error says why no callback can be loaded.
	Error string `json:"error"`
	// Loaded counts the callbacks that are to be called.
	Loaded int `json:"loaded"`
}

// leastForLoading is how long Python may take to load, however short the time for a call is.
const leastForLoading = time.Minute

// startPython loads the chosen callbacks that are not native. It returns nil if none of them turns out to be enabled.
func startPython(ctx context.Context, p *project.Project, chosen choice, options Options) (*process, error) {
	site := python.FindSite()
	if site == "" {
		return nil, errors.New("a callback in Python needs ansible-core on this machine (pip install 'ansible-core==2.19.*'), with ansible-playbook on PATH")
	}
	printsRun := chosen.nativeName(chosen.stdout) == ""
	plugins := &process{
		ctx:       ctx,
		timeout:   options.Timeout,
		warn:      p.Console.Warn,
		messages:  messages{project: p, hasVariables: options.Mode != Wait, printsRun: printsRun},
		printsRun: printsRun,
		cmd:       pythonCommand(p, site),
	}
	if err := plugins.start(); err != nil {
		return nil, err
	}
	loaded, err := plugins.exchange(plugins.messages.setup(chosen), max(options.Timeout, leastForLoading))
	if err != nil {
		return nil, err
	}
	if loaded.Loaded > 0 {
		return plugins, nil
	}
	plugins.close()
	if loaded.Error != "" {
		return nil, errors.New(loaded.Error)
	}
	return nil, nil
}

func pythonCommand(p *project.Project, site string) *exec.Cmd {
	// It writes no bytecode into the project, and imports nothing from its working folder.
	source := "import sys; sys.path[:] = filter(None, sys.path)\n" + pluginsSource
	cmd := exec.Command(interpreterOf(site), "-B", "-c", source, site)
	// Krikri keeps the log, in which it masks secrets, and the fact cache.
	cmd.Env = append(os.Environ(), "ANSIBLE_LOG_PATH="+os.DevNull, "ANSIBLE_CACHE_PLUGIN=memory")
	if p.Config.File != "" {
		cmd.Env = append(cmd.Env, "ANSIBLE_CONFIG="+p.Config.File)
	}
	cmd.Stdout = p.Console.Out
	cmd.Stderr = p.Console.Err
	// In a session of its own it outlasts an interrupt, and hears of the recap that follows.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	return cmd
}

// interpreterOf returns the Python that a folder such as PREFIX/lib/python3.13/site-packages belongs to.
func interpreterOf(site string) string {
	versioned := filepath.Dir(site)
	name := filepath.Base(versioned)
	prefix := filepath.Dir(filepath.Dir(versioned))
	for _, candidate := range []string{filepath.Join(prefix, "bin", name), name} {
		if program, err := exec.LookPath(candidate); err == nil {
			return program
		}
	}
	return "python3"
}

// start starts Python from a thread that lasts as long as it does. The kernel kills Python when
// that thread ends, so it does not outlive a killed controller however busy it is.
func (p *process) start() error {
	theirIn, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirIn.Close()
	from, theirOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, to.Close())
	}
	defer theirOut.Close()
	p.cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	p.to = to
	p.from = from
	p.answers = bufio.NewReader(from)
	p.ended = make(chan struct{})
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.ended)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the state that it leaves tells how Python has ended
		}
	}()
	if err := <-started; err != nil {
		return errors.Join(err, to.Close(), from.Close())
	}
	return nil
}

func (p *process) handle(c *call) {
	if p.isOver {
		return
	}
	if _, err := p.exchange(p.messages.of(c), p.timeout); err != nil {
		p.warn(diag.Errorf(diag.Pos{}, "The run goes on without the callback plugins in Python, after their call of %s: %v.", c.method, err))
	}
}

// exchange sends a message and waits for its answer. After an error the process is over.
func (p *process) exchange(message *value.Dict, timeout time.Duration) (got answer, err error) {
	ctx, cancel := p.limit(timeout)
	defer cancel()
	keepWaiting := context.AfterFunc(ctx, func() {
		_ = p.to.SetDeadline(time.Now())
		_ = p.from.SetDeadline(time.Now())
	})
	// A Python that has ended may have left an answer that says why, so it is read in any case.
	_, _ = io.WriteString(p.to, format(value.JSONStyle{ASCII: true}, message)+"\n")
	line, err := p.answers.ReadBytes('\n')
	if !keepWaiting() {
		p.kill()
		return got, context.Cause(ctx)
	}
	if err != nil {
		p.close()
		return got, fmt.Errorf("Python has ended (%s)", p.cmd.ProcessState)
	}
	if err := json.Unmarshal(line, &got); err != nil {
		p.kill()
		return got, fmt.Errorf("cannot understand Python's answer: %w", err)
	}
	return got, nil
}

// limit returns a context that ends when Python has been waited for long enough.
func (p *process) limit(timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(p.ctx, timeout, fmt.Errorf("Python has not answered in %s, which --callback-timeout can extend", timeout))
}

// close lets Python end by itself, so that a plugin's threads and exit handlers can finish.
func (p *process) close() {
	if p.isOver {
		return
	}
	p.to.Close()
	ctx, cancel := p.limit(p.timeout)
	defer cancel()
	select {
	case <-p.ended:
		p.isOver = true
		p.from.Close()
	case <-ctx.Done():
		p.kill()
		p.warn(diag.Errorf(diag.Pos{}, "The callback plugins in Python were stopped before they had ended: %v.", context.Cause(ctx)))
	}
}

// kill ends Python and whatever it has started.
func (p *process) kill() {
	p.isOver = true
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	<-p.ended
	p.to.Close()
	p.from.Close()
}
