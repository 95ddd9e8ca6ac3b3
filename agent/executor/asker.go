package executor

import (
	"slices"

	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A taskAsker is the evaluation of a task, as another machine is told of it. It
// implements delegation.Asker.
type taskAsker struct {
	eval *evaluation
	step *step
}

func (a taskAsker) Task() *play.Task { return a.eval.task }

func (a taskAsker) Host() string { return a.eval.host.Name }

func (a taskAsker) Request() *delegation.Request {
	eval := a.eval
	var ancestors []delegation.Ancestor
	for s := eval.scope; s != nil; s = s.parent {
		ancestors = append(ancestors, delegation.Ancestor{Task: s.task, Role: s.use, Item: s.item})
	}
	slices.Reverse(ancestors)
	return &delegation.Request{
		Play:        eval.play.compiled,
		Task:        eval.task,
		Host:        eval.host,
		Ancestors:   ancestors,
		PublicRoles: eval.play.publicRoles(),
		Item:        eval.item,
		LoopValues:  leftBy(eval, a.step.items...),
		Latest:      eval.latest,
		Draws:       eval.draws,
		Localhost:   eval.play.hosts.values.of(play.Localhost),
		Render: func(stored *value.Dict) *value.Dict {
			return renderForAnother(eval.host.Name, stored, eval.freshContext)
		},
	}
}

// A playAsker is a play that loads its vars_files. It implements delegation.Asker.
type playAsker struct {
	variables *playVariables
	host      vars.Host
}

func (a playAsker) Task() *play.Task { return a.variables.compiled.Root }

func (a playAsker) Host() string { return a.host.Name }

func (a playAsker) Request() *delegation.Request {
	return &delegation.Request{Play: a.variables.compiled, Task: a.Task(), Host: a.host}
}
