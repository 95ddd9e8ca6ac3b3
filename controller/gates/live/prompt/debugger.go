package prompt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"krikri/internal/terminal/harmless"
	"krikri/internal/terminal/keyboard"
	"krikri/protocol/gate"
)

// ErrQuit is the error of a run that the operator has ended from the debugger.
var ErrQuit = errors.New("the debugger was quit")

const help = `p EXPRESSION              print task, task.args, task_vars, host, result or a part of one
task.args['NAME'] = VALUE change an argument; del task.args['NAME'] removes it
task_vars['NAME'] = VALUE change a variable, for this task only
u, update_task            render the written arguments again, with the changed variables
r, redo                   run the task again
c, continue               go on with this result
q, quit                   end the run
Expressions are Jinja's. A value is data, so a template within it is not rendered.`

// Place is the task on which the debugger opens.
type Place struct {
	Host, Task string
	Handler    bool
}

func (p Place) title() string {
	if p.Handler {
		return "HANDLER: " + p.Task
	}
	return "TASK: " + p.Task
}

// Debug takes the operator's commands until one is for the host to carry out.
func Debug(ctx context.Context, terminal Terminal, place Place, stop *gate.Debug) (*gate.Typed, error) {
	task := newTaskCopy(place, stop)
	prompt := harmless.Line(fmt.Sprintf("[%s] %s (debug)> ", place.Host, place.title()))
	output := ""
	for {
		line, err := terminal.Ask(ctx, keyboard.Question{Prompt: output + prompt, Kind: keyboard.Command})
		if errors.Is(err, io.EOF) || errors.Is(err, keyboard.ErrCtrlC) {
			return nil, ErrQuit
		}
		if err != nil {
			return nil, err
		}
		line = strings.TrimSpace(line)
		word, rest, _ := strings.Cut(line, " ")
		switch word {
		case "c", "continue":
			return &gate.Typed{Choice: gate.Continue}, nil
		case "r", "redo":
			return task.withEdits(gate.Redo), nil
		case "u", "update_task":
			return task.withEdits(gate.UpdateTask), nil
		case "q", "quit":
			return nil, ErrQuit
		case "":
			output = ""
		case "h", "help", "?":
			output = help
		case "p", "pprint":
			output, err = task.print(rest)
		default:
			output, err = task.execute(line)
		}
		if err != nil {
			output = "***" + err.Error()
		}
		if output != "" {
			output = harmless.Text(output) + "\n"
		}
	}
}
