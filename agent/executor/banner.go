package executor

import (
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// announce emits a task's banner, after the warnings about its variables.
func announce(eval *evaluation, asHandler bool) {
	task := eval.task
	warnReservedAround(eval)
	banner := &event.Task{Action: value.Text(task.Action.Value), Origin: task.Origin, Handler: asHandler, Meta: task.Kind == play.Meta}
	banner.Check, _ = eval.flag(play.CheckMode, eval.settings().Check)
	switch {
	case value.Truth(task.Name.Value):
		c := eval.freshContext()
		name, problems := c.ResolveLenient(task.Name.Value)
		if slices.ContainsFunc(problems, func(problem *diag.Error) bool { return problem.Kind == diag.Withheld }) {
			// A host is not given the secrets of a task that it is sure to skip.
			name = task.Name.Value
			problems = nil
		}
		eval.out.warnTemplateErrors(problems, c.Secret())
		banner.Name = value.Text(name)
		if c.Secret() {
			banner.Unrendered = value.Text(task.Name.Value)
		}
	case task.Kind == play.IncludeRole:
		banner.Name = banner.Action + " : " + value.Text(get(task.Args, "name"))
	default:
		banner.Name = banner.Action
	}
	if eval.settings().ForCallbacks {
		banner.Details = taskDetails(eval, banner.Name)
	}
	if role := eval.scope.role; role != nil && task.Kind != play.IncludeRole {
		banner.Name = role.FullName() + " : " + banner.Name
	}
	if eval.settings().Display.Args && !eval.noLog() {
		banner.Name += shownArgs(task.Args)
	}
	eval.out.emit(event.Event{Task: banner})
}

// taskDetails describes a task to callbacks, given its banner's name without the role.
func taskDetails(eval *evaluation, name string) *event.TaskDetails {
	task := eval.task
	details := &event.TaskDetails{Module: task.Module, NoLog: eval.noLog()}
	if value.Truth(task.Name.Value) || task.Kind == play.IncludeRole {
		details.Name = name
	}
	if !details.NoLog {
		details.Args, _ = redacted(task.Args).(*value.Dict)
	}
	if task.Loop != nil {
		details.Loop.Value = redacted(task.Loop.Terms.Value)
	}
	if task.Loop != nil && details.NoLog {
		details.Loop.Value = value.Str(censoredLabel)
	}
	for _, tag := range eval.gathered(play.Tags) {
		details.Tags = append(details.Tags, value.Text(tag))
	}
	if role := eval.scope.role; role != nil && task.Kind != play.IncludeRole {
		details.Role = role.Name
		details.RoleCollection = role.Collection
		details.RolePath = role.Path
	}
	return details
}

// warnReservedAround warns of the reserved names among the variables of a task, and of
// those scopes around it in which no task has run yet.
func warnReservedAround(eval *evaluation) {
	out := eval.out
	scopes := eval.play.scopes
	for s := eval.scope; s != nil && !s.warned; s = s.parent {
		s.warned = true
		out.warnReserved(s.item.Keys()...)
		out.warnReserved(s.task.Vars.Keys()...)
		if s.use != nil {
			out.warnReserved(scopes.ownVariables(s.use, play.Defaults).Keys()...)
			out.warnReserved(scopes.ownVariables(s.use, play.Vars).Keys()...)
			out.warnReserved(s.use.Params.Keys()...)
		}
	}
	out.warnReserved(eval.task.Vars.Keys()...)
}

// shownArgs returns the arguments as display_args_to_stdout adds them to a banner.
func shownArgs(args *value.Dict) string {
	if args.Len() == 0 || value.HasSecret(args) {
		return ""
	}
	var pairs []string
	for name, v := range args.Named() {
		pairs = append(pairs, name+"="+value.Text(v))
	}
	return " " + strings.Join(pairs, ", ")
}
