// Package keyboard asks questions on the operator's terminal. While it waits, Ctrl-C is an
// answer and not a signal. The terminal itself edits the line.
package keyboard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/internal/terminal/harmless"
)

// Keyboard is a terminal that this process has in the foreground.
type Keyboard struct {
	fd  int
	out io.Writer
}

// Open returns nil unless in is a terminal, and this process is not in its background.
// Prompts go to out.
func Open(in *os.File, out io.Writer) *Keyboard {
	fd := int(in.Fd())
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	if err != nil || foreground != unix.Getpgrp() {
		return nil
	}
	return &Keyboard{fd: fd, out: out}
}

// Kind is what answers a question.
type Kind uint8

// The kinds of answer.
const (
	// Line is a line that is shown as it is typed, and HiddenLine one that is not.
	Line Kind = iota
	HiddenLine
	// Command is a Line in whose place Ctrl-D gives io.EOF.
	Command
	// Key is one of Question.Keys, in either case. It is not shown.
	Key
)

// Question is a prompt, and how it is to be answered.
type Question struct {
	// Prompt is printed with its control characters spelt out.
	Prompt string
	Kind   Kind
	// Keys holds lower-case letters. With none, only Ctrl-C ends the wait.
	Keys string
	// Fresh drops what was typed before the prompt, so that a stray Enter approves nothing.
	Fresh bool
}

// ErrCtrlC is the answer of one who has pressed Ctrl-C.
var ErrCtrlC = errors.New("Ctrl-C was pressed")

var errClosed = errors.New("the terminal was closed")

const (
	ctrlC = 3
	// fullLine is the length at which Linux drops further characters of a line.
	fullLine = 4095
	// pollMilliseconds is how soon the end of a context is noticed.
	pollMilliseconds = 20
)

// Ask waits for an answer, which has no line end. It returns the context's cause if that
// ends first. The terminal is then as it was before.
func (k *Keyboard) Ask(ctx context.Context, q Question) (string, error) {
	before, err := unix.IoctlGetTermios(k.fd, unix.TCGETS)
	if err != nil {
		return "", fmt.Errorf("cannot use the terminal: %w", err)
	}
	if err := unix.IoctlSetTermios(k.fd, unix.TCSETS, modeFor(*before, q.Kind)); err != nil {
		return "", fmt.Errorf("cannot use the terminal: %w", err)
	}
	defer unix.IoctlSetTermios(k.fd, unix.TCSETS, before) //nolint:errcheck // It fails only if the terminal has gone.
	if q.Fresh {
		k.dropInput()
	}
	fmt.Fprint(k.out, harmless.Output(q.Prompt))
	if q.Kind == Key {
		return k.readKey(ctx, q.Keys)
	}
	for {
		line, err := k.readLine(ctx, q.Kind)
		if ctx.Err() != nil {
			// Half an answer, which may be a password, must not reach the shell.
			k.dropInput()
		}
		if err != nil || len(line) < fullLine {
			return line, err
		}
		fmt.Fprintf(k.out, "The terminal takes at most %d bytes in a line. Type a shorter one.\n", fullLine-1)
	}
}

func (k *Keyboard) dropInput() { _ = unix.IoctlSetInt(k.fd, unix.TCFLSH, unix.TCIFLUSH) }

func modeFor(mode unix.Termios, kind Kind) *unix.Termios {
	mode.Lflag &^= unix.ISIG
	mode.Iflag |= unix.ICRNL
	switch kind {
	case Key:
		mode.Lflag &^= unix.ICANON | unix.ECHO
		mode.Cc[unix.VMIN] = 1
		mode.Cc[unix.VTIME] = 0
		return &mode
	case HiddenLine:
		mode.Lflag &^= unix.ECHO | unix.ECHONL
	case Line, Command:
		mode.Lflag |= unix.ECHO
	}
	mode.Lflag |= unix.ICANON
	mode.Cc[unix.VEOL] = ctrlC
	return &mode
}

func (k *Keyboard) readKey(ctx context.Context, keys string) (string, error) {
	for {
		typed, err := k.read(ctx, 1)
		key := strings.ToLower(typed)
		switch {
		case err != nil:
			return "", err
		case key == string(rune(ctrlC)):
			return "", ErrCtrlC
		case key != "" && strings.Contains(keys, key):
			return key, nil
		}
	}
}

func (k *Keyboard) readLine(ctx context.Context, kind Kind) (string, error) {
	var line strings.Builder
	for {
		// Ctrl-D hands over the part of the line that has been typed so far.
		part, err := k.read(ctx, fullLine+1)
		line.WriteString(part)
		switch {
		case err != nil:
			return "", err
		case strings.HasSuffix(part, "\n"):
			return strings.TrimSuffix(line.String(), "\n"), nil
		case strings.HasSuffix(part, string(rune(ctrlC))):
			if kind != HiddenLine {
				fmt.Fprintln(k.out)
			}
			return "", ErrCtrlC
		case line.Len() == 0 && kind == Command:
			fmt.Fprintln(k.out)
			return "", io.EOF
		}
	}
}

// read waits for input, and returns up to limit bytes of it.
func (k *Keyboard) read(ctx context.Context, limit int) (string, error) {
	for ctx.Err() == nil {
		state := []unix.PollFd{{Fd: int32(k.fd), Events: unix.POLLIN}}
		ready, err := unix.Poll(state, pollMilliseconds)
		switch {
		case errors.Is(err, unix.EINTR) || (err == nil && ready == 0):
			continue
		case err != nil || state[0].Revents != unix.POLLIN:
			return "", errClosed
		}
		buffer := make([]byte, limit)
		n, err := unix.Read(k.fd, buffer)
		if err != nil {
			return "", fmt.Errorf("cannot read from the terminal: %w", err)
		}
		return string(buffer[:n]), nil
	}
	return "", context.Cause(ctx)
}
