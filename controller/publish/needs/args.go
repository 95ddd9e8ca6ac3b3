package needs

import (
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// writtenArgs is a task's arguments as they are written. It evaluates no template, so
// whatever it answers other than Maybe holds in every run.
type writtenArgs struct {
	task *play.Task
	// defaults holds each module_defaults of the play for the task's module. Any of
	// them, or none, may apply to the task.
	defaults []value.Value
}

// Test implements catalog.Args.
func (w writtenArgs) Test(name string, holds func(value.Value) bool) catalog.Answer {
	test := func(written value.Value) catalog.Answer {
		written, _ = value.Reveal(written)
		if value.HasTemplate(written) {
			return catalog.Maybe
		}
		return catalog.AnswerOf(holds(written))
	}
	if written, ok := w.task.Args.Get(name); ok {
		return test(written)
	}
	if len(w.task.ArgsFrom) > 0 {
		return catalog.Maybe
	}
	whenAbsent := test(value.None)
	for _, each := range w.defaults {
		defaults, isDict := each.(*value.Dict)
		if !isDict || test(get(defaults, name)) != whenAbsent {
			return catalog.Maybe
		}
	}
	return whenAbsent
}
