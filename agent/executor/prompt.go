package executor

import (
	"krikri/protocol/gate"
)

// ask puts a prompt to the person at the operator's terminal, if there is one. An error
// ends the run. The task's timeout does not cut the exchange short, so no reply is lost.
func (r *run) ask(prompt *gate.Prompt) (*gate.Typed, error) {
	if r.fleet.Terminal == nil {
		return &gate.Typed{Choice: gate.NotAsked}, nil
	}
	return r.fleet.Terminal.Ask(r.now.ctx, prompt)
}

// Pause implements actions.Play.
func (p playServices) Pause(task int, pause gate.Pause) (*gate.Typed, error) {
	typed, err := p.run.ask(&gate.Prompt{Task: task, Pause: &pause})
	p.run.now.stop(err)
	return typed, err
}

// mayPrompt reports whether a task can come to a prompt that the gates do not expect of
// its module: it may open the debugger, or its action is a template that may be pause.
func (r *run) mayPrompt(eval *evaluation) bool {
	if r.fleet.Terminal == nil {
		return false
	}
	return eval.module == "" || eval.debuggerMode() != debuggerOff
}
