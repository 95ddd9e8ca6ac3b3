package executor

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// announce emits a task's banner.
func (e *Executor) announce(a *attempt) {
	task := a.task
	for s := a.scope; s != nil && !s.warned; s = s.parent {
		s.warned = true
		e.warnReserved(slices.Concat(s.item.Keys(), s.task.Vars.Keys())...)
		if s.use != nil {
			e.warnReserved(slices.Concat(e.partVariables(s.use, play.Defaults).Keys(), e.partVariables(s.use, play.Vars).Keys(), s.use.Params.Keys())...)
		}
	}
	e.warnReserved(task.Vars.Keys()...)

	banner := &event.Task{Action: value.Text(task.Action.Value), Origin: task.Origin, Handler: a.AsHandler, Meta: task.Kind == play.Meta}
	banner.Check, _ = a.flag(play.CheckMode, e.Fleet.Settings.Check)
	banner.Name = banner.Action
	if value.Truth(task.Name.Value) {
		c := e.engine.Context(a.vars)
		name, problems := c.ResolveLenient(task.Name.Value)
		e.warnTemplateErrors(problems, c.Secret())
		if banner.Name = value.Text(name); c.Secret() {
			banner.Unrendered = value.Text(task.Name.Value)
		}
	} else if task.Kind == play.IncludeRole {
		banner.Name += " : " + value.Text(get(task.Args, "name"))
	}
	if a.scope.role != nil && task.Kind != play.IncludeRole {
		banner.Name = a.scope.role.FullName() + " : " + banner.Name
	}
	if e.Fleet.Settings.Display.Args && !a.noLog() && task.Args.Len() > 0 && !value.HasSecret(task.Args) {
		var pairs []string
		for name, v := range task.Args.Named() {
			pairs = append(pairs, name+"="+value.Text(v))
		}
		banner.Name += " " + strings.Join(pairs, ", ")
	}
	e.emit(event.Event{Task: banner})
}

// warnTemplateErrors explains the notes that a lenient rendering left in its text.
func (e *Executor) warnTemplateErrors(problems []*diag.Error, secret bool) {
	for i := 0; i < len(problems); {
		first, lines := problems[i], ""
		start := i
		for ; i < len(problems) && problems[i].Origin == first.Origin; i++ {
			lines += fmt.Sprintf("\nerror %d - %s", i+1, problems[i].Error())
		}
		plural := map[bool]string{true: "s"}[i-start > 1]
		e.notice(event.Warning, &diag.Error{Msg: fmt.Sprintf("Encountered %d template error%s.%s", i-start, plural, lines),
			Origin: first.Origin, Subject: first.Subject}, secret)
	}
}
