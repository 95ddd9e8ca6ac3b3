package commands

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"krikri/internal/py/pyre"
	"krikri/internal/value"
	"krikri/modules/sdk"
)

type expectParams struct {
	Command   string    `arg:"command,required" doc:"The command line, which no shell reads."`
	Chdir     string    `arg:"chdir,path" doc:"The folder to run in."`
	Creates   string    `arg:"creates,path" doc:"Do not run if this path exists."`
	Removes   string    `arg:"removes,path" doc:"Run only if this path exists."`
	Responses *sdk.Dict `arg:"responses,required" doc:"Regular expressions for prompts, each with its answer, or a list of answers to give in turn."`
	Timeout   sdk.Value `arg:"timeout" default:"30" doc:"Seconds to wait for the next prompt or the end; null waits without limit."`
	Echo      bool      `arg:"echo" default:"false" doc:"Let the terminal show the answers."`
}

func expectModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.expect", Doc: "Runs a program and answers its prompts.", Terminal: true}, expect)
}

const (
	// typingPause lets a program finish setting up its terminal, which may discard input.
	typingPause = 50 * time.Millisecond
	// promptWindow is how far back in the output a prompt may start.
	promptWindow = 64 << 10
)

var errNoPrompt = errors.New("command exceeded timeout")

type prompt struct {
	pattern *pyre.Regexp
	answers []sdk.Value
	inTurn  bool
}

type dialogue struct {
	prompts  []*prompt
	patience time.Duration // negative for none
	unread   string
}

func expect(t *sdk.Task, p *expectParams) (*sdk.Result, error) {
	d, err := newDialogue(p)
	if err != nil {
		return nil, err
	}
	argv, err := sdk.SplitWords(p.Command)
	if err != nil {
		return nil, err
	} else if len(argv) == 0 {
		return nil, sdk.Failf("no command given").With("rc", 256)
	}
	if p.Chdir != "" {
		if err := os.Chdir(p.Chdir); err != nil {
			return nil, err
		}
	}
	r := sdk.Changed(false).Set("cmd", p.Command)
	if p.Creates != "" && sdk.Exists(p.Creates) {
		return r.Set("stdout", "skipped, since "+p.Creates+" exists").Set("rc", 0), nil
	}
	if p.Removes != "" && !sdk.Exists(p.Removes) {
		return r.Set("stdout", "skipped, since "+p.Removes+" does not exist").Set("rc", 0), nil
	}
	start := time.Now()
	out, err := t.Exec(sdk.Cmd{Argv: argv, Terminal: sdk.TerminalAll, NoEcho: !p.Echo, Converse: d.converse})
	if _, failed := errors.AsType[*sdk.Failure](err); failed && out == nil {
		return nil, sdk.Failf("The command was not found or was not executable: %s.", argv[0])
	} else if err != nil && !errors.Is(err, errNoPrompt) {
		return nil, err
	}
	r.Changed = true
	if setTimes(r.Set("stdout", strings.TrimRight(out.Stdout, "\r\n")).Set("rc", nil), start); err != nil {
		return nil, r.Failf("%v", err)
	}
	return exitResult(r, out.RC)
}

func newDialogue(p *expectParams) (*dialogue, error) {
	d := &dialogue{patience: -1}
	if p.Timeout != nil {
		seconds, err := sdk.Convert(p.Timeout, sdk.TypeInt)
		if err != nil {
			return nil, sdk.Failf("argument 'timeout' is of type <class '%s'> and we were unable to convert to int: %v", p.Timeout.Type(), err)
		}
		n, _ := seconds.(sdk.Int)
		d.patience = time.Duration(n) * time.Second
	}
	for pattern, answer := range p.Responses.Named() {
		re, err := pyre.Compile(pattern, pyre.DotAll)
		if err != nil {
			return nil, err
		}
		next := &prompt{pattern: re, answers: []sdk.Value{answer}}
		if list, ok := answer.(*sdk.List); ok {
			next.answers, next.inTurn = list.Items(), true
		}
		d.prompts = append(d.prompts, next)
	}
	return d, nil
}

func (d *dialogue) deadline() <-chan time.Time {
	if d.patience < 0 {
		return nil
	}
	return time.After(d.patience)
}

func (d *dialogue) converse(screen <-chan []byte, keyboard io.Writer) error {
	for deadline := d.deadline(); ; {
		select {
		case <-deadline:
			return errNoPrompt
		case chunk, open := <-screen:
			if !open {
				return nil
			}
			d.unread = d.unread[max(0, len(d.unread)-promptWindow):] + string(chunk)
		}
		for d.unread != "" {
			answer, err := d.nextAnswer()
			if err != nil {
				return err
			} else if answer == "" {
				break
			}
			time.Sleep(typingPause)
			_, _ = io.WriteString(keyboard, answer) // the program may have ended
			deadline = d.deadline()
		}
	}
}

// nextAnswer consumes the output up to its earliest prompt. It returns "" if there is none.
func (d *dialogue) nextAnswer() (string, error) {
	var first *prompt
	start, end := 0, 0
	for _, candidate := range d.prompts {
		match, err := candidate.pattern.Search(d.unread)
		if err != nil {
			return "", err
		}
		if match != nil && (first == nil || match.Start < start) {
			first, start = candidate, match.Start
			_, end = match.ByteSpan(0)
		}
	}
	if first == nil {
		return "", nil
	}
	if len(first.answers) == 0 {
		return "", sdk.Failf("No remaining responses for '%s', output was '%s'", first.pattern.Pattern, sdk.Repr(value.Bytes(d.unread[:end])))
	}
	answer := strings.TrimRight(sdk.Text(first.answers[0]), "\n") + "\n"
	if d.unread = d.unread[max(end, 1):]; first.inTurn {
		first.answers = first.answers[1:]
	}
	return answer, nil
}
