package sdk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"krikri/pty"
)

// OutputLimit is how much of one output stream is kept: its start and its end.
const OutputLimit = 64 << 20

// linger is how long output may still come from processes that a program left behind.
const linger = time.Second

// process connects a running program's streams.
type process struct {
	spec           Cmd
	stop           context.CancelCauseFunc
	cmd            *exec.Cmd
	terminal       *pty.Terminal
	stdout, stderr bounded
	screen         chan []byte
	talk           sync.WaitGroup
	// Our ends of the pipes, and the program's.
	outputs, inputs, theirs []*os.File
	copiers                 sync.WaitGroup
}

func (p *process) start(prepare func() (*exec.Cmd, error)) (err error) {
	if p.cmd, err = prepare(); err != nil {
		return err
	}
	var out io.Writer = &p.stdout
	if p.spec.Stdout != nil {
		out = p.spec.Stdout
	}
	if p.spec.Terminal != NoTerminal {
		if err = p.startOnTerminal(out); !errors.Is(err, pty.ErrUnavailable) || p.spec.Converse != nil {
			return err
		}
		out = crlfWriter{out}
	}
	if p.cmd.Stdout, err = p.pipeTo(out); err != nil {
		return err
	}
	if p.spec.Terminal == TerminalAll {
		p.cmd.Stderr = p.cmd.Stdout
	}
	if err := p.connectRest(); err != nil {
		return err
	}
	return p.cmd.Start()
}

// connectRest gives the program whichever of its input and error streams it lacks.
func (p *process) connectRest() (err error) {
	if p.cmd.Stderr == nil {
		if p.cmd.Stderr, err = p.pipeTo(&p.stderr); err != nil {
			return err
		}
	}
	if p.cmd.Stdin != nil {
		return nil
	}
	if p.spec.Stdin == nil {
		null, err := os.Open(os.DevNull)
		if err == nil {
			p.cmd.Stdin, p.theirs = null, append(p.theirs, null)
		}
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	p.cmd.Stdin, p.theirs, p.inputs = r, append(p.theirs, r), append(p.inputs, w)
	p.copiers.Go(func() {
		defer w.Close()
		_, _ = io.Copy(w, p.spec.Stdin) // a program need not read all of its input
	})
	return nil
}

func (p *process) startOnTerminal(out io.Writer) (err error) {
	if p.spec.Terminal == TerminalOutput {
		if err := p.connectRest(); err != nil {
			return err
		}
	}
	if p.spec.Converse != nil {
		p.screen = make(chan []byte, 16)
		out = io.MultiWriter(out, channelWriter(p.screen))
	}
	if p.terminal, err = pty.Start(p.cmd, pty.Options{NoEcho: p.spec.NoEcho}, out); err != nil || p.screen == nil {
		return err
	}
	p.talk.Go(func() {
		if err := p.spec.Converse(p.screen, p.terminal); err != nil {
			p.stop(err)
		}
		for range p.screen { // the program must not block on output that nobody reads
		}
	})
	return nil
}

func (p *process) pipeTo(out io.Writer) (io.Writer, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.outputs, p.theirs = append(p.outputs, r), append(p.theirs, w)
	p.copiers.Go(func() {
		buf := make([]byte, 16<<10)
		_, err := io.CopyBuffer(struct{ io.Writer }{out}, struct{ io.Reader }{r}, buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = drain(out, r)
		}
		if err != nil && !errors.Is(err, os.ErrClosed) {
			p.stop(err)
		}
	})
	return w, nil
}

// drain copies what a pipe holds at this moment.
func drain(out io.Writer, pipe *os.File) error {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	held := 0
	_ = raw.Control(func(fd uintptr) { held, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	_ = pipe.SetReadDeadline(time.Time{})
	_, err = io.CopyN(out, pipe, int64(held))
	return err
}

func (p *process) wait() (err error) {
	closeAll(p.theirs)
	if p.terminal == nil {
		err = p.cmd.Wait()
	} else if err = p.terminal.Wait(); p.screen != nil {
		close(p.screen)
		p.talk.Wait()
	}
	closeAll(p.inputs)
	for _, pipe := range p.outputs {
		_ = pipe.SetReadDeadline(time.Now().Add(linger))
	}
	p.copiers.Wait()
	return err
}

func (p *process) close() {
	closeAll(p.theirs)
	closeAll(p.inputs)
	closeAll(p.outputs)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

type channelWriter chan<- []byte

func (w channelWriter) Write(data []byte) (int, error) {
	w <- bytes.Clone(data)
	return len(data), nil
}

// crlfWriter ends lines as a terminal does.
type crlfWriter struct{ io.Writer }

func (w crlfWriter) Write(data []byte) (int, error) {
	_, err := w.Writer.Write(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")))
	return len(data), err
}

// bounded keeps the first and the last half of OutputLimit.
type bounded struct {
	head    strings.Builder
	tail    [][]byte
	inTail  int
	dropped int64
}

func (b *bounded) Write(data []byte) (int, error) {
	n := min(len(data), OutputLimit/2-b.head.Len())
	b.head.Write(data[:n])
	if n < len(data) {
		b.tail, b.inTail = append(b.tail, bytes.Clone(data[n:])), b.inTail+len(data)-n
	}
	for b.inTail > OutputLimit/2 {
		size := len(b.tail[0])
		b.tail[0] = nil
		b.tail, b.inTail, b.dropped = b.tail[1:], b.inTail-size, b.dropped+int64(size)
	}
	return len(data), nil
}

// String ends the collecting.
func (b *bounded) String() string {
	if b.dropped > 0 {
		fmt.Fprintf(&b.head, "\n[... %d bytes of output left out ...]\n", b.dropped)
	}
	for _, chunk := range b.tail {
		b.head.Write(chunk)
	}
	return b.head.String()
}
