package live

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"krikri/controller/gates"
	"krikri/controller/gates/live/prompt"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// mayPrompt reports whether an enrolled host is in a task that can ask what it asks.
func (r *run) mayPrompt(h *host, at gate.Position, question *gate.Prompt) bool {
	member := h.member
	isThere := member.Phase == gates.Running && member.Task.Task == question.Task && member.At.Compare(at) == 0
	task := r.play.Task(question.Task)
	if r.Terminal == nil || !isThere || task == nil {
		return false
	}
	if question.Debug != nil {
		return r.play.DebuggedTasks()[task.ID]
	}
	if question.Pause == nil {
		return false
	}
	// An action that is a template can turn out to be pause.
	if task.Kind == play.Module && task.Module == "" {
		return true
	}
	if task.Module != catalog.Builtin+"pause" {
		return false
	}
	return fitsWritten(question.Pause, task.Args) || r.play.DebuggedTasks()[task.ID]
}

// fitsWritten reports whether a pause has the prompt and the kind that its task writes literally.
func fitsWritten(pause *gate.Pause, args *value.Dict) bool {
	literal := func(name string) (value.Value, bool) {
		written, _ := args.Get(name)
		written, _ = value.Reveal(written)
		return written, !value.IsNone(written) && !value.HasTemplate(written)
	}
	if text, known := literal("prompt"); known && value.Truth(text) && value.Text(text) != pause.Text {
		return false
	}
	_, hasSeconds := literal("seconds")
	_, hasMinutes := literal("minutes")
	return pause.Seconds > 0 || (!hasSeconds && !hasMinutes)
}

// nextPrompt returns the first host whose prompt can be shown, or nil. A host's turn comes
// when its output does, so the prompts of a task come in inventory order.
func (r *run) nextPrompt() *host {
	for i, h := range r.prompting {
		if !r.output.holdsBack(h.name) {
			r.prompting = slices.Delete(r.prompting, i, i+1)
			return h
		}
	}
	return nil
}

// withdrawPrompt forgets a host's prompt, if it has one that waits.
func (r *run) withdrawPrompt(h *host) {
	if h.prompt != nil {
		h.prompt = nil
		r.prompting = slices.DeleteFunc(r.prompting, func(other *host) bool { return other == h })
	}
}

// showPrompt asks the operator, and answers the host. Nothing else is printed meanwhile,
// and requests wait in the relay, which keeps the session alive.
func (r *run) showPrompt(ctx context.Context, h *host) {
	question := h.prompt
	h.prompt = nil
	typed, err := r.askOperator(ctx, h, question)
	switch {
	case errors.Is(err, errInterrupted):
		// A prompt that nobody has answered is never passed.
		if !r.interrupted {
			r.stop()
		}
		h.member.Phase = gates.Left
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
	case err != nil:
		r.failure = fmt.Errorf("cannot go on with the task %q: %w", h.task.Name, err)
	default:
		r.answer(h, &gate.Reply{Typed: typed})
	}
}

var errInterrupted = errors.New("the run was interrupted")

func (r *run) askOperator(ctx context.Context, h *host, question *gate.Prompt) (*gate.Typed, error) {
	if r.interrupted {
		return nil, errInterrupted
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func(interrupt <-chan struct{}) {
		select {
		case <-interrupt:
			cancel(errInterrupted)
		case <-ctx.Done():
		}
	}(r.Interrupt)

	switch pause := question.Pause; {
	case r.Terminal == nil:
	case question.Debug != nil:
		return prompt.Debug(ctx, r.Terminal, prompt.Place{Host: h.name, Task: h.task.Name, Handler: h.task.Handler}, question.Debug)
	// Where hosts go at their own pace, each sits out a timed pause by itself and holds up no other.
	case pause != nil && (pause.Seconds == 0 || !r.batch.Free):
		return prompt.Pause(ctx, r.Terminal, h.task.Name, *pause)
	}
	return &gate.Typed{Choice: gate.NotAsked}, nil
}
