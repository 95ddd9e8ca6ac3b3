package executor

import (
	"fmt"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// output emits a run's events, and each warning only once.
type output struct {
	events Events
	now    *current
	warned map[string]bool
	// isMuted is set while the host repeats a task that another has run for it.
	isMuted bool
}

func (o *output) emit(e event.Event) {
	if !o.isMuted {
		o.events.Emit(o.now.identity, e)
	}
}

// notice emits a message, unless the run has emitted it before.
func (o *output) notice(level event.Level, message *diag.Error, secret bool) {
	key := message.Error() + message.Origin.String()
	if o.warned[key] || o.now.quiet {
		return
	}
	o.warned[key] = true
	o.emit(event.Event{Notice: &event.Notice{Level: level, Message: message, Secret: secret}})
}

func (o *output) warn(message *diag.Error) { o.notice(event.Warning, message, false) }

// warnf warns of something that has no place in the project.
func (o *output) warnf(format string, args ...any) { o.warn(diag.Errorf(diag.Pos{}, format, args...)) }

// warnReserved warns of the variables that have a keyword's name.
func (o *output) warnReserved(names ...value.Value) {
	for _, name := range names {
		if text, ok := name.(value.String); ok && play.Reserved(text.Text) {
			o.warn(play.ReservedWarning(name))
		}
	}
}

// warnTemplateErrors explains the notes that a lenient rendering left in its text. Problems
// that follow each other and have one origin share a warning.
func (o *output) warnTemplateErrors(problems []*diag.Error, secret bool) {
	for start := 0; start < len(problems); {
		first := problems[start]
		var lines strings.Builder
		end := start
		for end < len(problems) && problems[end].Origin == first.Origin {
			fmt.Fprintf(&lines, "\nerror %d - %s", end+1, problems[end].Error())
			end++
		}
		noun := "error"
		if end-start > 1 {
			noun = "errors"
		}
		msg := fmt.Sprintf("Encountered %d template %s.%s", end-start, noun, lines.String())
		o.notice(event.Warning, &diag.Error{Msg: msg, Origin: first.Origin, Subject: first.Subject}, secret)
		start = end
	}
}
