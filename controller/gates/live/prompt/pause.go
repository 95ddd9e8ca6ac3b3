// Package prompt leads the operator through a host's prompt: a pause, or the task debugger.
//
// All that a host has sent is data here. The debugger works on a copy of the task's
// arguments, variables and result, and what is typed is evaluated in this process. A host
// gets only values, and the places to put them.
package prompt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"krikri/internal/terminal/harmless"
	"krikri/internal/terminal/keyboard"
	"krikri/protocol/gate"
)

// Terminal asks the operator. A *keyboard.Keyboard is one.
type Terminal interface {
	Ask(ctx context.Context, q keyboard.Question) (string, error)
}

var (
	errElapsed  = errors.New("the pause is over")
	errTimedOut = errors.New("the task has timed out")
)

// Pause waits as the pause task of a name asks.
func Pause(ctx context.Context, terminal Terminal, task string, pause gate.Pause) (*gate.Typed, error) {
	if pause.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, pause.Timeout, errTimedOut)
		defer cancel()
	}
	line, err := wait(ctx, terminal, task, pause)
	choice := gate.Continue
	if errors.Is(err, keyboard.ErrCtrlC) {
		choice, err = continueOrAbort(ctx, terminal)
	}
	switch {
	case errors.Is(err, errTimedOut):
		return &gate.Typed{Choice: gate.AbortTask}, nil
	case err != nil && !errors.Is(err, errElapsed):
		return nil, err
	}
	return &gate.Typed{Choice: choice, Line: line}, nil
}

func wait(ctx context.Context, terminal Terminal, task string, pause gate.Pause) (string, error) {
	question := keyboard.Question{Prompt: heading(task, pause), Fresh: true}
	switch {
	case pause.Seconds > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(pause.Seconds)*time.Second, errElapsed)
		defer cancel()
		question.Kind = keyboard.Key
	case pause.Hidden:
		question.Kind = keyboard.HiddenLine
	}
	return terminal.Ask(ctx, question)
}

// heading returns what is printed when a pause begins.
func heading(task string, pause gate.Pause) string {
	hidden := ""
	if pause.Hidden {
		hidden = " (output is hidden)"
	}
	text := ""
	asked := pause.Text
	if pause.Seconds > 0 {
		text = fmt.Sprintf("Pausing for %d seconds%s\n(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)\n", pause.Seconds, hidden)
	} else if asked == "" {
		asked = "Press enter to continue, Ctrl+C to interrupt"
	}
	if asked != "" {
		text += fmt.Sprintf("[%s]\n%s%s:\n", harmless.Line(task), harmless.Text(asked), hidden)
	}
	return text
}

// continueOrAbort follows a Ctrl-C. A second one aborts.
func continueOrAbort(ctx context.Context, terminal Terminal) (gate.Choice, error) {
	key, err := terminal.Ask(ctx, keyboard.Question{Prompt: "Press 'C' to continue the play or 'A' to abort \n", Kind: keyboard.Key, Keys: "ca"})
	switch {
	case key == "c":
		return gate.Continue, nil
	case errors.Is(err, keyboard.ErrCtrlC):
		return gate.AbortTask, nil
	}
	return gate.AbortTask, err
}
