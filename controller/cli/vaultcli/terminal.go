package vaultcli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"krikri/controller/project/vault"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/keyboard"
)

// catchSignals returns a context that ends on a signal. Until stop is called, not even a
// second signal ends the process, so that it always cleans up.
func catchSignals(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-signals:
			cancel(command.ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel(nil)
	}
}

// interruptible runs a call that may block on input, and abandons it if the context ends.
func interruptible[T any](ctx context.Context, call func() (T, error)) (none T, _ error) {
	var result T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = call()
	}()
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
	}
	// A prompt notices the end by itself, and needs a moment to put the terminal back.
	select {
	case <-done:
	case <-time.After(200 * time.Millisecond):
	}
	return none, context.Cause(ctx)
}

var errNoTerminal = errors.New("there is no terminal")

// askKeyboard puts a question to the terminal, whatever standard input and output are.
func askKeyboard(ctx context.Context, question string, kind keyboard.Kind) ([]byte, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, errNoTerminal
	}
	defer tty.Close()
	keys := keyboard.Open(tty, tty)
	if keys == nil {
		return nil, errNoTerminal
	}
	answer, err := keys.Ask(ctx, keyboard.Question{Prompt: question, Kind: kind})
	if kind == keyboard.HiddenLine {
		fmt.Fprintln(tty)
	}
	if errors.Is(err, keyboard.ErrCtrlC) {
		err = command.ErrInterrupted
	}
	return []byte(answer), err
}

func askPassword(ctx context.Context, question string) ([]byte, error) {
	password, err := askKeyboard(ctx, question, keyboard.HiddenLine)
	if errors.Is(err, errNoTerminal) {
		return vault.AskTerminal(question)
	}
	return password, err
}

// askLine reads an answer from standard input, where the end of input is an empty one.
func askLine(ctx context.Context, question string, kind keyboard.Kind) ([]byte, error) {
	if isTerminal(os.Stdin) {
		answer, err := askKeyboard(ctx, question, kind)
		if !errors.Is(err, errNoTerminal) {
			return answer, err
		}
	}
	fmt.Fprintln(os.Stderr, question)
	answer, err := interruptible(ctx, func() ([]byte, error) { return vault.ReadLine(os.Stdin) })
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return bytes.TrimSuffix(answer, []byte("\r")), err
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// tellOperator prints a line that Ansible leaves out when the output goes to a program.
func tellOperator(line string) {
	if isTerminal(os.Stdout) {
		fmt.Fprintln(os.Stderr, line)
	}
}
