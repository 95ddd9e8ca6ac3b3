package helper

import (
	"bufio"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"krikri/internal/diag"
	"krikri/internal/system/scratch"
	"krikri/internal/value"
)

//go:embed krikri_helper/*.py
var sources embed.FS

// bootstrap starts the package in the folder that is its argument. It imports nothing from the working folder.
const bootstrap = `import sys
sys.path[:] = [sys.argv.pop(), *filter(None, sys.path)]
from krikri_helper.serving import main
main()`

// answerer replies to what a plugin asks while it runs.
type answerer func(verb string, operands []value.Value) (value.Value, error)

// process is one running Python.
type process struct {
	cmd      *exec.Cmd
	to, from *os.File
	lines    *bufio.Reader
	printed  tail
	ended    bool
	stopped  chan struct{}
	// folder holds its code and Ansible's temporary files.
	folder *scratch.Folder
	paths  value.Value // what it was last told of them
	// whileWaiting is Helper.WhileWaiting, or nil.
	whileWaiting func() (done func())
}

func start(interpreter string, env []string) (*process, error) {
	folder, err := scratch.New()
	if err != nil {
		return nil, err
	}
	p, err := startIn(folder, interpreter, env)
	if err != nil {
		return nil, errors.Join(err, folder.Remove())
	}
	return p, nil
}

func startIn(folder *scratch.Folder, interpreter string, env []string) (*process, error) {
	if err := os.CopyFS(folder.Path, sources); err != nil {
		return nil, err
	}
	theirIn, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	from, theirOut, err := os.Pipe()
	if err != nil {
		to.Close()
		return nil, err
	}
	defer theirOut.Close()
	p := &process{to: to, from: from, lines: bufio.NewReader(from), folder: folder}
	// It writes no bytecode into the release.
	p.cmd = exec.Command(interpreter, "-B", "-c", bootstrap, folder.Path)
	p.cmd.Env = append(slices.Clip(env), "ANSIBLE_LOCAL_TEMP="+folder.Path)
	p.cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	p.cmd.Stderr = &p.printed
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	p.cmd.WaitDelay = time.Second
	if err := p.launch(); err != nil {
		return nil, errors.Join(err, to.Close(), from.Close())
	}
	return p, nil
}

// launch starts Python from a thread that lasts until it is stopped. The kernel kills Python when
// that thread ends, so it does not outlive a killed program however busy it is.
func (p *process) launch() error {
	p.stopped = make(chan struct{})
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			<-p.stopped
		}
	}()
	return <-started
}

// stop ends the process and whatever it started.
func (p *process) stop() {
	if !p.ended {
		p.ended = true
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		_ = p.cmd.Wait()
		close(p.stopped)
		p.to.Close()
		p.from.Close()
		_ = p.folder.Remove() // a later sweep takes what stays
	}
}

// call sends a request and returns its result. answer may call again.
func (p *process) call(ctx context.Context, answer answerer, verb string, operands ...value.Value) (value.Value, error) {
	defer context.AfterFunc(ctx, func() {
		_ = p.from.SetDeadline(time.Now())
		_ = p.to.SetDeadline(time.Now())
	})()
	text, err := encode(verb, operands...)
	if err != nil {
		return nil, err
	}
	var withheld error
	for {
		message, err := p.exchange(text)
		if err != nil || ctx.Err() != nil {
			p.stop()
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return nil, fmt.Errorf("cannot finish it: Python ended (%s)%s", p.cmd.ProcessState, p.printed.lastLine())
		}
		switch verb := value.Text(message[0]); verb {
		case "done":
			return message[1], nil
		case "failed":
			// An error that has passed through Python has lost its kind and its help.
			if withheld != nil && strings.Contains(value.Text(message[1]), withheld.Error()) {
				return nil, withheld
			}
			return nil, errors.New(value.Text(message[1]))
		default:
			reply, err := answer(verb, message[1:])
			if diag.Is(err, diag.Withheld) {
				withheld = err
			}
			if err == nil {
				text, err = encode("done", reply)
			}
			if err != nil {
				text, _ = encode("failed", value.NewList(value.Str(err.Error()), value.Bool(diag.Is(err, diag.Undefined))))
			}
		}
	}
}

func encode(verb string, operands ...value.Value) (string, error) {
	return value.JSONStyle{ASCII: true}.Format(pack(value.NewList(append([]value.Value{value.Str(verb)}, operands...)...)))
}

// maxOperands is the most that any of Python's messages has.
const maxOperands = 6

// exchange returns the next message, padded so that any verb has its operands.
func (p *process) exchange(text string) ([]value.Value, error) {
	if p.whileWaiting != nil {
		defer p.whileWaiting()()
	}
	if _, err := io.WriteString(p.to, text+"\n"); err != nil {
		return nil, err
	}
	line, err := p.lines.ReadString('\n')
	if err != nil {
		return nil, err
	}
	message, err := value.ParseJSON(line)
	return append(each(items(message), unpack), slices.Repeat([]value.Value{value.None}, maxOperands)...), err
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(data []byte) (int, error) {
	const limit = 500
	t.text = append(t.text, data...)
	t.text = t.text[max(len(t.text)-limit, 0):]
	return len(data), nil
}

// lastLine returns the last line as the continuation of a message, or "".
func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(t.text))
	if text == "" {
		return ""
	}
	return ": " + text[strings.LastIndexByte(text, '\n')+1:]
}
