package project

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"krikri/controller/compile"
)

// ask puts a vars_prompt question to the terminal.
func (p *Project) ask(prompt compile.Prompt) (answer string, asked bool, err error) {
	if p.NoPrompts {
		return "", true, nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", false, nil
	}
	for {
		answer, err := p.readAnswer(prompt.Question, prompt.Private)
		if err != nil || !prompt.Confirm {
			return answer, true, err
		}
		again, err := p.readAnswer("confirm "+prompt.Question, prompt.Private)
		if err != nil || again == answer {
			return answer, true, err
		}
		p.Console.Line("***** VALUES ENTERED DO NOT MATCH ****")
	}
}

func (p *Project) readAnswer(question string, hidden bool) (string, error) {
	fmt.Fprint(p.Console.Out, question+": ")
	if hidden {
		answer, err := term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(p.Console.Out)
		return string(answer), err
	}
	// One byte at a time, so that nothing typed ahead is taken from the next question.
	var line []byte
	b := make([]byte, 1)
	for {
		if _, err := io.ReadFull(os.Stdin, b); err != nil {
			return "", fmt.Errorf("cannot read the answer to %q: %w", question, err)
		}
		if b[0] == '\n' {
			return string(line), nil
		}
		line = append(line, b[0])
	}
}
