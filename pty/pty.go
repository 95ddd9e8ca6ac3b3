// Package pty runs a command on a real terminal and captures all that it prints.
//
// The tail of the output is never lost, and a daemon that keeps the terminal
// open after the command has ended cannot make the caller wait.
package pty

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	creack "github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// ErrUnavailable tells that the machine has no terminal to give.
var ErrUnavailable = errors.New("cannot open a terminal")

// drainLimit is far more than a terminal buffers, so only a process that
// outlives the command can reach it.
const drainLimit = 1 << 20

// Options shapes a terminal. The zero value is 24 rows of 80 columns, with echo.
type Options struct {
	Rows, Cols uint16
	NoEcho     bool
}

// Terminal is a running command's terminal. Writing to it types on its keyboard.
type Terminal struct {
	cmd    *exec.Cmd
	master *os.File
	out    io.Writer
	copied chan struct{}
}

// Start starts cmd as the leader of a new session, and so of a process group,
// and copies what it prints to out, whose errors are ignored.
//
// Each standard stream that cmd leaves nil is the terminal. If that includes
// its input, the terminal also controls the session; otherwise the command has
// no /dev/tty to ask questions on.
func Start(cmd *exec.Cmd, options Options, out io.Writer) (*Terminal, error) {
	master, slave, err := open(options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer slave.Close()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	attr := cmd.SysProcAttr
	attr.Setsid, attr.Setpgid, attr.Setctty = true, false, cmd.Stdin == nil
	if cmd.Stdin == nil {
		cmd.Stdin = slave
	}
	if cmd.Stdout == nil {
		cmd.Stdout = slave
	}
	if cmd.Stderr == nil {
		cmd.Stderr = slave
	}
	if attr.Credential != nil {
		err = slave.Chown(int(attr.Credential.Uid), -1)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		master.Close()
		return nil, err
	}
	t := &Terminal{cmd: cmd, master: master, out: out, copied: make(chan struct{})}
	go t.copy()
	return t, nil
}

// open returns a master whose reads obey deadlines.
func open(options Options) (master, slave *os.File, err error) {
	blocking, slave, err := creack.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	fd := -1
	if err = configure(slave, options); err == nil {
		fd, err = unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err == nil {
		if err = unix.SetNonblock(fd, true); err != nil {
			unix.Close(fd)
		}
	}
	if err != nil {
		slave.Close()
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), blocking.Name()), slave, nil
}

func configure(slave *os.File, options Options) error {
	size := creack.Winsize{Rows: options.Rows, Cols: options.Cols}
	if size.Rows == 0 || size.Cols == 0 {
		size.Rows, size.Cols = 24, 80
	}
	if err := creack.Setsize(slave, &size); err != nil || !options.NoEcho {
		return err
	}
	state, err := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	state.Lflag &^= unix.ECHO
	return unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, state)
}

func (t *Terminal) copy() {
	defer close(t.copied)
	buf := make([]byte, 16<<10)
	for {
		n, err := t.master.Read(buf)
		if n > 0 {
			_, _ = t.out.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

// Write types on the terminal. It fails once the command has ended.
func (t *Terminal) Write(keys []byte) (int, error) { return t.master.Write(keys) }

// Wait returns what exec.Cmd.Wait does, once all output has reached the writer.
func (t *Terminal) Wait() error {
	defer t.master.Close()
	err := t.cmd.Wait()
	_ = t.master.SetDeadline(time.Now())
	<-t.copied
	t.drain()
	return err
}

// drain takes what the terminal still buffers, without waiting for more.
func (t *Terminal) drain() {
	raw, err := t.master.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buf := make([]byte, 16<<10)
		for total := 0; total < drainLimit; {
			n, err := unix.Read(int(fd), buf)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if n <= 0 {
				return
			}
			_, _ = t.out.Write(buf[:n])
			total += n
		}
	})
}
